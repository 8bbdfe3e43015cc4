"""L-BFGS on the Stiefel manifold, preconditioned by the Hessian of a separating solution."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.solvers import stiefel
from simbec.solvers.solution import Solution, Status, Stopping

MEMORY = 10
# Between Gaussian outputs the curvature is near zero, and away from a maximum it can be negative.
SMALLEST_CURVATURE = 0.01
# In radians. The quadratic model means nothing much further out.
LARGEST_TURN = 0.5
# Passes run in float32, so values that differ by less than this share may differ by rounding.
ROUNDING = 2e-7
MOST_BACKTRACKS = 8
FLANK = 4
# Measuring how outputs depend on each other adds half to a pass, so it waits for this much turn.
STALE_TURN = 0.25


@dataclass(slots=True)
class _Point:
    filters: Float64
    index: Float64
    value: float
    gradient: Float64
    curvature: Float64


class _Secant(NamedTuple):
    step: Float64
    fall: Float64
    """How much the gradient fell over the step."""
    overlap: float


class _Objective:
    """The weighted sum of the indices, scaled so that its largest weight is 1."""

    def __init__(self, samples: Samples, contrast: Contrast, weights: Float64) -> None:
        self.samples = samples
        self.contrast = contrast
        factors = weights / (weights.max() * contrast.scale)
        self.factors = factors if (factors != 1).any() else None
        self.dependence: Float64 | float = 0.0
        self.turned = 0.0
        self.steps = 0

    def at(self, filters: Float64) -> _Point:
        # Independent sources often need only one step, and never the dependence.
        paired = len(filters) > 1 and (self.turned > STALE_TURN or self.steps == 2)
        evaluation = self.contrast.evaluate(self.samples, filters, paired)
        weighted = evaluation if self.factors is None else evaluation.scaled(self.factors)
        if weighted.paired_slope is not None:
            self.dependence, self.turned = weighted.paired_slope - weighted.slope[:, None], 0.0
        gradient, curvature = stiefel.derivatives(filters, weighted, self.dependence)
        # Between two outputs the index goes as cos 4t, so on a flank the slope limits the step.
        among = np.s_[:, : len(filters)]
        np.maximum(curvature[among], FLANK * abs(gradient[among]), out=curvature[among])
        np.maximum(curvature, SMALLEST_CURVATURE, out=curvature)
        return _Point(filters, evaluation.index, weighted.index.sum(), gradient, curvature)

    def after(self, point: _Point, step: Float64) -> _Point:
        self.steps += 1
        self.turned += stiefel.largest_turn(step)
        return self.at(stiefel.retraction(point.filters, step))


def maximise(
    samples: Samples,
    contrast: Contrast,
    filters: Float64,
    stopping: Stopping,
    weights: Float64 | None = None,
) -> Solution:
    """Climb from `filters` to a maximum of the sum of weights[i] * index[i] (eq. 32).

    It stops when no entry of the gradient exceeds `tol`. Where the curvature is above 1, the entry
    is first divided by it, which makes it the angle still to turn: a sharp maximum has a large
    gradient even within rounding of its top.
    """
    objective = _Objective(samples, contrast, np.ones(len(filters)) if weights is None else weights)
    point = objective.at(filters)
    memory: deque[_Secant] = deque(maxlen=MEMORY)
    n_iter, status = 0, Status.CONVERGED
    while (size := _gradient_size(point)) > stopping.tol:
        if stopping.report:
            stopping.report(
                f"{samples.n_samples:,} samples, iteration {n_iter}, gradient {size:.1e}"
            )
        if n_iter == stopping.max_iter:
            status = Status.OUT_OF_ITERATIONS
            break
        n_iter += 1
        found = _line_search(objective, point, _direction(point, memory))
        if found is None:
            if not memory:
                status = Status.STALLED
                break
            memory.clear()
            continue
        step, reached = found
        fall = (point.gradient - reached.gradient).ravel()
        if (overlap := float(step @ fall)) > 0:
            memory.append(_Secant(step, fall, overlap))
        point = reached
    return Solution(point.filters, point.index, size, n_iter, status)


def _gradient_size(point: _Point) -> float:
    return stiefel.largest_turn(point.gradient / np.maximum(point.curvature, 1))


def _direction(point: _Point, memory: deque[_Secant]) -> Float64:
    """The two-loop recursion, with the diagonal curvature as its first guess of the Hessian."""
    dot, add = scipy.linalg.blas.ddot, scipy.linalg.blas.daxpy
    direction = point.gradient.flatten()
    shares = []
    for step, fall, overlap in reversed(memory):
        shares.append(dot(step, direction) / overlap)
        direction = add(fall, direction, a=-shares[-1])
    direction /= point.curvature.ravel()
    for step, fall, overlap in memory:
        direction = add(step, direction, a=shares.pop() - dot(fall, direction) / overlap)
    return direction.reshape(point.gradient.shape)


def _line_search(
    objective: _Objective, point: _Point, direction: Float64
) -> tuple[Float64, _Point] | None:
    """Shorten the step until the value does not fall. The first try nearly always serves."""
    step = direction * (LARGEST_TURN / max(stiefel.largest_turn(direction), LARGEST_TURN))
    rounding = ROUNDING * max(1, abs(point.value))
    for _ in range(MOST_BACKTRACKS):
        reached = objective.after(point, step)
        rise, promised = reached.value - point.value, np.vdot(step, point.gradient)
        if abs(rise) < rounding:
            # The values cannot tell, but the trapezium rule on the slopes still can.
            rise = (promised + np.vdot(step, reached.gradient)) / 2
        if rise > 0:
            return step.ravel(), reached
        # The top of the parabola with this starting slope and this rise.
        step = step * max(0.1, promised / (2 * (promised - rise)) if promised > 0 else 0)
    return None
