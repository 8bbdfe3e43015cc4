"""The algorithm of Cruces, Cichocki and Amari (2004, eq. 56-59), SIMBEC."""

from dataclasses import replace

from simbec import stability
from simbec.backends import Samples
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast
from simbec.solvers import lbfgs
from simbec.solvers.climbing import Solution, Stopping, climb
from simbec.solvers.stiefel import Objective, Point, nearest_orthonormal

IF_SLOW = "Raise max_iter, set another step, or use solver='lbfgs', which needs fewer iterations."
# This is enough to locate the maximum that an unstable run was circling.
LOCATING = Stopping(tol=1e-4, max_iter=100)


def natural_step(filters: Float64, gradient: Float64, step: float) -> Float64:
    """U + mu (G - U G' U), made orthonormal again (eq. 56 and 58).

    The update keeps the rows orthonormal to first order only, and left alone they drift apart.
    """
    return nearest_orthonormal(filters + step * (gradient - filters @ gradient.T @ filters))


def maximise(
    samples: Samples,
    contrast: Contrast,
    filters: Float64,
    stopping: Stopping,
    weights: Float64 | None,
    step: float | None,
) -> Solution:
    """Climb with a fixed `step`, or with the adaptive one of eq. 65 if it is None."""
    objective = Objective(samples, contrast, weights)

    def advance(point: Point) -> tuple[float, Point]:
        kappa = objective.unit * point.weighted.kappa(point.filters)
        size = step or stability.adaptive_step(kappa)
        moved = natural_step(point.filters, point.weighted.gradient, size * objective.unit)
        return size, objective.at(moved)

    solution = climb(objective, filters, stopping, advance, IF_SLOW)
    if step is None:
        return solution
    # An unstable run ends beside a maximum, where kappa is smaller than at its top.
    top = lbfgs.maximise(samples, contrast, solution.filters, LOCATING, weights).filters
    bound = stability.step_bound(contrast.evaluate(samples, top).kappa(top), samples.rank, weights)
    if step < bound:
        return solution
    unstable = (
        f"step={step:g} is beyond the stability bound, which is {bound:.4g} for these sources."
        " Use a smaller step, or leave it out for the adaptive one."
    )
    return replace(solution, advice=(unstable, *solution.advice))
