"""Whitened samples held in memory as float32."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from simbec.backends.activations import Activation, Axis, Polynomial, Table, Tanh
from simbec.backends.base import Averages, WhitenedSamples, levelling, shuffled_copy
from simbec.backends.cpu import kernels
from simbec.backends.cpu.frames import CpuFrames
from simbec.backends.cpu.narrow import DIMENSIONS_PER_FILTER, MOST_FILTERS
from simbec.backends.cpu.threads import MOVE_WORK, Team, blocks, has_quick_small_products
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import NO_BREAKS

# OpenBLAS skips its packing step for products of up to this many multiply-adds.
SMALL_PRODUCT = 1_000_000
# Element-wise work on one output costs about as much as this many multiply-adds.
ELEMENT_WORK = 140
MOMENT_BLOCK_ROWS = 2048
LONGER_BLOCKS = 32

Kernel = Callable[..., None]
Task = Callable[[slice], tuple[Float64, ...]]
RunTask = Callable[[Array], tuple[Float64, ...]]


class CpuSamples:
    """See `simbec.backends.WhitenedSamples`."""

    breaks, free_rows, room = NO_BREAKS, 0, math.inf
    places: Array | None = None

    def __init__(self, z: Float32, squared_norms: Float32, team: Team) -> None:
        self.z = z
        self.squared_norms = squared_norms
        self.team = team
        self.n_samples, self.rank = z.shape
        self.reach = math.sqrt(squared_norms.max())

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        totals, work = self._activating(filters, activation, paired, False)
        correlation, sums, pairs, _ = self._average(
            lambda rows: totals(np.array([rows.start, rows.stop])), work
        )
        return Averages(correlation[0], sums[0, 0], sums[0, 1], pairs[0] if paired else None)

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        totals, work = self._activating(filters, activation, True, True)
        correlation, sums, pairs, linear = self._average_blocks(totals, work, edges)
        return Averages(correlation, sums[:, 0], sums[:, 1], pairs), linear

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        def totals(some: Array) -> tuple[Array]:
            runs = itertools.starmap(slice, itertools.pairwise(some))
            return (np.array([np.float32(signal[rows]) @ self.z[rows] for rows in runs], float),)

        return self._average_blocks(totals, self.rank * MOVE_WORK, edges)[0]

    def moments(self, filters: Float64, order: int) -> Float64:
        stripes = self._means(kernels.power_totals, filters, (order, len(_stripe(len(filters)))))
        moments = np.ones((len(filters), order + 1))
        moments[:, 1:] = stripes.reshape(order, -1, len(filters)).sum(axis=1).T
        return moments

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        settings = _centres(len(filters), axis.size), np.float32(axis.spacing)
        return self._means(kernels.spline_totals, filters, (len(filters), axis.size), *settings)

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        norms = self.squared_norms
        if len(excluded):
            norms = norms - self._each_sample(excluded, lambda y: np.einsum("ij,ij->i", y, y))
        return self._weighted_moments(np.polyval(np.float32(polynomial[::-1]), norms), cutoff)

    def directed_moments(self, direction: Float64, cutoff: float) -> Float64:
        return self._weighted_moments(self._each_sample(direction[None], np.ravel), cutoff)[1]

    def fourth_moments(self) -> Float64:
        first, second = np.triu_indices(self.rank)

        def totals(rows: slice) -> tuple[Float64]:
            matrix = np.zeros((len(first), len(first)))
            for block in blocks(rows, MOMENT_BLOCK_ROWS):
                channels = np.ascontiguousarray(self.z[block].T)
                products = channels[first]
                products *= channels[second]
                matrix += products @ products.T
            return (matrix,)

        return self._average(totals, len(first) * (len(first) // 2 + MOVE_WORK))[0]

    def lagged_moments(self, rows: Array) -> Float64:
        def totals(part: slice) -> tuple[Float64]:
            matrix = np.zeros((self.rank, self.rank))
            for block in blocks(part, MOMENT_BLOCK_ROWS):
                matrix += self.z.take(rows[block], axis=0).T @ self.z.take(rows[block] + 1, axis=0)
            return (matrix,)

        return self.team.total(totals, len(rows), self.rank**2)[0] / len(rows)

    def frames(self, starts: Array, length: int) -> CpuFrames:
        return CpuFrames(
            lambda rows: self.z.take(rows, axis=0), starts, (length, self.rank), self.team
        )

    def farthest(self, squared_norm: float, most: int) -> tuple[Array, Array]:
        rows = np.flatnonzero(self.squared_norms > squared_norm)
        rows = rows[np.argsort(self.squared_norms[rows])[-most:]]
        return rows, self.squared_norms[rows]

    def outputs(self, filters: Float64) -> Float32:
        return self._each_sample(filters, lambda y: y, len(filters))

    def peek(self, rows: Array) -> Float64:
        return self.z.take(rows, axis=0).astype(np.float64)

    def shuffled(self) -> WhitenedSamples:
        return shuffled_copy(self)

    def levelled(self, edges: Array) -> "CpuSamples":
        gains = levelling(self.squared_norms, edges)
        samples = CpuSamples(self.z * gains[:, None], self.squared_norms * gains**2, self.team)
        samples.breaks = self.breaks
        return samples

    def take(self, rows: Array) -> "CpuSamples":
        z = np.empty((len(rows), self.rank), np.float32)
        self.team.run(
            # The default mode would gather into a hidden buffer first.
            lambda part: self.z.take(rows[part], axis=0, out=z[part], mode="clip"),
            len(rows),
            self.rank * MOVE_WORK,
        )
        return CpuSamples(z, self.squared_norms[rows], self.team)

    def __sizeof__(self) -> int:
        """The bytes held, which Dask reads so as not to move large parts between workers."""
        return self.z.nbytes + self.squared_norms.nbytes

    def _each_sample(
        self, filters: Float64, reduce: Callable[[Float32], Array], *shape: int
    ) -> Float32:
        """Numbers of this shape for each sample, computed from its outputs."""
        weights, narrow, block_rows = _layout(filters)
        numbers = np.empty((self.n_samples, *shape), np.float32)

        def fill(rows: slice) -> None:
            # Short blocks would leave the threads waiting for Python's lock.
            for block in blocks(rows, block_rows * (LONGER_BLOCKS if narrow else 1)):
                y = np.empty((block.stop - block.start, len(filters)), np.float32)
                kernels.all_outputs(self.z[block], weights, narrow, y)
                numbers[block] = reduce(y)

        self.team.run(fill, self.n_samples, self.rank * (len(filters) + ELEMENT_WORK))
        return numbers

    def _weighted_moments(self, weights: Array, cutoff: float) -> tuple[Float64, Float64]:
        def totals(rows: slice) -> tuple[Float64, Float64]:
            vector, matrix = np.zeros(self.rank), np.zeros((self.rank, self.rank))
            # Taking one sign at a time makes each product symmetric, which halves its cost.
            for sign in (1, -1):
                chosen = rows.start + np.flatnonzero(sign * weights[rows] > cutoff)
                for part in blocks(slice(0, len(chosen)), MOMENT_BLOCK_ROWS):
                    roots = np.sqrt(sign * weights[chosen[part]], dtype=np.float32)
                    block = self.z.take(chosen[part], axis=0)
                    block *= roots[:, None]
                    vector += sign * (roots @ block)
                    matrix += sign * (block.T @ block)
            return vector, matrix

        vector, matrix = self._average(totals, self.rank * (self.rank + MOVE_WORK) // 2)
        return vector, matrix

    def _activating(
        self, filters: Float64, activation: Activation, paired: bool, linear: bool
    ) -> tuple[RunTask, int]:
        """Build the pass of an activation, and estimate its work for one row.

        The pass is a function from the edges of runs of rows to their totals.
        """
        n_outputs = len(filters)
        settings = *_layout(filters), *_activation_settings(activation, n_outputs)
        shapes = (
            filters.shape,
            (2, n_outputs),
            (n_outputs, n_outputs * paired),
            (n_outputs, self.rank * linear),
        )

        def task(edges: Array) -> tuple[Float64, ...]:
            totals = tuple([np.zeros((len(edges) - 1, *shape)) for shape in shapes])
            kernels.activation_totals(self.z, edges, *settings, *totals)
            return totals

        return task, n_outputs * ((2 + paired + linear) * self.rank + ELEMENT_WORK)

    def _means(
        self, kernel: Kernel, filters: Float64, shape: tuple[int, int], *settings: object
    ) -> Float64:
        """Average over the samples with a kernel that adds its totals to an array of this shape."""
        layout = _layout(filters)

        def task(rows: slice) -> tuple[Float64]:
            totals = np.zeros(shape)
            kernel(self.z[rows], *layout, *settings, totals)
            return (totals,)

        return self._average(task, len(filters) * (self.rank + ELEMENT_WORK))[0]

    def _average(self, task: Task, work: int) -> list[Float64]:
        totals, share = self.team.total(task, self.n_samples, work), 1 / self.n_samples
        return [total * share for total in totals]

    def _average_blocks(self, task: RunTask, work: int, edges: Array) -> list[Float64]:
        def means(runs: slice) -> tuple[Float64, ...]:
            some = edges[runs.start : runs.stop + 1]
            totals, shares = task(some), 1 / (some[1:] - some[:-1])
            for total in totals:
                total.T[...] *= shares
            return totals

        n_runs = len(edges) - 1
        shares = self.team.share(means, n_runs, work * self.n_samples // n_runs)
        return [np.concatenate(each) for each in zip(*shares, strict=True)]


def _activation_settings(
    activation: Activation, n_outputs: int
) -> tuple[Array, int, np.float32, Array]:
    table: Array
    match activation:
        case Tanh(linear):
            form, number, size, table = kernels.TANH, linear, 0, np.empty((0, 0))
        case Polynomial(coefficients):
            form, number, size = kernels.POLYNOMIAL, 0.0, 0
            table = coefficients[_stripe(n_outputs), ::-1].T
        case Table(axis):
            form, number, size, table = kernels.TABLE, axis.spacing, axis.size, activation.pieces
    table = np.ascontiguousarray(table, np.float32)
    return _centres(n_outputs, size), form, np.float32(number), table


def _layout(filters: Float64) -> tuple[Float32, bool, int]:
    """The filters as the kernels take them, whether they are narrow, and the rows of a block."""
    (n_outputs, rank), rows = filters.shape, SMALL_PRODUCT // filters.size // 16 * 16
    if rows >= 48 and has_quick_small_products():
        return np.ascontiguousarray(filters.T, np.float32), False, min(rows, 512)
    if n_outputs <= min(rank // DIMENSIONS_PER_FILTER, MOST_FILTERS):
        # The second product finds the block still in the cache.
        return np.ascontiguousarray(filters, np.float32), True, min(max(64, 2**15 // rank), 512)
    return np.ascontiguousarray(filters.T, np.float32), False, 512


@functools.lru_cache(maxsize=64)
def _stripe(n_outputs: int) -> Array:
    """Which output each entry of a stripe belongs to. It is a whole number of SIMD vectors wide."""
    width = math.lcm(n_outputs, 32)
    return np.arange(width * (1 + 255 // width)) % n_outputs


@functools.lru_cache(maxsize=64)
def _centres(n_outputs: int, size: int) -> Array:
    return (_stripe(n_outputs) * size + size // 2).astype(np.int32)
