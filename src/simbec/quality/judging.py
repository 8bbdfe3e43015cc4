"""Judging any filters, by adding up what separates each output from its true source."""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.backends import Placement, WhitenedSamples, algebra
from simbec.basics.arrays import Array, Float64
from simbec.basics.pairing import best_pairs
from simbec.inputs.recording import Recording
from simbec.models import SIGNIFICANCE_LEVEL, SourceModel
from simbec.preparing.preparation import Prepared, prepare
from simbec.preparing.whitening import unit_rows, whitened_rows
from simbec.quality.errors import (
    dependence_errors,
    dependent_groups,
    sampling_errors,
    spread_of_error,
)
from simbec.quality.noise import NoiseModel, noise_model, noise_ratios
from simbec.quality.time import are_drifts, delayed_leakage
from simbec.quality.tuning import (
    CEILING_DB,
    JUDGING_COPIES,
    MODEL_ERRORS,
    MOST_ITERATIONS,
    NEAR_BEST,
    SMALLEST_SINGULAR_VALUE,
)
from simbec.quality.verdicts import Quality
from simbec.refinement.polishing import Refined, polish, refinement_stopping
from simbec.solvers.stiefel import nearest_orthonormal


def assess_outputs(
    outputs: Recording, model: SourceModel, noise: NoiseModel, placement: Placement
) -> Quality:
    """Outputs that span the data hold all that their quality needs, but for the sensors' noise."""
    return assess_recording(outputs, model, np.eye(outputs.data.shape[1]), None, noise, placement)


def assess_recording(
    recording: Recording,
    model: SourceModel,
    filters: Float64,
    rank: int | None,
    noise: NoiseModel | None,
    placement: Placement | None,
) -> Quality:
    if not len(filters):
        return Quality.empty()
    with prepare(recording, rank, len(filters), placement) as prepared:
        samples = sounding_samples(prepared, model, filters)
        return assess_filters(prepared, samples, model, filters, rank, noise)


def sounding_samples(prepared: Prepared, model: SourceModel, filters: Float64) -> WhitenedSamples:
    """The whitened samples, once any silence that these filters' sources share is left out."""
    samples = prepared.samples()
    if not 0 < len(filters) <= samples.rank:
        return samples
    rows = unit_rows("filters", filters, prepared.scatter.covariance, prepared.whitening)
    if not len(silence := model.silence(samples, rows)):
        return samples
    del samples
    prepared.leave_out(silence)
    return prepared.samples()


def measure(
    prepared: Prepared,
    samples: WhitenedSamples,
    model: SourceModel,
    filters: Float64,
    rank: int | None,
) -> tuple[Float64, Float64, Quality]:
    """The filters at unit variance in this recording, and their index and quality there."""
    covariance = prepared.scatter.covariance
    if not len(filters):
        return filters, np.empty(0), Quality.empty()
    quality = assess_filters(prepared, samples, model, filters, rank)
    rows = unit_rows("filters", filters, covariance, prepared.whitening)
    index = model.contrast.indices(samples, rows)
    variances = np.einsum("ij,ij->i", filters @ covariance, filters)
    return filters / np.sqrt(variances)[:, None], index, quality


def assess_filters(
    prepared: Prepared,
    samples: WhitenedSamples,
    model: SourceModel,
    filters: Float64,
    rank: int | None,
    noise: NoiseModel | None = None,
) -> Quality:
    covariance, whitening = prepared.scatter.covariance, prepared.whitening
    if len(filters) > len(whitening.matrix):
        raise ValueError(
            f"There are {len(filters)} filters, but the rank of X is {len(whitening.matrix)}."
            f" {' '.join(prepared.notes)}".rstrip()
        )
    # What a filter takes from the dimensions beyond the rank counts against it.
    rows = whitened_rows("filters", filters, covariance, whitening)
    if noise is None:
        noise = noise_model(prepared, rank)
    else:
        noise = noise._replace(whitening=whitening.matrix @ noise.whitening)
    model, samples = model.of(samples, prepared.in_time)
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return estimate(samples, rows, _refined(samples, model, unit), noise.whitened())


