"""The search of wide data that hold many strong and dependent sources, as embeddings do.

There the usual rounds never run dry, since each finds sources about as strong as the last did. But
a strong source holds a filter on far fewer samples than a weak one. So one round on a small
subsample finds the candidates, and a short climb on all the samples ranks them.
"""

from collections.abc import Callable

import numpy as np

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
    nothing, share = np.empty((0, samples.rank)), few.n_samples / samples.n_samples

    def explored(start: Float64) -> Float64:
        return explore(few, contrast, start, nothing, t.EXPLORING_STEPS)

    def are_strong(filters: Float64) -> int:
        """How many of them beat anything that a search of the subsample finds in noise."""
        return int((share * model.evidence(samples, filters) > 1).sum())

    # These starts cost no pass, so they show cheaply whether to go on.
    pool = [explored(nearest_orthonormal(axes(count)))]
    if are_strong(pool[0]) < t.FEWEST_STRONG:
        return None
    pool += [explored(start) for _, start in model.starts(ladder, nothing, count, False)]
    filters, kept = np.vstack(pool), n_sources + max(t.FEWEST_RIVALS, n_sources // 2)
    filters = select_distinct(filters, contrast.indices(samples, filters), kept)
    # They are ranked as they will end up, since the refinement raises some far more than others.
    stopping = Stopping(default_tolerance(samples), t.RANKING_STEPS, status)
    filters = polish(samples, model, filters, stopping).solution.filters
    # In a true mixture, a source that is hard to catch may be far stronger than all of these.
    correlations = (filters @ filters.T)[np.triu_indices(len(filters), 1)]
    if samples.n_samples * np.mean(correlations**2) < t.CLEAR_DEPENDENCE:
        return None
    filters = filters[np.argsort(-contrast.indices(samples, filters))[:n_sources]]
    return filters if are_strong(filters) == n_sources else None
