"""L-BFGS on the Stiefel manifold, preconditioned by the Hessian of a separating solution."""

from collections import deque
from typing import NamedTuple

import numpy as np

from simbec.backends import Samples, algebra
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


class _Secant(NamedTuple):
    step: Float64
    fall: Float64
    """How much the gradient fell over the step."""
    overlap: float


class Lbfgs:
    """The L-BFGS solver. It keeps its estimate of the Hessian from one climb to the next."""

    last: Point

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.memory: deque[_Secant] = deque(maxlen=MEMORY)
        self.turned = 0.0
        self.tries = 0

    def climb(self, filters: Float64, stopping: Stopping) -> Solution:
        return climb(self.objective, filters, stopping, self._advance, IF_SLOW)

    def _advance(self, point: Point) -> tuple[float, Point] | None:
        if self.memory and point is not self.last:
            change = (1 + point.curvature) / (1 + self.last.curvature)
            if max(change.max(), 1 / change.min()) > STALE_CURVATURE:
                self.memory.clear()
        found = self._line_search(point)
        if found is None and self.memory:
            self.memory.clear()
            found = self._line_search(point)
        if found is None:
            return None
        step, turn, reached = found
        fall = (point.gradient - reached.gradient).ravel()
        if (overlap := float(step @ fall)) > 0:
            self.memory.append(_Secant(step, fall, overlap))
        self.last = reached
        return turn, reached

    def _direction(self, point: Point) -> Float64:
        """The two-loop recursion, with the diagonal curvature as its first guess of the Hessian."""
        direction = point.gradient.flatten()
        dot, add = algebra.dot_and_add(direction)
        shares = []
        for step, fall, overlap in reversed(self.memory):
            shares.append(dot(step, direction) / overlap)
            direction = add(fall, direction, a=-shares[-1])
        shape = point.gradient.shape
        direction = self.objective.newton_step(point, direction.reshape(shape)).ravel()
        for step, fall, overlap in self.memory:
            direction = add(step, direction, a=shares.pop() - dot(fall, direction) / overlap)
        return direction.reshape(shape)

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
