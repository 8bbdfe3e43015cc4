"""A recording in a NumPy array of any real type, byte order and layout."""

from collections.abc import Iterator

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends.base import Scatter
from simbec.backends.cpu.samples import CpuSamples
from simbec.backends.cpu.threads import Team

BLOCK_VALUES = 65_536
# Moving one value from memory costs about as much as this many multiply-adds.
MOVE_WORK = 60
PROBE_ROWS = 256


class CpuRecording:
    """See `simbec.backends.Recording`."""

    def __init__(self, data: Array, team: Team) -> None:
        self.data = data
        self.team = team
        self.n_samples, self.n_channels = data.shape
        self.block_rows = max(512, BLOCK_VALUES // self.n_channels)

    @property
    def precision(self) -> float:
        # Readers often widen float32 files to float64, which adds no digits.
        stored = self.data.dtype if self.data.dtype.kind == "f" else np.dtype(np.float64)
        probe = self._probe()
        with np.errstate(over="ignore"):
            widened = np.array_equal(probe, probe.astype(np.float32))
        return float(max(np.finfo(stored).eps, np.finfo(np.float32 if widened else float).eps))

    def scatter(self) -> Scatter:
        # Any centre within the data's spread avoids cancellation, and this one is exact on a
        # flat channel.
        with np.errstate(all="ignore"):
            probe = self._probe()
            centre = probe[0] + (probe - probe[0]).mean(axis=0)

        @np.errstate(all="ignore")
        def totals(rows: slice) -> tuple[Float64, Float64]:
            first, second = np.zeros(self.n_channels), np.zeros((self.n_channels,) * 2)
            ones = np.ones(self.block_rows)
            for _, block in self._centred(rows, centre, np.float64):
                first += ones[: len(block)] @ block
                second += block.T @ block
            return first, second

        first, second = self.team.total(totals, self.n_samples, self._work(self.n_channels))
        with np.errstate(all="ignore"):
            shift = first / self.n_samples
            return Scatter(centre + shift, second / self.n_samples - np.outer(shift, shift))

    def whiten(self, mean: Float64, matrix: Float64, ill_conditioned: bool) -> CpuSamples:
        z = np.empty((self.n_samples, len(matrix)), np.float32)
        squared_norms = np.empty(self.n_samples, np.float32)
        self._map(mean, matrix, np.float64 if ill_conditioned else np.float32, z, squared_norms)
        return CpuSamples(z, squared_norms, self.team)

    def project(self, mean: Float64, filters: Float64) -> Array:
        out = np.empty((self.n_samples, len(filters)), self.data.dtype)
        self._map(mean, filters, out.dtype.type, out, None)
        return out

    def _map(
        self, mean: Float64, matrix: Float64, dtype: type, out: Array, norms: Array | None
    ) -> None:
        columns = np.ascontiguousarray(matrix.T, dtype)

        def fill(rows: slice) -> None:
            for place, block in self._centred(rows, mean, dtype):
                np.matmul(block, columns, out=out[place])
                if norms is not None:
                    np.einsum("ij,ij->i", out[place], out[place], out=norms[place])

        for _ in self.team.share(fill, self.n_samples, self._work(len(matrix))):
            pass

    def _centred(self, rows: slice, centre: Float64, dtype: type) -> Iterator[tuple[slice, Array]]:
        """Blocks of x - centre, each in the same buffer, laid out as the data are."""
        buffer = np.empty_like(self.data[rows][: self.block_rows], dtype)
        for start in range(rows.start, rows.stop, self.block_rows):
            place = slice(start, min(start + self.block_rows, rows.stop))
            block = buffer[: place.stop - start]
            np.subtract(self.data[place], centre, out=block, casting="unsafe")
            yield place, block

    def _probe(self) -> Float64:
        return self.data[:: 1 + self.n_samples // PROBE_ROWS].astype(np.float64)

    def _work(self, n_outputs: int) -> int:
        return self.n_channels * (n_outputs + MOVE_WORK)
