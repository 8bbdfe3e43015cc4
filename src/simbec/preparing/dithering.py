"""Hiding a coarse grid from a fit, which would otherwise take each channel's steps for a source.

The fit sees the values with seeded Gaussian noise added. Its filters are applied to the exact ones.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from simbec.backends import RawSamples, Scatter, algebra, output_type, stored_type
from simbec.basics.arrays import Array, Float64, Matrix
from simbec.basics.console import listed
from simbec.basics.segments import spread_rows
from simbec.preparing.copies import Span, changed_copy
from simbec.preparing.discrete import are_sources, is_exact_mixture
from simbec.preparing.grids import are_coarse, grid_steps, in_steps

# Gaussian noise of s steps leaves a grid a negentropy of exp(-4 pi^2 s^2). This much over T is lost
# in chance. A uniform dither is weaker, but it has edges of its own, which are found as sources.
UNSEEN_NEGENTROPY = 3
# Channels that repeat each other get up to this many times that variance, beyond which each has too
# small a part in any filter to show. More than this share of their own would hide the sources.
MOST_RAISED, MOST_SHARE, ROUNDS = 4, 0.4, 4
# Rounding leaves this variance, in steps. A channel with less than twice as much is sparse, and its
# errors are smaller. Scores have at least the second variance of noise.
ROUNDING, SCORE_NOISE = 1 / 12, 1 / 8
# Counts that were centred or shifted show their zero by resting on it in this share of the rows.
AT_ZERO = 0.01
# A dimension holds only the channels' own noise if its variance is within this factor of that,
# beyond what chance gives.
FLOOR_SPREAD = 1.2
# What the other channels cannot predict is a score's noise if it is no more than one step, or this
# many times a count's. It overstates the noise, by up to the second factor.
MOST_DISPERSION, OVERSTATED = 4.0, 2.0
# A dimension of noise gets this many deviations more, which leaves 1% of the variance its own.
DROWNING = 10.0
# The rows that the channels are examined on, and the values that are dithered at once.
EXAMINED_ROWS, SPAN_VALUES = 8192, 2**20


class Dither(NamedTuple):
    channels: Array
    scales: Float64
    """The deviation of each one's noise, or a matrix that mixes unit noises into the channels."""
    errors: Float64 | None = None
    """A bound on each channel's rounding error, if some dimensions hold nothing else."""

    def note(self, labels: Sequence[str]) -> str:
        names = listed([labels[n] for n in self.channels])
        cause = (
            f"These channels lie on a coarse grid: {names}. So that it is not taken for a source,"
            " they were fitted and judged with noise of about half a step added."
            if self.scales.ndim == 1
            else f"These channels are counts or scores: {names}. The dimensions that hold only"
            " their own noise were fitted and judged as Gaussian noise."
        )
        return f"{cause} The sources and patterns are of the exact values."

    def applied(self, data: Matrix, max_memory: float | None) -> Matrix:
        """A dithered copy of the data, which is the same for every kind of array."""
        n_samples, length = data.shape[0], max(1, SPAN_VALUES // data.shape[1])
        rows = [slice(n, min(n + length, n_samples)) for n in range(0, n_samples, length)]
        spans = [Span(each, each, partial(_dither_span, self, each.start)) for each in rows]
        return changed_copy(data, spans, output_type(stored_type(data)), max_memory)


def _dither_span(dither: Dither, first_row: int, values: Array, out: Array) -> None:
    # A stream of its own, since the data may have been drawn from a generator with a small seed.
    generator = np.random.Generator(np.random.SFC64([first_row, *b"dither"]))
    noise = generator.standard_normal((len(dither.scales), len(values))).T
    out[:] = values
    scales = dither.scales
    out[:, dither.channels] += noise * scales if scales.ndim == 1 else noise @ scales


def choose_dither(
    raw: RawSamples, scatter: Scatter, whitening: Float64, steps: Float64
) -> Dither | None:
    """None unless some of the `steps` are coarse, and are not the levels of a source."""
    if len(whitening) == 1 or not are_coarse(steps, scatter.covariance, raw.n_samples).any():
        return None
    rows = spread_rows(np.array([0, raw.n_samples]), min(EXAMINED_ROWS, raw.n_samples))[0]
    x, live = raw.peek(rows), scatter.covariance.diagonal() > 0
    # More rows show the steps of sparse channels, and rule out those that fitted by chance.
    steps, n_levels = grid_steps(x)
    steps = np.where(live, np.maximum(steps, raw.dtype.kind != "f"), 0)
    if not len(coarse := np.flatnonzero(are_coarse(steps, scatter.covariance, raw.n_samples))):
        return None

    z = (x - scatter.mean) @ whitening.T
    rounded = coarse[~are_sources(x[:, coarse], n_levels[coarse], z, live.sum())]
    if not len(rounded):
        return None
    groups = (coarse, np.flatnonzero(live))[: 1 + (len(coarse) < live.sum())]
    if any(is_exact_mixture(x[:, group], steps[group]) for group in groups):
        return None
    if 2 * len(rounded) > len(coarse) and (floor := _floor(x, scatter, steps, raw.n_samples)):
        return floor
    covariance, errors = in_steps(scatter.covariance, steps, rounded), np.zeros(len(steps))
    high = ROUNDING * _floor_range(len(rounded), raw.n_samples)[1]
    dense = covariance.diagonal() > 2 * high
    errors[rounded] = dense * np.sqrt(high) * steps[rounded]
    # One weak dimension may be a source, but several that are as weak as rounding are a floor.
    has_floor = (np.linalg.eigvalsh(covariance[np.ix_(dense, dense)]) < high).sum() > 1
    widths = _widths(covariance, raw.n_samples)
    return Dither(rounded, widths * steps[rounded], errors if has_floor else None)


def _floor_range(size: int, n_samples: int) -> Float64:
    """The least and the most variance that a dimension of unit noise shows."""
    chance = np.array([-1, 1]) * (size / n_samples) ** 0.5
    return (1 + chance) ** 2 * [1 / FLOOR_SPREAD, FLOOR_SPREAD]


def _widths(covariance: Float64, n_samples: int) -> Float64:
    """Each channel's dither in steps, so that no filter sees the channel with too little blur.

    Where channels repeat each other, a filter averages their dithers away, so they need more.
    """
    wanted = np.log(1 + n_samples / UNSEEN_NEGENTROPY) / (2 * np.pi) ** 2
    variances = np.full(len(covariance), wanted)
    most = (MOST_SHARE * covariance.diagonal()).clip(wanted, MOST_RAISED * wanted)
    for _ in range(ROUNDS):
        # What the dithered channels leave unknown of an exact one, as the noise of one reading.
        precisions = np.linalg.inv(covariance + np.diag(variances)).diagonal()
        blurs = 1 / (1 / (variances - variances**2 * precisions) - 1 / covariance.diagonal())
        variances = np.minimum(variances * wanted / blurs, most)
    return np.sqrt(variances)


def _floor(x: Float64, scatter: Scatter, steps: Float64, n_samples: int) -> Dither | None:
    """Noise that drowns the dimensions which hold only the channels' own, if most are such.

    Blurring the steps is not enough for counts and scores. Each one's own noise is skewed, and
    often further from Gaussian than the factors that the channels share.
    """
    channels = np.flatnonzero(steps)
    covariance = in_steps(scatter.covariance, steps, channels)
    x, steps, size = x[:, channels], steps[channels], len(channels)
    lowest = x.min(axis=0)
    zero = lowest.clip(max=0) if np.median((x == lowest).mean(axis=0)) > AT_ZERO else 0
    means = (scatter.mean[channels] - zero) / steps
    low, high = _floor_range(size, n_samples)

    def noisy_axes(noise: Float64, least: float, share: float) -> Float64:
        deviations = np.sqrt(noise)
        ratios, axes = algebra.eigh(covariance / deviations / deviations[:, None])
        flat = (ratios > least) & (ratios < high)
        return axes[:, flat & (flat.mean() > share) & (ratios[-1] > high)]

    # The variance of a Poisson count is its mean. That of any other score must be estimated.
    noise, axes = means, noisy_axes(means, low, 1 / 2) if (means > 0).all() else np.empty((size, 0))
    own = 1 / np.linalg.inv(covariance + 1e-9 * np.eye(size)).diagonal()
    most = np.maximum(1, MOST_DISPERSION * means * (lowest == zero))
    # The estimate may swallow a weak factor, so one more dimension does not speak for it.
    more = noisy_axes(own, low / OVERSTATED, 2 / 3)
    if np.median(own) > SCORE_NOISE and (own < most).all() and more.shape[1] > axes.shape[1] + 1:
        noise, axes = own, more
    if not axes.size:
        return None
    # The symmetric form does not depend on the axes' signs, or on their turn among equal ratios.
    return Dither(channels, DROWNING * axes @ axes.T * np.sqrt(noise) * steps)
