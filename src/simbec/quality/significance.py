"""Whether an output is less Gaussian than the best that a search finds in Gaussian noise."""

import numpy as np
import scipy

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Negentropy
from simbec.contrasts.histograms import density_axis, spline_shares
from simbec.quality.scores import Scores, block_scores
from simbec.refinement.densities import OwnDensities, fit_densities

# In n dimensions of white Gaussian noise, the search finds sqrt(2 T J) of about a sqrt(n) + b.
SEARCH_GAIN, FITTING_GAIN = 1.8, 0.5


def screen(samples: Samples, filters: Float64) -> Float64:
    """The p-values of outputs that have not been refined."""
    densities = fit_densities(samples, filters)
    return p_values(samples, densities, block_scores(samples, filters, densities))


def p_values(samples: Samples, densities: OwnDensities, scores: Scores) -> Float64:
    """An approximate bound on the chance that a search in Gaussian noise does as well.

    Near the Gaussian, sqrt(2 T J) is a z-score, where J is the negentropy. Its maximum over all
    filters lies within a unit Gaussian of a mean that grows with the root of the number of
    dimensions. Autocorrelation widens the first and raises the second, each by the ratio of a
    variance over blocks to the one that independent samples would give.
    """
    axis, places = density_axis(samples), np.arcsinh(densities.positions)
    shares = spline_shares(densities.shares, places, axis)
    z = np.sqrt(2 * samples.n_samples * Negentropy().of_shares(shares, axis, samples)[0].clip(0))

    length = samples.n_samples / len(scores.variance)
    across = scores.covariance.var(axis=0, ddof=1).sum(axis=1) - scores.variance.var(axis=0, ddof=1)
    dimensions = np.maximum(length * across, samples.rank - 1)
    memory = (length * _block_variance_ratio(densities, scores)).clip(1, length)
    return scipy.special.ndtr(FITTING_GAIN - (z - SEARCH_GAIN * dimensions**0.5) / memory**0.5)


def _block_variance_ratio(densities: OwnDensities, scores: Scores) -> Float64:
    """The variance of each log density's mean over a block, against that of one sample."""
    y, shares = densities.positions, densities.shares

    def centred(values: Float64) -> Float64:
        return values - (shares * values).sum(axis=1, keepdims=True)

    # What the output's variance explains of its log density says nothing about its shape.
    heights, square = centred(densities.table.heights), centred(y**2)
    slope = (shares * heights * square).sum(axis=1) / ((shares * square**2).sum(axis=1) + 1e-9)
    by_sample = (shares * (heights - slope[:, None] * square) ** 2).sum(axis=1)
    by_block = (scores.log_density - slope * scores.variance).var(axis=0, ddof=1)
    return by_block / (by_sample + 1e-30)
