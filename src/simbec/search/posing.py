"""Posing a fit's problem: on all the samples, or on a pilot of them if each pass reads the disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simbec.backends import Placement, StartSamples, WhitenedSamples, algebra, open_recording
from simbec.backends.parts.samples import pool_averages
from simbec.basics.arrays import Array, Float64
from simbec.basics.console import Status
from simbec.basics.segments import even_edges
from simbec.inputs.request import Request, check_against_rank
from simbec.models import Score, choose_model
from simbec.preparing.preparation import Prepared
from simbec.preparing.whitening import deflated, lower_triangular, unit_rows, whitened_filters
from simbec.search.goals import Goal, choose_goal
from simbec.search.in_band import InBand
from simbec.search.maximising import Problem, maximise, refine_for_goal, search
from simbec.search.references import bind
from simbec.search.tuning import (
    GATHERED_VALUES,
    GUIDE_SAMPLES,
    MISSED_VARIANCE,
    MOST_PILOT_ERROR,
    PILOT_RUNS,
    SHORTEST_RUN,
)
from simbec.solvers.climbing import Solution
from simbec.solvers.oblique import Oblique
from simbec.solvers.stiefel import nearest_orthonormal


def pose(
    request: Request, prepared: Prepared, status: Status | None, excluding: bool = True
) -> Problem:
    """In the dimensions that are uncorrelated with any excluded sources."""
    covariance, whitening = prepared.scatter.covariance, prepared.whitening
    count, weights, init = check_against_rank(request, len(whitening.matrix), prepared.notes)
    if excluding and len(request.excluded):
        whitening = deflated(whitening, covariance, request.excluded)
    if isinstance(init, np.ndarray):
        init = whitened_filters("init", init, covariance, whitening)
    samples = prepared.samples(whitening)
    goal = _goal(request, prepared, count, samples, whitening.matrix)
    model = choose_model(request.contrast, request.method.uses_time)
    model, samples = model.of(samples, prepared.in_time)
    return Problem(
        samples,
        whitening.matrix,
        whitening.loadings,
        model,
        goal,
        request.method,
        weights,
        init,
        request.generator,
        status,
    )


def readmit(
    request: Request, prepared: Prepared, filters: Float64, status: Status | None
) -> tuple[Problem, Float64, Float64]:
    """The problem in all the dimensions, and there these filters and those of excluded sources.

    Those leak into the new sources like any other, so the refinement and the quality need them.
    """
    covariance, whitening = prepared.scatter.covariance, prepared.whitening
    return (
        pose(request, prepared, status, excluding=False),
        unit_rows("exclude", filters, covariance, whitening),
        whitened_filters("exclude", request.excluded, covariance, whitening),
    )


def _goal(
    request: Request,
    prepared: Prepared,
    count: int | None,
    samples: WhitenedSamples,
    whitening: Float64,
    rows: Array | None = None,
) -> Goal:
    if band := request.method.band:
        return InBand(samples, np.divide(band, request.recording.rate or 1), count)
    is_open = request.n_sources in ("auto", "all")
    references = bind(request.references, prepared, samples, whitening, rows)
    return choose_goal(request.contrast, count, request.weights is not None, references, is_open)


class Pilot(NamedTuple):
    problem: Problem
    """What to search and maximise."""
    whole: Problem
    whitening: Float64 | None
    """From the whitened space of all the samples to the pilot's own, if they are not the same."""

    def carried_over(self, solution: Solution) -> Solution:
        """To all the samples. What is refined here need not be refined there."""
        method, count = self.whole.method, len(solution.filters)
        if self.whitening is None or not count:
            return solution
        if not method.refine:
            whole = self.whole._replace(init=nearest_orthonormal(self._in_whole(solution.filters)))
            return maximise(whole, *search(whole))
        # The pilot's own sampling error is as close as it need come.
        pilot = self.problem._replace(method=method._replace(tol=None))
        solution, refined, _ = refine_for_goal(pilot, solution, solution.filters[:0], False)
        filters = self._in_whole(solution.filters)
        # A score that has frames holds only for the samples that they were cut from.
        if refined and not refined.score.has_frames:
            filters = self._stepped(filters, refined.score)
        return replace(solution, filters=filters, n_iter=1, converged=True, advice=())

    def _in_whole(self, filters: Float64) -> Float64:
        assert self.whitening is not None
        filters = filters @ self.whitening
        return filters / np.linalg.norm(filters, axis=1, keepdims=True)

    def _stepped(self, filters: Float64, score: Score) -> Float64:
        """One Newton step on all the samples, with the pilot's score, which takes one read.

        Nothing checks the step, so it may be no longer than the pilot's sampling error can explain.
        """
        objective = Oblique(self.whole.samples, score)
        point = objective.at(filters)
        step = objective.newton_step(point, point.gradient)
        blur = (step**2 * point.curvature).sum(axis=1, keepdims=True)
        explained = (
            blur < MOST_PILOT_ERROR * self.problem.samples.rank / self.problem.samples.n_samples
        )
        return objective.moved(point, np.where(explained, step, 0))


