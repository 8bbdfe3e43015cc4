"""Taking turns between fitting the densities and fitting the filters."""

from typing import NamedTuple

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.refinement.densities import FITTING_GAIN, SEARCH_GAIN, OwnDensities, fit_densities
from simbec.refinement.oblique import Oblique
from simbec.solvers.lbfgs import Lbfgs
from simbec.solvers.objective import Point
from simbec.solvers.solution import Solution, Stopping

# Iterations between fits of the densities. After the last, they stay fixed, so that the climb ends.
ROUNDS = (2, 4, 8, *[10] * 12)
# An output that is within the margin of noise after this many iterations has no maximum to find.
PATIENCE, NOISE_MARGIN = 14, 2.0
# Sampling errors blur an output by R / T. After a change of less than this share of that, its
# density would come out as it is.
STILL = 0.3


class Refined(NamedTuple):
    """The best filters that the data allow, and their outputs' densities."""

    filters: Float64
    densities: OwnDensities


class Polished(NamedTuple):
    solution: Solution
    """Of the last round."""
    refined: Refined
    n_iter: int


def polish(samples: Samples, filters: Float64, stopping: Stopping) -> Polished:
    """Climb the likelihood until fresh densities leave next to nothing to climb."""
    densities = fit_densities(samples, filters)
    objective = Oblique(samples, densities)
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
        objective.contrast = densities = fit_densities(samples, filters)
        if n_iter >= PATIENCE and len(filters) < samples.rank:
            noise_level = SEARCH_GAIN * samples.rank**0.5 + FITTING_GAIN + NOISE_MARGIN
            objective.idle = densities.z_scores(samples) < noise_level
    return Polished(solution, Refined(filters, densities), n_iter)


def _blur(point: Point, before: Float64) -> float:
    """The most that an output has changed, as its squared change times its stability factor."""
    kappa = point.weighted.kappa(point.filters).clip(0)
    return float((kappa * ((point.filters - before) ** 2).sum(axis=1)).max())
