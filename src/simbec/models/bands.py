"""The covariance of the whitened samples in each band of frequency, and what it shows.

Sources with unlike spectra make all these matrices diagonal at once (Pham 2001). Nothing here
passes over samples once the matrices are made.
"""

import functools

import numpy as np

from simbec.backends import CELL, Frames, Samples, algebra
from simbec.basics.arrays import Array, Float32, Float64
from simbec.contrasts import Contrast, Evaluation
from simbec.models import tuning as t
from simbec.models.base import ScorePairs, Steadiness


class Bands:
    def __init__(self, frames: Frames) -> None:
        count = np.clip(
            frames.n_samples // (t.BAND_ROWS * frames.rank), t.FEWEST_BANDS, t.MOST_BANDS
        )
        cells = np.linspace(0, 1, count + 1) ** t.BAND_GROWTH * frames.n_cells
        self.edges: Array = np.unique(np.rint(cells).astype(int))
        """In cells."""
        self.shares = np.diff(self.edges) / frames.n_cells
        self.n_samples, self.rank = frames.n_samples, frames.rank
        self.frames = frames
        self.halves, self.trend = self._halves(t.ALTERNATIONS)
        """2 x bands x R x R: the covariances in alternate runs of the frames."""

    def _halves(self, n_runs: int) -> tuple[Float64, Float64]:
        """With what each frame's first coefficient, its mean, adds to the lowest band."""
        numbers, edges = np.arange(self.frames.n_frames), np.r_[0, 1, CELL * self.edges[1:]]
        is_odd = numbers * n_runs // len(numbers) % 2 == 1
        halves = np.array([self.frames.covariances(edges, numbers[is_odd == k]) for k in (0, 1)])
        trend = (halves[:, 0] - halves[:, 1]) / edges[2]
        halves[:, 1] += trend
        return halves[:, 1:], trend

    @functools.cached_property
    def ends(self) -> Float64:
        """The covariances in the first half and in the last, which even a long memory parts."""
        return self._halves(2)[0]

    @functools.cached_property
    def covariances(self) -> Float64:
        """Bands x R x R."""
        return self.halves.mean(axis=0)

    @functools.cached_property
    def whole(self) -> Float64:
        """The covariance of the frames, which is I unless they lack some samples."""
        return np.tensordot(self.shares, self.covariances, 1)

    @functools.cached_property
    def _clear_colours(self) -> tuple[Float64, Float64]:
        """The strength and the direction of each."""
        matrix = self._colour_matrix(self.halves.astype(np.float32))
        if np.linalg.norm(matrix) < self._edge:
            return np.empty(0), matrix[:0]
        values, vectors = algebra.rough_eigh(matrix)
        return values[values > self._edge], vectors.T[values > self._edge]

    @property
    def coloured(self) -> Float64:
        """Orthonormal rows that span what has the same colour in both halves."""
        return self._clear_colours[1]

    @property
    def is_mostly_trend(self) -> bool:
        trend = self.shares[0] * np.trace(self.trend.mean(axis=0))
        return bool(trend > (1 - t.WHITE_SHARE) * np.trace(self.whole))

    def is_only_trend(self, most: float = np.inf) -> bool:
        """Whether there is colour, but none once the frames' means are taken out.

        The steps between classes leave some. It is overlooked if it is far below the trend, and
        at `most` this many times what is just clear.
        """
        if not len(self.coloured):
            return False
        halves = self.halves.astype(np.float32)
        halves[:, 0] -= self.trend
        limit = np.clip(t.STEPS_SHARE * self._clear_colours[0].max(), self._edge, most * self._edge)
        # No eigenvalue is above the limit if what they leave of it has a Cholesky factor.
        room = limit * np.eye(self.rank) - self._colour_matrix(halves)
        return algebra.log_volume(algebra.placed(room)) > -np.inf

    @property
    def _edge(self) -> float:
        """In white noise, the colours lie within R sqrt(2 B) of zero, for B bands."""
        return (t.EDGE_FACTOR * self.rank + t.EDGE_MARGIN) * (2 * len(self.shares)) ** 0.5

    def _colour_matrix(self, halves: Float32) -> Float64:
        """The sum of each band's departure from the whole in one half, times that in the other."""
        shares = self.shares.astype(np.float32)
        halves -= np.einsum("b,hbij->hij", shares, halves)[:, None]
        halves[0] *= (shares * (self.n_samples / 2))[:, None, None]
        first, second = halves.reshape(2, -1, self.rank)
        products = algebra.product(first.T, second).astype(float)
        return (products + products.T) / 2

    def variances(self, filters: Float64) -> Float64:
        """Bands x P."""
        return np.einsum("bij,ij->bi", filters @ self.covariances, filters).clip(0)

    def steadiness(self, filters: Float64, plain: Steadiness) -> Steadiness:
        """Add what the spectra show to what the densities do."""
        between = filters @ self.covariances @ filters.T
        variances = np.einsum("bii->bi", between).clip(0) + t.QUIETEST_BAND
        variances = variances / (self.shares @ variances)
        usual = np.einsum("bii->b", self.covariances) / np.trace(self.whole)
        heard = usual > t.HEARD_BAND
        spectral = (variances[heard] / usual[heard, None]).min(axis=0).clip(max=1)

        slopes = 1 / variances - 1
        slopes /= np.sqrt(self.shares @ (slopes**2 * variances)) + 1e-30
        weighted, powers = self.shares[:, None] * slopes, slopes**2 * variances
        pairs = ScorePairs(
            np.einsum("bi,bj,bij->ij", weighted, slopes, between),
            (self.shares * powers.T) @ powers / self.n_samples + 1e-30,
            weighted.T @ slopes,
        )
        return plain._replace(spectral=spectral, pairs=(*plain.pairs, pairs))

    def in_cells(self, filters: Float64) -> Float64:
        """Cells x P: the same, with each cell given its band's."""
        return self.variances(filters).repeat(np.diff(self.edges), axis=0)

    def pooled(self, cells: Float64) -> Float64:
        """The mean in each band of figures for each cell, which run along the last axis but one."""
        return np.add.reduceat(cells, self.edges[:-1], -2) / np.diff(self.edges)[:, None]

    def by_slope(self, rows: Float64) -> Float64:
        """Orthonormal rows with the same span, from the highest in pitch to the lowest."""
        slope = np.tensordot(self.shares * self.edges[1:], self.covariances, 1)
        return algebra.eigh(algebra.product(rows, slope, rows.T))[1].T[::-1] @ rows


