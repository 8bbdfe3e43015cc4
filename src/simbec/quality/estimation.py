"""Adding up what separates each output from its true source."""

import numpy as np
import scipy

from simbec.arrays import Array, Float64
from simbec.backends import Samples
from simbec.quality.delays import delayed_leakage
from simbec.quality.figures import SIGNIFICANCE_LEVEL, Quality
from simbec.quality.groups import dependent_groups
from simbec.quality.sampling import sampling_errors, spread_of_error
from simbec.quality.scores import block_scores
from simbec.quality.significance import p_values
from simbec.refinement.polishing import Refined

# The relative error of each of `TERMS` that its own statistics do not show.
MODEL_ERRORS = np.array([0.04, 0.25, 1.0, 0.12, 0.5])
# Beyond this many dB, float32 passes cannot tell.
CEILING_DB = 100
# Gaussian noise that makes up a share of an output caps its Fisher information at 1 / share.
# A floor that breaks that cap by this factor is made of sources, not noise.
NOISE_EXCESS = 1.5
MOST_NOISE = 0.8


def estimate(
    samples: Samples, filters: Float64, refined: Refined, noise: Float64 | None
) -> Quality:
    """Judge `filters`, given the whitened covariance of the sensor noise if that is known.

    A filter is shorter than 1 if part of its output lies outside the whitened space.
    """
    scores = block_scores(samples, *refined)
    p_value = p_values(samples.n_samples, refined.densities, scores)
    real = p_value < SIGNIFICANCE_LEVEL
    centres, errors, chance, bias = sampling_errors(refined.filters, scores)
    group, raised = dependent_groups(scores, chance, real)
    sampling = np.einsum("bij,bij->i", errors, errors)
    free = (raised - chance).sum(axis=1)
    delays = real * delayed_leakage(samples, refined.filters)

    # From here on, each figure is in the order of `filters`.
    cosines = filters @ centres.T
    order = scipy.optimize.linear_sum_assignment(cosines**2, maximize=True)[1]
    real, group, sampling, delays = real[order], group[order], sampling[order], delays[order]
    own = np.maximum(abs(cosines[:, order].diagonal()), 1e-3)[:, None]
    signs = np.copysign(1.0, cosines[:, order].diagonal())[:, None]
    offsets = signs * filters / own - centres[order]
    distance = (own[:, 0] ** -2 - 1).clip(0)
    # Uncorrelated outputs err the same way as the bias, so the two add as vectors.
    bias = real[:, None] * bias[order]
    dependence = np.einsum("ij,ij->i", bias, bias + 2 * offsets).clip(0) + free[order]
    overlaps = centres[order] @ centres[order].T + 1e-9 * np.eye(len(order))
    leakage = np.linalg.solve(overlaps, centres[order] @ offsets.T).T ** 2 + raised[order][:, order]
    np.fill_diagonal(leakage, 0)

    information = scores.information.mean(axis=0)[order]
    shares = None if noise is None else np.einsum("ij,ij->i", centres @ noise, centres)[order]
    sensors = _noise_ratio(shares, information, real)
    terms = np.array(
        [distance, sampling, dependence, np.nan_to_num(sensors) * (1 + distance), delays]
    )
    total = terms.sum(axis=0)
    spread = spread_of_error(errors[:, order], offsets) + MODEL_ERRORS**2 @ terms**2
    low, middle, high = _decibels(total, spread)
    low, middle = (
        np.where(real, each, np.minimum(each, cap)) for each, cap in ((low, -10), (middle, 0))
    )

    inside = (leakage * ((group[:, None] == group) & (group >= 0))).sum(axis=1)
    outside = np.maximum(total - inside, 10 ** (-CEILING_DB / 10))
    fourth = (refined.densities.shares * refined.densities.positions**4).sum(axis=1)
    return Quality(
        sinr_db=middle,
        interval_db=np.column_stack([low, high]),
        distance=distance,
        sampling=sampling,
        dependence=dependence,
        noise=sensors,
        delays=delays,
        leakage=leakage,
        p_value=p_value[order],
        support=samples.n_samples / fourth[order],
        unmatched=np.zeros(len(order), bool),
        group=group,
        group_sinr_db=np.where(group >= 0, 10 * np.log10((1 + inside) / outside), middle),
    )


def _noise_ratio(shares: Float64 | None, information: Float64, real: Array) -> Float64:
    if shares is not None:
        impossible = (shares * information > NOISE_EXCESS) | (shares > MOST_NOISE)
        if 2 * np.count_nonzero(impossible & real) <= np.count_nonzero(real):
            return np.where(impossible & real, np.nan, shares / np.maximum(1 - shares, 0.01))
    return np.full(len(real), np.nan)


def _decibels(mean: Float64, variance: Float64) -> Float64:
    """The 5%, 50% and 95% points of the SINR, if its inverse has a gamma distribution."""
    shape = np.maximum(mean**2 / (variance + 1e-300), 0.5)
    ratios = scipy.special.gammaincinv(shape, [[0.95], [0.5], [0.05]]) * mean / shape
    return -10 * np.log10(np.maximum(ratios, 10 ** (-CEILING_DB / 10)))
