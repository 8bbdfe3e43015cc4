"""Taking turns between fitting the scores and fitting the filters, without losing a source."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.basics.console import Status
from simbec.basics.pairing import best_pairs
from simbec.contrasts import Contrast
from simbec.models import Score, SourceModel
from simbec.solvers.climbing import Solution, Stopping
from simbec.solvers.lbfgs import Lbfgs
from simbec.solvers.oblique import default_tolerance
from simbec.solvers.stiefel import Point, nearest_orthonormal, without

# Iterations between fits of the densities. After the last, they stay fixed, so that the climb ends.
ROUNDS = (2, 4, 8, *[10] * 12)
# An output that still looks like noise after this many iterations has no maximum to find.
PATIENCE = 14
# Sampling errors blur an output by R / T. After a change of less than this share of that, its
# density would come out as it is.
STILL = 0.3

# An output with less of its power than this in the outputs that it started among has left them.
STAYING_SHARE = 0.5
# Fitting the sampling noise gains 1 / 2T for each parameter. A long climb that gains only this
# share of that in ten iterations is creeping along a ridge between strongly dependent sources.
CREEP = 0.05
# A whole round, fresh scores and all, has settled if it gains only this share of that.
SETTLED = 0.4
# Without frames, one that is past `PATIENCE` has settled at this multiple: a fifth of the noise's.
LATE_GAIN = 4
# With so few values, the last small gains cost next to nothing.
CHEAP_VALUES = 250_000


class Refined(NamedTuple):
    """The best filters that the data allow, and their outputs' score."""

    filters: Float64
    score: Score


class Polished(NamedTuple):
    solution: Solution
    """Of the last round."""
    refined: Refined
    n_iter: int


def polish(
    samples: WhitenedSamples, model: SourceModel, filters: Float64, stopping: Stopping
) -> Polished:
    """Climb the likelihood until fresh densities leave next to nothing to climb."""
    score = model.score(samples, filters)
    objective = score.objective(samples)
    solver, n_iter, still = Lbfgs(objective), 0, STILL * samples.rank / samples.n_samples
    for length in (*ROUNDS, None):
        allowed = min(length or stopping.max_iter, stopping.max_iter - n_iter)
        solution = solver.climb(filters, stopping._replace(max_iter=allowed))
        before, filters, steps = filters, solution.filters, solution.n_iter
        n_iter += steps
        if not length or n_iter == stopping.max_iter:
            break
        unchanged = steps <= 1 or (steps == 2 and _blur(solver.last, before) < still)
        if solution.converged and unchanged:
            break
        is_late = n_iter > PATIENCE and samples.n_samples * samples.rank > CHEAP_VALUES
        if _has_settled(solver, solution, stopping, score, is_late):
            solution = replace(solution, converged=True, advice=())
            break
        objective.contrast = score = model.score(samples, filters, score)
        if n_iter >= PATIENCE and len(filters) < samples.rank:
            objective.idle = score.look_like_noise(samples)
    return Polished(solution, Refined(filters, score), n_iter)


def _has_settled(
    solver: Lbfgs, solution: Solution, stopping: Stopping, score: Score, is_late: bool
) -> bool:
    """Real sources and their scores go on shifting each other long after it matters."""
    is_near = stopping.is_near(solution.gradient)
    if score.has_frames:
        return is_near and solution.gain < SETTLED * stopping.least_gain + score.misfit
    if not is_late or solution.gain >= (enough := LATE_GAIN * stopping.least_gain):
        return False
    # Among many outputs some entry of the gradient is always large, so what a whole Newton step
    # would gain counts too.
    gradient = solver.last.gradient
    step = solver.objective.newton_step(solver.last, gradient)
    return is_near or bool(np.vdot(gradient, step) / 2 < enough)


def _blur(point: Point, before: Float64) -> float:
    """The most that an output has changed, as its squared change times its stability factor."""
    kappa = point.weighted.kappa(point.filters).clip(0)
    return float((kappa * ((point.filters - before) ** 2).sum(axis=1)).max())


class Refinement(NamedTuple):
    solution: Solution
    refined: Refined | None
    """None if there was nothing to refine."""
    notes: list[str]


def refine(
    samples: WhitenedSamples,
    model: SourceModel,
    solution: Solution,
    others: Float64,
    stopping: Stopping,
    *,
    adds: bool = False,
    settled: bool = False,
    ranking: Contrast | None = None,
) -> Refinement:
    """`others` are orthonormal filters of known sources, which take part but are not returned.

    If it `adds`, any outputs that the model brings in are returned after those of the solution.
    Filters that are `settled` have been refined before, on other samples. An output may become
    another source only if the `ranking` puts that one higher.
    """
    given, count = np.vstack([solution.filters, others]), len(solution.filters)
    model, start = model.widened(samples, given, wanted=adds, settled=settled)
    returned = np.r_[:count, len(given) : len(start) if adds else 0]
    if not len(returned):
        return Refinement(solution, None, [])
    polished = polish(samples, model, start, stopping)
    filters = polished.solution.filters[returned]
    # Outputs that were added may take each other's places, as may those of a full separation.
    start = nearest_orthonormal(start[returned]) if len(returned) > count else solution.filters
    strayed = ((filters @ start.T) ** 2).sum(axis=1) < STAYING_SHARE
    if strayed.any():
        held = _held(filters, start, strayed)
        if ranking:
            # What is left of a start that lost its source to another output is no source at all.
            new, old = (ranking.indices(samples, each[strayed]) for each in (filters, held))
            strayed[strayed] = new < old
        filters = _held(filters, start, strayed) if strayed.any() else filters

    unclimbed = np.full((len(solution.history.indices), len(returned) - count), np.nan)
    solution = replace(
        solution,
        history=solution.history._replace(indices=np.hstack([solution.history.indices, unclimbed])),
        filters=filters,
        index=np.full(len(filters), np.nan),
        n_iter=solution.n_iter + polished.n_iter,
        gradient=polished.solution.gradient,
        converged=solution.converged and polished.solution.converged,
        advice=solution.advice + polished.solution.advice,
    )
    note = f"Outputs left unrefined, since they would have become other sources: {strayed.sum()}."
    return Refinement(solution, polished.refined, [note] if strayed.any() else [])


def _held(filters: Float64, start: Float64, strayed: Array) -> Float64:
    """With what the others leave of the start in the place of the filters that strayed."""
    if strayed.all():
        return start
    held, stayed = filters.copy(), filters[~strayed]
    left = np.delete(start, best_pairs((stayed @ start.T) ** 2)[1], axis=0)
    held[strayed] = nearest_orthonormal(without(left, nearest_orthonormal(stayed)))
    return held


def refinement_stopping(
    samples: WhitenedSamples,
    n_outputs: int,
    tol: float | None,
    max_iter: int,
    status: Status | None = None,
) -> Stopping:
    """The user's `tol`, or else what the samples can resolve."""
    if tol:
        return Stopping(tol, max_iter, status)
    least_gain = CREEP * n_outputs * samples.rank / (2 * samples.n_samples)
    return Stopping(default_tolerance(samples), max_iter, status, least_gain=least_gain)
