"""Whitened samples held in memory as float32."""

import functools
import math
from collections.abc import Callable

import numpy as np

from simbec.arrays import Array, Float32, Float64
from simbec.backends.base import Averages
from simbec.backends.cpu import kernels
from simbec.backends.cpu.threads import Team
from simbec.backends.forms import Activation, Axis, Polynomial, Table, Tanh

# OpenBLAS skips its packing step for products of up to this many multiply-adds.
SMALL_PRODUCT = 1_000_000
# Element-wise work on one output costs about as much as this many multiply-adds.
ELEMENT_WORK = 60
MOMENT_BLOCK_ROWS = 1024


class CpuSamples:
    """See `simbec.backends.Samples`."""

    def __init__(self, z: Float32, squared_norms: Float32, team: Team) -> None:
        self.z = z
        self.squared_norms = squared_norms
        self.team = team
        self.n_samples, self.rank = z.shape
        self.reach = math.sqrt(squared_norms.max())

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        n_outputs = len(filters)
        size = 0
        match activation:
            case Tanh(linear):
                form, number, table = kernels.TANH, linear, np.empty((0, 0))
            case Polynomial(coefficients):
                form, number = kernels.POLYNOMIAL, 0.0
                table = coefficients[_stripe(n_outputs), ::-1].T
            case Table(axis, heights):
                form, number, size = kernels.TABLE, axis.spacing, axis.size
                table = kernels.spline_derivatives(heights, axis.spacing)
        correlation, stripes, pairs = self._run(
            kernels.activation_totals,
            filters,
            _centres(n_outputs, size),
            form,
            np.float32(number),
            np.ascontiguousarray(table, np.float32),
            paired,
        )
        slope, value = _fold(stripes, n_outputs)
        return Averages(correlation, slope, value, pairs if paired else None)

    def moments(self, filters: Float64, order: int) -> Float64:
        (stripes,) = self._run(kernels.power_totals, filters, len(_stripe(len(filters))), order)
        moments = np.ones((len(filters), order + 1))
        moments[:, 1:] = _fold(stripes, len(filters)).T
        return moments

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        centres = _centres(len(filters), axis.size)
        spacing = np.float32(axis.spacing)
        return self._run(kernels.spline_totals, filters, centres, spacing, axis.size)[0]

    def radial_moments(self, polynomial: Float64) -> tuple[Float64, Float64]:
        return self._weighted_moments(np.polyval(polynomial[::-1], self.squared_norms))

    def directed_moments(self, direction: Float64) -> Float64:
        return self._weighted_moments(self.z @ direction.astype(np.float32))[1]

    def take(self, rows: Array) -> "CpuSamples":
        return CpuSamples(self.z.take(rows, axis=0), self.squared_norms[rows], self.team)

    def _weighted_moments(self, weights: Array) -> tuple[Float64, Float64]:
        weights = weights.astype(np.float32)
        vector, matrix = self._average(
            lambda rows: kernels.weighted_totals(self.z[rows], weights[rows], MOMENT_BLOCK_ROWS),
            self.rank * (self.rank // 2 + ELEMENT_WORK),
        )
        return vector, matrix

    def _run(
        self, kernel: Callable[..., tuple[Float64, ...]], filters: Float64, *settings: object
    ) -> list[Float64]:
        columns = np.ascontiguousarray(filters.T, np.float32)
        block_rows = SMALL_PRODUCT // filters.size // 32 * 32
        block_rows = min(block_rows, 1024) if block_rows >= 96 else 512
        return self._average(
            lambda rows: kernel(self.z[rows], columns, block_rows, *settings),
            len(filters) * (2 * self.rank + ELEMENT_WORK),
        )

    def _average(self, task: Callable[[slice], tuple[Float64, ...]], work: int) -> list[Float64]:
        totals = self.team.total(task, self.n_samples, work)
        return [total / self.n_samples for total in totals]


@functools.lru_cache(maxsize=64)
def _stripe(n_outputs: int) -> Array:
    """The output at each place of a stripe, which is a whole number of vectors wide."""
    width = math.lcm(n_outputs, 32)
    return np.arange(width * (1 + 255 // width)) % n_outputs


def _centres(n_outputs: int, size: int) -> Array:
    return (_stripe(n_outputs) * size + size // 2).astype(np.int32)


def _fold(stripes: Float64, n_outputs: int) -> Float64:
    totals: Float64 = stripes.reshape(len(stripes), -1, n_outputs).sum(axis=1)
    return totals
