"""From whitened samples to the P filters of highest index."""

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import NAMED, Contrast
from simbec.progress import Report
from simbec.quality.significance import could_be_significant
from simbec.search import starts
from simbec.search.candidates import candidate_count, find_candidates
from simbec.search.ladder import Ladder
from simbec.search.selection import contenders, select_distinct
from simbec.search.skew import ThirdMoment, skew_is_shared
from simbec.solvers.fixed_point import explore
from simbec.solvers.lbfgs import maximise
from simbec.solvers.solution import Stopping

SEPARATING_STEPS = 12
MOST_SPELLS, IDLE_SPELLS, SMALLEST_GAIN = 20, 3, 0.005
# A subsample's maximum is off by about 1 / sqrt(samples), so a closer fit to it is wasted.
COARSE_TOLERANCE = 0.3
COARSE_ITERATIONS = 30
# A rival stays while it is within this many times 1 / sqrt(samples) of the P-th index.
RIVAL_MARGIN = 25


def find_strongest(
    samples: Samples,
    contrast: Contrast,
    n_sources: int,
    generator: np.random.Generator,
    report: Report | None,
) -> Float64:
    """The filters come back close to a maximum."""
    ladder = Ladder(samples, generator)
    filters, level = choose_strongest(ladder, contrast, n_sources, False, report)
    for subsample in ladder.subsamples(level, n_sources):
        filters = maximise(subsample, contrast, filters, rough_stopping(subsample, report)).filters
    return filters


def choose_strongest(
    ladder: Ladder, contrast: Contrast, n_sources: int, ordered: bool, report: Report | None
) -> tuple[Float64, int]:
    """Search on few samples, then climb on more and more until the rivals have fallen behind.

    It gives the filters, and the level on which to go on. If `ordered`, they are ranked on all the
    samples.
    """
    if candidate_count(n_sources) >= ladder.samples.rank:
        filters, level = _separate_roughly(ladder, contrast)
    else:
        filters, level = find_candidates(ladder, contrast, n_sources, report)
        if level == ladder.top and len(rivals := filters[n_sources:]):
            # Once the list has reached down into the noise, every maximum of noise is a rival.
            real = could_be_significant(ladder.samples, rivals)
            filters = np.vstack([filters[:n_sources], rivals[real]])

    while level <= ladder.top and (ordered or len(filters) > n_sources):
        error = ladder[level].n_samples ** -0.5
        solution = maximise(ladder[level], contrast, filters, rough_stopping(ladder[level], report))
        index = solution.index
        if contrast.sees_outliers and level < ladder.top:
            # High cumulants of a subsample are too rough to drop a rival on.
            index = contrast.indices(ladder.samples, solution.filters)
        filters = solution.filters[contenders(index, n_sources, max(0.5, 1 - RIVAL_MARGIN * error))]
        level = ladder.after(level, len(filters))
    return filters[:n_sources], min(level, ladder.top)


def rough_stopping(samples: Samples, report: Report | None) -> Stopping:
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
    # Log cosh can settle between two skewed sources.
    if not (contrast.sees_skew and skew_is_shared(samples, filters)):
        return filters, level
    skewed = starts.spectrum_ends(starts.third_order(samples, nothing, skew, 0), nothing, rank)
    skewed = explore(samples, ThirdMoment(), skewed, nothing, SEPARATING_STEPS)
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
