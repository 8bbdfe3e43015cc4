"""Whitened samples cut into frames and turned into frequencies, and the passes over those.

The transform is the MDCT with a sine window. It is orthogonal, so it keeps the number of values and
every covariance, and it acts on time alone, so a filter applies to its coefficients as to samples.

A frame has K coefficients. Neighbours in frequency form a cell, which has one variance. The passes
use only what NumPy and PyTorch share, and a back end supplies the products.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64

CELL = 4

Totals = Callable[[slice], list[Any]]


class Spectra(NamedTuple):
    """A multivariate Student's t for each frame of each output, as a pass needs it.

    With q a frame's sum of (y^2 + floor) / v, the score is psi = w y, where
    w = (freedom + K) / (freedom + q) / v. So a loud frame counts for less than a quiet one.
    """

    variances: Float64
    """Cells x P: v."""
    freedom: Float64
    floor: float


class FrameAverages(NamedTuple):
    """What one pass learns of a `Spectra`."""

    correlation: Float64
    """E[psi_i z], P x R."""
    log_density: Float64
    """The part that depends on y: -(freedom + K) E[log(1 + q / freedom)] / 2K."""
    paired_slope: Float64
    """E[psi_i' y_j^2], P x P."""
    slopes: Float64
    """Cells x P: E[psi']."""
    powers: Float64
    """Cells x P: E[y^2]."""
    covariance: Float64
    """E[y z], which only the averages of blocks have."""


class LoudnessMoments(NamedTuple):
    """What it takes to fit a `Spectra` anew."""

    variances: Float64
    """Cells x P: the mean of y^2 + floor, with each frame weighted by w v."""
    log_variance: Float64
    """Of log(q / K)."""


class Frames(ABC):
    """Frames x K x R coefficients, in the order of `stored_order`."""

    xp: Any
    """The array library."""

    def __init__(self, coefficients: Any, starts: Array) -> None:
        self.coefficients, self.starts = coefficients, starts
        self.n_frames, self.length, self.rank = coefficients.shape
        self.n_samples, self.n_cells = self.n_frames * self.length, self.length // CELL

    def averages(self, filters: Float64, spectra: Spectra) -> FrameAverages:
        totals, work = self._scoring(filters, spectra, False)
        return self._named(self._average(totals, self.n_frames, work), spectra)

    def block_averages(self, filters: Float64, spectra: Spectra, edges: Array) -> FrameAverages:
        """For each run of frames between `edges`, along a new first axis. An empty run gives 0."""
        totals, work = self._scoring(filters, spectra, True)
        runs = [slice(*run) for run in itertools.pairwise(edges.tolist()) if run[0] < run[1]]
        counts, means = np.diff(edges), []
        for sums in zip(*self._totals(totals, runs, work), strict=True):
            means.append(np.zeros((len(counts), *sums[0].shape)))
            means[-1][counts > 0] = (np.array(sums).T / counts[counts > 0]).T
        return self._named(means, spectra)

    def _scoring(self, filters: Float64, spectra: Spectra, linear: bool) -> tuple[Totals, int]:
        """The pass of a `Spectra`, and its multiply-adds for one row."""
        outputs, length = self._filtering(filters, spectra), self.length
        precisions, freedom = self._single(1 / spectra.variances), self._single(spectra.freedom)

        def totals(frames: slice) -> list[Any]:
            (y, powers, sums), z = outputs(frames), self.coefficients[frames]
            plain = [self._cross(y, z)] if linear else []
            weights = (freedom + length) / (freedom + sums)
            y *= (weights[:, None] * precisions)[:, None]
            slopes = weights * (1 - 2 / length * sums / (freedom + sums))
            return [
                self._cross(y, z),
                self.xp.log1p(sums / freedom).sum(axis=0),
                self._cross(slopes[:, None] * precisions, powers),
                slopes.sum(axis=0),
                powers.sum(axis=0),
                *plain,
            ]

        return totals, len(filters) * ((2 + linear) * self.rank + len(filters) // CELL)

    def _named(self, means: list[Float64], spectra: Spectra) -> FrameAverages:
        correlation, logs, paired, slopes, powers, *plain = means
        return FrameAverages(
            correlation / self.length,
            -(1 + spectra.freedom / self.length) / 2 * logs,
            paired / self.length,
            slopes[..., None, :] / spectra.variances,
            powers / CELL,
            plain[0] / self.length if plain else correlation[:0],
        )

    def loudness_moments(self, filters: Float64, spectra: Spectra) -> LoudnessMoments:
        outputs, freedom = self._filtering(filters, spectra), self._single(spectra.freedom)

        def totals(frames: slice) -> list[Any]:
            _, powers, sums = outputs(frames)
            weights, logs = 1 / (freedom + sums), self.xp.log(sums / self.length)
            parts = weights[:, None] * powers, weights, logs, logs * logs
            return [part.sum(axis=0) for part in parts]

        work = len(filters) * self.rank
        powers, weights, mean, square = self._average(totals, self.n_frames, work)
        return LoudnessMoments(powers / weights / CELL + spectra.floor, square - mean**2)

    def covariances(self, edges: Array, chosen: Array) -> Float64:
        """E[z z'] over the `chosen` frames, for each band between these edges in frequency."""
        places = np.argsort(stored_order(self.length))
        bands = [self._indices(np.sort(band)) for band in np.split(places, edges)[1:-1]]
        numbers = self._indices(chosen)

        def totals(frames: slice) -> list[Any]:
            parts = (self.coefficients[numbers[frames, None], band] for band in bands)
            return [self._cross(part, part) for part in parts]

        means = self._average(totals, len(chosen), self.rank**2 // 2)
        return np.array(means) / np.diff(edges)[:, None, None]

    def remix(self, matrix: Float64) -> None:
        """Put matrix @ z in the place of each z."""
        rows = self._product(self.coefficients.reshape(-1, self.rank), self._single(matrix))
        self.coefficients, self.rank = rows.reshape(self.n_frames, self.length, -1), len(matrix)

    def _filtering(
        self, filters: Float64, spectra: Spectra
    ) -> Callable[[slice], tuple[Any, Any, Any]]:
        """From frames to their outputs, each cell's sum of squares, and each frame's q."""
        weights, precisions = self._single(filters), self._single(1 / spectra.variances)
        floor = CELL * spectra.floor * precisions.sum(axis=0)

        def outputs(frames: slice) -> tuple[Any, Any, Any]:
            y = self._product(self.coefficients[frames].reshape(-1, self.rank), weights)
            y = y.reshape(-1, CELL, self.n_cells, len(filters))
            powers = self._sums_of_products(y, y)
            return y, powers, self._sums_of_products(powers, precisions[None]) + floor

        return outputs

    @abstractmethod
    def _single(self, array: Float64) -> Any:
        """As float32, where the coefficients are."""

    @abstractmethod
    def _indices(self, numbers: Array) -> Any: ...

    @abstractmethod
    def _product(self, rows: Any, filters: Any) -> Any:
        """rows @ filters.T."""

    @abstractmethod
    def _cross(self, left: Any, right: Any) -> Any:
        """The sum of the outer products of their last axes."""

    @abstractmethod
    def _sums_of_products(self, left: Any, right: Any) -> Any:
        """Along the second axis."""

    @abstractmethod
    def _average(self, totals: Totals, count: int, work: int) -> list[Float64]:
        """The mean of `totals` over `count` frames. `work` is the multiply-adds for one row."""

    @abstractmethod
    def _totals(self, totals: Totals, runs: list[slice], work: int) -> list[list[Float64]]:
        """The sum of `totals` over each run of frames."""


def stored_order(length: int) -> Array:
    """The frequency at each place of a frame: first by place in the cell, and then by cell.

    A sum over a cell is then one of long runs, however few the outputs are.
    """
    return np.arange(length).reshape(-1, CELL).T.ravel()


def folding(length: int) -> tuple[Array, Float64]:
    """Two offsets and two weights for each of K values, whose DCT-IV is the MDCT of 2K samples."""
    rising = np.arange(length // 2)
    middle = 3 * length // 2
    offsets = np.array(
        [np.r_[middle - 1 - rising, rising], np.r_[middle + rising, length - 1 - rising]]
    )
    signs = np.array([np.repeat([-1, 1], length // 2), np.full(length, -1)])
    return offsets, signs * np.sin((offsets + 0.5) * math.pi / (2 * length))
