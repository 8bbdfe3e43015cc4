"""What all recordings in parts share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Self

import numpy as np

from simbec.arrays import Array, Float64, Matrix
from simbec.backends.base import Adjust, RawSamples, Samples, Scatter
from simbec.backends.kinds import stored_type
from simbec.backends.parts import base
from simbec.backends.parts.base import Parts, for_all, split_rows, starts_of
from simbec.backends.parts.samples import PartedSamples


@dataclass(frozen=True)
class PartedRecording(ABC):
    """See `simbec.backends.RawSamples`."""

    data: Matrix
    parts: Parts
    dropped: Array
    """The rows of `data` that the parts lack."""

    @property
    def n_samples(self) -> int:
        return int(self.parts.sizes.sum())

    @property
    def dtype(self) -> np.dtype[Any]:
        return stored_type(self.data)

    def without(self, rows: Array) -> Self:
        sizes = self.parts.sizes
        lost = {n: local for n, local in split_rows(self.parts, rows) if len(local) < sizes[n]}
        calls = {number: methodcaller("without", local) for number, local in lost.items()}
        left = np.array([sizes[number] - len(local) for number, local in lost.items()])
        return replace(self, parts=self.parts.derive(calls, left, keep=False), dropped=rows)

    def peek(self, rows: Array) -> Float64:
        return base.peek(self.parts, rows, self.data.shape[1])

    def unusable_rows(self) -> tuple[Array, Array]:
        found = self.parts.map(for_all(self.parts, methodcaller("unusable_rows")))
        gaps, infinite = (
            np.concatenate([*map(np.add, each, starts_of(self.parts))])
            for each in zip(*found, strict=True)
        )
        return gaps, infinite

    def scatter(self) -> Scatter:
        calls = for_all(self.parts, methodcaller("scatter"))
        return self.parts.reduce(calls, self.parts.sizes, _pool_scatters)

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> Samples:
        return PartedSamples(self._whitened(mean, matrix, needs_double), len(matrix))

    def project(self, mean: Float64, filters: Float64) -> Matrix:
        return self._assemble(partial(_projected, mean, filters), len(filters))

    def rebuild(
        self,
        mean: Float64,
        filters: Float64,
        patterns: Float64,
        add_to_data: bool,
        adjust: Adjust,
        first_row: int = 0,
    ) -> Matrix:
        call = partial(_rebuilt, (mean, filters, patterns, add_to_data, adjust), first_row)
        return self._assemble(call, len(patterns))

    def _whitened(self, mean: Float64, matrix: Float64, needs_double: bool) -> Parts:
        calls = for_all(self.parts, methodcaller("whiten", mean, matrix, needs_double))
        return self.parts.derive(calls, self.parts.sizes, keep=True)

    @abstractmethod
    def _assemble(self, call: Callable[[int, RawSamples], Matrix], width: int) -> Matrix:
        """What `call` gives for each part's first row and the part, as one array for the user."""

    def _each_part(self, call: Callable[[int, RawSamples], Matrix]) -> Iterable[Matrix]:
        starts = starts_of(self.parts)[:-1].tolist()
        return self.parts.map({n: partial(call, start) for n, start in enumerate(starts)})


def _projected(mean: Float64, filters: Float64, start: int, part: RawSamples) -> Matrix:
    return part.project(mean, filters)


def _rebuilt(arguments: Any, first_row: int, start: int, part: RawSamples) -> Matrix:
    return part.rebuild(*arguments, first_row=first_row + start)  # type: ignore[misc]


@np.errstate(all="ignore")
def _pool_scatters(first: Scatter, second: Scatter, share: float) -> Scatter:
    """Gaps and overflow are looked for in the result."""
    return first.pooled(second, share)
