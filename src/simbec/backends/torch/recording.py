"""A recording on a device, and the way back to the kind of array that the user gave."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simbec.backends.base import (
    CENTRING_ROWS,
    Adjust,
    Footprint,
    RawSamples,
    Scatter,
    output_type,
    projection_type,
    rough_centre,
)
from simbec.backends.kinds import stored_type
from simbec.backends.torch import devices
from simbec.backends.torch.samples import TorchSamples
from simbec.backends.torch.transfers import fetched, moved, to_host
from simbec.basics.arrays import Array, Float64, Matrix


class TorchRecording:
    """See `simbec.backends.RawSamples`."""

    footprint = Footprint(0, 0)

    def __init__(self, data: Tensor, rows: Tensor | None = None) -> None:
        self.data, self.rows, self.device = data, rows, data.device
        self.n_samples, self.dtype = len(data if rows is None else rows), stored_type(data)
        self.output_type = torch.float32 if output_type(self.dtype) is np.float32 else torch.float64

    def without(self, rows: Array) -> "TorchRecording":
        kept = self.data.new_ones(self.n_samples, dtype=torch.bool)
        kept[self._moved(rows)] = False
        indices = kept.nonzero()[:, 0]
        return TorchRecording(self.data, indices if self.rows is None else self.rows[indices])

    def peek(self, rows: Array) -> Float64:
        return to_host(self._read(self._moved(rows)).double())

    def unusable_rows(self) -> tuple[Array, Array]:
        flags = [
            torch.stack([block.isnan().any(dim=1), block.isinf().any(dim=1)])
            for _, block in self._blocks()
        ]
        gaps, infinite = to_host(torch.cat(flags, dim=1))
        return np.flatnonzero(gaps), np.flatnonzero(infinite)

    def scatter(self) -> Scatter:
        probe = self._read(slice(None, None, 1 + self.n_samples // CENTRING_ROWS)).double()
        centre = rough_centre(probe)
        first, second = torch.zeros_like(centre), centre.new_zeros((len(centre),) * 2)
        for _, block in self._blocks():
            centred = block - centre
            first += centred.sum(dim=0)
            second.addmm_(centred.T, centred)
        shift = first / self.n_samples
        return Scatter(*fetched(centre + shift, second / self.n_samples - shift.outer(shift)))

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> TorchSamples:
        z = self._product(mean, matrix, needs_double, torch.float32)
        return TorchSamples(z, torch.linalg.vector_norm(z, dim=1).square_())

    def project(self, mean: Float64, filters: Float64) -> Tensor:
        double = projection_type(filters, output_type(self.dtype)) is np.float64
        return self._product(mean, filters, double, self.output_type)

    def rebuild(
        self,
        mean: Float64,
        filters: Float64,
        patterns: Float64,
        add_to_data: bool,
        adjust: Adjust,
        first_row: int = 0,
    ) -> Tensor:
        outputs = to_host(self._product(mean, filters, True, torch.float64))
        adjust(outputs, self, first_row)
        out = self.data.new_empty((self.n_samples, len(patterns)), dtype=self.output_type)
        mixing = self._moved(patterns.T)
        for span, block in self._blocks():
            out[span] = torch.addmm(
                block.double() * add_to_data, self._moved(outputs[span]), mixing
            )
        return out

    def _product(self, mean: Float64, matrix: Float64, double: bool, dtype: torch.dtype) -> Tensor:
        out = self.data.new_empty((self.n_samples, len(matrix)), dtype=dtype)
        working = torch.float64 if double else torch.float32
        centre, weights = self._moved(mean), self._moved(matrix).to(working).contiguous()
        for span, block in self._blocks() if len(matrix) else ():
            centred = torch.sub(block, centre, out=block.new_empty(block.shape, dtype=working))
            if matrix.ndim == 1:
                out[span] = centred * weights
            elif double:
                out[span] = centred @ weights.T
            else:
                devices.kernels_for(self.device).product(centred, weights, math.inf, out[span])
        return out

    def _blocks(self) -> Iterator[tuple[slice, Tensor]]:
        for span in devices.row_blocks(0, self.n_samples, self.data.shape[1], self.device):
            yield span, self._read(span)

    def _read(self, span: slice | Tensor) -> Tensor:
        block = self.data[span if self.rows is None else self.rows[span]]
        return block if block.is_floating_point() else block.double()

    def _moved(self, array: Array) -> Tensor:
        return moved(array, self.device)


class GivingBack:
    """Raw samples whose outputs are of the same kind as `data`, and on its device."""

    def __init__(self, raw: RawSamples, data: Matrix) -> None:
        self.raw, self.home = raw, data.device if isinstance(data, Tensor) else None
        self.n_samples, self.dtype, self.footprint = raw.n_samples, raw.dtype, raw.footprint
        self.without, self.peek, self.unusable_rows = raw.without, raw.peek, raw.unusable_rows
        self.scatter, self.whiten = raw.scatter, raw.whiten
        self.ends_on_host = self.home is None or self.home.type == "cpu"
        if self.ends_on_host:
            self.footprint = raw.footprint._replace(outputs=raw.n_samples)

    def project(self, mean: Float64, filters: Float64) -> Matrix:
        return self._returned(self.raw.project(mean, filters))

    def rebuild(self, *arguments: Any, **settings: Any) -> Matrix:
        return self._returned(self.raw.rebuild(*arguments, **settings))

    def _returned(self, values: Matrix) -> Matrix:
        if self.home is not None and not self.ends_on_host:
            return moved(values, self.home)
        array = to_host(values) if isinstance(values, Tensor) else values
        return array if self.home is None else torch.from_numpy(array)
