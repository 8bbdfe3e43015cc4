"""A recording in a NumPy array of any real type, byte order and layout."""

from collections.abc import Callable

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends.base import Scatter
from simbec.backends.cpu.samples import CpuSamples
from simbec.backends.cpu.threads import MOVE_WORK, Team, blocks

BLOCK_VALUES = 131_072
# With fewer rows, adding up each block's N x N product costs a good share of making it.
FEWEST_BLOCK_ROWS = 2048
PROBE_ROWS = 128
# A triangular product goes in panels this wide, which skips most of its zeros.
PANEL_COLUMNS = 64


class CpuRecording:
    """See `simbec.backends.Recording`."""

    def __init__(self, data: Array, team: Team, rows: Array | None = None) -> None:
        self.data = data
        self.team = team
        self.rows = rows
        self.n_samples = len(data if rows is None else rows)
        self.n_channels = data.shape[1]
        self.block_rows = max(FEWEST_BLOCK_ROWS, BLOCK_VALUES // self.n_channels)
        single = data.dtype.kind == "f" and data.dtype.itemsize <= 4
        self.output_type = np.float32 if single else np.float64

    @property
    def precision(self) -> float:
        if self.data.dtype.kind != "f":
            return float(np.finfo(np.float64).eps)
        # Readers often widen float32 files to float64, which adds no digits.
        probe = self._probe()
        with np.errstate(over="ignore"):
            widened = (probe == probe.astype(np.float32)).all()
        held = np.float32 if widened else np.float64
        return float(max(np.finfo(self.data.dtype).eps, np.finfo(held).eps))

    def select(self, rows: Array) -> "CpuRecording":
        return CpuRecording(self.data, self.team, rows)

    def unusable_rows(self) -> Array:
        whole = blocks(slice(0, self.n_samples), self.block_rows)
        finite = np.concatenate([np.isfinite(self._read(place)).all(axis=1) for place in whole])
        return np.flatnonzero(~finite) if self.rows is None else self.rows[~finite]

    @np.errstate(all="ignore")
    def scatter(self) -> Scatter:
        # Any centre within the data's spread avoids cancellation, and this one is exact on a
        # flat channel.
        probe = self._probe()
        centre = probe[0] + (probe - probe[0]).mean(axis=0)

        def totals(rows: slice) -> tuple[Float64, Float64]:
            first, second = np.zeros(self.n_channels), np.zeros((self.n_channels,) * 2)
            ones = np.ones(min(self.block_rows, self.n_samples))

            def add(place: slice, block: Array) -> None:
                np.add(first, ones[: len(block)] @ block, out=first)
                np.add(second, block.T @ block, out=second)

            self._visit(rows, centre, np.float64, add)
            return first, second

        first, second = self.team.total(totals, self.n_samples, self._work(self.n_channels))
        shift = first / self.n_samples
        return Scatter(centre + shift, second / self.n_samples - shift[:, None] * shift)

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> CpuSamples:
        rank = len(matrix)
        z = np.empty((self.n_samples, rank), np.float32)
        squared_norms = np.empty(self.n_samples, np.float32)
        dtype = np.float64 if needs_double else np.float32
        columns = np.ascontiguousarray(matrix.T, dtype)

        def fill(place: slice, block: Array) -> None:
            for panel in blocks(slice(0, rank), PANEL_COLUMNS):
                used = self.n_channels - rank + panel.stop
                np.matmul(block[:, :used], columns[:used, panel], out=z[place, panel])
            np.einsum("ij,ij->i", z[place], z[place], out=squared_norms[place])

        self._visit_all(mean, dtype, fill, rank)
        return CpuSamples(z, squared_norms, self.team)

    def project(self, mean: Float64, filters: Float64) -> Array:
        out = np.empty((self.n_samples, len(filters)), self.output_type)
        columns = np.ascontiguousarray(filters.T)
        self._visit_all(
            mean,
            np.float64,
            lambda place, block: np.matmul(block, columns, out=out[place]),
            len(filters),
        )
        return out

    def rebuild(
        self, mean: Float64, filters: Float64, patterns: Float64, add_to_data: bool
    ) -> Array:
        out = np.empty((self.n_samples, self.n_channels), self.output_type)

        def fill(place: slice, block: Array) -> None:
            outputs = block @ filters.T
            if add_to_data:
                # A row with a gap has no sources, and its other cells must survive.
                outputs[~np.isfinite(outputs)] = 0
            np.add(outputs @ patterns.T, self._read(place) if add_to_data else 0, out=out[place])

        self._visit_all(mean, np.float64, fill, 2 * len(filters))
        return out

    def _visit_all(
        self, centre: Float64, dtype: type, task: Callable[[slice, Array], object], n_outputs: int
    ) -> None:
        self.team.run(
            lambda rows: self._visit(rows, centre, dtype, task),
            self.n_samples,
            self._work(n_outputs),
        )

    @np.errstate(all="ignore")
    def _visit(
        self, rows: slice, centre: Float64, dtype: type, task: Callable[[slice, Array], object]
    ) -> None:
        """Hand `task` each block of x - centre, in one buffer laid out as the data are."""
        buffer: Array = np.empty_like(self.data[rows][: self.block_rows], dtype)
        for place in blocks(rows, self.block_rows):
            block = buffer[: place.stop - place.start]
            np.subtract(self._read(place), centre, out=block, casting="unsafe")
            task(place, block)

    def _read(self, place: slice) -> Array:
        return self.data[place if self.rows is None else self.rows[place]]

    def _probe(self) -> Float64:
        return self._read(slice(None, None, 1 + self.n_samples // PROBE_ROWS)).astype(np.float64)

    def _work(self, n_outputs: int) -> int:
        return self.n_channels * (n_outputs + MOVE_WORK)
