"""A recording and its whitened samples on a device. A pass ends in one transfer to the host."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from simbec.backends.activations import Activation, Axis, Polynomial, Table, Tanh
from simbec.backends.base import Adjust, Averages, Footprint, Scatter, output_type
from simbec.backends.kinds import stored_type
from simbec.backends.torch import kernels
from simbec.backends.torch.devices import fetched, moved, product
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import NO_BREAKS

# Large blocks keep a GPU busy. Their rows are limited, since a product sums them in float32.
BLOCK_VALUES, BLOCK_ROWS = 2**26, 2**19

Totals = Callable[[slice], list[Tensor]]

PROBE_ROWS = 128


def row_blocks(start: int, stop: int, width: int) -> Iterator[slice]:
    rows = max(1, min(BLOCK_ROWS, BLOCK_VALUES // max(width, 1)))
    return (slice(first, min(first + rows, stop)) for first in range(start, stop, rows))


class TorchSamples:
    """`WhitenedSamples` on a device. A subsample only starts a climb, so it may use TF32."""

    breaks = NO_BREAKS

    def __init__(self, z: Tensor, rough: bool = False) -> None:
        self.z, self.times = z, partial(product, rough=rough)
        self.n_samples, self.rank = z.shape
        self.squared_norms = torch.linalg.vector_norm(z, dim=1) ** 2
        self.reach = float(self.squared_norms.max()) ** 0.5

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        means = self._average(self._activating(filters, activation, paired, False), len(filters))
        return Averages(means[0], means[1], means[2], means[3] if paired else None)

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        totals = self._activating(filters, activation, True, True)
        *means, linear = self._average_blocks(totals, len(filters), edges)
        return Averages(*means), linear

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        values = self._single(signal)
        return self._average_blocks(
            lambda rows: [self.times(values[rows], self.z[rows])], 1, edges
        )[0]

    def moments(self, filters: Float64, order: int) -> Float64:
        columns = self._single(filters.T)
        (means,) = self._average(
            lambda rows: [kernels.powers(self.times(self.z[rows], columns), order)], len(filters)
        )
        return np.column_stack([np.ones(len(filters)), means.T])

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        columns, spacing = self._single(filters.T), self._single(np.array(axis.spacing))

        def totals(rows: slice) -> list[Tensor]:
            copies = self.z.new_zeros(
                (kernels.COPIES, len(filters), axis.size), dtype=torch.float64
            )
            kernels.histograms(self.times(self.z[rows], columns), copies, spacing)
            return [copies.sum(dim=0)]

        return self._average(totals, len(filters))[0]

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        columns = self._single(excluded.T)

        def weights(rows: slice) -> Tensor:
            norms = self.squared_norms[rows] - (self.times(self.z[rows], columns)).square().sum(
                dim=1
            )
            return torch.stack([c * norms**k for k, c in enumerate(polynomial.tolist())]).sum(dim=0)

        return self._weighted_moments(weights, cutoff)

    def directed_moments(self, direction: Float64, cutoff: float) -> Float64:
        column = self._single(direction)
        return self._weighted_moments(lambda rows: self.times(self.z[rows], column), cutoff)[1]

    def fourth_moments(self) -> Float64:
        first, second = torch.triu_indices(self.rank, self.rank, device=self.z.device)

        def totals(rows: slice) -> list[Tensor]:
            pairs = self.z[rows][:, first] * self.z[rows][:, second]
            return [self.times(pairs.T, pairs)]

        return self._average(totals, len(first))[0]

    def lagged_moments(self, rows: Array) -> Float64:
        indices = moved(rows, self.z.device)
        return fetched(self.times(self.z[indices].T, self.z[indices + 1]))[0] / len(rows)

    def farthest(self, squared_norm: float, most: int) -> tuple[Array, Array]:
        norms, rows = fetched(*self.squared_norms.topk(min(most, self.n_samples)))
        return rows[norms > squared_norm].astype(int)[::-1], norms[norms > squared_norm][::-1]

    def outputs(self, filters: Float64) -> Float32:
        return (self.times(self.z, self._single(filters.T))).cpu().numpy()

    def peek(self, rows: Array) -> Float64:
        return fetched(self.z[moved(rows, self.z.device)])[0]

    def take(self, rows: Array) -> "TorchSamples":
        return TorchSamples(self.z[moved(rows, self.z.device)], rough=True)

    def _activating(
        self, filters: Float64, activation: Activation, paired: bool, linear: bool
    ) -> Totals:
        columns = self._single(filters.T)
        match activation:
            case Tanh(slope):
                kernel, settings = kernels.tanh, [np.array(slope)]
            case Polynomial(coefficients):
                kernel, settings = kernels.polynomial, [coefficients.T[::-1]]
            case Table(axis):
                spline = activation.pieces.T[:3].reshape(3, len(filters), axis.size)
                kernel, settings = kernels.table, [spline, np.array(axis.spacing)]
        tensors = [*map(self._single, settings)]

        def totals(rows: slice) -> list[Tensor]:
            block = self.z[rows]
            y = self.times(block, columns)
            out, slopes, slope_total, value_total = kernel(y, *tensors, paired)
            sums = [self.times(out.T, block), slope_total, value_total]
            return (
                sums
                + ([self.times(slopes.T, y.square())] if paired else [])
                + ([self.times(y.T, block)] if linear else [])
            )

        return totals

    def _weighted_moments(
        self, weigh: Callable[[slice], Tensor], cutoff: float
    ) -> tuple[Float64, Float64]:
        def totals(rows: slice) -> list[Tensor]:
            weights = weigh(rows)
            weighted = self.z[rows] * (weights * (weights.abs() > cutoff))[:, None]
            return [weighted.sum(dim=0), self.times(weighted.T, self.z[rows])]

        vector, matrix = self._average(totals, self.rank)
        return vector, matrix

    def _average(self, totals: Totals, width: int) -> list[Float64]:
        return [
            each[0] for each in self._average_blocks(totals, width, np.array([0, self.n_samples]))
        ]

    def _average_blocks(self, totals: Totals, width: int, edges: Array) -> list[Float64]:
        """Average `totals` over each run. `width` is the most values that it makes for a row."""
        runs = []
        for start, stop in itertools.pairwise(edges.tolist()):
            blocks = map(totals, row_blocks(start, stop, width))
            sums = [each.double() for each in next(blocks)]
            for block in blocks:
                sums = [*map(torch.add, sums, block)]
            runs.append(sums)
        stacked = fetched(*(torch.stack(each) for each in zip(*runs, strict=True)))
        return [(each.T / np.diff(edges)).T for each in stacked]

    def _single(self, array: Array) -> Tensor:
        return torch.from_numpy(np.array(array, np.float32, order="C")).to(self.z.device)


class TorchRecording:
    """See `simbec.backends.RawSamples`."""

    footprint = Footprint(0, 0)

    def __init__(self, data: Tensor, rows: Tensor | None = None) -> None:
        self.data, self.rows = data, rows
        self.n_samples, self.dtype = len(data if rows is None else rows), stored_type(data)
        self.output_type = torch.float32 if output_type(self.dtype) is np.float32 else torch.float64

    def without(self, rows: Array) -> "TorchRecording":
        kept = np.delete(np.arange(len(self.data)), rows)
        return TorchRecording(self.data, self._moved(kept))

    def peek(self, rows: Array) -> Float64:
        return fetched(self._read(self._moved(rows)))[0]

    def unusable_rows(self) -> tuple[Array, Array]:
        flags = [
            torch.stack([block.isnan().any(dim=1), block.isinf().any(dim=1)])
            for _, block in self._blocks()
        ]
        gaps, infinite = torch.cat(flags, dim=1).cpu().numpy()
        return np.flatnonzero(gaps), np.flatnonzero(infinite)

    def scatter(self) -> Scatter:
        # Any centre within the data's spread avoids cancellation, and this one is exact on a
        # flat channel.
        probe = self._read(slice(None, None, 1 + self.n_samples // PROBE_ROWS)).double()
        centre = probe[0] + (probe - probe[0]).mean(dim=0)
        first, second = torch.zeros_like(centre), centre.new_zeros((len(centre),) * 2)
        for _, block in self._blocks():
            centred = block - centre
            first += centred.sum(dim=0)
            second.addmm_(centred.T, centred)
        shift = first / self.n_samples
        return Scatter(*fetched(centre + shift, second / self.n_samples - shift.outer(shift)))

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> TorchSamples:
        return TorchSamples(self._product(mean, matrix, needs_double, torch.float32))

    def project(self, mean: Float64, filters: Float64) -> Tensor:
        return self._product(mean, filters, True, self.output_type)

    def rebuild(
        self,
        mean: Float64,
        filters: Float64,
        patterns: Float64,
        add_to_data: bool,
        adjust: Adjust,
        first_row: int = 0,
    ) -> Tensor:
        out = self.data.new_empty((self.n_samples, len(patterns)), dtype=self.output_type)
        (outputs,) = fetched(self._product(mean, filters, True, torch.float64))
        adjust(outputs, self, first_row)
        mixing = self._moved(patterns.T)
        for span, block in self._blocks():
            out[span] = self._moved(outputs[span]) @ mixing + add_to_data * block
        return out

    def _product(self, mean: Float64, matrix: Float64, double: bool, dtype: torch.dtype) -> Tensor:
        out = self.data.new_empty((self.n_samples, len(matrix)), dtype=dtype)
        working = torch.float64 if double else torch.float32
        centre, columns = self._moved(mean), self._moved(matrix.T).to(working)
        for span, block in self._blocks():
            centred = (block - centre).to(working)
            out[span] = centred * columns if matrix.ndim == 1 else product(centred, columns)
        return out

    def _blocks(self) -> Iterator[tuple[slice, Tensor]]:
        for span in row_blocks(0, self.n_samples, self.data.shape[1]):
            yield span, self._read(span)

    def _read(self, span: slice | Tensor) -> Tensor:
        block = self.data[span if self.rows is None else self.rows[span]]
        return block if block.is_floating_point() else block.double()

    def _moved(self, array: Array) -> Tensor:
        return moved(array, self.data.device)