@contextmanager
def piloted(request: Request, prepared: Prepared, whole: Problem) -> Iterator[Pilot]:
    """Samples that are in memory are their own pilot."""
    size, method, samples = prepared.usable.footprint.pilot, whole.method, whole.samples
    needs_no_search = isinstance(whole.init, np.ndarray) or not whole.goal.climbs
    if not size or needs_no_search or (method.solver == "jade" and not method.refine):
        yield Pilot(whole, whole, None)
        return
    # Only a stream asks for a pilot, and its back end is loaded already.
    from simbec.backends.parts.streamed_samples import StreamedSamples

    assert isinstance(samples, StreamedSamples)
    device = request.placement.device_for(request.recording.data)
    edges = even_edges(samples.n_samples, max(1, min(PILOT_RUNS, size // SHORTEST_RUN)))
    length = min(-(-size // (len(edges) - 1)), np.diff(edges).min())
    # Evenly spaced runs would alias a periodic source.
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - length + 1)
    rows = np.add.outer(starts, np.arange(length)).ravel()
    z = np.empty((len(rows), samples.rank), np.float32)
    for part in np.array_split(np.arange(len(rows)), 1 + z.size // GATHERED_VALUES):
        z[part] = samples.peek(rows[part])
    with open_recording(z, Placement(device)) as recording:
        scatter = recording.scatter()
    variances, axes = algebra.eigh(scatter.covariance)
    if (missed := variances < MISSED_VARIANCE).any():
        # A direction that is quiet in the pilot has its events elsewhere. Two rows stand in.
        events = (axes[:, missed] * np.sqrt(len(z) * (1 - variances[missed]) / 2)).T
        z[even_edges(len(z), 2 * len(events))[:-1]] = np.vstack([events, -events])
    with open_recording(z, Placement(device)) as recording:
        if missed.any():
            scatter = recording.scatter()
            variances, axes = algebra.eigh(scatter.covariance)
        whitening = lower_triangular((axes / np.sqrt(variances)).T)
        share = GUIDE_SAMPLES * samples.rank * len(z) / samples.n_samples
        guide = samples.thinned(share)
        pilot = recording.whiten(scatter.mean, whitening, False)
        pilot.breaks = 1 + np.flatnonzero((np.diff(rows) > 1) | np.isin(rows[1:], samples.breaks))
        matrix = algebra.product(whitening, whole.whitening)
        goal = _goal(request, prepared, whole.goal.n_sources, pilot, matrix, rows)
        moments = _Guided(pilot, guide, whitening)
        model, pilot = whole.model.of(pilot, prepared.in_time)
        if len(rows) < samples.n_samples:
            prepared.notes.append(
                f"To save memory, the search read {len(rows):,} of {samples.n_samples:,} samples,"
                " so it may have missed a weak or brief source. A larger max_memory= searches more."
            )
        problem = whole._replace(
            samples=pilot, whitening=matrix, model=model, goal=goal, moments=moments
        )
        yield Pilot(problem, whole, whitening)


class _Guided:
    """The pilot's moments, but with the radial ones of more samples.

    A source shows in those only with about R^2 samples, while the directed moments and a climb need
    a few tens of R. The pilot's own are pooled in, since it may be alone in holding a rare source.
    """

    def __init__(self, pilot: StartSamples, guide: StartSamples, whitening: Float64) -> None:
        self.pilot, self.guide = pilot, guide
        self.n_samples, self.rank = pilot.n_samples, pilot.rank
        self.share = pilot.n_samples / (pilot.n_samples + guide.n_samples)
        # The two spaces differ by this rotation, and by a stretch that is too small to matter here.
        self.turn = nearest_orthonormal(whitening)

    def directed_moments(self, direction: Float64, cutoff: float) -> Float64:
        return self.pilot.directed_moments(direction, cutoff)

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        vector, matrix = self.guide.radial_moments(excluded @ self.turn, polynomial, cutoff)
        own = self.pilot.radial_moments(excluded, polynomial, cutoff)
        turned = self.turn @ vector, algebra.product(self.turn, matrix, self.turn.T)
        return pool_averages(turned, own, self.share)
