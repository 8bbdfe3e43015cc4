"""A recording in a NumPy array of any real type, byte order and layout."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from simbec.backends.base import (
    CENTRING_ROWS,
    Adjust,
    Footprint,
    Scatter,
    output_type,
    projection_type,
    rough_centre,
    spread_probe,
)
from simbec.backends.cpu.elementary import compiled
from simbec.backends.cpu.samples import CpuSamples
from simbec.backends.cpu.threads import MOVE_WORK, Team, blocks, has_quick_small_products
from simbec.basics.arrays import Array, Float64

CACHED_VALUES = 65_536
TILED_ROWS = 384
# With smaller blocks, the threads would spend their time waiting for Python's lock.
FEWEST_VALUES = 49_152
# On shorter rows, a product sums squares faster than einsum does.
SHORT_ROW = 24
# Enough rows that BLAS spends little of its time on packing the other matrix.
LONG_ROWS = 2048
# A triangular product goes in panels this wide, which skips most of its zeros.
PANEL_COLUMNS = 64
COLUMNS_AT_ONCE = 4

Task = Callable[[slice, Array], object]

TILE = 32
# A tile of this many values stays in the cache, and on the quick path of BLAS.
TILE_VALUES = 12_288


class CpuRecording:
    """See `simbec.backends.RawSamples`."""

    def __init__(self, data: Array, team: Team, rows: Array | None = None) -> None:
        self.data = data
        self.team = team
        self.rows = rows
        self.n_samples = len(data if rows is None else rows)
        self.n_channels = data.shape[1]
        self.dtype = data.dtype
        self.output_type = output_type(data.dtype)
        self.footprint = Footprint(self.n_samples, self.n_samples)

    def without(self, rows: Array) -> "CpuRecording":
        kept = np.arange(len(self.data)) if self.rows is None else self.rows
        return CpuRecording(self.data, self.team, np.delete(kept, rows))

    def peek(self, rows: Array) -> Float64:
        return self._read(rows).astype(np.float64)

    def unusable_rows(self) -> tuple[Array, Array]:
        gaps, infinite = np.empty((2, self.n_samples), bool)
        for span in blocks(slice(0, self.n_samples), LONG_ROWS):
            values = self._read(span)
            gaps[span], infinite[span] = (
                np.isnan(values).any(axis=1),
                np.isinf(values).any(axis=1),
            )
        return np.flatnonzero(gaps), np.flatnonzero(infinite)

    @np.errstate(all="ignore")
    def scatter(self) -> Scatter:
        centre = rough_centre(spread_probe(self, CENTRING_ROWS))
        tiled = has_quick_small_products()

        @np.errstate(all="ignore")
        def totals(rows: slice) -> tuple[Float64, Float64]:
            first, second = np.zeros(self.n_channels), np.zeros((self.n_channels,) * 2)
            for _, block in self._centred(rows, TILED_ROWS if tiled else LONG_ROWS, centre, float):
                if tiled:
                    add_tiled_scatter(block, first, second)
                else:
                    first += np.ones(len(block)) @ block
                    second += block.T @ block
            return first, second

        first, second = self.team.total(totals, self.n_samples, self._work(self.n_channels))
        second = np.where(np.tri(self.n_channels, dtype=bool), second, second.T)
        shift = first / self.n_samples
        return Scatter(centre + shift, second / self.n_samples - shift[:, None] * shift)

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> CpuSamples:
        rank = len(matrix)
        z = np.empty((self.n_samples, rank), np.float32)
        squared_norms = np.empty(self.n_samples, np.float32)
        dtype = np.float64 if needs_double else np.float32
        columns, ones = np.ascontiguousarray(matrix.T, dtype), np.ones(rank, np.float32)
        # The channels up to the last that each dimension takes anything from.
        widths = self.n_channels - (np.atleast_2d(matrix)[:, ::-1] != 0).argmax(axis=1)

        def fill(span: slice, block: Array) -> None:
            if matrix.ndim == 1:
                np.multiply(block, columns, out=z[span])
            else:
                for panel in blocks(slice(0, rank), PANEL_COLUMNS):
                    used = widths[panel].max()
                    np.matmul(block[:, :used], columns[:used, panel], out=z[span, panel])
            if rank < SHORT_ROW:
                np.matmul(np.square(z[span]), ones, out=squared_norms[span])
            else:
                np.einsum("ij,ij->i", z[span], z[span], out=squared_norms[span])

        self._visit(mean, dtype, fill, rank if matrix.ndim == 2 else 1)
        return CpuSamples(z, squared_norms, self.team)

    def project(self, mean: Float64, filters: Float64) -> Array:
        return self._project(mean, filters, self.output_type)

    def rebuild(
        self,
        mean: Float64,
        filters: Float64,
        patterns: Float64,
        add_to_data: bool,
        adjust: Adjust,
        first_row: int = 0,
    ) -> Array:
        outputs = self._project(mean, filters, np.float64)
        adjust(outputs, self, first_row)
        # Laid out as the data are, which spares transposing it here and again for MNE or pandas.
        order = _order(self.data)
        out = np.empty((self.n_samples, self.n_channels), self.output_type, order)
        # Each channel of a block should be a long run in memory, whichever way they lie.
        width = self.n_channels if order == "C" else min(self.n_channels, COLUMNS_AT_ONCE)
        block_rows = max(TILED_ROWS, CACHED_VALUES // width)

        @np.errstate(all="ignore")
        def fill(rows: slice) -> None:
            buffer = np.empty((block_rows, width), order=order)
            for span in blocks(rows, block_rows):
                read = self._read(span)
                for some in blocks(slice(0, self.n_channels), width):
                    values = read[:, some]
                    part = buffer[: len(values), : values.shape[1]]
                    np.matmul(outputs[span], patterns[some].T, out=part)
                    np.add(part, values if add_to_data else 0 * values, out=out[span, some])

        self.team.run(fill, self.n_samples, self._work(len(filters)))
        return out

    def _project(self, mean: Float64, filters: Float64, output_type: type) -> Array:
        out: Array = np.empty((self.n_samples, len(filters)), output_type)
        dtype = projection_type(filters, output_type)
        columns: Array = np.ascontiguousarray(filters.T, dtype)
        self._visit(
            mean,
            dtype,
            lambda span, block: np.matmul(block, columns, out=out[span]),
            len(filters),
        )
        return out

    def _visit(self, centre: Float64, dtype: type, task: Task, n_outputs: int) -> None:
        """Call `task` with the slice of rows, and the values of x - centre, for each block."""
        narrow = n_outputs < PANEL_COLUMNS <= self.n_channels
        # With few outputs the cost is in moving the block, so it should stay in the cache.
        block_rows = max(TILED_ROWS, CACHED_VALUES // self.n_channels) if narrow else LONG_ROWS

        @np.errstate(all="ignore")
        def visit(rows: slice) -> None:
            for span, block in self._centred(rows, block_rows, centre, dtype):
                task(span, block)

        self.team.run(visit, self.n_samples, self._work(n_outputs))

    def _centred(
        self, rows: slice, block_rows: int, centre: Float64, dtype: type
    ) -> Iterator[tuple[slice, Array]]:
        """Blocks of x - centre, each in the same buffer, laid out as the data are."""
        block_rows = max(block_rows, FEWEST_VALUES // self.n_channels)
        buffer: Array = np.empty(min(block_rows, self.n_samples) * self.n_channels, dtype)
        centre = _read_only(centre)
        for span in blocks(rows, block_rows):
            values = self._read(span)
            block = buffer[: values.size].reshape(values.shape, order=_order(values))
            if values.flags.c_contiguous and values.dtype in (np.float32, np.float64):
                subtract_rows(_read_only(values), centre, block)
            else:
                np.subtract(values, centre, out=block, casting="unsafe")
            yield span, block

    def _read(self, span: slice | Array) -> Array:
        return self.data[span if self.rows is None else self.rows[span]]

    def _work(self, n_outputs: int) -> int:
        return self.n_channels * (n_outputs + MOVE_WORK)


def _order(array: Array) -> Literal["C", "F"]:
    return "F" if abs(array.strides[0]) < abs(array.strides[1]) else "C"


def _read_only(array: Array) -> Array:
    """A read-only view. Numba compiles writable arrays separately, and one version is enough."""
    view = array.view()
    view.flags.writeable = False
    return view


@compiled
def subtract_rows(block: Array, centre: Float64, out: Array) -> None:
    """out = block - centre. NumPy takes twice as long when `out` is of another type."""
    for row in range(block.shape[0]):
        for j in range(block.shape[1]):
            out[row, j] = block[row, j] - centre[j]


@compiled
def add_tiled_scatter(block: Float64, first: Float64, second: Float64) -> None:
    """Add the sum of the rows to `first`, and block' block to the lower triangle of `second`.

    Where BLAS has a quick path for small products, tiles that fit it beat its symmetric product.
    """
    n_channels = block.shape[1]
    width = TILE if n_channels > 1.5 * TILE else n_channels
    height = TILE_VALUES // width
    panels = np.empty((-(-n_channels // width), min(height, len(block)), width))
    product = np.empty((width, width))
    for start in range(0, len(block), height):
        n_rows = min(height, len(block) - start)
        for panel in range(len(panels)):
            top = panel * width
            totals = first[top : top + width]
            for row in range(n_rows):
                values, copies = block[start + row, top : top + width], panels[panel, row]
                for j in range(values.size):
                    copies[j] = values[j]
                    totals[j] += values[j]
                copies[values.size :] = 0
            for other in range(panel + 1):
                np.dot(panels[panel, :n_rows].T, panels[other, :n_rows], product)
                for i in range(totals.size):
                    sums = second[top + i, other * width : (other + 1) * width]
                    for j in range(sums.size):
                        sums[j] += product[i, j]
