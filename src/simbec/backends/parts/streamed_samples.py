"""Whitened samples that are never all in memory, with as few reads as can be."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simbec.backends.activations import Activation, Axis, Table
from simbec.backends.base import MOST_BLOCKS, Averages, Mapped, WhitenedSamples
from simbec.backends.cpu.samples import CpuSamples
from simbec.backends.cpu.threads import ALONE
from simbec.backends.parts.samples import PartedSamples, Parts, for_all, pool_averages, starts_of
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import block_edges

# The outputs of the last pass are kept if they are at most this share of the data and the budget.
KEPT_SHARE = 0.5
# With this many dimensions an output, the work of a pass is small beside reading its samples.
FEW_OUTPUTS = 4
# Frames may take this share of the budget.
FRAMES_SHARE = 0.25


class StreamedSamples(PartedSamples):
    """See `simbec.backends.WhitenedSamples`.

    Whitening each block anew would cost N / P times as much as the pass, so a pass only scales the
    channels, and the rest of the whitening goes into the filters.

    A read also gathers what is likely to be asked of the same filters next: their outputs if there
    is room, the averages of each block of time, and the moments along with the histograms.
    """

    def __init__(
        self,
        whitened: Callable[[Float64], Parts],
        peek: Callable[[Array], Float64],
        matrix: Float64,
        needs_double: bool,
        budget: float,
    ) -> None:
        super().__init__(whitened(matrix), len(matrix))
        self.read, self.budget, self.room = peek, budget, FRAMES_SHARE * budget / 4
        self.last: tuple[Float64, Float32] | None = None
        self.last_blocks: tuple[Float64, Activation, tuple[Averages, Float64]] | None = None
        self.last_moments: tuple[Float64, Float64] | None = None
        scales = np.linalg.norm(matrix, axis=0)
        # In float32, a weak dimension would be lost between the large channels.
        self.scaled = self.parts if needs_double else whitened(scales)
        self.matrix = (
            np.eye(len(matrix)) if needs_double else matrix / np.where(scales > 0, scales, 1)
        )

    def peek(self, rows: Array) -> Float64:
        return self.read(rows)

    @property
    def edges(self) -> Array:
        """The edges of the blocks of time that a long recording is judged on."""
        n_samples = self.n_samples
        return block_edges(n_samples, min(MOST_BLOCKS, n_samples), self.breaks)

    def thinned(self, share: float) -> WhitenedSamples:
        """About this share of the samples, in whole parts, so that the others are never read."""
        sizes = self.parts.sizes
        count = min(math.ceil(share * len(sizes)), len(sizes))
        chosen = (2 * np.arange(count) + 1) * len(sizes) // (2 * count)
        calls = dict.fromkeys(chosen.tolist(), lambda part: part)
        parts = self.parts.derive(calls, sizes[chosen], keep=False)
        return PartedSamples(parts, self.rank, self.reach)

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        samples = self._keeping(filters)
        if not isinstance(activation, Table) or FEW_OUTPUTS * len(filters) > self.rank:
            return samples.averages(filters, activation, paired)
        by_block = samples.block_averages(filters, activation, self.edges)
        self.last_blocks = filters, activation, by_block
        shares = np.diff(self.edges) / self.n_samples
        means = Averages(*(np.einsum("b,b...", shares, np.asarray(each)) for each in by_block[0]))
        return means if paired else means._replace(paired_slope=None)

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        last, self.last_blocks = self.last_blocks, None
        same = last and np.array_equal(last[0], filters) and np.array_equal(edges, self.edges)
        if last and same and last[1] is activation:
            return last[2]
        return self._mapped(self.scaled).block_averages(filters, activation, edges)

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        return self._mapped(self.scaled).block_regressions(signal, edges)

    def moments(self, filters: Float64, order: int) -> Float64:
        last = self.last_moments
        if last and order < last[1].shape[1] and np.array_equal(last[0], filters):
            return last[1][:, : order + 1].copy()
        if (weights := self._from_kept(filters)) is not None:
            return self._kept().moments(weights, order)
        return self._keeping(filters).moments(filters, order)

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        if (weights := self._from_kept(filters)) is not None:
            return self._kept().histograms(weights, axis)
        parts, mapped = self._tapped(filters), filters @ self.matrix
        calls = for_all(
            parts, lambda part: (part.histograms(mapped, axis), part.moments(mapped, 3))
        )
        histograms, moments = parts.reduce(calls, parts.sizes, pool_averages)
        self.last_moments = filters, moments
        return histograms

    def _from_kept(self, filters: Float64) -> Float64 | None:
        """The weights that make these filters' outputs from the kept ones, or None if none do."""
        if not self.last:
            return None
        weights: Any = np.linalg.lstsq(self.last[0].T, filters.T)[0].T
        return weights if np.allclose(weights @ self.last[0], filters, rtol=0, atol=1e-9) else None

    def _kept(self) -> WhitenedSamples:
        """The kept outputs as samples. Their norms are not real, so no pass may use those."""
        assert self.last
        return CpuSamples(self.last[1], np.zeros(1, np.float32), ALONE)

    def _keeping(self, filters: Float64) -> Mapped:
        return self._mapped(self._tapped(filters))

    def _tapped(self, filters: Float64) -> Parts:
        """Parts whose next pass leaves these filters' outputs in `last`, if there is room."""
        self.last, shape = None, (self.n_samples, len(filters))
        if shape[1] > KEPT_SHARE * self.rank or 4 * np.prod(shape) > KEPT_SHARE * self.budget:
            return self.scaled
        outputs, mapped = np.empty(shape, np.float32), filters @ self.matrix

        def tap(start: int, part: WhitenedSamples) -> WhitenedSamples:
            outputs[start : start + part.n_samples] = part.outputs(mapped)
            return part

        self.last = filters, outputs
        taps = dict(enumerate(partial(tap, start) for start in starts_of(self.scaled)[:-1]))
        return self.scaled.derive(taps, self.scaled.sizes, keep=False)

    def _mapped(self, parts: Parts) -> Mapped:
        reach = self.reach
        return Mapped(PartedSamples(parts, self.matrix.shape[1], reach), self.matrix, reach)
