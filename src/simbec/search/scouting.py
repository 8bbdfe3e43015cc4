"""The search of wide data that hold many strong and dependent sources, as embeddings do.

There the usual rounds never run dry, since each finds sources about as strong as the last did. But
a strong source holds a filter on far fewer samples than a weak one, and most of it lies along the
principal axes. So one round on a small subsample finds the candidates, and a short climb on all the
samples ranks them.
"""

from collections.abc import Callable

import numpy as np

from simbec.backends import WhitenedSamples, open_recording
from simbec.basics.arrays import Float64
from simbec.basics.console import Status
from simbec.models import SourceModel
from simbec.preparing.subsamples import Ladder
from simbec.refinement.polishing import polish
from simbec.search import tuning as t
from simbec.solvers.climbing import Stopping
from simbec.solvers.fixed_point import explore
from simbec.solvers.oblique import default_tolerance
from simbec.solvers.stiefel import nearest_orthonormal, select_distinct


def is_worth_scouting(ladder: Ladder, model: SourceModel, n_sources: int) -> bool:
    """With more levels, the usual rounds already read only a small share of the samples."""
    rank = ladder.samples.rank
    is_wide = rank >= max(t.WIDE_RANK, t.SCOUTED_DIMENSIONS * n_sources)
    return is_wide and ladder.top <= 1 and not (model.contrast.sees_outliers or model.sees_most())


def scout(
    ladder: Ladder,
    model: SourceModel,
    n_sources: int,
    axes: Callable[[int], Float64],
    status: Status | None,
) -> Float64 | None:
    """Filters near the strongest sources, or None if they cannot be found this way.

    `axes` gives so many principal axes. The filters that come back need not be orthogonal.
    """
    samples, contrast, count = ladder.samples, model.contrast, n_sources + t.SPARE_STARTS
    size = int(samples.rank * max(t.SCOUT_ROWS, t.SCOUT_ROWS_PER_SOURCE * n_sources))
    few = samples.take(np.sort(ladder.generator.permutation(samples.n_samples)[:size]))
    nothing = np.empty((0, samples.rank))

    # These candidates need no moments, so they show cheaply whether to go on.
    width = min(max(samples.rank // t.PRINCIPAL_PART, 2 * count), samples.rank // 2)
    principal = _along_axes(few, model, nearest_orthonormal(axes(width)), count)
    if model.could_be_significant(samples, principal).sum() < t.FEWEST_STRONG:
        return None
    pool = [explore(samples, contrast, principal, nothing, 1)]
    for _, start in model.starts(ladder, nothing, count, False):
        pool.append(explore(few, contrast, start, nothing, t.EXPLORING_STEPS))
    filters, kept = np.vstack(pool), n_sources + max(t.FEWEST_RIVALS, n_sources // 2)
    filters = select_distinct(filters, contrast.indices(samples, filters), kept)

    # They are ranked as they will end up, since the refinement raises some far more than others.
    stopping = Stopping(default_tolerance(samples), t.RANKING_STEPS, status)
    filters = polish(samples, model, filters, stopping).solution.filters
    filters = filters[np.argsort(-contrast.indices(samples, filters))]
    # In a true mixture, a source that is hard to catch may be far stronger than all of these.
    first = filters[: 2 * t.FEWEST_RIVALS]
    correlations = (first @ first.T)[np.triu_indices(len(first), 1)]
    if samples.n_samples * np.mean(correlations**2) < t.CLEAR_DEPENDENCE:
        return None
    filters = filters[:n_sources]
    return filters if model.could_be_significant(samples, filters[-1:]).all() else None


def _along_axes(samples: WhitenedSamples, model: SourceModel, axes: Float64, count: int) -> Float64:
    """The best of the candidates within these axes, where sampling noise has less room."""
    width = len(axes)
    with open_recording(samples.outputs(axes)) as recording:
        within = recording.whiten(np.zeros(width), np.ones(width), False)
        start = np.eye(width)[: 2 * count]
        pool = np.vstack(
            [explore(within, each, start, start[:0], t.PRINCIPAL_STEPS) for each in model.guides]
        )
        return select_distinct(pool, model.contrast.indices(within, pool), count) @ axes
