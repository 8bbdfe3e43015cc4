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

# The relative error of each term that its own statistics do not show.
MODEL_ERROR = 0.15
# Beyond this many dB, float32 passes cannot tell.
CEILING_DB = 100
# Gaussian noise that makes up a share of an output caps its Fisher information at 1 / share.
# A floor that breaks that cap by this factor is made of sources, not noise.
NOISE_EXCESS = 1.5
MOST_NOISE = 0.8


def estimate(
    samples: Samples, filters: Float64, refined: Refined, noise: Float64 | None
) -> Quality:
    """Judge unit `filters`. `noise` is the share of each one's output that is sensor noise."""
    scores = block_scores(samples, *refined)
    p_value = p_values(samples.n_samples, *refined, scores)
    real = p_value < SIGNIFICANCE_LEVEL
    centres, errors, chance = sampling_errors(refined.filters, scores)
    group, raised = dependent_groups(scores, chance, real)
    sampling = np.einsum("bij,bij->i", errors, errors) + (raised - chance).sum(axis=1)
    delays = real * delayed_leakage(samples, refined.filters)

    # From here on, each figure is in the order of `filters`.
    cosines = filters @ centres.T
    order = scipy.optimize.linear_sum_assignment(cosines**2, maximize=True)[1]
    real, group, sampling, delays = real[order], group[order], sampling[order], delays[order]
    own = np.maximum(abs(cosines[:, order].diagonal()), 1e-3)[:, None]
    signs = np.copysign(1.0, cosines[:, order].diagonal())[:, None]
    offsets = signs * filters / own - centres[order]
    distance = np.einsum("ij,ij->i", offsets, offsets)
    overlaps = centres[order] @ centres[order].T + 1e-9 * np.eye(len(order))
    leakage = np.linalg.solve(overlaps, centres[order] @ offsets.T).T ** 2 + raised[order][:, order]
    np.fill_diagonal(leakage, 0)

    information = scores.information.mean(axis=0)[order]
    noise = _noise_ratio(noise, information, real)
    sensors = np.nan_to_num(noise) * (1 + distance)
    total = distance + sampling + sensors + delays
    spread = spread_of_error(errors[:, order], offsets) + (MODEL_ERROR * total) ** 2
    # A free pair and a delayed copy are known only roughly.
    spread += (raised - chance).sum(axis=1)[order] ** 2 + delays**2 / 4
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
        noise=noise,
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
            return shares / np.maximum(1 - shares, 0.01)
    return np.full(len(real), np.nan)


def _decibels(mean: Float64, variance: Float64) -> Float64:
    """The 5%, 50% and 95% points of the SINR, if its inverse has a gamma distribution."""
    shape = np.maximum(mean**2 / (variance + 1e-300), 0.5)
    ratios = scipy.special.gammaincinv(shape, [[0.95], [0.5], [0.05]]) * mean / shape
    return -10 * np.log10(np.maximum(ratios, 10 ** (-CEILING_DB / 10)))
