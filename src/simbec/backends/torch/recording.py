"""A recording in a tensor."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from simbec.arrays import Array, Float64
from simbec.backends.base import Adjust, Footprint, Scatter, output_type
from simbec.backends.kinds import stored_type
from simbec.backends.torch.devices import fetched, moved, product
from simbec.backends.torch.samples import TorchSamples, row_blocks

PROBE_ROWS = 128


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
        for place, block in self._blocks():
            out[place] = self._moved(outputs[place]) @ mixing + add_to_data * block
        return out

    def _product(self, mean: Float64, matrix: Float64, double: bool, dtype: torch.dtype) -> Tensor:
        out = self.data.new_empty((self.n_samples, len(matrix)), dtype=dtype)
        working = torch.float64 if double else torch.float32
        centre, columns = self._moved(mean), self._moved(matrix.T).to(working)
        for place, block in self._blocks():
            centred = (block - centre).to(working)
            out[place] = centred * columns if matrix.ndim == 1 else product(centred, columns)
        return out

    def _blocks(self) -> Iterator[tuple[slice, Tensor]]:
        for place in row_blocks(0, self.n_samples, self.data.shape[1]):
            yield place, self._read(place)

    def _read(self, place: slice | Tensor) -> Tensor:
        block = self.data[place if self.rows is None else self.rows[place]]
        return block if block.is_floating_point() else block.double()

    def _moved(self, array: Array) -> Tensor:
        return moved(array, self.data.device)
