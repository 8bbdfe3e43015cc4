"""Finding the source nearest to each reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.assignment import best_pairs
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.preparing.coordinates import unit_rows
from simbec.preparing.preparation import Prepared
from simbec.progress import Report
from simbec.quality.significance import are_significant
from simbec.search.references import Reference, bind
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

    One climb would not do, since a strong source draws it away from a weak one that is nearer. For
    the same reason the other sources that were met follow the wanted ones: a later climb that they
    take no part in would leave for one of them.
    """
    pool = np.empty((0, samples.rank))
    real = np.empty(0, bool)

    def settle(starts: Float64) -> tuple[Float64, Array]:
        filters = maximise(samples, contrast, starts, rough_stopping(samples, report)).filters
        return filters, are_significant(samples, filters)

    # The clearest reference goes first, so that the order in which they were given does not count.
    clearest = sorted(references, key=lambda one: -abs(one.closeness(_unit(one.starts))).max())
    for number, reference in enumerate(clearest):
        for climb in range(MOST_CLIMBS):
            best = (abs(reference.closeness(pool)) * real).max(initial=0)
            if not len(rest := complement(pool)):
                break
            # With fewer sources than references, one that matches is worth a look, near or not.
            enough = best if len(pool) > number else min(best, reference.least)
            if len(pool) and enough >= reference.bound(rest):
                break
            start = without(reference.starts[climb % len(reference.starts)], pool)
            start = start if np.linalg.norm(start) > 1e-9 else rest[0]
            pool, real = settle(np.vstack([pool, start / np.linalg.norm(start)]))

    if len(pool) < samples.rank and not all((one.matches(pool) & real).any() for one in clearest):
        count = min(STRONGEST, samples.rank)
        strongest = find_strongest(samples, contrast, count, generator, report)
        both = np.vstack([pool, strongest])
        pool, real = settle(select_distinct(both, contrast.indices(samples, both), len(both)))

    wanted = [*dict.fromkeys(assign(references, pool, real).outputs.tolist())]
    return pool[wanted + [number for number in np.flatnonzero(real) if number not in wanted]]


def _unit(rows: Float64) -> Float64:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)


class Assignment(NamedTuple):
    """For each reference, in order."""

    outputs: Array
    closeness: Float64
    """With its sign."""
    matches: Array

    @property
    def numbers(self) -> Array:
        """The outputs, but -1 for a reference that is unlike one that another reference matches."""
        taken = np.isin(self.outputs, self.outputs[self.matches])
        return np.where(taken & ~self.matches, -1, self.outputs)


def assign(references: list[Reference], filters: Float64, real: Array | bool = True) -> Assignment:
    """Give each reference an output of its own that matches it, or else let it share one.

    One that matches nothing gets the nearest output that is left. Only `real` outputs can match.
    """
    closeness = np.array([reference.closeness(filters) for reference in references])
    strict = np.array([reference.matches(filters) for reference in references]) & real
    merit = abs(closeness) * np.where(real, 1, NOISE_DISCOUNT)
    shown = np.array([reference.shows(filters) for reference in references])
    matches = strict | (shown & strict.any(axis=0) & ~strict.any(axis=1, keepdims=True))
    matched = matches.any(axis=1)
    outputs = np.where(matched[:, None], merit * matches, merit).argmax(axis=1)
    rows, columns = best_pairs(merit * strict)
    own = strict[rows, columns]
    outputs[rows[own]] = columns[own]
    spare = np.setdiff1d(np.arange(len(filters)), outputs[matched])
    rows, columns = best_pairs(merit[np.ix_(~matched, spare)])
    outputs[np.flatnonzero(~matched)[rows]] = spare[columns]
    return Assignment(outputs, closeness[np.arange(len(outputs)), outputs], matched)


def among(
    vectors: Sequence[Array], prepared: Prepared, samples: Samples, filters: Float64, real: Array
) -> Assignment:
    """The same for a model's filters, which are in the channels' units."""
    if not len(filters):
        raise ValueError("The model has no source to match a reference with.")
    bound = bind(list(vectors), prepared, samples, prepared.whitening.matrix)
    rows = unit_rows("the model", filters, prepared.scatter.covariance, prepared.whitening)
    return assign(bound, rows, real)
