"""The global search: rounds of cheap climbs from many starts, until nothing stronger turns up."""

from collections.abc import Callable, Iterator

import numpy as np

from simbec.arrays import Float64
from simbec.contrasts import NAMED, Contrast
from simbec.search import starts
from simbec.search.ladder import Ladder
from simbec.search.selection import contenders, select_distinct
from simbec.search.skew import ThirdMoment
from simbec.solvers.fixed_point import explore

EXPLORING_STEPS = 6
MOST_ROUNDS = 8
# A candidate with this share of the P-th index might overtake it once both are polished.
CONTENDING_SHARE = 0.5
# A maximum made of sampling noise keeps far less of its index than this on other samples.
SURVIVING_SHARE = 0.6
# A round counts as a gain when it raises the total by this share of the P-th index.
SMALLEST_GAIN = 0.03
# Once the list has reached down into the noise, only the ends of the spectra can hold more, and a
# slightly higher maximum of noise is no gain.
FEW_STARTS = 8
GAIN_OVER_NOISE = 1.0


def candidate_count(n_sources: int) -> int:
    """Enough that either end of a spectrum can supply every source, with some to spare."""
    return 2 * n_sources + 6


def find_candidates(
    ladder: Ladder, contrast: Contrast, n_sources: int, report: Callable[[str], object] | None
) -> tuple[Float64, int]:
    """Orthonormal filters near the strongest sources and their rivals, and the level they suit."""
    best = known = np.empty((0, ladder.samples.rank))
    level, count, among_noise = 0, candidate_count(n_sources), False
    for number in range(MOST_ROUNDS):
        if report:
            report(f"Searching, round {number + 1}")
        count = min(count, ladder.samples.rank - len(known))
        explored, level = explore_round(ladder, contrast, known, count, level, number > 0)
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
            go_on = len(best) >= count // 2 or starts.sixth_order_is_visible(ladder.samples)
        else:
            gain = GAIN_OVER_NOISE if among_noise else SMALLEST_GAIN
            go_on = index.sum() > before + gain * abs(index[-1])
        if not go_on:
            break
        count *= 2
    return best, level


def explore_round(
    ladder: Ladder, contrast: Contrast, known: Float64, count: int, level: int, thorough: bool
) -> tuple[Float64, int]:
    """Where `count` starts of each kind lead, outside `known`, and the level that they needed."""
    pool = []
    for guide, start in _starts(ladder, contrast, known, count, thorough):
        level = ladder.faithful_level(start, level, contrast)
        pool.append(explore(ladder[level], guide, start, known, EXPLORING_STEPS))
    return np.vstack(pool), level


def _starts(
    ladder: Ladder, contrast: Contrast, known: Float64, count: int, thorough: bool
) -> Iterator[tuple[Contrast, Float64]]:
    """Sets of starts outside the known sources, each with the contrast that suits its climb."""
    samples = ladder.samples
    cutoff = 0.3 if thorough else 1.0
    skew, kurtosis = starts.fourth_order(samples, known, cutoff)
    ends = starts.spectrum_ends(kurtosis, known, count)
    yield NAMED["logcosh"], ends
    if contrast.sees_outliers:
        # Log cosh would walk away from a maximum that a few samples make.
        yield contrast, ends
    if contrast.sees_skew:
        third = starts.third_order(samples, known, skew, cutoff + 0.7)
        yield ThirdMoment(), starts.spectrum_ends(third, known, count)
    if (lagged := starts.lagged(samples, ladder.rows(0))) is not None:
        yield NAMED["logcosh"], starts.spectrum_ends(lagged, known, count)
    if thorough:
        # High moments say little until the heavy-tailed sources are out of the way.
        if starts.sixth_order_is_visible(samples):
            yield contrast, starts.spectrum_ends(starts.sixth_order(samples, known), known, count)
        yield contrast, starts.random_directions(samples, known, count, ladder.generator)
