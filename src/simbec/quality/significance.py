"""Whether an output is less Gaussian than the best that a search finds in Gaussian noise."""

import numpy as np
import scipy

from simbec.arrays import Array, Float64
from simbec.backends import Samples
from simbec.contrasts import Negentropy
from simbec.quality.figures import SIGNIFICANCE_LEVEL
from simbec.quality.scores import Scores, block_scores
from simbec.refinement.densities import FITTING_GAIN, SEARCH_GAIN, OwnDensities, fit_densities


def are_significant(samples: Samples, filters: Float64) -> Array:
    """The test, for outputs that have not been refined."""
    densities = fit_densities(samples, filters)
    scores = block_scores(samples, filters, densities)
    return p_values(samples, densities, scores) < SIGNIFICANCE_LEVEL


def could_be_significant(samples: Samples, filters: Float64) -> Array:
    """A quick first test, which allows for no autocorrelation and so passes too many."""
    negentropy = Negentropy().indices(samples, filters)
    return 2 * samples.n_samples * negentropy > SEARCH_GAIN**2 * samples.rank


def p_values(samples: Samples, densities: OwnDensities, scores: Scores) -> Float64:
    """An approximate bound on the chance that a search in Gaussian noise does as well.

    The maximum of an output's z-score over all filters lies within a unit Gaussian of a mean that
    grows with the root of the number of dimensions. Autocorrelation widens the first and raises the
    second, each by the ratio of a variance over blocks to the one that independent samples would
    give.
    """
    z = densities.z_scores(samples)
    length = samples.n_samples / len(scores.variance)
    # Medians keep a real source's own bursts from passing for autocorrelation.
    changes = scores.covariance - scores.covariance.mean(axis=0)
    drift = np.einsum("bij,bij->bi", changes, changes)
    # A drift can outlast a block, and then each block is like the one before.
    likeness = np.einsum("bij,bij->i", changes[1:], changes[:-1]) / (drift.sum(axis=0) + 1e-300)
    length *= (1 + likeness.clip(0)) / (1 - likeness.clip(0, 0.9))
    across = np.median(drift - (scores.variance - scores.variance.mean(axis=0)) ** 2, axis=0)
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
    means = scores.log_density - slope * scores.variance
    by_block = np.pi / 2 * abs(means - np.median(means, axis=0)).mean(axis=0) ** 2
    return by_block / (by_sample + 1e-30)
