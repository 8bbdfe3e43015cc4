"""From whitened samples to the filters that the options ask for."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Contrast, LogCosh, Negentropy
from simbec.contrasts.likelihood import KnownDensities
from simbec.progress import Report
from simbec.quality.significance import are_significant
from simbec.search.counting import find_significant
from simbec.search.matching import find_matching
from simbec.search.nearest import find_nearest
from simbec.search.references import Reference
from simbec.search.starts import random_directions
from simbec.search.strongest import find_strongest, rough_stopping
from simbec.solvers import jade, lbfgs, natural_gradient
from simbec.solvers.solution import Solution, Stopping

DEFAULT_TOLERANCE = 1e-4


class Goal(NamedTuple):
    contrast: Contrast
    n_sources: int | None
    """None stands for those that are significant."""
    weights: Float64 | None
    references: list[Reference]


class Method(NamedTuple):
    """The settings that a result passes on to the next group. They are parameters of `extract`."""

    refine: bool = True
    solver: str = "lbfgs"
    step: float | None = None
    rank: int | None = None
    tol: float | None = None
    max_iter: int = 1000


def solve(
    samples: Samples,
    goal: Goal,
    method: Method,
    init: Float64 | Literal["random"] | None,
    generator: np.random.Generator,
    report: Report | None,
) -> Solution:
    """The contrast's maximum among uncorrelated outputs."""
    stopping = Stopping(method.tol or DEFAULT_TOLERANCE, method.max_iter, report)
    if method.solver == "jade":
        return _separate_by_jade(samples, goal, stopping)
    if _contrast_only_ranks(samples, goal, method, init):
        goal = goal._replace(contrast=Negentropy())
    start = _choose_start(samples, goal, init, generator, report)
    if not len(start):
        return Solution.empty(samples.rank)
    climbed, weights = goal.contrast.climbed, goal.weights
    if method.solver == "natural-gradient":
        return natural_gradient.maximise(samples, climbed, start, stopping, weights, method.step)
    if not method.refine:
        return lbfgs.maximise(samples, climbed, start, stopping, weights)
    # The refinement moves the filters by about their sampling error, so a closer fit is wasted.
    rough = rough_stopping(samples, report)
    rough = rough._replace(max_iter=min(rough.max_iter, method.max_iter))
    solution = lbfgs.maximise(samples, climbed, start, rough, weights)
    return replace(solution, converged=True, advice=())


def _contrast_only_ranks(samples: Samples, goal: Goal, method: Method, init: object) -> bool:
    """If all the sources are to be refined, a contrast that is blind to some would only mislead."""
    everything = method.refine and goal.n_sources == samples.rank and method.solver == "lbfgs"
    return everything and init is None and not isinstance(goal.contrast, KnownDensities | LogCosh)


def _choose_start(
    samples: Samples,
    goal: Goal,
    init: Float64 | Literal["random"] | None,
    generator: np.random.Generator,
    report: Report | None,
) -> Float64:
    """The user's start, or else the end of a global search."""
    if isinstance(init, np.ndarray):
        return init
    if goal.n_sources is None:
        return find_significant(samples, goal.contrast, generator, report)
    if init == "random":
        return random_directions(samples, np.empty((0, samples.rank)), goal.n_sources, generator)
    if goal.references:
        return find_nearest(samples, goal.contrast, goal.references, generator, report)
    if isinstance(goal.contrast, KnownDensities):
        return find_matching(samples, goal.contrast, generator, report)
    ordered = goal.weights is not None
    return find_strongest(samples, goal.contrast, goal.n_sources, ordered, generator, report)


def _separate_by_jade(samples: Samples, goal: Goal, stopping: Stopping) -> Solution:
    """JADE has a contrast of its own, so the user's only chooses among the sources."""
    solution = jade.separate(samples, stopping)
    if goal.n_sources is None:
        real = are_significant(samples, solution.filters)
        if not real.any():
            return Solution.empty(samples.rank)
        solution = solution.reordered(np.flatnonzero(real))
    if isinstance(goal.contrast, KnownDensities):
        return solution
    return replace(solution, index=goal.contrast.indices(samples, solution.filters))
