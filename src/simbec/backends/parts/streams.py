"""A recording that is read block by block on every pass."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from simbec.arrays import Array, Float64, Matrix, to_numpy
from simbec.backends.base import Footprint, RawSamples, Samples, original_rows, output_type
from simbec.backends.parts.base import Calls, Pool, pooled, starts_of
from simbec.backends.parts.recording import PartedRecording
from simbec.backends.parts.streamed_samples import StreamedSamples

# The allocator reuses blocks of this size, and fresh memory is slow to touch.
USUAL_BLOCK_VALUES, BLOCKS_IN_BUDGET, LARGEST_BLOCK_VALUES = 6_000_000, 100, 2**27
# A pilot is gathered and then whitened anew, so it is there twice, with its subsamples.
PILOT_BYTES_PER_VALUE, LARGEST_PILOT_VALUES = 9.5, 2**30
# A search among fewer samples for each dimension finds only sampling noise.
FEWEST_PER_CHANNEL = 60


@dataclass(frozen=True)
class Stream:
    """See `Parts`. Each part is made when it is needed, and then let go."""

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
        return Stream(lambda place: calls[numbers[place]](self.make(numbers[place])), sizes)


@dataclass(frozen=True)
class StreamedRecording(PartedRecording):
    opener: Callable[[Matrix], RawSamples]
    budget: float | None
    """Bytes. None says that the whitened samples fit, and only the outputs must be streamed."""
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
        """Straight from the data, since making a part reads all of it."""
        ordered, places = np.unique(original_rows(rows, self.dropped), return_inverse=True)
        return to_numpy(self.data[ordered] if len(rows) else self.data[:0])[places].astype(float)

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> Samples:
        if self.budget is None:
            whole = self.opener(self.data[:])
            held = whole.without(self.dropped) if len(self.dropped) else whole
            return held.whiten(mean, matrix, needs_double)
        matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
        samples = StreamedSamples(
            lambda chosen: self._whitened(mean, chosen, needs_double),
            lambda rows: (self.peek(rows) - mean) @ matrix.T,
            matrix,
            needs_double,
            self.budget,
        )
        return cast("Samples", samples)

    def _assemble(self, call: Callable[[int, RawSamples], Matrix], width: int) -> Matrix:
        out = (self.out or np.empty)((self.n_samples, width), output_type(self.dtype))
        results = self._each_part(call)
        for start, block in zip(starts_of(self.parts).tolist(), results, strict=False):
            out[start : start + len(block)] = to_numpy(block)
        return out
