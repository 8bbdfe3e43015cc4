"""Reaching the skewed sources, which log cosh hardly sees."""

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Polynomial, Samples
from simbec.contrasts import Contrast, Evaluation

# In standard errors: for the largest of many entries, and for the sum of their squares.
CLEAR_ENTRY, CLEAR_TOTAL = 4.5, 3.0


class ThirdMoment(Contrast):
    """|E[y^3 - 3 y]|. Unlike the cumulant's, its activation is fixed, so a step takes one pass."""

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        activation = Polynomial(np.full((len(filters), 3), [-3.0, 0.0, 3.0]))
        averages = samples.averages(filters, activation, paired)
        moment = (np.einsum("ij,ij->i", averages.correlation, filters) - averages.slope) / 3
        return Evaluation.of(moment, averages).scaled(np.copysign(1.0, moment))


def skew_is_shared(samples: Samples, filters: Float64) -> bool:
    """Whether some E[(y_i^2 - 1) y_j] is clearly not zero, as it would be between sources."""
    shared = ThirdMoment().evaluate(samples, filters).gradient @ filters.T / 3
    np.fill_diagonal(shared, 0)
    moments = samples.moments(filters, 4)
    variances = np.maximum(moments[:, 4] - 2 * moments[:, 2] + 1, 1) / samples.n_samples
    squares, count = shared**2 / variances[:, None], shared.size - len(shared)
    return bool(
        squares.max() > CLEAR_ENTRY**2 or squares.sum() > count + CLEAR_TOTAL * (2 * count) ** 0.5
    )
