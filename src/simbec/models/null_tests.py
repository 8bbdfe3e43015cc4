"""Could an output have come from Gaussian noise with one spectrum and one loudness in all channels?

Under that null every direction is alike in time. So how many independent values the noise has can
be read from the products of different outputs, which no source's own bursts disturb.
"""

import numpy as np
import scipy

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import even_edges, spread_rows, unbroken_runs
from simbec.contrasts.histograms import density_axis, spline_histograms
from simbec.contrasts.likelihood import kernel
from simbec.models import tuning as t
from simbec.models.bands import Bands
from simbec.models.base import BlockScores, PValues, Steadiness
from simbec.models.densities import OwnDensities, block_variance_ratio, search_p_values
from simbec.models.unseen import confirmed_shares
from simbec.preparing.gain import shared_loudness
from simbec.solvers.stiefel import complement


def timed_p_values(
    samples: WhitenedSamples,
    densities: OwnDensities,
    bands: Bands,
    filters: Float64,
    blocks: BlockScores,
) -> PValues:
    """By the outputs' spectra, and by the densities that the first of them have."""
    filters, count = np.asarray(filters), len(densities.zoom)
    is_slow, shape = _slow_shares(samples, filters) > t.SLOW_SHARE, np.ones(len(filters))
    spectra = bands.variances(filters[:count]) + t.LOWEST_FLOOR
    memory = bands.shares @ spectra**2 / (bands.shares @ spectra) ** 2
    shape[:count] = _by_shape(samples, densities, blocks, memory, is_slow[:count])
    if (doubtful := is_slow & (shape >= t.SIGNIFICANCE_LEVEL)).any():
        shape[doubtful] = np.minimum(shape[doubtful], _by_jumps(samples, filters[doubtful]))
    spectral = _by_spectrum(bands, filters, shape < t.SIGNIFICANCE_LEVEL, is_slow)
    return PValues(np.minimum(shape, spectral), shape)


class TestedInTime(OwnDensities):
    """Densities that need no frames to climb, though the samples have structure in time."""

    def __init__(self, densities: OwnDensities, bands: Bands) -> None:
        super().__init__(densities.table, densities.zoom, densities.histogram, densities.positions)
        self.bands = bands

    def p_values(self, samples: WhitenedSamples, filters: Float64, blocks: BlockScores) -> PValues:
        return timed_p_values(samples, self, self.bands, filters, blocks)

    def steadiness(self, filters: Float64, outputs: Float32) -> Steadiness:
        return self.bands.steadiness(filters, super().steadiness(filters, outputs))


def _by_shape(
    samples: WhitenedSamples,
    densities: OwnDensities,
    blocks: BlockScores,
    own_memory: Float64,
    is_slow: Array,
) -> Float64:
    """`own_memory` is the sum of each output's squared autocorrelations."""
    by_block = np.asarray(blocks.covariance)[:, : len(is_slow)]
    filters = by_block.mean(axis=0)
    variances = np.einsum("bij,ij->bi", by_block, filters) / np.vecdot(filters, filters)
    across = (by_block - variances[..., None] * filters) / variances.clip(t.QUIETEST_BLOCK)[
        ..., None
    ] ** 0.5
    power = np.einsum("bij,bij->i", across, across)
    # A drift can outlast a block, and then each block is like the one before.
    likeness = (np.einsum("bij,bij->i", across[1:], across[:-1]) / (power + 1e-300)).clip(0, 0.9)
    dimensions = power * samples.n_samples / len(across) ** 2 * (1 + likeness) / (1 - likeness)
    dimensions = np.maximum(dimensions, samples.rank - 1)
    z = densities.z_scores(samples) * np.sqrt(_unshared(samples, densities))
    memory = np.maximum(dimensions / (samples.rank - 1), own_memory)
    # A tone has the same density in every block, however long it remembers.
    own = blocks._replace(variance=blocks.variance[:, : len(is_slow)])
    steady = block_variance_ratio(densities, own) * samples.n_samples / len(across)
    return search_p_values(z, dimensions, np.where(is_slow, memory, steady.clip(1, memory)))


def _by_jumps(samples: WhitenedSamples, filters: Float64) -> Float64:
    """A slow output has few independent values, but its increments may have many.

    They do unless they carry on from one to the next. Their kurtosis must be more than that which
    they share with the increments in all the other directions.
    """
    runs = unbroken_runs(t.JUMP_RUNS, t.STRETCH_ROWS, samples.breaks, samples.n_samples)
    steps = np.diff(samples.peek(runs.ravel()).reshape(*runs.shape, -1), axis=1)
    own = steps @ filters.T
    squares = own**2
    others = np.vecdot(steps, steps)[..., None] - squares
    squares, others = (each / (each.mean(axis=(0, 1)) + 1e-30) for each in (squares, others))
    shared = np.maximum((squares * others).mean(axis=(0, 1)), 1)
    excess = (squares**2).mean(axis=(0, 1)) / shared - 3
    errors = excess * (own[..., 0].size / 24) ** 0.5 / shared**2
    is_fresh = (own[:, 1:] * own[:, :-1]).sum(axis=(0, 1)) < 0.2 * (own**2).sum(axis=(0, 1))
    return np.where(is_fresh, scipy.special.ndtr(t.CLEAR_JUMPS - errors), 1)


