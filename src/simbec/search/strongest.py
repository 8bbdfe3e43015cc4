"""From whitened samples to the P filters of highest index."""

from collections.abc import Callable

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import NAMED, Contrast
from simbec.search import starts
from simbec.search.candidates import candidate_count, find_candidates
from simbec.search.ladder import Ladder
from simbec.search.selection import contenders, select_distinct
from simbec.solvers.fixed_point import explore
from simbec.solvers.lbfgs import maximise
from simbec.solvers.solution import Stopping

SEPARATING_STEPS = 12
MOST_SPELLS, IDLE_SPELLS, SMALLEST_GAIN = 20, 3, 0.005
# In units of what sampling noise leaves.
UNEXPLAINED_SKEW = 3
# A subsample's maximum is off by about 1 / sqrt(samples), so a closer fit to it is wasted.
COARSE_TOLERANCE = 0.3
COARSE_ITERATIONS = 30
# A rival stays while it is within this many times 1 / sqrt(samples) of the P-th index.
RIVAL_MARGIN = 25
# With this many dimensions a filter, copying out the last subsample costs more than it saves.
NARROW = 16


def find_strongest(
    samples: Samples,
    contrast: Contrast,
    n_sources: int,
    ordered: bool,
    generator: np.random.Generator,
    report: Callable[[str], object] | None,
) -> Float64:
    """Search on few samples, then polish on more and more, dropping rivals as they fall behind.

    The filters come back close to a maximum, and if `ordered`, ranked on all the samples.
    """
    ladder = Ladder(samples, generator)
    if candidate_count(n_sources) >= samples.rank:
        filters, first_level = _separate_roughly(ladder, contrast)
    else:
        filters, first_level = find_candidates(ladder, contrast, n_sources, report)

    for level in range(first_level, ladder.top + 1):
        if level == ladder.top and len(filters) == n_sources and not ordered:
            break
        if first_level < level == ladder.top - 1 and NARROW * len(filters) <= samples.rank:
            continue
        error = ladder[level].n_samples ** -0.5
        solution = maximise(ladder[level], contrast, filters, rough_stopping(ladder[level], report))
        index = solution.index
        if contrast.sees_outliers and level < ladder.top:
            # High cumulants of a subsample are too rough to drop a rival on.
            index = contrast.indices(samples, solution.filters)
        order = contenders(index, n_sources, max(0.5, 1 - RIVAL_MARGIN * error))
        filters = solution.filters[order]
    return filters[:n_sources]


def rough_stopping(samples: Samples, report: Callable[[str], object] | None) -> Stopping:
    return Stopping(COARSE_TOLERANCE / samples.n_samples**0.5, COARSE_ITERATIONS, report)


def _separate_roughly(ladder: Ladder, contrast: Contrast) -> tuple[Float64, int]:
    """When most of the sources are wanted, it is quickest to take a look at them all."""
    rank = ladder.samples.rank
    nothing = np.empty((0, rank))
    skew, kurtosis = starts.fourth_order(ladder[0], nothing, 0)
    filters = starts.spectrum_ends(kurtosis, nothing, rank)
    level = ladder.faithful_level(filters, 0, contrast)
    samples = ladder[level]
    filters = _explore_while_gaining(samples, filters)
    if not contrast.sees_skew:
        return filters, level

    # Log cosh can settle between two skewed sources, and then some skew is left unexplained.
    missed = skew - samples.moments(filters, 3)[:, 3] @ filters / (2 * rank) ** 0.5
    if missed @ missed < UNEXPLAINED_SKEW * rank / ladder[0].n_samples:
        return filters, level
    skewed = starts.spectrum_ends(starts.third_order(samples, nothing, skew, 0), nothing, rank)
    skewed = explore(samples, NAMED["skewness"], skewed, nothing, SEPARATING_STEPS)
    both = np.vstack([filters, skewed])
    return select_distinct(both, contrast.indices(samples, both), rank), level


def _explore_while_gaining(samples: Samples, filters: Float64) -> Float64:
    """With fewer than about R^2 samples, the start shows only the most kurtotic sources.

    The others capture a wandering filter one by one, and each capture makes the next easier.
    """
    logcosh, best, idle = NAMED["logcosh"], 0.0, 0
    for _ in range(MOST_SPELLS):
        before, filters = filters, explore(samples, logcosh, filters, filters[:0], SEPARATING_STEPS)
        if samples.n_samples > samples.rank**2:
            break
        total = logcosh.indices(samples, filters).sum()
        best, idle = (total, 0) if total > (1 + SMALLEST_GAIN) * best else (best, idle + 1)
        # If most filters stayed where they were, few can be wandering.
        if idle == IDLE_SPELLS or np.quantile(abs((before * filters).sum(axis=1)), 0.1) > 0.9:
            break
    return filters
