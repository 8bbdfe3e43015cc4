"""What every solver climbs: the weighted sum of the indices (eq. 32)."""

from dataclasses import dataclass

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Contrast, Evaluation
from simbec.solvers import stiefel

# Between Gaussian outputs the curvature is near zero, and away from a maximum it can be negative.
SMALLEST_CURVATURE = 0.01
FLANK = 4
# In radians. The quadratic model means nothing much further out.
LARGEST_TURN = 0.5


@dataclass(slots=True)
class Point:
    filters: Float64
    index: Float64
    weighted: Evaluation
    gradient: Float64
    curvature: Float64
    value: float


class Objective:
    """The sum of weights[i] * index[i] over orthonormal filters.

    It is divided by `unit`, so that tolerances ignore its scale.
    """

    def __init__(self, samples: Samples, contrast: Contrast, weights: Float64 | None) -> None:
        self.samples = samples
        self.contrast = contrast
        self.weights = np.ones(1) if weights is None else weights
        self.unit = float(self.weights.max()) * contrast.scale
        factors = self.weights / self.unit
        self.factors = factors if (factors != 1).any() else None
        self.dependence: Float64 | float = 0.0

    def at(self, filters: Float64, paired: bool = False) -> Point:
        """With `paired`, it also measures afresh how the outputs depend on each other."""
        evaluation = self.contrast.evaluate(self.samples, filters, paired)
        weighted = evaluation if self.factors is None else evaluation.scaled(self.factors)
        if weighted.paired_slope is not None:
            self.dependence = weighted.paired_slope - weighted.slope[:, None]
        gradient, curvature = stiefel.derivatives(filters, weighted, self.dependence)
        # Between two outputs the index goes as cos 4t, so on a flank the slope limits the step.
        among = np.s_[:, : len(filters)]
        np.maximum(curvature[among], FLANK * abs(gradient[among]), out=curvature[among])
        np.maximum(curvature, SMALLEST_CURVATURE, out=curvature)
        value = float(weighted.index.sum())
        return Point(filters, evaluation.index, weighted, gradient, curvature, value)

    def moved(self, point: Point, step: Float64) -> Float64:
        return stiefel.retraction(point.filters, step)

    def boldness(self, point: Point, step: Float64, turn: float) -> float:
        """The size of a step, whose largest angle is `turn`, against the most that is safe."""
        return turn / LARGEST_TURN

    def newton_step(self, point: Point, gradient: Float64) -> Float64:
        """The step that cancels `gradient`, if the Hessian is that of a separating solution."""
        return gradient / point.curvature

    def gradient_size(self, point: Point) -> float:
        """The largest entry of the gradient, divided by its curvature where that is above 1.

        The division makes it the angle still to turn: a sharp maximum has a large gradient even
        within rounding of its top.
        """
        return stiefel.largest_turn(point.gradient / np.maximum(point.curvature, 1))
