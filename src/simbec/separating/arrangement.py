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


def arrange(samples: Samples, goal: Goal, solution: Solution) -> Arranged:
    """In the order of the references or the known densities, or else by falling index."""
    if goal.references:
        outputs, closeness, matches = nearest.assign(goal.references, solution.filters)
        return Arranged(_signed(solution.reordered(outputs), closeness), ~matches, abs(closeness))

    solution = _signed(solution, conventional_signs(samples, solution.filters))
    if isinstance(goal.contrast, KnownDensities):
        outputs, signs, doubtful = matching.assign(samples, goal.contrast, solution.filters)
        solution = _signed(solution.reordered(outputs), signs)
        index = goal.contrast.indices(samples, solution.filters)
        return Arranged(replace(solution, index=index), doubtful)
    order = np.argsort(-solution.index, kind="stable")[: goal.n_sources]
    return Arranged(solution.reordered(order))


def _signed(solution: Solution, signs: Float64) -> Solution:
    return replace(solution, filters=np.copysign(1.0, signs)[:, None] * solution.filters)
