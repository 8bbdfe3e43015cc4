"""From whitened samples to the filters that the options ask for."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.contrasts.likelihood import KnownDensities
from simbec.progress import Report
from simbec.search.matching import find_matching
from simbec.search.starts import random_directions
from simbec.search.strongest import find_strongest
from simbec.solvers import jade, lbfgs, natural_gradient
from simbec.solvers.solution import Solution, Stopping


class Goal(NamedTuple):
    contrast: Contrast
    n_sources: int
    weights: Float64 | None


def choose_start(
    samples: Samples,
    goal: Goal,
    init: Float64 | Literal["random"] | None,
    generator: np.random.Generator,
    report: Report | None,
) -> Float64:
    """The user's start, or else the end of a global search."""
    if isinstance(init, np.ndarray):
        return init
    if init == "random":
        return random_directions(samples, np.empty((0, samples.rank)), goal.n_sources, generator)
    if isinstance(goal.contrast, KnownDensities):
        return find_matching(samples, goal.contrast, generator, report)
    ordered = goal.weights is not None
    return find_strongest(samples, goal.contrast, goal.n_sources, ordered, generator, report)


def maximise(
    samples: Samples,
    goal: Goal,
    start: Float64,
    stopping: Stopping,
    solver: str,
    step: float | None,
) -> Solution:
    climbed = goal.contrast.climbed
    if solver == "natural-gradient":
        return natural_gradient.maximise(samples, climbed, start, stopping, goal.weights, step)
    return lbfgs.maximise(samples, climbed, start, stopping, goal.weights)


def separate_by_jade(samples: Samples, goal: Goal, stopping: Stopping) -> Solution:
    """JADE has a contrast of its own, so the user's only ranks the sources."""
    solution = jade.separate(samples, stopping)
    if isinstance(goal.contrast, KnownDensities):
        return solution
    return replace(solution, index=goal.contrast.indices(samples, solution.filters))
