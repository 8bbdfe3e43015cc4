"""Finding all the sources that are significantly non-Gaussian."""

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.progress import Report
from simbec.quality.significance import are_significant, could_be_significant
from simbec.search.candidates import FEW_STARTS, explore_round
from simbec.search.ladder import Ladder
from simbec.search.selection import select_distinct
from simbec.search.strongest import find_strongest, rough_stopping
from simbec.solvers.lbfgs import maximise

FIRST_STARTS = 22
# In this many dimensions, a source that a quarter of the samples cannot hold is too faint to show
# in any spectrum, so the last round need not use them all.
WIDE_RANK = 150


def find_significant(
    ladder: Ladder, contrast: Contrast, report: Report | None
) -> tuple[Float64, int]:
    """Search outside what has been found, until a round on many samples finds nothing.

    It gives the filters, and the level on which to go on.
    """
    samples = ladder.samples
    last_level = ladder.top - (samples.rank >= WIDE_RANK)
    found, level, count, thorough = np.empty((0, samples.rank)), 0, FIRST_STARTS, False
    while len(found) + count < samples.rank:
        if report:
            report(f"Searching, with {len(found)} sources so far")
        candidates, level = explore_round(ladder, contrast, found, count, level, thorough)
        new = select_distinct(candidates, contrast.indices(ladder[level], candidates), count)
        new = _significant(samples, new[could_be_significant(samples, new)])
        found = np.vstack([found, new])
        if 2 * len(new) >= count:
            count *= 2
        elif thorough and level >= last_level and not len(new):
            return found, level
        else:
            level, count = max(level, last_level), FEW_STARTS
        thorough = True

    # So much of the space is taken that it is quickest to separate it all.
    start = find_strongest(samples, contrast, samples.rank, ladder.generator, report)
    solution = maximise(samples, contrast, start, rough_stopping(samples, report))
    return _significant(samples, solution.filters), ladder.top


def _significant(samples: Samples, filters: Float64) -> Float64:
    return filters[are_significant(samples, filters)] if len(filters) else filters
