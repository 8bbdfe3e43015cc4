"""What a solver is asked for, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from simbec.arrays import Array, Float64


class Stopping(NamedTuple):
    tol: float
    max_iter: int
    report: Callable[[str], object] | None = None
    """Is told how each iteration went."""


class History(NamedTuple):
    """A climb on all the samples. Row 0 is its start."""

    indices: Float64
    """(n_iter + 1) x P: each output's value of the contrast that was climbed."""
    gradients: Float64
    """n_iter + 1 values of the size that `tol` bounds."""
    steps: Float64
    """n_iter values: mu for the natural gradient, and otherwise the largest turn in radians."""


@dataclass(frozen=True)
class Solution:
    filters: Float64
    index: Float64
    history: History
    converged: bool
    advice: tuple[str, ...]
    """What went wrong and what to try, if anything did."""

    def reordered(self, order: Array) -> "Solution":
        history = self.history._replace(indices=self.history.indices[:, order])
        return replace(self, filters=self.filters[order], index=self.index[order], history=history)
