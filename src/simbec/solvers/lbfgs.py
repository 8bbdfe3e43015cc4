"""L-BFGS on the Stiefel manifold, preconditioned by the Hessian of a separating solution."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from simbec.backends import Samples
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast
from simbec.solvers import stiefel
from simbec.solvers.climbing import Solution, Stopping, climb
from simbec.solvers.stiefel import Objective, Point

MEMORY = 10
# If the objective has changed its curvature by this factor, what was learnt of it misleads.
STALE_CURVATURE = 3
# Passes run in float32, so values that differ by less than this share may differ by rounding.
ROUNDING = 2e-7
MOST_BACKTRACKS = 8
# Measuring how outputs depend on each other adds half to a pass, so it waits for this much turn.
STALE_TURN = 0.25
IF_SLOW = (
    "Raise max_iter, or ask for fewer sources, since outputs that are close to Gaussian settle"
    " slowly."
)


def maximise(
    samples: Samples,
    contrast: Contrast,
    filters: Float64,
    stopping: Stopping,
    weights: Float64 | None = None,
) -> Solution:
    """Climb from `filters` to a maximum of the sum of weights[i] * index[i] (eq. 32)."""
    return Lbfgs(Objective(samples, contrast, weights)).climb(filters, stopping)


class _Secants:
    """The last steps s and the gradient's falls y over them, in the compact form of L-BFGS.

    With R the upper triangle of S Y', each loop of the usual recursion is one triangular solve. So
    the long vectors meet only a few products, and a GPU is seldom waited for.
    """

    def __init__(self, like: Float64) -> None:
        self.steps, self.falls = (np.empty_like(like, shape=(MEMORY, like.size)) for _ in range(2))
        self.overlaps = np.zeros((MEMORY, MEMORY))
        self.count = 0
        """How many pairs were ever added. Their rows are used in turn."""

    def add(self, step: Float64, fall: Float64) -> None:
        row = self.count % MEMORY
        self.steps[row], self.falls[row], self.count = step, fall, self.count + 1
        # R stays in the order of the rows, in which it is triangular only up to a permutation.
        self.overlaps[row] = 0
        self.overlaps[: self.count, row] = self.steps[: self.count] @ fall

    def direction(self, gradient: Float64, first_guess: Callable[[Float64], Float64]) -> Float64:
        """The inverse Hessian times the gradient, where `first_guess` applies the initial one."""
        count = self.count
        steps, falls, overlaps = (
            self.steps[:count],
            self.falls[:count],
            self.overlaps[:count, :count],
        )
        factors, pivots, _ = scipy.linalg.lapack.dgetrf(overlaps)
        solve = partial(scipy.linalg.lapack.dgetrs, factors, pivots)
        shares = solve(steps @ gradient.ravel())[0]
        guess = first_guess(gradient - (shares @ falls).reshape(gradient.shape))
        shares = solve(overlaps.diagonal() * shares - falls @ guess.ravel(), trans=1)[0]
        return guess + (shares @ steps).reshape(gradient.shape)


class Lbfgs:
    """The L-BFGS solver. It keeps its estimate of the Hessian from one climb to the next."""

    last: Point

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.memory: _Secants | None = None
        self.turned = 0.0
        self.tries = 0

    def climb(self, filters: Float64, stopping: Stopping) -> Solution:
        return climb(self.objective, filters, stopping, self._advance, IF_SLOW)

    def _advance(self, point: Point) -> tuple[float, Point] | None:
        if self.memory and point is not self.last:
            change = (1 + point.curvature) / (1 + self.last.curvature)
            if max(change.max(), 1 / change.min()) > STALE_CURVATURE:
                self.memory = None
        found = self._line_search(point)
        if found is None and self.memory:
            self.memory = None
            found = self._line_search(point)
        if found is None:
            return None
        step, turn, reached = found
        fall = (point.gradient - reached.gradient).ravel()
        if step @ fall > 0:
            self.memory = self.memory or _Secants(step)
            self.memory.add(step, fall)
        self.last = reached
        return turn, reached

    def _direction(self, point: Point) -> Float64:
        """The diagonal curvature is the first guess of the Hessian."""
        first_guess = partial(self.objective.newton_step, point)
        gradient = point.gradient
        return (
            self.memory.direction(gradient, first_guess) if self.memory else first_guess(gradient)
        )

    def _line_search(self, point: Point) -> tuple[Float64, float, Point] | None:
        """Shorten the step until the value does not fall. The first try nearly always serves."""
        step = self._direction(point)
        turn = stiefel.largest_turn(step)
        share = 1 / max(1, self.objective.trust_ratio(point, step, turn))
        value = point.value
        for _ in range(MOST_BACKTRACKS):
            step, turn = share * step, share * turn
            reached = self._try(self.objective.moved(point, step), turn)
            rise, promised = reached.value - value, float(np.vdot(step, point.gradient))
            if abs(rise) < ROUNDING * max(1, abs(value)):
                # The rise is lost in rounding, so take it from the slopes, by the trapezium rule.
                rise = (promised + float(np.vdot(step, reached.gradient))) / 2
            if rise > 0:
                return step.ravel(), turn, reached
            # The top of the parabola with this starting slope and this rise.
            share = max(0.1, promised / (2 * (promised - rise)) if promised > 0 else 0)
        return None

    def _try(self, filters: Float64, turn: float) -> Point:
        self.tries += 1
        self.turned += turn
        # Independent sources often need only one step, and never the dependence.
        paired = len(filters) > 1 and (self.turned > STALE_TURN or self.tries == 2)
        if paired:
            self.turned = 0.0
        return self.objective.at(filters, paired)
