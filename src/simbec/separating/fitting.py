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
from simbec.search.ladder import Ladder
from simbec.search.matching import find_matching
from simbec.search.nearest import find_nearest
from simbec.search.references import Reference
from simbec.search.starts import random_directions
from simbec.search.strongest import choose_strongest, rough_stopping
from simbec.solvers import jade, lbfgs, natural_gradient
from simbec.solvers.solution import Solution, Stopping

DEFAULT_TOLERANCE = 1e-4
# With this many samples a dimension, a subsample's maximum is near enough to refine from. With
# fewer, its errors would blur the first densities, which costs accuracy.
PLENTY = 2000
# Those errors are gone once the gradient on all the samples has fallen to this share.
REDUCTION = 0.2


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
    """The contrast's maximum among uncorrelated outputs, or a rough one if it is to be refined."""
    stopping = Stopping(method.tol or DEFAULT_TOLERANCE, method.max_iter, report)
    if method.solver == "jade":
        return _separate_by_jade(samples, goal, stopping)
    if _contrast_only_ranks(samples, goal, method, init):
        goal = goal._replace(contrast=Negentropy())
    ladder = Ladder(samples, generator)
    start, level = _choose_start(ladder, goal, init, report)
    if not len(start):
        return Solution.empty(samples.rank)
    climbed, weights = goal.contrast.climbed, goal.weights
    if weights is not None and goal.references:
        # References may share a source, and bring others along.
        weights = np.pad(weights, (0, len(start)), "edge")[: len(start)]
    near, plenty = None, False
    for subsample in ladder.subsamples(level, len(start)):
        near = lbfgs.maximise(subsample, climbed, start, rough_stopping(subsample, report))
        start, plenty = near.filters, subsample.n_samples >= PLENTY * samples.rank
    if method.solver == "natural-gradient":
        return natural_gradient.maximise(samples, climbed, start, stopping, weights, method.step)
    if not method.refine:
        return lbfgs.maximise(samples, climbed, start, stopping, weights)
    # The refinement moves the filters by about their sampling error, so a closer fit is wasted.
    if near and near.converged and plenty:
        return replace(near, n_iter=0)
    rough = rough_stopping(samples, report)
    reduction = REDUCTION if near and near.converged else 0.0
    rough = rough._replace(max_iter=min(rough.max_iter, method.max_iter), reduction=reduction)
    solution = lbfgs.maximise(samples, climbed, start, rough, weights)
    return replace(solution, converged=True, advice=())


def _contrast_only_ranks(samples: Samples, goal: Goal, method: Method, init: object) -> bool:
    """If all the sources are to be refined, a contrast that is blind to some would only mislead."""
    everything = method.refine and goal.n_sources == samples.rank and method.solver == "lbfgs"
    return everything and init is None and not isinstance(goal.contrast, KnownDensities | LogCosh)


def _choose_start(
    ladder: Ladder, goal: Goal, init: Float64 | Literal["random"] | None, report: Report | None
) -> tuple[Float64, int]:
    """The user's start, or else the end of a global search, and the level to climb on from it."""
    samples, generator = ladder.samples, ladder.generator
    contrast, count, weights, references = goal
    if isinstance(init, np.ndarray):
        start = init
    elif count is None:
        return find_significant(ladder, contrast, report)
    elif init == "random":
        start = random_directions(samples, np.empty((0, samples.rank)), count, generator)
    elif references:
        start = find_nearest(samples, contrast, references, generator, report)
    elif isinstance(contrast, KnownDensities):
        start = find_matching(samples, contrast, generator, report)
    else:
        return choose_strongest(ladder, contrast, count, weights is not None, report)
    return start, ladder.top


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
