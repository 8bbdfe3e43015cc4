"""What a solver is asked for, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from simbec.arrays import Float64


class Stopping(NamedTuple):
    tol: float
    max_iter: int
    report: Callable[[str], object] | None = None
    """Is told how each iteration went."""


class Status(Enum):
    CONVERGED = auto()
    OUT_OF_ITERATIONS = auto()
    STALLED = auto()


@dataclass(frozen=True)
class Solution:
    filters: Float64
    index: Float64
    gradient: float
    n_iter: int
    status: Status

    def advice(self, tol: float) -> list[str]:
        """What went wrong and what to try, if anything did."""
        state = f"the gradient is {self.gradient:.1e} after {self.n_iter} iterations (tol={tol:g})"
        if self.status is Status.OUT_OF_ITERATIONS:
            return [
                f"Not converged: {state}. Raise max_iter, or ask for fewer sources, since outputs"
                " that are close to Gaussian settle slowly."
            ]
        if self.status is Status.STALLED:
            return [
                f"Not converged: {state}, and no step raises the index. Raise tol, since passes"
                " run in float32, or try contrast='logcosh', which is smoother."
            ]
        return []
