"""How many sources a recording holds."""

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.progress import Report
from simbec.quality.figures import SIGNIFICANCE_LEVEL
from simbec.quality.significance import screen
from simbec.search.candidates import candidate_count
from simbec.search.strongest import find_strongest, rough_stopping
from simbec.solvers.lbfgs import maximise

FIRST_COUNT = 8
GROWTH = 4
# The order of the index is not quite that of significance, so one failure does not end the list.
FAILURES = 2


def find_significant(
    samples: Samples, contrast: Contrast, generator: np.random.Generator, report: Report | None
) -> Float64:
    """Ask for more and more sources until some are noise, and keep the others."""
    count = FIRST_COUNT
    while True:
        count = samples.rank if candidate_count(count) >= samples.rank else count
        start = find_strongest(samples, contrast, count, False, generator, report)
        filters = maximise(samples, contrast, start, rough_stopping(samples, report)).filters
        real = screen(samples, filters) < SIGNIFICANCE_LEVEL
        if count == samples.rank or np.count_nonzero(~real) >= FAILURES:
            return filters[real]
        count *= GROWTH
