"""What a solver is asked for, and what it hands back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64


class Stopping(NamedTuple):
    tol: float
    max_iter: int
    report: Callable[[str], object] | None = None
    """Is told how each iteration went."""
    reduction: float = 0.0
    """It also stops once the gradient is down to this share of its first size."""
    least_gain: float = -math.inf
    """And once a spell of iterations has raised the value by less than this."""


class History(NamedTuple):
    """The solver's last climb, before any refinement. Row 0 is its start.

    It is on all the samples, unless the refinement took over from a subsample.
    """

    indices: Float64
    """(Iterations + 1) x P: each output's value of the contrast that was climbed."""
    gradients: Float64
    """The size that `tol` bounds."""
    steps: Float64
    """Each iteration's mu for the natural gradient, and otherwise its largest turn in radians."""


@dataclass(frozen=True)
class Solution:
    filters: Float64
    index: Float64
    history: History
    n_iter: int
    gradient: float
    converged: bool
    advice: tuple[str, ...]
    """What went wrong and what to try, if anything did."""

    @classmethod
    def empty(cls, rank: int) -> "Solution":
        history = History(np.empty((1, 0)), np.zeros(1), np.empty(0))
        return cls(np.empty((0, rank)), np.empty(0), history, 0, 0.0, True, ())

    def reordered(self, order: Array) -> "Solution":
        history = self.history._replace(indices=self.history.indices[:, order])
        return replace(self, filters=self.filters[order], index=self.index[order], history=history)
