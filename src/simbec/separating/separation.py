"""The work on the whitened samples: search, maximise, refine, arrange and judge."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.assessment import assess_maximum
from simbec.backends import Samples
from simbec.preparing.coordinates import deflated, unit_rows, whitened_filters
from simbec.preparing.preparation import Prepared
from simbec.progress import Report
from simbec.quality.estimation import estimate
from simbec.quality.figures import Quality
from simbec.quality.noise import NoiseModel, noise_model
from simbec.refinement.polishing import Refined
from simbec.refinement.refining import refine
from simbec.refinement.stopping import refinement_stopping
from simbec.search import references
from simbec.separating import fitting
from simbec.separating.arrangement import Arranged, arrange
from simbec.separating.piloting import open_pilot
from simbec.separating.request import Request, check_against_rank
from simbec.solvers.solution import Solution
from simbec.solvers.stiefel import nearest_orthonormal


class Separation(NamedTuple):
    solution: Solution
    closeness: Float64 | None
    quality: Quality | None
    """None if it can be found later from the sources alone."""
    notes: list[str]
    nearest: Array | None = None


def separate(request: Request, prepared: Prepared, report: Report | None) -> Separation:
    """The whitened copy of the data lives only here, so it is gone before the sources are made."""
    covariance, whitening = prepared.scatter.covariance, prepared.whitening
    method, excluded = request.method, request.excluded
    count, weights, init = check_against_rank(request, prepared)

    def aim(samples: Samples, matrix: Float64, rows: Array | None = None) -> fitting.Goal:
        bound = references.bind(request.references, prepared, samples, matrix, rows)
        return fitting.Goal(request.contrast, count, weights, bound)

    searched = deflated(whitening, covariance, excluded) if len(excluded) else whitening
    if isinstance(init, np.ndarray):
        init = whitened_filters("init", init, covariance, searched)
    samples = prepared.samples(searched)
    goal = aim(samples, searched.matrix)
    solve = partial(fitting.solve, method=method, generator=request.generator, report=report)

    size = prepared.usable.footprint.pilot
    if size and not isinstance(init, np.ndarray) and (method.refine or method.solver != "jade"):
        with open_pilot(samples, size, request.placement.device) as pilot:
            nearby = aim(pilot.samples, pilot.whitening @ searched.matrix, pilot.rows)
            solution = pilot.carried_over(solve(pilot.samples, nearby, init=init), method, report)
        del pilot
        if len(solution.filters) and not method.refine:
            solution = solve(samples, goal, init=nearest_orthonormal(solution.filters))
    else:
        solution = solve(samples, goal, init=init)
    if not len(solution.filters):
        return Separation(Solution.empty(len(whitening.matrix)), None, Quality.empty(), [])

    others = np.empty((0, len(whitening.matrix)))
    if len(excluded):
        # The excluded sources leak into these like any other, so they come back in.
        del samples
        samples = prepared.samples()
        goal = aim(samples, whitening.matrix)
        others = whitened_filters("exclude", excluded, covariance, whitening)
        rows = unit_rows("exclude", solution.filters @ searched.matrix, covariance, whitening)
        solution = replace(solution, filters=rows)
    noise = noise_model(prepared, method.rank)
    separation = _finish(samples, goal, method, solution, others, noise, report)
    if (quality := separation.quality) and request.references and request.shuns_drift:
        quality = replace(quality, unmatched=quality.unmatched | quality.drift)
    return separation._replace(quality=quality)


def _finish(
    samples: Samples,
    goal: fitting.Goal,
    method: fitting.Method,
    solution: Solution,
    others: Float64,
    noise: NoiseModel,
    report: Report | None,
) -> Separation:
    """Refine, arrange and judge. `others` are the filters of excluded sources."""
    refined: Refined | None = None
    notes: list[str] = []
    if method.refine:
        stopping = refinement_stopping(
            samples, len(solution.filters), method.tol, method.max_iter, report
        )
        solution, refined, notes = refine(samples, goal.contrast, solution, others, stopping)
    arranged = arrange(samples, goal, solution)
    if not refined and goal.n_sources == samples.rank and arranged.unmatched is None:
        return Separation(arranged.solution, None, None, notes)

    quality = _judge(samples, arranged, others, refined, noise)
    kept = np.flatnonzero(quality.significant | (goal.n_sources is not None))
    return Separation(
        arranged.solution.reordered(kept),
        arranged.closeness,
        quality.take(kept),
        notes,
        arranged.nearest,
    )


def _judge(
    samples: Samples,
    arranged: Arranged,
    others: Float64,
    refined: Refined | None,
    noise: NoiseModel,
) -> Quality:
    n_sources, filters = (
        len(arranged.solution.filters),
        np.vstack([arranged.solution.filters, others]),
    )
    if refined:
        quality = estimate(samples, filters, refined, noise.whitened())
    else:
        quality = assess_maximum(samples, filters, noise)
    quality = quality.take(range(n_sources))
    if arranged.unmatched is None:
        return quality
    return replace(quality, unmatched=arranged.unmatched | ~quality.significant)
