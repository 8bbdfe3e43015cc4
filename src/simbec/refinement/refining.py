"""Refining a solution without losing any of its sources."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simbec.arrays import Float64
from simbec.assignment import best_pairs
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.contrasts.likelihood import KnownDensities
from simbec.refinement.polishing import Refined, polish
from simbec.solvers.solution import Solution, Stopping
from simbec.solvers.stiefel import nearest_orthonormal, without

# An output with less of its power than this in the outputs that it started among has left them.
STAYING_SHARE = 0.5


class Refinement(NamedTuple):
    solution: Solution
    refined: Refined
    notes: list[str]


def refine(
    samples: Samples, contrast: Contrast, solution: Solution, others: Float64, stopping: Stopping
) -> Refinement:
    """`others` are orthonormal filters of known sources, which take part but are not returned."""
    start = solution.filters
    polished = polish(samples, np.vstack([start, others]), stopping)
    filters = polished.solution.filters[: len(start)].copy()
    cosines = filters @ start.T
    strayed = (cosines**2).sum(axis=1) < STAYING_SHARE
    if strayed.all():
        filters = start
    elif strayed.any():
        taken = best_pairs(cosines[~strayed] ** 2)[1]
        left = np.delete(start, taken, axis=0)
        filters[strayed] = nearest_orthonormal(
            without(left, nearest_orthonormal(filters[~strayed]))
        )

    # An output's known density is settled later, and its index with it.
    known = isinstance(contrast, KnownDensities)
    solution = replace(
        solution,
        filters=filters,
        index=solution.index if known else contrast.indices(samples, filters),
        n_iter=solution.n_iter + polished.n_iter,
        gradient=polished.solution.gradient,
        converged=solution.converged and polished.solution.converged,
        advice=solution.advice + polished.solution.advice,
    )
    note = f"Outputs left unrefined, since they would have become other sources: {strayed.sum()}."
    return Refinement(solution, polished.refined, [note] if strayed.any() else [])
