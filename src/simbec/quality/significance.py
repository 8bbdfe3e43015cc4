"""Whether an output is less Gaussian than the best that a search finds in Gaussian noise."""

import numpy as np
import scipy

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts.negentropy import gaussian_shares
from simbec.quality.scores import Scores, block_scores
from simbec.refinement.densities import OwnDensities, fit_densities

# In n white dimensions, the largest z-score that the search and the refinement find is below
# (a + b log n) sqrt(n). These were measured on Gaussian noise.
SEARCH_GAIN, SEARCH_GROWTH = 2.3, 0.08


def screen(samples: Samples, filters: Float64) -> Float64:
    """The p-values of outputs that have not been refined."""
    densities = fit_densities(samples, filters)
    return p_values(samples.n_samples, densities, block_scores(samples, filters, densities))


def p_values(n_samples: int, densities: OwnDensities, scores: Scores) -> Float64:
    """An approximate bound on the chance that a search in Gaussian noise does as well.

    The statistic is the z-score of the fitted log density against a Gaussian output. Its maximum
    over all filters lies within a unit Gaussian of a mean that grows with the root of the number of
    dimensions. Autocorrelation widens the first and raises the second, each by the ratio of a
    variance over blocks to the one that independent samples would give.
    """
    z, dimensions, memory = statistics(n_samples, densities, scores)
    gain = SEARCH_GAIN + SEARCH_GROWTH * np.log(scores.covariance.shape[2])
    return scipy.special.ndtr((gain * np.sqrt(dimensions) - z) / np.sqrt(memory))


def statistics(
    n_samples: int, densities: OwnDensities, scores: Scores
) -> tuple[Float64, Float64, Float64]:
    y, heights, shares = densities.positions, densities.table.heights, densities.shares
    n_blocks, _, rank = scores.covariance.shape
    length = n_samples / n_blocks

    gaussian = gaussian_shares(densities.table.axis, densities.zoom[:, 0])
    rest, _ = _beyond_quadratic(heights, y, gaussian)
    z = abs(_mean(shares, rest)) * np.sqrt(n_samples / (_mean(gaussian, rest**2) + 1e-30))

    across = scores.covariance.var(axis=0, ddof=1).sum(axis=1) - scores.variance.var(axis=0, ddof=1)
    rest, curvature = _beyond_quadratic(heights, y, shares)
    by_block = scores.log_density - curvature * scores.variance
    memory = length * by_block.var(axis=0, ddof=1) / (_mean(shares, rest**2) + 1e-30)
    return z, np.maximum(length * across, rank - 1), memory.clip(1, length)


def _mean(shares: Float64, values: Float64) -> Float64:
    return np.einsum("ik,ik->i", shares, values)


def _beyond_quadratic(heights: Float64, y: Float64, shares: Float64) -> tuple[Float64, Float64]:
    """What is left of a function after its regression on 1 and y^2, and the slope on y^2."""
    square = y**2 - _mean(shares, y**2)[:, None]
    curvature = _mean(shares, heights * square) / (_mean(shares, square**2) + 1e-9)
    return heights - _mean(shares, heights)[:, None] - curvature[:, None] * square, curvature
