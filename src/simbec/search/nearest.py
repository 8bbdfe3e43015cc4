"""Finding the source nearest to each reference."""

import numpy as np

from simbec.arrays import Array, Float64
from simbec.assignment import best_pairs
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.progress import Report
from simbec.quality.significance import are_significant
from simbec.search.references import Reference
from simbec.search.selection import select_distinct
from simbec.search.strongest import find_strongest, rough_stopping
from simbec.solvers.lbfgs import maximise
from simbec.solvers.stiefel import complement, without

MOST_CLIMBS = 6
# When no climb ends at a match, this many of the strongest sources are tried as well.
STRONGEST = 8
# Any significant source is preferred to an output of noise, unless that is this much closer.
NOISE_DISCOUNT = 0.3


def find_nearest(
    samples: Samples,
    contrast: Contrast,
    references: list[Reference],
    generator: np.random.Generator,
    report: Report | None,
) -> Float64:
    """Climb from each reference, and again outside what was found, until nothing can be nearer.

    One climb would not do, since a strong source draws it away from a weak one that is nearer.
    """
    pool = np.empty((0, samples.rank))
    real = np.empty(0, bool)

    def settle(starts: Float64) -> tuple[Float64, Array]:
        filters = maximise(samples, contrast, starts, rough_stopping(samples, report)).filters
        return filters, are_significant(samples, filters)

    for number, reference in enumerate(references):
        for climb in range(MOST_CLIMBS):
            best = (abs(reference.closeness(pool)) * real).max(initial=0)
            rest = complement(pool)
            if not len(rest) or (len(pool) > number and best >= reference.bound(rest)):
                break
            start = without(reference.starts[climb % len(reference.starts)], pool)
            start = start if np.linalg.norm(start) > 1e-9 else rest[0]
            pool, real = settle(np.vstack([pool, start / np.linalg.norm(start)]))

    if len(pool) < samples.rank and not all((one.matches(pool) & real).any() for one in references):
        count = min(STRONGEST, samples.rank)
        strongest = find_strongest(samples, contrast, count, generator, report)
        both = np.vstack([pool, strongest])
        pool, real = settle(select_distinct(both, contrast.indices(samples, both), len(both)))

    closeness = abs(np.array([reference.closeness(pool) for reference in references]))
    merit = closeness * np.where(real, 1, NOISE_DISCOUNT)
    return pool[best_pairs(merit)[1]]


def assign(references: list[Reference], filters: Float64) -> tuple[Array, Float64, Array]:
    """For each reference: its output, their signed closeness, and whether they match."""
    closeness = np.array([reference.closeness(filters) for reference in references])
    pairs = best_pairs(abs(closeness))
    matches = np.array([reference.matches(filters) for reference in references])
    return pairs[1], closeness[pairs], matches[pairs]
