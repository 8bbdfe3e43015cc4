"""Putting the sources in the order and signs that the user expects."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Samples
from simbec.contrasts.likelihood import KnownDensities
from simbec.search import matching, nearest
from simbec.search.orientation import conventional_signs
from simbec.separating.fitting import Goal
from simbec.solvers.solution import Solution


class Arranged(NamedTuple):
    solution: Solution
    unmatched: Array | None = None
    """Whether each source is unlike its reference or its density, if it has one."""
    closeness: Float64 | None = None
    nearest: Array | None = None
    """For each reference, the number of its source, or -1 if it is unlike the one it shares."""


def arrange(samples: Samples, goal: Goal, solution: Solution) -> Arranged:
    """In the order of the references or the known densities, or else by falling index."""
    if goal.references:
        return _like_references(nearest.assign(goal.references, solution.filters), solution)

    solution = _signed(solution, conventional_signs(samples, solution.filters))
    if isinstance(goal.contrast, KnownDensities):
        outputs, signs, doubtful = matching.assign(samples, goal.contrast, solution.filters)
        solution = _signed(solution.reordered(outputs), signs)
        index = goal.contrast.indices(samples, solution.filters)
        return Arranged(replace(solution, index=index), doubtful)
    order = np.argsort(-solution.index, kind="stable")[: goal.n_sources]
    return Arranged(solution.reordered(order))


def _like_references(assigned: nearest.Assignment, solution: Solution) -> Arranged:
    """A source that references share comes once, with the sign of the one that it is most like."""
    outputs, closeness, matches = assigned
    order = np.array([*dict.fromkeys(outputs.tolist())])
    shares = outputs == order[:, None]
    best = np.where(shares, abs(closeness) + matches, -1).argmax(axis=1)
    numbers = np.where(assigned.numbers < 0, -1, shares.argmax(axis=0))
    solution = _signed(solution.reordered(order), closeness[best])
    return Arranged(solution, ~matches[best], abs(closeness[best]), numbers)


def _signed(solution: Solution, signs: Float64) -> Solution:
    return replace(solution, filters=np.copysign(1.0, signs)[:, None] * solution.filters)
