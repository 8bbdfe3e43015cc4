"""The loop that all solvers share."""

from collections.abc import Callable

import numpy as np

from simbec.arrays import Float64
from simbec.solvers.objective import Objective, Point
from simbec.solvers.solution import History, Solution, Stopping

Advance = Callable[[Point], tuple[float, Point] | None]
"""Gives the size of one step and where it led, or None if no step helps."""

SPELL = 10
STALLED = (
    "No step raises the index. Raise tol, since passes run in float32, or try contrast='logcosh',"
    " which is smoother."
)


def climb(
    objective: Objective, filters: Float64, stopping: Stopping, advance: Advance, if_slow: str
) -> Solution:
    """Advance until the gradient is within `tol`. `if_slow` is the advice for running out."""
    point = objective.at(filters)
    indices, values, sizes = [point.index], [point.value], [objective.gradient_size(point)]
    steps: list[float] = []
    remedy = None
    while not sizes[-1] <= max(stopping.tol, stopping.reduction * sizes[0]):
        if stopping.report:
            stopping.report(
                f"{objective.samples.n_samples:,} samples, iteration {len(steps)},"
                f" gradient {sizes[-1]:.1e}"
            )
        if len(steps) > SPELL and values[-1] - values[-1 - SPELL] < stopping.least_gain:
            break
        if len(steps) == stopping.max_iter:
            remedy = if_slow
            break
        if (moved := advance(point)) is None:
            remedy = STALLED
            break
        step, point = moved
        steps.append(step)
        indices.append(point.index)
        values.append(point.value)
        sizes.append(objective.gradient_size(point))

    advice = (
        f"Not converged: the gradient is {sizes[-1]:.1e} after {len(steps)} iterations"
        f" (tol={stopping.tol:g}). {remedy}"
    )
    history = History(np.array(indices), np.array(sizes), np.array(steps))
    told = (advice,) if remedy else ()
    return Solution(point.filters, point.index, history, len(steps), sizes[-1], not remedy, told)
