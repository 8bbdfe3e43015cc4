"""One step of a stream.

It updates a running whitening, and then follows the natural gradient (Cruces, Cichocki and Amari
2004, eq. 59).
"""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from simbec.backends import Activation, Averages, Axis, Samples, Scatter, open_recording
from simbec.basics.arrays import Array, Float64
from simbec.contrasts import Contrast
from simbec.online.colours import Pull, band_covariances, spectral_pull
from simbec.preparing.glitches import GLITCH_SIZE
from simbec.preparing.whitening import (
    find_whitening,
    rounding_errors,
    whitened_filters,
)
from simbec.solvers.natural_gradient import natural_step

# A fixed bound on the outputs. Histograms can be averaged only if every block gets the same axis.
REACH = 100.0

# An output with less curvature than this is close to noise, and must not leap.
SMALLEST_KAPPA = 0.05
# In radians. One stride with a burst in it must not throw an output off its source.
LARGEST_PULL = 0.5
# A density has the detail that this many samples support, since the filters move under it.
MOST_DENSITY_SAMPLES = 10_000
MOST_GLITCH_SHARE = 0.05


class Remembered:
    """A block of samples whose moments and histograms are running averages over the stream.

    One short block says little about a density, or even about the sign of a cumulant. So the past
    shapes the activation, and only the gradient comes from the new block alone.
    """

    def __init__(
        self, block: Samples, past: dict[Hashable, Float64], share: float, n_samples: int
    ) -> None:
        self.block = block
        self.past = past
        self.present: dict[Hashable, Float64] = {}
        self.share = share
        self.n_samples = n_samples
        self.rank, self.reach = block.rank, REACH

    def moments(self, filters: Float64, order: int) -> Float64:
        return self._blend(order, self.block.moments(filters, order))

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        return self._blend(axis, self.block.histograms(filters, axis))

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        averages = self.block.averages(filters, activation, paired)
        return averages._replace(value=self._blend("value", averages.value))

    def _blend(self, key: Hashable, new: Float64) -> Float64:
        old = self.past.get(key, new)
        self.present[key] = old + self.share * (new - old)
        return self.present[key]


class Rules(NamedTuple):
    """The user's settings that every step needs."""

    contrast: Contrast
    memory: float
    step: float | None
    rank: int | None
    uses_time: bool


class Track(NamedTuple):
    """All that is kept of the samples so far. Before the first sample, it has only filters."""

    filters: Float64
    scatter: Scatter
    whitening: Float64
    indices: Float64
    kappa: Float64
    statistics: dict[Hashable, Float64]
    weight: float
    """The sum of the samples' weights."""
    n_samples: int
    lately: Scatter
    """Of the last `n_lately` samples alone."""
    n_lately: int
    colours: Float64 | None = None
    """The channels' running covariance in each band, if the spectra are used."""

    @classmethod
    def starting_at(cls, filters: Float64) -> "Track":
        n_sources, n_channels = filters.shape
        scatter = Scatter(np.zeros(n_channels), np.zeros((n_channels, n_channels)))
        return cls(
            filters,
            scatter,
            np.empty((0, n_channels)),
            np.zeros(n_sources),
            np.zeros(n_sources),
            {},
            0,
            0,
            scatter,
            0,
        )


def advance(track: Track, data: Array, rules: Rules) -> Track:
    """Update the running whitening with one stride of samples, and step the filters."""
    data = _without_glitches(track, data)
    weight = track.weight * math.exp(-len(data) / rules.memory) + len(data)
    share = len(data) / weight
    with open_recording(data) as recording:
        own = recording.scatter()
        scatter = track.scatter.pooled(own, share)
        whitening = find_whitening(scatter, rounding_errors(recording, scatter).errors, rules.rank)
        filters = whitened_filters("the stream", track.filters, scatter.covariance, whitening)
        block = recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)
        detail = int(min(rules.memory, MOST_DENSITY_SAMPLES))
        remembered = Remembered(block, track.statistics, share, detail)
        samples, climbed = remembered, rules.contrast.climbed
        evaluation = climbed.evaluate(samples, filters)
        same = climbed is rules.contrast
        index = evaluation.index if same else rules.contrast.indices(samples, filters)
        bands = band_covariances(block) if rules.uses_time else None

    colours, pull = track.colours, None
    if bands is not None:
        if colours is not None:
            past = whitening.matrix @ colours @ whitening.matrix.T
            pull = spectral_pull(past, bands, filters, track.weight)
        mixing = scatter.covariance @ whitening.matrix.T
        new = mixing @ bands @ mixing.T
        colours = new if colours is None else colours + share * (new - colours)

    kappa = track.kappa + share * (evaluation.kappa(filters) - track.kappa)
    # The first samples have had a fit of their own, so they only start the averages.
    if track.n_samples and rules.step:
        filters = natural_step(filters, evaluation.gradient, rules.step)
    elif track.n_samples:
        steps = _newton_steps(
            filters, evaluation.gradient / climbed.scale, kappa / climbed.scale, pull
        )
        filters = natural_step(filters, steps, share)
    filters = filters @ whitening.matrix
    n_samples = track.n_samples + len(data)
    n_lately = track.n_lately + len(data)
    lately = track.lately.pooled(own, len(data) / n_lately) if track.n_lately else own
    return Track(
        filters,
        scatter,
        whitening.matrix,
        index,
        kappa,
        remembered.present,
        weight,
        n_samples,
        lately,
        n_lately,
        colours,
    )


def _newton_steps(
    filters: Float64, gradient: Float64, kappa: Float64, pull: Pull | None
) -> Float64:
    """Each filter's way to the maximum for this stride alone, cut short if it is far."""

    def across(rows: Array) -> Float64:
        return rows - np.vecdot(rows, filters)[:, None] * filters

    kappa = kappa.clip(SMALLEST_KAPPA)[:, None]
    if pull:
        curvature = pull.curvature + kappa[..., None] * np.eye(filters.shape[1])
        steps = across(
            np.linalg.solve(curvature, across(gradient + pull.gradient)[..., None])[..., 0]
        )
    else:
        steps = across(gradient) / kappa
    return steps / np.maximum(1, np.linalg.norm(steps, axis=1, keepdims=True) / LARGEST_PULL)


def _without_glitches(track: Track, data: Array) -> Array:
    """Drop samples that would each outweigh the whole memory.

    If there are many, they are kept, since the stream's gain has probably changed.
    """
    if not track.n_samples:
        return data
    with open_recording(data) as recording:
        z = recording.project(track.scatter.mean, track.whitening).astype(np.float64)
    huge = np.einsum("ij,ij->i", z, z) > max(track.weight, GLITCH_SIZE * z.shape[1])
    return data[~huge] if 0 < huge.sum() <= MOST_GLITCH_SHARE * len(data) else data