def _unshared(samples: WhitenedSamples, densities: OwnDensities) -> Float64 | float:
    """The share of each output's negentropy that the loudness of all the channels leaves.

    Gaussian noise under a changing gain is a mixture of Gaussians. It may follow the gain only in
    part, so the nearest of several such mixtures counts.
    """
    if (logs := shared_loudness(samples)) is None:
        return 1.0
    axis = density_axis(samples)
    levels = np.quantile(logs, (np.arange(t.GAIN_LEVELS) + 0.5) / t.GAIN_LEVELS)
    gains = np.exp(t.GAIN_POWERS[:, None] * levels)
    deviations = np.sqrt(gains / gains.mean(axis=1, keepdims=True))[..., None]
    edges = np.sinh(np.r_[axis.knots[0] - axis.spacing, axis.knots] + axis.spacing / 2)
    mixtures = np.diff(scipy.special.ndtr(edges / deviations).mean(axis=1))
    histogram = spline_histograms(densities.histogram, np.arcsinh(densities.positions), axis)
    smoothing = kernel(axis)
    own, mixtures = histogram @ smoothing, mixtures @ smoothing
    entropy = -(own * np.log(own)).sum(axis=1)
    divergences = -np.log(mixtures) @ own.T - entropy
    # The first mixture is the Gaussian. The gain is known only roughly, so a near miss is a fit.
    shares = divergences.min(axis=0) / divergences[0].clip(1e-12)
    return ((shares - t.GAIN_MISFIT) / (1 - t.GAIN_MISFIT)).clip(0, 1)


def _by_spectrum(bands: Bands, filters: Float64, known: Array, is_slow: Array) -> Float64:
    """The `known` outputs are sources already, and take no part.

    The output that is least like the rest is set aside, and then the next, until those that are
    left are alike. A white output is never a source on this evidence, and nor is one whose colour
    does not hold in samples that a search did not see.
    """
    if known.all():
        return np.ones(len(filters))
    basis = np.vstack([filters, complement(filters)])
    values, variances = _independent_values(bands, basis), bands.variances(basis).T
    # The lowest band is no part of the scale, since a drift would dwarf all the others.
    variances /= (variances[:, 1:] @ bands.shares[1:] + 1e-30)[:, None]
    variances += t.FAINTEST_BAND
    rest, variances = variances[len(filters) :], variances[: len(filters)]
    # The most that a search makes of chance, by the edge of the spectrum of a random matrix.
    chance = (2 * (bands.rank - 1)) ** 0.5 + (len(values) - 1) ** 0.5

    counts, left = np.tile(values, (len(filters), 1)), np.flatnonzero(~known)
    usual = np.median(np.vstack([rest, variances[left]]), axis=0)
    if usual[0] > t.REDNESS * usual[1] and len(left) + len(rest) > 1:
        # The few slowest waves of such noise come out as outputs of their own.
        counts[is_slow, 0] = 0
    scores, ceiling = _distances(variances, counts), np.inf
    total = rest.sum(axis=0) + variances[left].sum(axis=0)
    while len(left) and (size := len(left) + len(rest)) > 1:
        distances = _distances(variances[left] / total, counts[left]) * (size / (size - 1)) ** 0.5
        ceiling = min(ceiling, distances[farthest := distances.argmax()])
        if ceiling < chance:
            scores[left] = np.minimum(scores[left], distances)
            break
        scores[left[farthest]] = min(scores[left[farthest]], ceiling)
        total, left = total - variances[left[farthest]], np.delete(left, farthest)
    scores[left] = np.minimum(scores[left], ceiling)
    p_values = np.where(known, 1, scipy.special.ndtr(chance - scores))
    unknown = complement(filters[known]) if known.any() else np.eye(bands.rank)
    if len(unknown) > 1 and (passed := p_values < t.SIGNIFICANCE_LEVEL).any():
        shares = confirmed_shares(bands, unknown, values, filters)
        p_values[passed & (shares < t.CONFIRMED)] = 1
    return p_values


def _slow_shares(samples: WhitenedSamples, filters: Float64) -> Float64:
    """The share of each output's power that is in its means over long stretches."""
    each = t.STRETCH_ROWS
    rows = spread_rows(even_edges(samples.n_samples, t.SLOW_STRETCHES), each)
    means = samples.peek(rows.ravel()).reshape(len(rows), each, -1).mean(axis=1) @ filters.T
    return (each * means.var(axis=0) - 1) / (each - 1)


def _distances(ratios: Float64, counts: Float64) -> Float64:
    """How far each row is from constant, as a z-score.

    The root of a variance from n values is within about 1 / sqrt(2n) of its own, however small n.
    """
    squares = counts.sum(axis=1) - np.vecdot(np.sqrt(ratios), counts) ** 2 / np.vecdot(
        ratios, counts
    )
    return np.sqrt(2 * squares.clip(0))


def _independent_values(bands: Bands, basis: Float64) -> Float64:
    """How many each band has, by how much the correlations differ between the two halves."""
    first, second = (basis @ half @ basis.T for half in bands.halves)
    scales = (np.einsum("bii->bi", first + second).clip(0) + t.LOWEST_FLOOR) ** -0.5
    squares = ((first - second) * scales[..., None] * scales[:, None]) ** 2
    n_pairs = bands.rank * (bands.rank - 1) / 2
    mean = (squares.sum(axis=(1, 2)) - np.einsum("bii->b", squares)) / (2 * n_pairs)
    # Few pairs say little, and too many values would let noise pass.
    mean *= 1 + t.COUNT_CAUTION / n_pairs**0.5
    return 1 / np.maximum(mean, 1 / (bands.shares * bands.n_samples))
