"""Whitened samples on a device. A pass ends in one transfer to the host."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simbec.backends.activations import Activation, Axis, Polynomial, Table, Tanh
from simbec.backends.base import Averages, WhitenedSamples, levelling, shuffled_copy
from simbec.backends.torch import devices, formulas
from simbec.backends.torch.frames import TorchFrames
from simbec.backends.torch.resident import Resident, kept_if_large, single
from simbec.backends.torch.transfers import fetched, moved, to_host
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import NO_BREAKS

# Samples take turns among copies of a histogram, so that few add to one place at once. All the
# copies together should stay in the cache.
MOST_COPIES, CACHED_TALLIES = 64, 2**21
# A GPU works through this many values in less time than the host takes to start a pass.
FREE_VALUES = 2**23

Totals = Callable[[slice], list[Tensor]]


class TorchSamples:
    """See `simbec.backends.WhitenedSamples`. Filters on the device get large results there."""

    breaks, room = NO_BREAKS, math.inf
    places: Array | None = None

    def __init__(self, z: Tensor, squared_norms: Tensor) -> None:
        self.z, self.squared_norms, self.device = z, squared_norms, z.device
        self.n_samples, self.rank = z.shape
        self.reach = float(squared_norms.max()) ** 0.5
        self.free_rows = FREE_VALUES // self.rank
        self.kernels = devices.kernels_for(z.device)
        self.last_table: tuple[Table, Tensor] | None = None

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        totals = self._activating(filters, activation, paired, False)
        correlation, sums, *pairs = self._average(totals, len(filters), filters)
        slope, value = np.asarray(sums)
        return Averages(correlation, slope, value, pairs[0] if paired else None)

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        totals = self._activating(filters, activation, True, True)
        correlation, sums, pairs, linear = self._by_block(totals, len(filters), edges, filters)
        slope, value = np.asarray(sums).swapaxes(0, 1)
        return Averages(correlation, slope, value, pairs), linear

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        values = self._single(signal[:, None])
        means = self._by_block(
            lambda rows: [self.kernels.cross(values[rows], self.z[rows])[0]], 1, edges
        )
        return means[0]

    def moments(self, filters: Float64, order: int) -> Float64:
        outputs = self._filtering(filters)
        (means,) = self._average(
            lambda rows: [self.kernels.powers(outputs(rows), order)], len(filters)
        )
        return np.column_stack([np.ones(len(filters)), means.T])

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        outputs, shape = self._filtering(filters), (len(filters), axis.size)
        copies = min(MOST_COPIES, 1 + CACHED_TALLIES // (shape[0] * shape[1]))
        tallies = self.z.new_zeros((copies, *shape), dtype=torch.int64)
        for rows in devices.row_blocks(0, self.n_samples, len(filters), self.device):
            self.kernels.tally(outputs(rows), axis, tallies)
        (totals,) = _handed([tallies.sum(dim=0).double()], filters)
        return totals / (float(formulas.STEPS) * self.n_samples)

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        outputs = self._filtering(excluded)

        def weights(rows: slice) -> Tensor:
            norms = self.squared_norms[rows]
            if len(excluded):
                norms = norms - outputs(rows).square().sum(dim=1)
            return torch.stack([c * norms**k for k, c in enumerate(polynomial.tolist())]).sum(dim=0)

        return self._weighted_moments(weights, cutoff)

    def directed_moments(self, direction: Float64, cutoff: float) -> Float64:
        outputs = self._filtering(direction[None])
        return self._weighted_moments(lambda rows: outputs(rows)[:, 0], cutoff)[1]

    def fourth_moments(self) -> Float64:
        first, second = torch.triu_indices(self.rank, self.rank, device=self.device)

        def totals(rows: slice) -> list[Tensor]:
            pairs = self.z[rows].index_select(1, first) * self.z[rows].index_select(1, second)
            return [self.kernels.cross(pairs, pairs)]

        return self._average(totals, len(first))[0]

    def lagged_moments(self, rows: Array) -> Float64:
        indices = moved(rows, self.device)

        def totals(some: slice) -> list[Tensor]:
            return [self.kernels.cross(self.z[indices[some]], self.z[indices[some] + 1])]

        return fetched(*self._total(totals, self.rank, 0, len(rows)))[0] / len(rows)

    def frames(self, starts: Array, length: int) -> TorchFrames:
        return TorchFrames(self.z, starts, length)

    def farthest(self, squared_norm: float, most: int) -> tuple[Array, Array]:
        if self.reach**2 <= squared_norm:
            return np.empty(0, int), np.empty(0)
        norms, rows = map(to_host, self.squared_norms.topk(min(most, self.n_samples)))
        return rows[norms > squared_norm][::-1], norms[norms > squared_norm][::-1]

    def outputs(self, filters: Float64) -> Float32:
        y, weights = self.z.new_empty((self.n_samples, len(filters))), self._single(filters)
        self.kernels.product(self.z, weights, self.reach, y)
        return to_host(y)

    def peek(self, rows: Array) -> Float64:
        return to_host(self.z[moved(rows, self.device)].double())

    def shuffled(self) -> WhitenedSamples:
        return shuffled_copy(self)

    def levelled(self, edges: Array) -> "TorchSamples":
        gains = moved(levelling(to_host(self.squared_norms), edges), self.device)
        samples = TorchSamples(self.z * gains[:, None], self.squared_norms * gains**2)
        samples.breaks = self.breaks
        return samples

    def take(self, rows: Array) -> "TorchSamples":
        indices = moved(rows, self.device)
        return TorchSamples(self.z[indices], self.squared_norms[indices])

    def _filtering(self, filters: Float64) -> Callable[[slice], Tensor]:
        """A function from rows to their outputs."""
        weights = self._single(filters)
        return lambda rows: self.kernels.product(self.z[rows], weights, self.reach)

    def _activating(
        self, filters: Float64, activation: Activation, paired: bool, linear: bool
    ) -> Totals:
        outputs, kernels = self._filtering(filters), self.kernels
        match activation:
            case Tanh(slope):
                activate = partial(kernels.tanh, linear=slope)
            case Polynomial(coefficients):
                activate = partial(kernels.polynomial, coefficients=self._single(coefficients))
            case Table(axis):
                # The refinement climbs for many passes on one table.
                if not (self.last_table and self.last_table[0] is activation):
                    self.last_table = activation, self._single(np.vstack([*activation.terms]).T)
                activate = partial(kernels.table, terms=self.last_table[1], axis=axis)

        def totals(rows: slice) -> list[Tensor]:
            block, y = self.z[rows], outputs(rows)
            out, sums, pairs = activate(y, paired=paired)
            results = [kernels.cross(out, block), sums]
            results += [kernels.cross(*pairs)] if paired else []
            return results + ([kernels.cross(y, block)] if linear else [])

        return totals

    def _weighted_moments(
        self, weigh: Callable[[slice], Tensor], cutoff: float
    ) -> tuple[Float64, Float64]:
        def totals(rows: slice) -> list[Tensor]:
            weights = weigh(rows)
            chosen = (weights.abs() > cutoff).nonzero()[:, 0]
            block = self.z[rows][chosen]
            weighted = block * weights[chosen, None]
            return [weighted.sum(dim=0).double(), self.kernels.cross(weighted, block)]

        vector, matrix = self._average(totals, self.rank)
        return vector, matrix

    def _average(self, totals: Totals, width: int, filters: Any = None) -> list[Float64]:
        sums = self._total(totals, width, 0, self.n_samples)
        return [each / self.n_samples for each in _handed(sums, filters)]

    def _by_block(
        self, totals: Totals, width: int, edges: Array, filters: Any = None
    ) -> list[Float64]:
        runs = [self._total(totals, width, *run) for run in itertools.pairwise(edges.tolist())]
        stacked = [torch.stack(each) for each in zip(*runs, strict=True)]
        return [(each.T / np.diff(edges)).T for each in _handed(stacked, filters)]

    def _total(self, totals: Totals, width: int, start: int, stop: int) -> list[Tensor]:
        """Add up `totals` over these rows. `width` is the most values that it makes for a row."""
        return devices.added(map(totals, devices.row_blocks(start, stop, width, self.device)))

    def _single(self, array: Any) -> Tensor:
        return single(array, self.device)


def _handed(tensors: Sequence[Tensor], filters: Any) -> list[Any]:
    """Results for the caller, which come to the host unless they and its filters may stay."""
    if not isinstance(filters, Resident):
        return fetched(*tensors)
    return [*map(kept_if_large, tensors)]
