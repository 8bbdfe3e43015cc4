"""Each output's own log density, with as much detail as its samples support.

The best activation is the one nearest to the score -p'/p in the mean square. That distance needs
no p, since integration by parts turns it into E[a^2] + 2 E[a'] plus a constant. So the log density
is fitted by least squares on a few terms: y, y^2, log cosh y, and the logarithm of one kernel
density estimate. A kernel's share is cut by what the samples gain from sitting on their own bumps,
so on a short recording only log cosh remains.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import scipy

from simbec.arrays import Array, Float64
from simbec.backends import Axis, Samples, Table
from simbec.contrasts import Contrast, Evaluation, Negentropy
from simbec.contrasts.histograms import SPARE_KNOTS, density_axis, reach, spline_shares

# The knots are this far apart times T^(-1/5).
SPACING = 0.15
# The kernels to choose from, in knots.
WIDTHS = np.array([16.0, 8.0, 4.0, 2.0, 1.0])
PLAIN_TERMS = 3
# An output is scaled so that a quarter of its samples lie within this of zero. The axis then has
# fine knots wherever the peak is narrow, as it is for speech.
CORE = 0.22
CORE_SAMPLES = 2000
LEAST_ZOOM, MOST_ZOOM = 0.5, 50.0
# This share of the widest estimate goes under every other, and levels the bumps of lone samples.
WIDE_SHARE = 0.01
# At 1, the cut would equal leaving each sample out. The rest allows for chance, and for the
# filter's having been fitted to the same samples.
CAUTION = 1.8
CAUTION_PER_DIMENSION = 0.05
# An atom would otherwise draw an infinite weight.
MOST_WEIGHT = 20.0
# Kernels are blended by this power of their gains, so that a small change in the data stays small.
BLEND_POWER = 4
# In n dimensions of white Gaussian noise, a search finds a z-score of about a sqrt(n) + b.
SEARCH_GAIN, FITTING_GAIN = 1.8, 0.5


class OwnDensities(Contrast):
    """The mean of a fixed, unnormalised log density of each output. Its activation is -score."""

    def __init__(self, table: Table, zoom: Float64, shares: Float64) -> None:
        self.table = table
        self.zoom = zoom[:, None]
        """The table is a function of zoom * y."""
        self.shares = shares
        """The histograms that it was fitted to."""

    @property
    def positions(self) -> Float64:
        """The value of each output at each knot."""
        return np.sinh(self.table.axis.knots) / self.zoom

    def z_scores(self, samples: Samples) -> Float64:
        """sqrt(2 T J), with J each output's negentropy. Near the Gaussian, that is a z-score."""
        axis = density_axis(samples)
        shares = spline_shares(self.shares, np.arcsinh(self.positions), axis)
        negentropy, _ = Negentropy().of_shares(shares, axis, samples)
        return np.sqrt(2 * samples.n_samples * negentropy.clip(0))

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        zoom = self.zoom
        correlation, slope, value, pairs = samples.averages(zoom * filters, self.table, paired)
        pairs = None if pairs is None else pairs * (zoom / zoom.T) ** 2
        return Evaluation(value, zoom * correlation, zoom[:, 0] ** 2 * slope, pairs)


