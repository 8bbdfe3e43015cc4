"""Fixed-point steps with a ridge, which keeps the filters out of the weak dimensions.

The outputs are made uncorrelated as if the samples held some added noise. A filter that leans on
weak dimensions would let in much of it, so its output is faint and counts for little.
"""

from dataclasses import replace

import numpy as np

from simbec.backends import Samples, Tanh, algebra
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast, Evaluation
from simbec.contrasts.logcosh import LINEAR_PART
from simbec.solvers.climbing import Solution, Stopping, climb
from simbec.solvers.stiefel import Objective, Point, nearest_orthonormal

# Only a sample that was left out can have emptied a dimension this far.
SMALLEST_VARIANCE = 1e-3


class Damped(Contrast):
    """Log cosh in the space that whitens the samples plus `noise`, whose part is taken as known.

    The index is the stability factor |E[a y] - E[a'] E[y^2]|, which is zero for a Gaussian of any
    variance. The gradient is the fixed-point step, and not that index's derivative.
    """

    def __init__(self, covariance: Float64, noise: Float64) -> None:
        variances, axes = algebra.eigh(covariance + noise)
        self.whitening = algebra.product(axes / np.sqrt(variances.clip(SMALLEST_VARIANCE)), axes.T)
        self.covariance = algebra.product(self.whitening, covariance, self.whitening)

    @property
    def dimensions(self) -> float:
        """How many a search under the ridge has, in effect."""
        return float((self.covariance**2).sum())

    def undone(self, filters: Float64) -> tuple[Float64, Float64]:
        """As unit filters of the samples, and each output's share of its noisy variance."""
        filters = algebra.product(filters, self.whitening)
        shares = np.vecdot(filters, filters)
        return filters / np.sqrt(shares)[:, None], shares

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        averages = samples.averages(filters @ self.whitening, Tanh(LINEAR_PART), False)
        step = averages.correlation @ self.whitening
        step -= averages.slope[:, None] * (filters @ self.covariance)
        kappa = np.asarray(np.einsum("ij,ij->i", step, filters))
        return Evaluation(kappa, step, 0 * kappa, None).scaled(np.copysign(1.0, kappa))


def settle(samples: Samples, contrast: Damped, filters: Float64, stopping: Stopping) -> Solution:
    """Step from these orthonormal filters. Those of the solution are in the contrast's space."""
    objective = Objective(samples, contrast, None)

    def advance(point: Point) -> tuple[float, Point]:
        moved = nearest_orthonormal(point.weighted.gradient)
        cosine = float(abs(np.einsum("ij,ij->i", moved, point.filters)).min())
        return float(np.arccos(min(cosine, 1))), objective.at(moved)

    solution = climb(objective, filters, stopping, advance, "Raise max_iter.")
    return replace(solution, index=np.full(len(filters), np.nan))
