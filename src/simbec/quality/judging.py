"""Judging any filters, by adding up what separates each output from its true source."""

import numpy as np

from simbec.backends import Placement, WhitenedSamples
from simbec.basics.arrays import Float64
from simbec.basics.pairing import best_pairs
from simbec.inputs.recording import Recording
from simbec.models import SIGNIFICANCE_LEVEL, SourceModel
from simbec.preparing.preparation import Prepared, prepare
from simbec.preparing.whitening import unit_rows, whitened_rows
from simbec.quality.draws import CHOICES, decibels, gamma_draws, quantiles
from simbec.quality.errors import spread_of_error
from simbec.quality.examining import examine
from simbec.quality.noise import NoiseModel, Sensors, noise_model
from simbec.quality.time import are_drifts
from simbec.quality.tuning import (
    EXACT,
    MODEL_ERRORS,
    MOST_ITERATIONS,
    NEAR_BEST,
    OFFSET_COSINE,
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
    return estimate(samples, rows, _refined(samples, model, unit), noise.sensors())


def judge(
    samples: WhitenedSamples,
    model: SourceModel,
    filters: Float64,
    refined: Refined | None,
    noise: NoiseModel,
    is_maximum: bool,
) -> Quality:
    """For a fit's own filters. If they are a contrast's maximum, they are seldom far off."""
    sensors = noise.sensors()
    if refined:
        return estimate(samples, filters, refined, sensors)
    if is_maximum:
        quality = estimate(
            samples, filters, Refined(filters, model.score(samples, filters)), sensors
        )
        if (quality.distance[quality.significant] < NEAR_BEST).all():
            return quality
    return estimate(samples, filters, _refined(samples, model, filters), sensors)


def _refined(samples: WhitenedSamples, model: SourceModel, filters: Float64) -> Refined:
    if np.linalg.eigvalsh(filters @ filters.T)[0] < SMALLEST_SINGULAR_VALUE**2:
        filters = nearest_orthonormal(filters)
    stopping = refinement_stopping(samples, len(filters), None, MOST_ITERATIONS)
    model, filters = model.widened(samples, filters, wanted=False, settled=True)
    return polish(samples, model, filters, stopping).refined


def estimate(
    samples: WhitenedSamples, filters: Float64, refined: Refined, sensors: Sensors
) -> Quality:
    """Judge `filters`.

    Each output is as far from its source as the nearest refined output is, plus its distance from
    that. A filter is shorter than 1 if part of its output lies outside the whitened space.
    """
    best = examine(samples, refined, sensors)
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
    _, noise, most_noise = quantiles(best.background)
    # Background makes the outputs dependent, and is not to be counted twice.
    dependence = (dependence - noise).clip(0)
    terms = np.array([distance, sampling, dependence, best.delays])
    spread = spread_of_error(best.errors, offsets) + MODEL_ERRORS**2 @ terms**2
    spread += 4 * OFFSET_COSINE**2 * distance * noise
    background = best.background * (1 + distance[:, None])
    errors = gamma_draws(terms.sum(axis=0), spread)
    # Distinct levels can be separated exactly, and then the errors seen are those of rounding.
    is_exact = np.outer(best.is_discrete, CHOICES < EXACT)
    draws = np.where(is_exact, distance[:, None], errors) + background
    high, middle, low = decibels(quantiles(np.maximum(draws, best.mixing)))
    # An output that may be noise has no source to be near, whatever its errors say.
    doubtful = best.p_value >= SIGNIFICANCE_LEVEL
    low[doubtful], middle[doubtful] = low[doubtful].clip(max=-10), middle[doubtful].clip(max=0)

    # The noise that a sampling error lets in is reported as sampling error.
    shared = np.minimum(best.sampling - sampling, noise)
    inside = (leakage * (best.group[:, None] == best.group)).sum(axis=1)
    outside = (terms.sum(axis=0) - inside).clip(0) + noise
    return Quality(
        sinr_db=middle,
        interval_db=np.column_stack([low, high]),
        agreement=best.agreement,
        distance=distance,
        sampling=sampling + shared,
        dependence=dependence,
        noise=noise - shared,
        most_noise=most_noise,
        mixing=quantiles(best.mixing)[1],
        delays=best.delays,
        leakage=leakage,
        p_value=best.p_value,
        non_gaussian=best.non_gaussian,
        support=best.support,
        unmatched=np.zeros(len(filters), bool),
        unseparated=np.full(len(filters), samples.rank == 1),
        drift=are_drifts(samples, filters),
        group=best.group,
        group_sinr_db=np.where(best.group >= 0, decibels(outside / (1 + inside)), middle),
    )
