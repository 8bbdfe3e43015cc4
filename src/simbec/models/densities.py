"""Each output's own log density, with as much detail as its samples support.

The best activation is the one nearest to the score -p'/p in the mean square. That distance needs
no p, since integration by parts turns it into E[a^2] + 2 E[a'] plus a constant. So the log density
is fitted by least squares on a few terms: y, y^2, log cosh y, and the logarithm of one kernel
density estimate. A kernel's share is cut by what the samples gain from sitting on their own bumps,
so on a short recording only log cosh remains.
"""

import functools
import math

import numpy as np
import scipy

from simbec.backends import (
    MOST_BLOCKS,
    Averages,
    Axis,
    RowSamples,
    Samples,
    Table,
    WhitenedSamples,
    algebra,
)
from simbec.basics.arrays import Array, Float32, Float64
from simbec.contrasts import Evaluation, Negentropy
from simbec.contrasts.histograms import SPARE_KNOTS, density_axis, reach, spline_histograms
from simbec.models.base import (
    BlockScores,
    PValues,
    Score,
    ScorePairs,
    Steadiness,
    as_equal_blocks,
    judging_edges,
)
from simbec.models.tuning import (
    ALTERNATIONS,
    CAUTION,
    CAUTION_PER_DIMENSION,
    CORE,
    CORE_SAMPLES,
    DAMPED_SEARCH_GAIN,
    FAINTEST_ACTIVATION,
    FITTING_GAIN,
    KNOT_SPACING,
    LEAST_ZOOM,
    MOST_ZOOM,
    SEARCH_GAIN,
)


