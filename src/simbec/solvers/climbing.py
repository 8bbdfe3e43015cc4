"""The loop that all solvers share: when it stops, and what it hands back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.contrasts.base import placed_for
from simbec.solvers.stiefel import Objective, Point

Advance = Callable[[Point], tuple[float, Point] | None]
"""Gives the size of one step and where it led, or None if no step helps."""

STALL_WINDOW = 10
# A climb that no longer gains has converged only within this many times `tol` of the top. The
# refinement's own `tol` makes that one sampling error.
NEAR_TOP = 10
CREEPING = (
    "The climb has almost stopped gaining, so some outputs are poorly determined. Ask for fewer"
    " sources, or give tol= to go on."
)
STALLED = (
    "No step raises the index. Raise tol, since passes run in float32, or try contrast='logcosh',"
    " which is smoother."
)


class Stopping(NamedTuple):
    tol: float
    max_iter: int
    status: Callable[[str], object] | None = None
    """A function that gets a message after each iteration."""
    reduction: float = 0.0
    """The climb also stops once the gradient is down to this share of its first size."""
    least_gain: float = -math.inf
    """The climb also stops once a window of iterations has raised the value by less than this."""

    def is_near(self, gradient: float) -> bool:
        """With no tolerance, only the gain counts."""
        return not self.tol or gradient <= NEAR_TOP * self.tol


class History(NamedTuple):
    """The course of the solver's last climb, before any refinement. Row 0 is its start.

    The climb is on all the samples, unless the refinement took over from a subsample.

    Attributes
    ----------
    indices : ndarray
        (Iterations + 1) x P: each output's value of the contrast that was climbed.
    gradients : ndarray
        The size of the gradient, which `tol` bounds, at the start and after each iteration.
    steps : ndarray
        Each iteration's step mu for the natural gradient, and otherwise its largest turn in
        radians.
    """

    indices: Float64
    gradients: Float64
    steps: Float64


@dataclass(frozen=True)
class Solution:
    filters: Float64
    index: Float64
    """Each output's index, or NaN once anything but the contrast has moved the filters."""
    history: History
    n_iter: int
    gradient: float
    converged: bool
    advice: tuple[str, ...]
    """What went wrong and what to try, if anything did."""
    gain: float = 0.0
    """How much the climb raised its objective."""

    @classmethod
    def empty(cls, rank: int) -> "Solution":
        return cls.unclimbed(np.empty((0, rank)), np.empty(0))

    @classmethod
    def unclimbed(cls, filters: Float64, index: Float64) -> "Solution":
        return cls(filters, index, History(index[None], np.zeros(1), np.empty(0)), 0, 0.0, True, ())

    def reordered(self, order: Array) -> "Solution":
        history = self.history._replace(indices=self.history.indices[:, order])
        return replace(self, filters=self.filters[order], index=self.index[order], history=history)


def climb(
    objective: Objective, filters: Float64, stopping: Stopping, advance: Advance, if_slow: str
) -> Solution:
    """Advance until the gradient is within `tol`. `if_slow` is the advice at `max_iter`."""
    point = objective.at(placed_for(objective.contrast, filters))
    indices, values, sizes = [point.index], [point.value], [objective.gradient_size(point)]
    steps: list[float] = []
    remedy = None
    while not sizes[-1] <= max(stopping.tol, stopping.reduction * sizes[0]):
        if stopping.status:
            stopping.status(
                f"{objective.samples.n_samples:,} samples, iteration {len(steps)},"
                f" gradient {sizes[-1]:.1e}"
            )
        if (
            len(steps) > STALL_WINDOW
            and values[-1] - values[-1 - STALL_WINDOW] < stopping.least_gain
        ):
            remedy = None if stopping.is_near(sizes[-1]) else CREEPING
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
    filters = np.asarray(point.filters)
    gain = values[-1] - values[0]
    return Solution(filters, point.index, history, len(steps), sizes[-1], not remedy, told, gain)
