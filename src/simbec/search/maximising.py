"""One problem on whitened samples, and its climbing stages: search, maximise and refine."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from simbec.backends import StartSamples, WhitenedSamples, algebra
from simbec.basics.arrays import Float64
from simbec.basics.console import Status
from simbec.inputs.request import Method
from simbec.models import SourceModel
from simbec.preparing.subsamples import Ladder, random_directions
from simbec.refinement.polishing import Refinement, refine, refinement_stopping
from simbec.search.goals import Found, Goal, Strongest
from simbec.search.scouting import is_worth_scouting, scout
from simbec.search.strongest import rough_stopping
from simbec.search.tuning import (
    DEFAULT_TOLERANCE,
    GRADIENT_REDUCTION,
    PLENTY_OF_SAMPLES,
    WIDE_RANK,
)
from simbec.solvers import jade, lbfgs, natural_gradient
from simbec.solvers.climbing import Solution, Stopping
from simbec.solvers.stiefel import nearest_orthonormal


class Problem(NamedTuple):
    samples: WhitenedSamples
    whitening: Float64
    """From the channels to these samples."""
    loadings: Float64
    """See `Whitening`."""
    model: SourceModel
    goal: Goal
    method: Method
    weights: Float64 | None
    init: Float64 | Literal["random"] | None
    generator: np.random.Generator
    status: Status | None
    moments: StartSamples | None = None
    """What to read the starts from, if not the samples."""

    @property
    def climbed_model(self) -> SourceModel:
        """If every source is to be refined, the user's contrast need only rank them."""
        everything = self.goal.n_sources == self.samples.rank and self.init is None
        refined = self.method.refine and self.method.solver == "lbfgs"
        return self.model.for_all_sources() if everything and refined else self.model


def search(problem: Problem) -> tuple[Ladder, Found]:
    """The user's start, or else the end of a global search, with the subsamples that it made."""
    samples, goal, init = problem.samples, problem.goal, problem.init
    ladder, nothing = (
        Ladder(samples, problem.generator, problem.moments),
        np.empty((0, samples.rank)),
    )
    if problem.method.solver == "jade":
        # JADE starts from its own cumulants.
        return ladder, Found(nothing, ladder.top)
    if init is None and (filters := _scouted(problem, ladder)) is not None:
        return ladder, Found(filters, ladder.top, is_near=problem.method.refine)
    if init is None or goal.n_sources is None:
        return ladder, goal.search(ladder, problem.climbed_model, problem.status)
    if isinstance(init, str):
        init = random_directions(samples, nothing, goal.n_sources, problem.generator)
    return ladder, Found(init, ladder.top)


def _scouted(problem: Problem, ladder: Ladder) -> Float64 | None:
    model, goal, method = problem.model, problem.goal, problem.method
    is_plain = isinstance(goal, Strongest) and not goal.weighted and method.solver == "lbfgs"
    if not (is_plain and goal.n_sources and is_worth_scouting(ladder, model, goal.n_sources)):
        return None

    def axes(count: int) -> Float64:
        return algebra.product(problem.loadings[:count], problem.whitening.T)

    filters = scout(ladder, model, goal.n_sources, axes, problem.status)
    return filters if filters is None or method.refine else nearest_orthonormal(filters)


def maximise(problem: Problem, ladder: Ladder, found: Found) -> Solution:
    """The contrast's maximum among uncorrelated outputs, or a rough one if it is to be refined."""
    samples, method, weights, status = (
        problem.samples,
        problem.method,
        problem.weights,
        problem.status,
    )
    stopping = Stopping(method.tol or DEFAULT_TOLERANCE, method.max_iter, status)
    if method.solver == "jade":
        return _separate_by_jade(problem, stopping)
    if not len(start := found.filters):
        return Solution.empty(samples.rank)
    # The spectra will move nearly every output of a full separation, so a climb here is wasted. In
    # wide data with few samples, it would also sharpen outputs until the refinement is stuck.
    is_rough = len(start) == samples.rank and problem.init is None and method.solver == "lbfgs"
    is_short = method.refine and samples.rank >= WIDE_RANK and not ladder.top
    is_rough = is_rough and (is_short or problem.model.sees_most())
    if found.is_near or is_rough or not problem.goal.climbs:
        return Solution.unclimbed(start, problem.model.contrast.indices(ladder[found.level], start))
    if weights is not None:
        # References may share a source, and bring others along.
        weights = np.pad(weights, (0, len(start)), "edge")[: len(start)]
    climbed, near, plenty = problem.climbed_model.contrast.climbed, None, False
    for subsample in ladder.subsamples(found.level, len(start)):
        near = lbfgs.maximise(subsample, climbed, start, rough_stopping(subsample, status))
        start, plenty = near.filters, subsample.n_samples >= PLENTY_OF_SAMPLES * samples.rank
    if method.solver == "natural-gradient":
        return natural_gradient.maximise(samples, climbed, start, stopping, weights, method.step)
    if not method.refine:
        return lbfgs.maximise(samples, climbed, start, stopping, weights)
    # The refinement moves the filters by about their sampling error, so a closer fit is wasted.
    if near and near.converged and plenty:
        return replace(near, n_iter=0)
    rough = rough_stopping(samples, status)
    reduction = GRADIENT_REDUCTION if near and near.converged else 0.0
    rough = rough._replace(max_iter=min(rough.max_iter, method.max_iter), reduction=reduction)
    solution = lbfgs.maximise(samples, climbed, start, rough, weights)
    return replace(solution, converged=True, advice=())


def refine_for_goal(
    problem: Problem, solution: Solution, excluded: Float64, settled: bool
) -> Refinement:
    """Refine a solution, with such new or changed outputs as the goal allows. See `refine`."""
    samples, model, goal, method = problem.samples, problem.model, problem.goal, problem.method
    found, is_open = solution.filters, isinstance(goal, Strongest)
    solution, refined, notes = refine(
        samples,
        model,
        solution,
        excluded,
        refinement_stopping(samples, len(found), method.tol, method.max_iter, problem.status),
        adds=is_open and goal.n_sources is None,
        settled=settled or not goal.climbs,
        ranking=model.contrast if is_open and problem.init is None else None,
    )
    return Refinement(
        replace(solution, filters=goal.accepted(found, solution.filters)), refined, notes
    )


def _separate_by_jade(problem: Problem, stopping: Stopping) -> Solution:
    """JADE has a contrast of its own, so the user's only chooses among the sources."""
    solution = jade.separate(problem.samples, stopping)
    if problem.goal.n_sources is None:
        real = problem.model.are_significant(problem.samples, solution.filters)
        solution = solution.reordered(np.flatnonzero(real))
    return replace(solution, index=np.full(len(solution.filters), np.nan))