class OwnDensities(Score):
    """The mean of a fixed, unnormalised log density of each output. Its activation is -score."""

    def __init__(self, table: Table, zoom: Float64, histogram: Float64, positions: Float64) -> None:
        self.table = table
        self.zoom = zoom
        """A column. The table is a function of zoom * y."""
        self.histogram = histogram
        """The histograms that it was fitted to."""
        self.positions = positions
        """The value of each output at each knot."""

    def z_scores(self, samples: WhitenedSamples) -> Float64:
        """sqrt(2 T J), with J each output's negentropy. Near the Gaussian, that is a z-score."""
        axis = density_axis(samples)
        histogram = spline_histograms(self.histogram, np.arcsinh(self.positions), axis)
        negentropy, _ = Negentropy().of_histograms(histogram, axis, samples)
        return np.sqrt(2 * samples.n_samples * negentropy.clip(0))

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        zoom = self.zoom
        correlation, slope, value, pairs = samples.averages(zoom * filters, self.table, paired)
        pairs = None if pairs is None else pairs * zoom**2 / zoom.T**2
        return Evaluation(value, zoom * correlation, zoom[:, 0] ** 2 * slope, pairs)

    def by_block(self, samples: WhitenedSamples, filters: Float64) -> BlockScores:
        return self.in_blocks(samples, filters, judging_edges(samples, len(filters)))

    def in_blocks(self, samples: WhitenedSamples, filters: Float64, edges: Array) -> BlockScores:
        zoom = self.zoom
        fitted, covariance = samples.block_averages(zoom * filters, self.table, edges)
        if len(samples.breaks):
            fitted = Averages(*(as_equal_blocks(np.asarray(each), edges) for each in fitted))
            covariance = as_equal_blocks(covariance, edges)
        covariance /= zoom
        assert fitted.paired_slope is not None

        # The table leaves the linear term of its activation open, and E[psi y] = 1 settles it.
        gradient = zoom * fitted.correlation
        linear = np.einsum("ij,ij->i", gradient.mean(axis=0), filters)
        gradient -= linear[:, None] * covariance
        information = 1 + linear - zoom[:, 0] ** 2 * fitted.slope
        variances = np.einsum("bij,ij->bi", covariance, filters)
        paired = (1 + linear[:, None]) * variances[:, None] - fitted.paired_slope * (
            zoom / zoom.T
        ) ** 2
        own = information.mean(axis=0)[:, None]
        expected = algebra.spread_over(paired, information[..., None] - own)
        expected = expected + own * algebra.spread_over(paired, variances[:, None])
        return BlockScores(
            gradient,
            covariance,
            variances,
            information,
            paired,
            expected,
            fitted.value,
            self._responses,
        )

    def p_values(self, samples: WhitenedSamples, filters: Float64, blocks: BlockScores) -> PValues:
        """An approximate bound on the chance that a search in Gaussian noise does as well.

        The maximum of an output's z-score over all filters lies within a unit Gaussian of a mean
        that grows with the root of the number of dimensions. Autocorrelation widens the first and
        raises the second, each by the ratio of a variance over blocks to the one that independent
        samples would give.
        """
        p_values = search_p_values(self.z_scores(samples), *self._chance(samples, blocks))
        return PValues(p_values, p_values)

    def _chance(self, samples: WhitenedSamples, blocks: BlockScores) -> tuple[Float64, Float64]:
        """The dimensions that each output was sought in, and how many samples count as one."""
        length = samples.n_samples / len(blocks.variance)
        # Medians keep a real source's own bursts from passing for autocorrelation.
        changes = blocks.covariance - blocks.covariance.mean(axis=0)
        drift = np.einsum("bij,bij->bi", changes, changes)
        # A drift can outlast a block, and then each block is like the one before.
        likeness = np.einsum("bij,bij->i", changes[1:], changes[:-1]) / (drift.sum(axis=0) + 1e-300)
        length *= (1 + likeness.clip(0)) / (1 - likeness.clip(0, 0.9))
        across = np.median(drift - (blocks.variance - blocks.variance.mean(axis=0)) ** 2, axis=0)
        dimensions = np.maximum(length * across, samples.rank - 1)
        memory = (length * block_variance_ratio(self, blocks)).clip(1, length)
        return dimensions, memory

    def steadiness(self, filters: Float64, outputs: Float32) -> Steadiness:
        from simbec.models.blur import widest_gaussians

        count, size = self.positions.shape
        scaled = outputs[:count].reshape(count, -1) * self.zoom.astype(np.float32)
        knots, values, slopes = self.table.at(scaled)
        knots += count * size * (np.arange(knots.shape[1]) * ALTERNATIONS // knots.shape[1] % 2)
        counts = np.bincount(knots.ravel(), minlength=2 * count * size).reshape(2, count, size)
        blur, is_discrete = np.ones(len(filters)), np.zeros(len(filters), bool)
        blur[:count] = widest_gaussians(counts * _fresh_shares(outputs[:count]), self.positions)
        # A spline spreads each level over three knots.
        held = self.histogram > 0
        is_discrete[:count] = (held[:, 4:] & held[:, 2:-2] & held[:, :-4]).sum(axis=1) == 0
        pairs = self._score_pairs(scaled, values, slopes, outputs.shape[1])
        return Steadiness(blur, np.ones(len(filters)), is_discrete, (pairs,))

    def _score_pairs(self, scaled: Array, values: Array, slopes: Array, n_runs: int) -> ScorePairs:
        """From the table's arguments in some runs, and its `values` and `slopes` there."""
        count, length = len(scaled), scaled.shape[1] // n_runs
        values -= values.mean(axis=1, keepdims=True)
        linear = np.vecdot(values, scaled) / (np.vecdot(scaled, scaled) + 1e-30)
        values -= linear[:, None] * scaled
        sizes = np.sqrt(np.vecdot(values, values) / values.shape[1]) + 1e-20
        # What is left of a Gaussian's activation is rounding.
        sizes[sizes * self.zoom[:, 0] < FAINTEST_ACTIVATION] = np.inf
        values /= sizes[:, None]
        gains = (linear - slopes.mean(axis=1)) * self.zoom[:, 0] / sizes
        n_blocks = min(n_runs, MOST_BLOCKS)
        blocks = values[:, : n_runs // n_blocks * n_blocks * length].reshape(count, n_blocks, -1)
        blocks = blocks.transpose(1, 0, 2)
        means = blocks @ blocks.mT / blocks.shape[2]
        chance = np.maximum(means.var(axis=0) / n_blocks, 1 / values.shape[1])
        return ScorePairs(means.mean(axis=0, dtype=float), chance, np.outer(gains, gains))

    def look_like_noise(self, samples: WhitenedSamples) -> Array:
        noise_level = SEARCH_GAIN * samples.rank**0.5 + FITTING_GAIN
        return self.z_scores(samples) < noise_level

    def kurtoses(self) -> Float64:
        return (self.histogram * np.square(self.positions**2)).sum(axis=1)

    def _responses(self) -> tuple[Float64, Float64]:
        a, b = self.rank_covariances()
        return np.outer(a, a), np.outer(b, a)

    def rank_covariances(self) -> tuple[Float64, Float64]:
        """E[g y] and E[g psi], where g = Phi^-1(F(y)) is the output's normal score."""
        y, histogram, heights = self.positions, self.histogram, self.table.heights
        activation = (heights[:, 2:] - heights[:, :-2]) / (y[:, 2:] - y[:, :-2])
        y, histogram = y[:, 1:-1], histogram[:, 1:-1]
        normal, held = np.zeros(y.shape), histogram > 0
        ranks = (histogram.cumsum(axis=1) - histogram / 2)[held]
        normal[held] = scipy.special.ndtri(ranks.clip(1e-9, 1 - 1e-9))
        score = (1 + (histogram * activation * y).sum(axis=1, keepdims=True)) * y - activation
        return (histogram * normal * y).sum(axis=1), (histogram * normal * score).sum(axis=1)


class DampedDensities(OwnDensities):
    """Of outputs that were found under a ridge. See `SourceModel.damped_score`."""

    def __init__(self, densities: OwnDensities, shares: Float64, dimensions: float) -> None:
        super().__init__(densities.table, densities.zoom, densities.histogram, densities.positions)
        self.shares, self.dimensions = shares, dimensions

    def p_values(self, samples: WhitenedSamples, filters: Float64, blocks: BlockScores) -> PValues:
        """A search in fewer dimensions gains less by chance, so an output has two ways to pass.

        It beats any search, or it beats the damped one even with the ridge's noise in it.
        """
        z, (dimensions, memory) = self.z_scores(samples), self._chance(samples, blocks)
        plain = search_p_values(z, dimensions, memory)
        # That noise scales a z-score by about the share, which is to raise the bar by its inverse.
        fewer = dimensions * self.dimensions / samples.rank
        damped = search_p_values(z, fewer / self.shares**2, memory, DAMPED_SEARCH_GAIN)
        p_values = np.minimum(2 * np.minimum(plain, damped), 1)
        return PValues(p_values, p_values)


def _fresh_shares(outputs: Float32) -> Float64:
    """A column: about how many of each output's samples are new visits to their values.

    A slow output lingers where it turns, which would pass for a sharp edge of its density.
    """
    steps, powers = (np.square(each).mean(axis=(1, 2)) for each in (np.diff(outputs), outputs))
    return np.sqrt(steps / (2 * powers + 1e-30), dtype=float).clip(0.01, 1)[:, None]


def search_p_values(
    z: Float64, dimensions: Float64, memory: Float64, gain: float = SEARCH_GAIN
) -> Float64:
    """For z-scores from a search in so many `dimensions`, where `memory` samples count as one."""
    return scipy.special.ndtr(FITTING_GAIN - (z - gain * dimensions**0.5) / memory**0.5)


def fit_densities(samples: WhitenedSamples, filters: Float64) -> OwnDensities:
    # Numba takes longer to load than all of simbec.
    from simbec.models.score_matching import WIDTHS, fit_heights

    zoom = _zoom(samples, filters)
    spacing, weight = KNOT_SPACING * samples.n_samples**-0.2, 1 / samples.n_samples
    axis = Axis.covering(reach(samples) * zoom.max(), spacing, SPARE_KNOTS)
    histogram = np.maximum(samples.histograms(zoom * filters, axis), 0)
    knots = axis.knots
    y, widths = np.sinh(knots) / zoom, np.cosh(knots) * (spacing / zoom)
    # Beyond this cut, the exponential is lost in rounding, and slow to underflow.
    log_cosh = abs(y) + np.log1p(np.exp(-2 * np.minimum(abs(y), 20)))
    caution = (CAUTION + CAUTION_PER_DIMENSION * samples.rank * spacing * WIDTHS) * weight
    heights, widening = np.zeros(histogram.shape), spacing * np.tanh(knots)
    fit_heights(histogram, y, log_cosh, widths, widening, 0.1 * weight, caution, heights)
    return OwnDensities(Table(axis, heights), zoom, histogram, y)


def _zoom(samples: RowSamples, filters: Float64) -> Float64:
    rows = _core_rows(samples.n_samples)
    sizes = abs(algebra.product(filters, samples.peek(rows).T)).astype(np.float32)
    sizes.partition(len(rows) // 4)
    core = sizes[:, len(rows) // 4, None].astype(float)
    return CORE / core.clip(CORE / MOST_ZOOM, CORE / LEAST_ZOOM)


@functools.lru_cache(maxsize=4)
def _core_rows(n_samples: int) -> Array:
    """Steps of the golden ratio spread evenly and alias no period."""
    positions = np.arange(min(n_samples, CORE_SAMPLES)) * ((math.sqrt(5) - 1) / 2)
    return ((positions - np.floor(positions)) * n_samples).astype(int)


def block_variance_ratio(densities: OwnDensities, scores: BlockScores) -> Float64:
    """The variance of each log density's mean over a block, against that of one sample."""
    y, histogram = densities.positions, densities.histogram

    def centred(values: Float64) -> Float64:
        return values - (histogram * values).sum(axis=1, keepdims=True)

    # What the output's variance explains of its log density says nothing about its shape.
    heights, square = centred(densities.table.heights), centred(y**2)
    slope = (histogram * heights * square).sum(axis=1) / (
        (histogram * square**2).sum(axis=1) + 1e-9
    )
    by_sample = (histogram * (heights - slope[:, None] * square) ** 2).sum(axis=1)
    means = scores.log_density - slope * scores.variance
    by_block = np.pi / 2 * abs(means - np.median(means, axis=0)).mean(axis=0) ** 2
    return by_block / (by_sample + 1e-30)
