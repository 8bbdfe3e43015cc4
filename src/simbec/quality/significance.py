"""Whether an output is less Gaussian than the best that a search finds in Gaussian noise."""

import numpy as np
import scipy

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts.negentropy import gaussian_shares
from simbec.quality.scores import Scores, block_scores
from simbec.refinement.densities import OwnDensities, fit_densities

# In n white dimensions, the largest z-score of a smooth non-linear function of an output is close
# to this times sqrt(n).
SEARCH_GAIN = 1.9
# Fitting the function to the output itself adds about this much.
FITTING_GAIN = 1.5


def screen(samples: Samples, filters: Float64) -> Float64:
    """The p-values of outputs that have not been refined."""
    densities = fit_densities(samples, filters)
    return p_values(
        samples.n_samples, filters, densities, block_scores(samples, filters, densities)
    )


def p_values(n_samples: int, filters: Float64, densities: OwnDensities, scores: Scores) -> Float64:
    """An approximate bound on the chance that a search in Gaussian noise does as well.

    The statistic is the z-score of the fitted log density, against a Gaussian output. The maximum
    of such scores over all filters is within a unit Gaussian of its mean, which grows with the root
    of the number of dimensions. Autocorrelation makes each dimension count for more, by the ratio
    of its variance over blocks to the variance that independent samples would give.
    """
    z, dimensions, memory = statistics(n_samples, filters, densities, scores)
    return scipy.special.ndtr(
        FITTING_GAIN - (z - SEARCH_GAIN * np.sqrt(dimensions)) / np.sqrt(memory)
    )


def statistics(
    n_samples: int, filters: Float64, densities: OwnDensities, scores: Scores
) -> tuple[Float64, Float64, Float64]:
    y, heights, shares = densities.positions, densities.table.heights, densities.shares
    gaussian = gaussian_shares(densities.table.axis, densities.zoom[:, 0])
    length = n_samples / len(scores.gradient)

    rest, _ = _beyond_quadratic(heights, y, gaussian)
    z = _mean(shares, rest) * np.sqrt(n_samples / (_mean(gaussian, rest**2) + 1e-30))

    activation = np.gradient(heights, axis=1) / np.gradient(y, axis=1)
    activation -= (_mean(shares, activation * y) / _mean(shares, y**2))[:, None] * y
    across = (
        scores.gradient - np.einsum("bij,ij->bi", scores.gradient, filters)[..., None] * filters
    )
    dimensions = (
        length * across.var(axis=0, ddof=1).sum(axis=1) / (_mean(shares, activation**2) + 1e-30)
    )

    rest, curvature = _beyond_quadratic(heights, y, shares)
    by_block = scores.log_density - curvature * scores.variance
    memory = length * by_block.var(axis=0, ddof=1) / (_mean(shares, rest**2) + 1e-30)
    return z, np.maximum(dimensions, filters.shape[1] - 1), np.maximum(memory, 1)


def _mean(shares: Float64, values: Float64) -> Float64:
    return np.einsum("ik,ik->i", shares, values)


def _beyond_quadratic(heights: Float64, y: Float64, shares: Float64) -> tuple[Float64, Float64]:
    """What is left of a function after its regression on 1 and y^2, and the slope on y^2."""
    square = y**2 - _mean(shares, y**2)[:, None]
    curvature = _mean(shares, heights * square) / (_mean(shares, square**2) + 1e-9)
    return heights - _mean(shares, heights)[:, None] - curvature[:, None] * square, curvature
