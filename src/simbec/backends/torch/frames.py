"""Frames on a device."""

import numpy as np
import scipy
import torch
from torch import Tensor

from simbec.backends.frames import Frames, Totals, folding, stored_order
from simbec.backends.torch import devices
from simbec.backends.torch.resident import single
from simbec.backends.torch.transfers import fetched, moved
from simbec.basics.arrays import Array, Float64


class TorchFrames(Frames):
    xp = torch

    def __init__(self, z: Tensor, starts: Array, length: int) -> None:
        self.device, self.kernels = z.device, devices.kernels_for(z.device)
        super().__init__(z.new_empty((len(starts), length, z.shape[1])), starts)
        # PyTorch has no DCT. The product is in float64, which the user's TF32 setting leaves alone.
        basis = scipy.fft.dct(np.eye(length), 4, axis=0, norm="ortho")[stored_order(length)]
        offsets, weights = folding(length)
        transform, rows, window, first = (
            moved(each, self.device) for each in (basis, offsets, weights[..., None], starts)
        )
        for some in devices.row_blocks(0, len(starts), 4 * length * self.rank, self.device):
            folded = (z[first[some, None, None] + rows] * window).sum(dim=1)
            self.coefficients[some] = transform @ folded
        self.reach = float(self.coefficients.abs().max())

    def remix(self, matrix: Float64) -> None:
        super().remix(matrix)
        self.reach = float(self.coefficients.abs().max())

    def _single(self, array: Float64) -> Tensor:
        return single(array, self.device)

    def _indices(self, numbers: Array) -> Tensor:
        return moved(numbers, self.device)

    def _product(self, rows: Tensor, filters: Tensor) -> Tensor:
        y = rows.new_empty((len(rows), len(filters)))
        return self.kernels.product(rows, filters, self.reach, y)

    def _cross(self, left: Tensor, right: Tensor) -> Tensor:
        return self.kernels.cross(left.flatten(end_dim=-2), right.flatten(end_dim=-2))

    def _sums_of_products(self, left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(dim=1)

    def _average(self, totals: Totals, count: int, work: int) -> list[Float64]:
        return [total / count for total in self._totals(totals, [slice(0, count)], work)[0]]

    def _totals(self, totals: Totals, runs: list[slice], work: int) -> list[list[Float64]]:
        width, sums = self.length * self.rank, []
        for run in runs:
            sums += devices.added(
                map(totals, devices.row_blocks(run.start, run.stop, width, self.device))
            )
        arrays, each = fetched(*sums), len(sums) // len(runs)
        return [arrays[start : start + each] for start in range(0, len(arrays), each)]
