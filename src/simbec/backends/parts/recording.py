"""A recording in parts, and the kind that is read block by block on every pass."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Self

import numpy as np

from simbec.backends import algebra
from simbec.backends.base import (
    Adjust,
    Footprint,
    RawSamples,
    Scatter,
    WhitenedSamples,
    original_rows,
    output_type,
)
from simbec.backends.kinds import stored_type
from simbec.backends.parts.samples import (
    Calls,
    PartedSamples,
    Parts,
    Pool,
    for_all,
    peek,
    pooled,
    split_rows,
    starts_of,
)
from simbec.backends.parts.streamed_samples import StreamedSamples
from simbec.basics.arrays import Array, Float64, Matrix, to_numpy

# The allocator reuses blocks of this size, and fresh memory is slow to touch.
USUAL_BLOCK_VALUES, BLOCKS_IN_BUDGET, LARGEST_BLOCK_VALUES = 6_000_000, 100, 2**27
# A pilot is gathered and then whitened anew, so it is there twice, with its subsamples.
PILOT_BYTES_PER_VALUE, LARGEST_PILOT_VALUES = 9.5, 2**30
# A search among fewer samples for each dimension finds only sampling noise.
FEWEST_PER_CHANNEL = 60


@dataclass(frozen=True)
class PartedRecording(ABC):
    """`RawSamples` that are held in parts."""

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
        return peek(self.parts, rows, self.data.shape[1])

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

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> WhitenedSamples:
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
    """Pool two parts' moments with no warnings, since the caller looks for gaps and overflow."""
    return first.pooled(second, share)


@dataclass(frozen=True)
class Stream:
    """`Parts` that are each made when needed, and then let go."""

    make: Callable[[int], Any]
    sizes: Array

    def map(self, calls: Calls) -> Iterator[Any]:
        return (call(self.make(number)) for number, call in calls.items())

    def reduce(self, calls: Calls, weights: Array, pool: Pool) -> Any:
        return functools.reduce(partial(pooled, pool), zip(weights, self.map(calls), strict=True))[
            1
        ]

    def derive(self, calls: Calls, sizes: Array, *, keep: bool) -> "Stream":
        numbers = list(calls)
        return Stream(lambda part: calls[numbers[part]](self.make(numbers[part])), sizes)


@dataclass(frozen=True)
class StreamedRecording(PartedRecording):
    opener: Callable[[Matrix], RawSamples]
    budget: float | None
    """The bytes to work in, or None if the whitened samples fit and only outputs are streamed."""
    out: Callable[[tuple[int, int], type], Any] | None

    @classmethod
    def of(cls, data: Matrix, opener: Any, budget: float | None, out: Any) -> "StreamedRecording":
        n_samples, n_channels = data.shape
        values = np.clip((budget or 0) / BLOCKS_IN_BUDGET, None, LARGEST_BLOCK_VALUES)
        rows = max(int(values or USUAL_BLOCK_VALUES) // n_channels, 4 * n_channels)
        # A store unpacks whole chunks, so a block should not cut one.
        chunk = (getattr(data, "shards", None) or getattr(data, "chunks", None) or (1,))[0]
        rows = max(1, rows // chunk) * chunk if chunk < 4 * rows else rows
        sizes = np.diff(np.r_[0:n_samples:rows, n_samples])
        stream = Stream(lambda n: opener(data[n * rows : (n + 1) * rows]), sizes)
        return cls(data, stream, np.empty(0, int), opener, budget, out)

    @property
    def footprint(self) -> Footprint:
        outputs, n_channels = 0 if self.out else self.n_samples, self.data.shape[1]
        if self.budget is None:
            return Footprint(self.n_samples, outputs)
        values = min(self.budget / PILOT_BYTES_PER_VALUE, LARGEST_PILOT_VALUES)
        pilot = min(self.n_samples, max(int(values / n_channels), FEWEST_PER_CHANNEL * n_channels))
        return Footprint(pilot, outputs, pilot)

    def peek(self, rows: Array) -> Float64:
        """Read rows straight from the data, since making a part would read all of that part."""
        ordered, indices = np.unique(original_rows(rows, self.dropped), return_inverse=True)
        return to_numpy(self.data[ordered] if len(rows) else self.data[:0])[indices].astype(float)

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> WhitenedSamples:
        if self.budget is None:
            whole = self.opener(self.data[:])
            held = whole.without(self.dropped) if len(self.dropped) else whole
            return held.whiten(mean, matrix, needs_double)
        matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
        columns = algebra.placed(matrix.T)
        return StreamedSamples(
            lambda chosen: self._whitened(mean, chosen, needs_double),
            lambda rows: np.asarray((self.peek(rows) - mean) @ columns),
            matrix,
            needs_double,
            self.budget,
        )

    def _assemble(self, call: Callable[[int, RawSamples], Matrix], width: int) -> Matrix:
        out = (self.out or np.empty)((self.n_samples, width), output_type(self.dtype))
        results = self._each_part(call)
        for start, block in zip(starts_of(self.parts).tolist(), results, strict=False):
            out[start : start + len(block)] = to_numpy(block)
        return out
