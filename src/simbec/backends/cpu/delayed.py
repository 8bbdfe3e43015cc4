"""The passes over a recording and its delayed copies, which are never stored.

In a samples x channels array, the rows around one sample are a run of memory. So that sample of
all the copies is a view, and a pass copies only one cache-sized block of such views at a time.
"""

import copy
import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simbec.backends.cpu.elementary import compiled
from simbec.backends.cpu.threads import MOVE_WORK, Team, blocks
from simbec.basics.arrays import Array, Float32, Float64

BLOCK_VALUES = 2**17
# Sums over this many rows are still exact enough in float32.
SUMMED_ROWS = 4096
# An energy of more than this many times the median marks a burst.
BURST = 2


class DelayedSamples:
    """A recording that waveforms can be taken out of, with `margin` rows of zeros at each end.

    Below, v(t) holds the `length` rows from t - length // 2 on, end to end.
    """

    def __init__(self, values: Array, margin: int, team: Team) -> None:
        self.n_samples, self.n_channels = values.shape
        self.margin, self.team = margin, team
        self.padded = np.zeros((self.n_samples + 2 * margin, self.n_channels), np.float32)
        self.values = self.padded[margin : margin + self.n_samples]
        self.values[:] = values
        # What is missing stays zero, whatever is added around it.
        self.missing = np.isnan(self.padded)
        self.missing[:margin] = self.missing[margin + self.n_samples :] = True
        self._holes = np.flatnonzero(self.missing)
        self.padded.flat[self._holes] = 0

    def part(self, start: int, stop: int) -> "DelayedSamples":
        """A stretch to search, which shares its memory. It must not be added to."""
        part, rows = copy.copy(self), slice(start, stop + 2 * self.margin)
        part.padded, part.missing = self.padded[rows], self.missing[rows]
        part.values, part.n_samples = self.values[start:stop], stop - start
        return part

    def windows(self, times: Array, offsets: range) -> Float32:
        """Times x offsets x channels: the rows around these samples."""
        return _windows(self.padded, self.margin + offsets.start + times, len(offsets))

    def mean_window(self, times: Array, offsets: range) -> Float32:
        """The mean of what is present in those windows. One that holds a burst counts for less."""
        windows = self.windows(times, offsets)
        energies = np.einsum("ijk,ijk->ik", windows, windows)
        # Weights that differed between channels would put noise where the channels have none.
        weights = tempered(
            (energies / (np.median(energies, axis=0) + 1e-9 * energies.mean() + 1e-20)).mean(axis=1)
        )
        present = ~_windows(self.missing, self.margin + offsets.start + times, len(offsets))
        totals = weights.sum() if present.all() else np.einsum("ijk,i->jk", present, weights)
        return np.tensordot(weights, windows, 1) / np.maximum(totals, 1)

    def energy(self) -> Float32:
        """The squared size of each row."""
        return np.einsum("ij,ij->i", self.values, self.values)

    def step_scatter(self) -> Float64:
        """The scatter matrix of the steps from row to row, kept just clear of singular."""
        steps = np.diff(self.values, axis=0)
        scatter = (steps.T @ steps).astype(float)
        return scatter + (1e-5 * scatter.trace() / len(scatter) + 1e-30) * np.eye(len(scatter))

    def roughness(self) -> Float32:
        """The size of each row's step from the last, squared, in a metric that whitens those."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.step_scatter())).astype(np.float32)
        steps = (self.values - self.padded[self.margin - 1 : -self.margin - 1]) @ whitening.T
        return np.einsum("ij,ij->i", steps, steps)

    def add(self, times: Array, first: int, shapes: Float32) -> None:
        """Add one of `shapes` at each time, from the offset `first` on. One may serve them all."""
        starts = (self.margin + first + times) * self.n_channels
        _add_runs(self.padded.ravel(), starts, np.float32(shapes).reshape(len(shapes), -1))
        self.padded.ravel()[self._holes] = 0

    def covariance(self, length: int, gains: Array) -> Float64:
        """E[v v'] of the rows times their gains. It is block Toeplitz, so `length` lags give it."""
        n, gains = self.n_channels, np.pad(np.float32(gains), (0, length))[:, None]

        def totals(rows: slice) -> tuple[Float64]:
            lagged = np.zeros((length, n, n))
            for block in blocks(rows, SUMMED_ROWS):
                wide, count = slice(block.start, block.stop + length), block.stop - block.start
                scaled = self.padded[self.margin :][wide] * gains[wide]
                for lag in range(length):
                    lagged[lag] += scaled[:count].T @ scaled[lag : lag + count]
            return (lagged,)

        lagged = self.team.total(totals, self.n_samples, length * n * n)[0] / self.n_samples
        both = np.concatenate([lagged[:0:-1].mT, lagged])
        lags = np.arange(length) - np.arange(length)[:, None]
        return both[lags + length - 1].transpose(0, 2, 1, 3).reshape(length * n, -1)

    def outputs(self, filters: Float32, edges: Array) -> Float32:
        """Filters x samples: w' v(t). `filters` has a matrix for each run between `edges`."""
        _, count, size = filters.shape
        vectors, out = self._vectors(size), np.empty((count, self.n_samples), np.float32)

        def work(runs: slice) -> None:
            pairs = itertools.pairwise(edges[runs.start : runs.stop + 1])
            for matrix, (start, stop) in zip(filters[runs], pairs, strict=True):
                if count == 1:
                    values = self.padded[self._first(size) + start :].ravel()
                    _correlate(values, matrix[0], self.n_channels, out[0, start:stop])
                    continue
                for block in blocks(slice(start, stop), BLOCK_VALUES // size):
                    np.matmul(matrix, vectors[block].copy().T, out=out[:, block])

        self.team.run(work, len(filters), int(edges[1]) * size * (count + MOVE_WORK // 4))
        return out

    def sums(self, times: Array, weights: Array, edges: Array, size: int) -> Float32:
        """For each run between `edges`, the weighted sum of v(t) over the times that lie in it."""
        out = np.zeros((len(edges) - 1, size), np.float32)
        starts = (self._first(size) + times) * self.n_channels
        runs = edges.searchsorted(times, "right") - 1
        _sum_runs(self.padded.ravel(), starts, weights.astype(np.float32), runs, out)
        return out

    def _first(self, size: int) -> int:
        return self.margin - size // self.n_channels // 2

    def _vectors(self, size: int) -> Float32:
        return sliding_window_view(self.padded.ravel(), size)[:: self.n_channels][
            self._first(size) :
        ]


def tempered(energies: Array) -> Array:
    """Weights that bring each burst's energy down to the limit, along the first axis."""
    limit = BURST * np.median(energies, axis=0) + np.float32(1e-20)
    return limit / np.maximum(energies, limit)


def _windows(rows: Array, starts: Array, length: int) -> Array:
    runs = sliding_window_view(rows.ravel(), length * rows.shape[1])
    return runs[starts * rows.shape[1]].reshape(len(starts), length, -1)


@compiled
def _correlate(values: Float32, weights: Float32, step: int, out: Float32) -> None:
    """For one filter, copying a block for BLAS would cost more than the products."""
    for t in range(len(out)):
        run, total = values[t * step : t * step + len(weights)], np.float32(0)
        for j in range(len(run)):
            total += run[j] * weights[j]
        out[t] = total


@compiled
def _add_runs(values: Float32, starts: Array, shapes: Float32) -> None:
    for number, start in enumerate(starts):
        shape = shapes[number % len(shapes)]
        run = values[start : start + len(shape)]
        for j in range(len(run)):
            run[j] += shape[j]


@compiled
def _sum_runs(values: Float32, starts: Array, weights: Float32, rows: Array, out: Float32) -> None:
    for number, start in enumerate(starts):
        total, weight = out[rows[number]], weights[number]
        run = values[start : start + len(total)]
        for j in range(len(run)):
            total[j] += weight * run[j]