def judge(
    samples: WhitenedSamples,
    model: SourceModel,
    filters: Float64,
    refined: Refined | None,
    noise: NoiseModel,
    is_maximum: bool,
) -> Quality:
    """For a fit's own filters. If they are a contrast's maximum, they are seldom far off."""
    floor = noise.whitened()
    if refined:
        return estimate(samples, filters, refined, floor)
    if is_maximum:
        quality = estimate(samples, filters, Refined(filters, model.score(samples, filters)), floor)
        if (quality.distance[quality.significant] < NEAR_BEST).all():
            return quality
    return estimate(samples, filters, _refined(samples, model, filters), floor)


def _refined(samples: WhitenedSamples, model: SourceModel, filters: Float64) -> Refined:
    if np.linalg.eigvalsh(filters @ filters.T)[0] < SMALLEST_SINGULAR_VALUE**2:
        filters = nearest_orthonormal(filters)
    stopping = refinement_stopping(samples, len(filters), None, MOST_ITERATIONS)
    model, filters = model.widened(samples, filters, wanted=False, settled=True)
    return polish(samples, model, filters, stopping).refined


def estimate(
    samples: WhitenedSamples, filters: Float64, refined: Refined, noise: Float64 | None
) -> Quality:
    """Judge `filters`, given the whitened covariance of the sensor noise if that is known.

    Each output is as far from its source as the nearest refined output is, plus its distance from
    that. A filter is shorter than 1 if part of its output lies outside the whitened space.
    """
    best = _examine(samples, refined, noise)
    cosines = filters @ best.filters.T
    best = best.reordered(best_pairs(np.asarray(cosines**2))[1])
    cosines = np.einsum("ij,ij->i", filters, best.filters)
    cosines = np.copysign(np.maximum(abs(cosines), 1e-3), cosines)
    offsets, distance = filters / cosines[:, None] - best.filters, (cosines**-2 - 1).clip(0)

    overlaps = best.filters @ best.filters.T + 1e-9 * np.eye(len(filters))
    leakage = np.linalg.solve(overlaps, best.filters @ offsets.T).T ** 2 + best.leakage
    leakage = np.asarray(leakage)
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
        non_gaussian=best.non_gaussian,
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
    non_gaussian: Array
    support: Float64
    group: Array

    def reordered(self, order: Array) -> "_Examined":
        rows = _Examined(*(part[order] for part in self))
        return rows._replace(leakage=rows.leakage[:, order])


def _examine(samples: WhitenedSamples, refined: Refined, noise: Float64 | None) -> _Examined:
    filters, score = algebra.placed(refined.filters, JUDGING_COPIES), refined.score
    scores = score.by_block(samples, filters)
    p_value, shape_p_value = score.p_values(samples, filters, scores)
    real = p_value < SIGNIFICANCE_LEVEL
    centres, errors, chance, correlations = sampling_errors(filters, scores)
    bias, unseen = dependence_errors(correlations, scores, real)
    group, leakage = dependent_groups(score, scores, chance, real)
    information = scores.information.mean(axis=0)
    sensors = noise_ratios(centres, noise, information, real, samples.n_samples)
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
        delays=real * delayed_leakage(samples, refined.filters),
        p_value=p_value,
        non_gaussian=shape_p_value < SIGNIFICANCE_LEVEL,
        support=samples.n_samples / score.kurtoses(),
        group=group,
    )


def _decibels(mean: Float64, variance: Float64) -> Float64:
    """The 5%, 50% and 95% points of the SINR, if its inverse has a gamma distribution."""
    shape = np.maximum(mean**2 / (variance + 1e-300), 0.5)
    ratios = scipy.special.gammaincinv(shape, [[0.95], [0.5], [0.05]]) * mean / shape
    return -10 * np.log10(np.maximum(ratios, 10 ** (-CEILING_DB / 10)))
