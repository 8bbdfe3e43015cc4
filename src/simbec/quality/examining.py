"""Gathering all that the samples show about the refined outputs."""

from typing import NamedTuple

import numpy as np

from simbec.backends import WhitenedSamples, algebra
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import NO_BREAKS, unbroken_runs
from simbec.models import SIGNIFICANCE_LEVEL, differ_in_loudness
from simbec.models.base import ScorePairs
from simbec.quality import tuning as t
from simbec.quality.background import Evidence, estimate_background
from simbec.quality.draws import SCATTER
from simbec.quality.errors import agreements, dependence_errors, dependent_groups, sampling_errors
from simbec.quality.mixing import mixing_ratios
from simbec.quality.noise import Sensors, noise_ratios
from simbec.quality.time import delayed_leakage
from simbec.refinement.polishing import Refined


class Examined(NamedTuple):
    """What is known of the refined outputs, with a first axis for the output."""

    filters: Float64
    errors: Float64
    """Without the part that `background` holds."""
    sampling: Float64
    agreement: Float64
    bias: Float64
    leakage: Float64
    freedom: Float64
    """The leakage inside pairs that can turn freely, and from dependence that is lost in chance."""
    background: Float64
    """Draws of a ratio, as is `mixing`."""
    mixing: Float64
    delays: Float64
    p_value: Float64
    non_gaussian: Array
    support: Float64
    group: Array
    is_discrete: Array

    def reordered(self, order: Array) -> "Examined":
        rows = Examined(*(part[order] for part in self))
        return rows._replace(leakage=rows.leakage[:, order])


def examine(samples: WhitenedSamples, refined: Refined, sensors: Sensors) -> Examined:
    filters, score = algebra.placed(refined.filters, t.JUDGING_COPIES), refined.score
    scores = score.by_block(samples, filters)
    p_value, shape_p_value = score.p_values(samples, filters, scores)
    real = p_value < SIGNIFICANCE_LEVEL
    centres, errors, chance, correlations = sampling_errors(filters, scores)
    bias, unseen = dependence_errors(correlations, scores, real)
    group, leakage = dependent_groups(score, scores, chance, real)
    turning, information = (leakage - chance).sum(axis=1), scores.information.mean(axis=0)
    revealed = noise_ratios(centres, sensors, information, real, samples.n_samples)
    sampling = np.einsum("bij,bij->i", errors, errors)
    if sensors.floor is not None:
        # What an error lets in from the dimensions of pure noise is in that ratio already.
        errors -= np.isfinite(revealed)[:, None] * (errors @ sensors.floor)

    runs, outputs, has_still = _runs(samples, refined.filters)
    in_bursts, mixing = np.zeros(len(outputs), bool), np.zeros((len(outputs), len(SCATTER)))
    if (is_sparse := (kurtoses := score.kurtoses()) > t.SPARSE).any():
        in_bursts[is_sparse] = differ_in_loudness(outputs[is_sparse])
        mixing[is_sparse] = mixing_ratios(runs, outputs[is_sparse])
    mean = np.asarray(correlations.mean(axis=0))
    doubt = np.asarray(correlations.var(axis=0, ddof=1)) / len(correlations) + 1e-30
    steadiness = score.steadiness(refined.filters, outputs)
    if has_still:
        # A density with a spike there is sharper than the rest allows, and seems to rule out noise.
        first, *others = steadiness.pairs
        is_sound = (information * steadiness.blur < t.SPIKE)[: len(first.gains)]
        first = first._replace(gains=first.gains * np.outer(is_sound, is_sound))
        steadiness = steadiness._replace(pairs=(first, *others))
    evidence = Evidence(
        steadiness,
        ScorePairs(mean, doubt, 0 * mean),
        np.einsum("bij,bij->i", errors, errors),
        in_bursts,
        revealed,
        int(np.sum(real & (shape_p_value >= SIGNIFICANCE_LEVEL) & ~in_bursts)),
    )
    background = estimate_background(refined.filters, sensors, evidence)
    rough = np.maximum(background.crowded, ~real)
    # Where the model is only rough, the curve for that takes in the pairs that can turn freely.
    unsteady = sampling + (1 - rough) * turning
    return Examined(
        filters=centres,
        errors=errors.transpose(1, 0, 2),
        sampling=sampling,
        agreement=agreements(filters, scores, unsteady, rough, samples.n_samples),
        bias=bias @ filters,
        leakage=leakage,
        freedom=turning + unseen,
        background=background.ratios,
        mixing=mixing,
        delays=real * delayed_leakage(samples, refined.filters),
        p_value=p_value,
        non_gaussian=shape_p_value < SIGNIFICANCE_LEVEL,
        support=samples.n_samples / kurtoses,
        group=group,
        is_discrete=steadiness.is_discrete,
    )


def _runs(samples: WhitenedSamples, filters: Float64) -> tuple[Float32, Float32, bool]:
    """Short runs from all over: runs x length x R, P x runs x length, and whether any was still."""
    length = min(t.RUN_LENGTH, samples.n_samples)
    wanted = int(min(t.RUN_VALUES, samples.room)) // samples.rank
    n_rows = min(max(wanted, t.FEWEST_RUN_ROWS), t.MOST_RUN_ROWS)
    # The order within a run matters little, so one may cross a break.
    rows = unbroken_runs(n_rows // length, length, NO_BREAKS, samples.n_samples)
    runs = samples.peek(rows.ravel()).astype(np.float32).reshape(*rows.shape, -1)
    # Where every channel stands still, as in a file's padding, the background is absent too.
    powers = np.square(np.diff(runs, axis=1)).sum(axis=(1, 2))
    is_still = powers < t.STILL * np.partition(powers, len(runs) // 2)[len(runs) // 2]
    if is_still.any():
        # The runs beside them may hold their ends.
        is_near = np.convolve(is_still, np.ones(3))[1:-1] > 0
        runs = runs[~(is_near if is_near.mean() < 0.5 else is_still)]
    outputs = filters.astype(np.float32) @ runs.reshape(-1, samples.rank).T
    return runs, outputs.reshape(-1, *runs.shape[:2]), bool(is_still.any())
