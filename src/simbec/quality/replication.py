"""Would these sources come out again from other samples of the same kind?"""

from typing import NamedTuple, cast

import numpy as np

from simbec.backends import Mapped, WhitenedSamples, algebra
from simbec.basics.arrays import Float64
from simbec.basics.pairing import best_pairs
from simbec.basics.segments import block_edges, breaks_without
from simbec.contrasts import Contrast
from simbec.models import Score, SourceModel
from simbec.models.base import block_count
from simbec.quality.tuning import (
    REFIT_ITERATIONS,
    REFIT_REDUCTION,
    SMALLEST_VARIANCE,
)
from simbec.solvers.climbing import Stopping
from simbec.solvers.lbfgs import Lbfgs
from simbec.solvers.stiefel import Objective, nearest_orthonormal


class Replication(NamedTuple):
    """How well P sources came out again in the refits of `Extraction.replicate`.

    Attributes
    ----------
    agreement : ndarray
        For each source, the median over the refits of its correlation with its refitted self.
    lowest : ndarray
        For each source, that correlation in its worst refit.
    correlations : ndarray
        Refits x P: every one of those correlations, from 0 to 1.
    """

    agreement: Float64
    lowest: Float64
    correlations: Float64


def replicate(
    samples: WhitenedSamples,
    model: SourceModel,
    filters: Float64,
    contrast: Contrast | None,
    n_refits: int,
    generator: np.random.Generator,
) -> Replication:
    """Refit on random halves of the blocks of time. `contrast` is None for refined filters.

    A fit on half the samples is about as far from the full fit as that is from the truth.
    """
    n_blocks = block_count(samples, 1)
    edges = block_edges(samples.n_samples, n_blocks, samples.breaks)
    block_of = np.arange(n_blocks).repeat(np.diff(edges))
    score = None if contrast else model.score(samples, filters)
    # Frames are cut from each half only if the whole has a use for them.
    is_timed = bool(score and _timed_score(samples, model, filters))
    correlations = np.empty((n_refits, len(filters)))
    for row in correlations:
        chosen = generator.permutation(n_blocks) < n_blocks // 2
        taken = samples.take(np.flatnonzero(is_taken := chosen[block_of]))
        taken.breaks = breaks_without(samples.breaks, np.flatnonzero(~is_taken), samples.n_samples)
        half, root = _rewhitened(taken)
        start = filters @ root
        start /= np.linalg.norm(start, axis=1, keepdims=True)
        if contrast:
            objective, start = Objective(half, contrast, None), nearest_orthonormal(start)
        elif score:
            timed = is_timed and _timed_score(cast("WhitenedSamples", half), model, start)
            own, start = timed or (score, start)
            objective = own.objective(half)
        stopping = Stopping(0, REFIT_ITERATIONS, reduction=REFIT_REDUCTION)
        solution = Lbfgs(objective).climb(start, stopping)

        refitted = solution.filters @ half.matrix
        cosines = abs(filters @ refitted.T) / np.linalg.norm(refitted, axis=1)
        row[:] = cosines[best_pairs(cosines)].clip(max=1)
    return Replication(np.median(correlations, axis=0), correlations.min(axis=0), correlations)


def _timed_score(
    samples: WhitenedSamples, model: SourceModel, filters: Float64
) -> tuple[Score, Float64] | None:
    """A score with frames of these samples, and the filters that it is for, if they need one."""
    own, wider = model.widened(samples, filters, wanted=False, settled=True)
    if own is not model and (score := own.score(samples, wider)).has_frames:
        return score, wider
    return None


def _rewhitened(samples: WhitenedSamples) -> tuple[Mapped, Float64]:
    """Made white by adjusting the filters, which spares a second copy, and the map back."""
    _, second = samples.radial_moments(np.empty((0, samples.rank)), np.ones(1), 0)
    variances, axes = algebra.eigh(second)
    deviations = np.sqrt(variances.clip(SMALLEST_VARIANCE))
    reach = min(samples.reach / deviations[0], samples.n_samples**0.5)
    there, back = (algebra.product(axes * deviations**power, axes.T) for power in (-1, 1))
    return Mapped(samples, there, reach), back