def fit_densities(samples: Samples, filters: Float64) -> OwnDensities:
    zoom = _zoom(samples, filters)
    spacing = SPACING * samples.n_samples**-0.2
    axis = Axis.covering(reach(samples) * zoom.max(), spacing, SPARE_KNOTS)
    shares = samples.histograms(zoom[:, None] * filters, axis).clip(0)
    y = np.sinh(axis.knots) / zoom[:, None]
    widths = np.cosh(axis.knots) * (spacing / zoom[:, None])

    smoother = _smoother(axis.size)
    masses = smoother.smooth(shares)
    masses += WIDE_SHARE * masses[:, :1] + (0.1 * widths / (1 + y**2) / samples.n_samples)[:, None]
    plain = np.stack([y, y**2, abs(y) + np.log1p(np.exp(-2 * abs(y)))], axis=1)
    terms = np.concatenate([plain, np.log(masses / widths[:, None])], axis=1)

    gram, target = _normal_equations(terms, shares, widths, spacing * np.tanh(axis.knots))
    own_bumps = smoother.peak_curvature * np.einsum("ibk,ik->ib", 1 / masses, shares / widths**2)
    caution = CAUTION + CAUTION_PER_DIMENSION * samples.rank * WIDTHS * spacing
    target[:, PLAIN_TERMS:] -= caution * own_bumps / samples.n_samples
    heights = np.einsum("ia,iak->ik", _weights(gram, target), terms)
    # The fit says nothing where there are no samples, and must not tempt any to go there.
    envelope = terms[:, PLAIN_TERMS + len(WIDTHS) // 2]
    lift = np.where(shares > 0, heights - envelope, -np.inf).max(axis=1, keepdims=True)
    heights = np.minimum(heights, envelope + lift)
    return OwnDensities(Table(axis, heights, valued=True), zoom, shares)


def _zoom(samples: Samples, filters: Float64) -> Float64:
    count = min(samples.n_samples, CORE_SAMPLES)
    # Steps of the golden ratio spread evenly and alias no period.
    rows = (np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * samples.n_samples).astype(int)
    core = np.partition(abs(filters @ samples.peek(rows).T), count // 4)[:, count // 4]
    return CORE / core.clip(CORE / MOST_ZOOM, CORE / LEAST_ZOOM)


def _normal_equations(
    terms: Float64, shares: Float64, widths: Float64, widening: Float64
) -> tuple[Float64, Float64]:
    """E[a_m a_n] and -E[a_m'], where a_m is the derivative of term m with respect to y."""
    shares, widths = shares[:, 1:-1], widths[:, 1:-1]
    rises = np.diff(terms)
    slopes = (rises[..., 1:] + rises[..., :-1]) / 2
    bends = rises[..., 1:] - rises[..., :-1] - slopes * widening[1:-1]
    weights = shares / widths**2
    return slopes * weights[:, None] @ slopes.mT, -np.einsum("iak,ik->ia", bends, weights)


def _weights(gram: Float64, target: Float64) -> Float64:
    """Fit the plain terms with each kernel in turn, and blend the fits that gain most."""
    plain, kernels = np.s_[:PLAIN_TERMS], np.s_[PLAIN_TERMS:]
    cross = gram[:, plain, kernels]
    # A binary output makes y and tanh y the same function.
    ridged = gram[:, plain, plain] + 1e-6 * np.eye(PLAIN_TERMS)
    solved = np.linalg.solve(ridged, np.concatenate([target[:, plain, None], cross], axis=2))
    base, overlap = solved[..., 0], solved[..., 1:]
    signal = (target[:, kernels] - np.einsum("ia,iab->ib", base, cross)).clip(0)
    power = np.einsum("ibb->ib", gram[:, kernels, kernels]) - (overlap * cross).sum(axis=1)
    weights = np.minimum(signal / (abs(power) + 1e-9), MOST_WEIGHT)
    gains = weights * (2 * signal - weights * power) + 1e-30
    votes = (gains / gains.max(axis=1, keepdims=True)) ** BLEND_POWER
    weights *= votes / votes.sum(axis=1, keepdims=True)
    return np.hstack([base - np.einsum("iab,ib->ia", overlap, weights), weights])


class _Smoother(NamedTuple):
    length: int
    transfer: Float64
    peak_curvature: Float64

    def smooth(self, shares: Float64) -> Array:
        """Outputs x kernels x knots."""
        spectra = scipy.fft.rfft(shares, self.length)[:, None] * self.transfer
        return scipy.fft.irfft(spectra, self.length)[..., : shares.shape[1]].clip(0)


@functools.lru_cache(maxsize=8)
def _smoother(size: int) -> _Smoother:
    length = scipy.fft.next_fast_len(size + int(4 * WIDTHS.max()), real=True)
    offsets = np.minimum(np.arange(length), length - np.arange(length))
    kernels = np.exp(-0.5 * (offsets / WIDTHS[:, None]) ** 2)
    kernels /= kernels.sum(axis=1, keepdims=True)
    return _Smoother(length, scipy.fft.rfft(kernels).real, 2 * (kernels[:, 0] - kernels[:, 1]))
