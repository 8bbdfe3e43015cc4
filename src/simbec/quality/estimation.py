"""Adding up what separates each output from its true source."""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.arrays import Array, Float64
from simbec.assignment import best_pairs
from simbec.backends import Samples
from simbec.quality.delays import delayed_leakage
from simbec.quality.dependence import dependence_errors
from simbec.quality.drift import are_drifts
from simbec.quality.figures import SIGNIFICANCE_LEVEL, Quality
from simbec.quality.groups import dependent_groups
from simbec.quality.noise import noise_ratios
from simbec.quality.sampling import sampling_errors, spread_of_error
from simbec.quality.scores import block_scores
from simbec.quality.significance import p_values
from simbec.refinement.polishing import Refined

# The relative error of each of `TERMS` that its own statistics do not show.
MODEL_ERRORS = np.array([0.04, 0.25, 1.0, 0.1, 0.5])
# Beyond this many dB, float32 passes cannot tell.
CEILING_DB = 100


def estimate(
    samples: Samples, filters: Float64, refined: Refined, noise: Float64 | None
) -> Quality:
    """Judge `filters`, given the whitened covariance of the sensor noise if that is known.

    Each output is as far from its source as the nearest refined output is, plus its distance from
    that. A filter is shorter than 1 if part of its output lies outside the whitened space.
    """
    best = _examine(samples, refined, noise)
    cosines = filters @ best.filters.T
    best = best.reordered(best_pairs(cosines**2)[1])
    cosines = np.einsum("ij,ij->i", filters, best.filters)
    cosines = np.copysign(np.maximum(abs(cosines), 1e-3), cosines)
    offsets, distance = filters / cosines[:, None] - best.filters, (cosines**-2 - 1).clip(0)

    overlaps = best.filters @ best.filters.T + 1e-9 * np.eye(len(filters))
    leakage = np.linalg.solve(overlaps, best.filters @ offsets.T).T ** 2 + best.leakage
    np.fill_diagonal(leakage, 0)
    sampling = np.einsum("ibj,ibj->i", best.errors, best.errors)
    # Uncorrelated outputs err the same way as the bias, so the two add as vectors.
    dependence = np.einsum("ij,ij->i", best.bias, best.bias + 2 * offsets).clip(0) + best.freedom
    sensors = np.nan_to_num(best.noise) * (1 + distance)
    terms = np.array([distance, sampling, dependence, sensors, best.delays])
    total = terms.sum(axis=0)
    spread = spread_of_error(best.errors, offsets) + MODEL_ERRORS**2 @ terms**2
    # The more of an output looks like its channels' own noise, the likelier that is the source.
    spread += (2 * sensors**2 / (1 + sensors)) ** 2
    low, middle, high = _decibels(total, spread)
    # An output that may be noise has no source to be near, whatever its errors say.
    doubtful = best.p_value >= SIGNIFICANCE_LEVEL
    low[doubtful], middle[doubtful] = low[doubtful].clip(max=-10), middle[doubtful].clip(max=0)

    # The noise that a sampling error lets in is reported as sampling error.
    shared = np.minimum(best.sampling - sampling, np.nan_to_num(best.noise))
    grouped = best.group >= 0
    inside = (leakage * (best.group[:, None] == best.group)).sum(axis=1)
    outside = np.maximum(total - inside, 10 ** (-CEILING_DB / 10))
    return Quality(
        sinr_db=middle,
        interval_db=np.column_stack([low, high]),
        distance=distance,
        sampling=sampling + shared,
        dependence=dependence,
        noise=best.noise - shared,
        delays=best.delays,
        leakage=leakage,
        p_value=best.p_value,
        support=best.support,
        unmatched=np.zeros(len(filters), bool),
        unseparated=np.full(len(filters), samples.rank == 1),
        drift=are_drifts(samples, filters),
        group=best.group,
        group_sinr_db=np.where(grouped, 10 * np.log10((1 + inside) / outside), middle),
    )


class _Examined(NamedTuple):
    """What is known of the refined outputs, with a first axis for the output."""

    filters: Float64
    errors: Float64
    """Without the part that `noise` holds."""
    sampling: Float64
    bias: Float64
    leakage: Float64
    freedom: Float64
    """The leakage inside pairs that can turn freely, and from dependence that is lost in chance."""
    noise: Float64
    delays: Float64
    p_value: Float64
    support: Float64
    group: Array

    def reordered(self, order: Array) -> "_Examined":
        rows = _Examined(*(part[order] for part in self))
        return rows._replace(leakage=rows.leakage[:, order])


def _examine(samples: Samples, refined: Refined, noise: Float64 | None) -> _Examined:
    filters, densities = refined
    scores = block_scores(samples, filters, densities)
    p_value = p_values(samples, densities, scores)
    real = p_value < SIGNIFICANCE_LEVEL
    centres, errors, chance, correlations = sampling_errors(filters, scores)
    bias, unseen = dependence_errors(correlations, densities, scores, real)
    group, leakage = dependent_groups(scores, chance, real)
    sensors = noise_ratios(centres, noise, scores.information.mean(axis=0), real)
    sampling = np.einsum("bij,bij->i", errors, errors)
    if noise is not None:
        # What an error lets in from the dimensions of pure noise is in that ratio already.
        errors -= np.isfinite(sensors)[:, None] * (errors @ noise)
    return _Examined(
        filters=centres,
        errors=errors.transpose(1, 0, 2),
        sampling=sampling,
        bias=bias @ filters,
        leakage=leakage,
        freedom=(leakage - chance).sum(axis=1) + unseen,
        noise=sensors,
        delays=real * delayed_leakage(samples, filters),
        p_value=p_value,
        support=samples.n_samples
        / (densities.shares * np.square(densities.positions**2)).sum(axis=1),
        group=group,
    )


def _decibels(mean: Float64, variance: Float64) -> Float64:
    """The 5%, 50% and 95% points of the SINR, if its inverse has a gamma distribution."""
    shape = np.maximum(mean**2 / (variance + 1e-300), 0.5)
    ratios = scipy.special.gammaincinv(shape, [[0.95], [0.5], [0.05]]) * mean / shape
    return -10 * np.log10(np.maximum(ratios, 10 ** (-CEILING_DB / 10)))
