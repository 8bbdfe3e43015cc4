"""Frames held in memory as float32."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from simbec.backends.cpu.threads import MOVE_WORK, Team, blocks
from simbec.backends.frames import Frames, Totals, folding, stored_order
from simbec.basics.arrays import Array, Float32, Float64

# A pass takes this many values at a time, so that they and their outputs stay in the cache.
CACHED_VALUES = 2**17
# The transform of one value costs about as much as this many multiply-adds.
TRANSFORM_WORK = 400


class CpuFrames(Frames):
    xp = np

    def __init__(
        self,
        read: Callable[[Array], Array],
        starts: Array,
        shape: tuple[int, int],
        team: Team,
        values_a_read: int = CACHED_VALUES,
    ) -> None:
        """`read` gives the samples in some rows, and `shape` is that of a frame."""
        length, rank = shape
        coefficients, order = np.empty((len(starts), *shape), np.float32), stored_order(length)
        offsets, weights = folding(length)
        weights = weights.astype(np.float32)

        def fill(share: slice) -> None:
            for some in blocks(share, max(1, values_a_read // (length * rank))):
                rows = starts[some, None, None] + offsets
                pairs = read(rows.ravel()).astype(np.float32, copy=False).reshape(*rows.shape, rank)
                folded = np.einsum("fpkr,pk->fkr", pairs, weights)
                folded = scipy.fft.dct(folded, 4, axis=1, norm="ortho", overwrite_x=True)
                folded.take(order, axis=1, out=coefficients[some], mode="clip")

        team.run(fill, len(starts), length * rank * TRANSFORM_WORK)
        super().__init__(coefficients, starts)
        self.team = team

    def _single(self, array: Float64) -> Float32:
        return np.asarray(array, np.float32, "C")

    def _indices(self, numbers: Array) -> Array:
        return numbers

    def _product(self, rows: Float32, filters: Float32) -> Float32:
        return rows @ filters.T

    def _cross(self, left: Float32, right: Float32) -> Float32:
        return left.reshape(-1, left.shape[-1]).T @ right.reshape(-1, right.shape[-1])

    def _sums_of_products(self, left: Float32, right: Float32) -> Float32:
        return np.einsum("ij...,ij...->i...", left, right)

    def _average(self, totals: Totals, count: int, work: int) -> list[Float64]:
        sums = self.team.total(partial(self._added, totals), count, self._frame_work(work))
        return [total / count for total in sums]

    def _totals(self, totals: Totals, runs: list[slice], work: int) -> list[list[Float64]]:
        def task(some: slice) -> list[list[Float64]]:
            return [list(self._added(totals, run)) for run in runs[some]]

        run_work = self._frame_work(work) * self.n_frames // len(runs)
        return [sums for share in self.team.share(task, len(runs), run_work) for sums in share]

    def _frame_work(self, row_work: int) -> int:
        return self.length * (row_work + self.rank * MOVE_WORK)

    def _added(self, totals: Totals, frames: slice) -> tuple[Float64, ...]:
        # A product of wide rows needs many of them to run at full speed.
        at_once = max(1, CACHED_VALUES // (self.length * self.rank), 8 * self.rank // self.length)
        parts = map(totals, blocks(frames, at_once))
        sums = tuple(part.astype(float) for part in next(parts))
        for more in parts:
            for total, part in zip(sums, more, strict=True):
                total += part
        return sums
