"""The global search for the strongest sources, or for all that are significant.

It makes rounds of cheap climbs from many starts, until nothing stronger turns up.
"""

import numpy as np

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.basics.console import Status
from simbec.models import SourceModel
from simbec.preparing.subsamples import Ladder
from simbec.search.rounds import explore_round, first_look, separate_roughly
from simbec.search.tuning import (
    COARSE_ITERATIONS,
    COARSE_TOLERANCE,
    CONTENDING_SHARE,
    FEW_STARTS,
    FIRST_STARTS,
    FULL_SHARE,
    GAIN_OVER_NOISE,
    LOOKED_RANK,
    MOST_ROUNDS,
    MOST_SOURCES,
    RIVAL_MARGIN,
    SMALLEST_GAIN,
    SURVIVING_SHARE,
    WIDE_RANK,
)
from simbec.solvers.climbing import Stopping
from simbec.solvers.lbfgs import maximise
from simbec.solvers.stiefel import select_distinct


def find_strongest(
    ladder: Ladder, model: SourceModel, n_sources: int, status: Status | None
) -> Float64:
    """The filters come back close to a maximum."""
    contrast = model.contrast
    filters, level = choose_strongest(ladder, model, n_sources, False, status)
    for subsample in ladder.subsamples(level, n_sources):
        filters = maximise(subsample, contrast, filters, rough_stopping(subsample, status)).filters
    return filters


def choose_strongest(
    ladder: Ladder, model: SourceModel, n_sources: int, ordered: bool, status: Status | None
) -> tuple[Float64, int]:
    """Search on few samples, then climb on more and more until the rivals have fallen behind.

    It gives the filters, and the level on which to go on. If `ordered`, they are ranked on all the
    samples.
    """
    contrast = model.contrast
    if max(candidate_count(n_sources), MOST_SOURCES * n_sources) >= ladder.samples.rank:
        filters, level = separate_roughly(ladder, model)
    else:
        filters, level = find_candidates(ladder, model, n_sources, status)
        if level == ladder.top and len(rivals := filters[n_sources:]):
            # Once the list has reached down into the noise, every maximum of noise is a rival.
            real = model.could_be_significant(ladder.samples, rivals)
            filters = np.vstack([filters[:n_sources], rivals[real]])

    while level <= ladder.top and (ordered or len(filters) > n_sources):
        error = ladder[level].n_samples ** -0.5
        solution = maximise(ladder[level], contrast, filters, rough_stopping(ladder[level], status))
        index = solution.index
        if contrast.sees_outliers and level < ladder.top:
            # High cumulants of a subsample are too rough to drop a rival on.
            index = contrast.indices(ladder.samples, solution.filters)
        filters = solution.filters[contenders(index, n_sources, max(0.5, 1 - RIVAL_MARGIN * error))]
        level = ladder.after(level, len(filters))
    return filters[:n_sources], min(level, ladder.top)


def rough_stopping(samples: WhitenedSamples, status: Status | None) -> Stopping:
    return Stopping(COARSE_TOLERANCE / samples.n_samples**0.5, COARSE_ITERATIONS, status)


def find_significant(
    ladder: Ladder, model: SourceModel, status: Status | None
) -> tuple[Float64, int]:
    """Search outside what has been found, until a round on many samples finds nothing.

    It gives the filters, and the level on which to go on.
    """
    samples, contrast = ladder.samples, model.contrast
    last_level = ladder.top - (samples.rank >= WIDE_RANK)
    found, level, count, thorough = np.empty((0, samples.rank)), 0, FIRST_STARTS, False
    if model.sees_most():
        return separate_roughly(ladder, model)
    # In few dimensions, a look at all the outputs costs no more than a round does.
    look = first_look(ladder, model) if samples.rank <= LOOKED_RANK else None
    is_full = look and model.could_be_significant(ladder[look[1]], look[0]).mean() > FULL_SHARE
    while not is_full and len(found) + count < samples.rank:
        if status:
            status(f"Searching, with {len(found)} sources so far")
        candidates, level = explore_round(ladder, model, found, count, level, thorough)
        new = select_distinct(candidates, contrast.indices(ladder[level], candidates), count)
        new = new[model.could_be_significant(samples, new)]
        new = new[model.are_significant(samples, new)]
        found = np.vstack([found, new])
        if 2 * len(new) >= count:
            count *= 2
        elif thorough and level >= last_level and not len(new):
            return found, level
        else:
            level, count = max(level, last_level), FEW_STARTS
        thorough = True

    # So much of the space is taken that it is quickest to separate it all.
    found, level = separate_roughly(ladder, model, look)
    # A few outputs of noise delay the refinement less than a test of each would.
    if model.could_be_significant(ladder[min(level + 1, ladder.top)], found).mean() > FULL_SHARE:
        return found, level
    for subsample in (*ladder.subsamples(level, samples.rank), samples):
        found = maximise(subsample, contrast, found, rough_stopping(subsample, status)).filters
    return found[model.are_significant(samples, found)], ladder.top


def candidate_count(n_sources: int) -> int:
    """Enough that either end of a spectrum can supply every source, with some to spare."""
    return 2 * n_sources + 6


def find_candidates(
    ladder: Ladder, model: SourceModel, n_sources: int, status: Status | None
) -> tuple[Float64, int]:
    """Orthonormal filters near the strongest sources and their rivals, and the level they suit."""
    contrast = model.contrast
    best = known = np.empty((0, ladder.samples.rank))
    level, count, among_noise = 0, candidate_count(n_sources), False
    for number in range(MOST_ROUNDS):
        if status:
            status(f"Searching, round {number + 1}")
        count = min(count, ladder.samples.rank - len(known))
        explored, level = explore_round(ladder, model, known, count, level, number > 0)
        candidates = np.vstack([best, explored])
        pool_index = contrast.indices(ladder[level], candidates)
        before = np.sort(pool_index[: len(best)])[-n_sources:].sum()
        best = select_distinct(candidates, pool_index, candidate_count(n_sources))
        index = contrast.indices(ladder[level], best)
        order = contenders(index, n_sources, CONTENDING_SHARE)
        best, index = best[order], index[order][:n_sources]
        known = best[:n_sources]

        if level < ladder.top:
            larger = ladder[min(level + 2, ladder.top)]
            survives = contrast.indices(larger, known) > SURVIVING_SHARE * index
            if not survives.all():
                known, level, count = known[survives], level + 1, min(count, FEW_STARTS)
                among_noise = True
                continue
        if number == 0:
            # With one end of a spectrum full of contenders, more may lie just beyond it.
            go_on = len(best) >= count // 2 or model.has_thorough_starts(ladder.samples)
        else:
            gain = GAIN_OVER_NOISE if among_noise else SMALLEST_GAIN
            go_on = index.sum() > before + gain * abs(index[-1])
        if not go_on:
            break
        count *= 2
    return best, level


def contenders(index: Float64, n_sources: int, share: float) -> Array:
    """In order, the best `n_sources` and all that have this share of the last one's index."""
    order = np.argsort(-index, kind="stable")
    close = np.count_nonzero(index[order[n_sources:]] >= share * index[order[n_sources - 1]])
    return order[: n_sources + close]