class BandGain(Contrast):
    """The gain in likelihood from giving a Gaussian output a variance v in each band.

    It is (log E[v] - E[log v]) / 2, with the floor added to each v.
    """

    def __init__(self, bands: Bands, floor: float) -> None:
        self.bands, self.floor = bands, floor

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def are_resolved(self, filters: Float64) -> Array:
        """Whether each output is nearly silent in the bands of every other, as a tone is."""
        variances = self.bands.variances(filters) + self.floor
        information = (self.bands.shares / variances.T) @ variances
        np.fill_diagonal(information, np.inf)
        return information.min(axis=1) > t.RESOLVED

    def slopes(self, variances: Float64) -> Float64:
        """The slope of the activation in each band, for outputs with these variances."""
        return 1 / (self.bands.shares @ variances + self.floor) - 1 / (variances + self.floor)

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        filters, shares, covariances = (
            np.asarray(filters),
            self.bands.shares,
            self.bands.covariances,
        )
        products = filters @ covariances
        powers = np.einsum("bij,ij->bi", products, filters)
        variances = powers.clip(0) + self.floor
        total, weights = shares @ variances, shares[:, None] * self.slopes(powers.clip(0))
        return Evaluation(
            (np.log(total) - shares @ np.log(variances)) / 2,
            np.einsum("bi,bij->ij", weights, products),
            weights.sum(axis=0),
            weights.T @ powers,
        )
