"""One on-line step: running whitening, then the natural gradient (Cruces et al. 2004, eq. 59)."""

import math
from collections.abc import Hashable
from typing import NamedTuple, cast

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Samples, Scatter, open_recording, rounding_errors
from simbec.contrasts import Contrast
from simbec.online.remembered import Remembered
from simbec.preparing.coordinates import whitened_filters
from simbec.preparing.glitches import GLITCH_SIZE
from simbec.preparing.whitening import find_whitening
from simbec.solvers.natural_gradient import natural_step

# An output with less curvature than this is close to noise, and must not leap.
SMALLEST_KAPPA = 0.05
# In radians. One stride with a burst in it must not throw an output off its source.
LARGEST_PULL = 0.5
# A density has the detail that this many samples support, since the filters move under it.
MOST_DENSITY_SAMPLES = 10_000
MOST_GLITCH_SHARE = 0.05


class Rules(NamedTuple):
    contrast: Contrast
    memory: float
    step: float | None
    rank: int | None


class Track(NamedTuple):
    """All that is kept of the samples so far. Before the first, only the filters count."""

    filters: Float64
    scatter: Scatter
    whitening: Float64
    indices: Float64
    kappa: Float64
    statistics: dict[Hashable, Float64]
    weight: float
    """The sum of the samples' weights."""
    n_samples: int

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
        )


def advance(track: Track, data: Array, rules: Rules) -> Track:
    data = _without_glitches(track, data)
    weight = track.weight * math.exp(-len(data) / rules.memory) + len(data)
    share = len(data) / weight
    with open_recording(data) as recording:
        scatter = track.scatter.pooled(recording.scatter(), share)
        whitening = find_whitening(scatter, rounding_errors(recording, scatter), rules.rank)
        filters = whitened_filters("the stream", track.filters, scatter.covariance, whitening)
        block = recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)
        detail = int(min(rules.memory, MOST_DENSITY_SAMPLES))
        remembered = Remembered(block, track.statistics, share, detail)
        samples, climbed = cast("Samples", remembered), rules.contrast.climbed
        evaluation = climbed.evaluate(samples, filters)
        same = climbed is rules.contrast
        index = evaluation.index if same else rules.contrast.indices(samples, filters)

    kappa = track.kappa + share * (evaluation.kappa(filters) - track.kappa)
    # The first samples have had a fit of their own, so they only start the averages.
    if track.n_samples and rules.step:
        filters = natural_step(filters, evaluation.gradient, rules.step)
    elif track.n_samples:
        along = np.einsum("ij,ij->i", evaluation.gradient, filters)[:, None]
        pulls = np.linalg.norm(evaluation.gradient - along * filters, axis=1)
        divisors = np.maximum(kappa, SMALLEST_KAPPA * climbed.scale).clip(pulls / LARGEST_PULL)
        filters = natural_step(filters, evaluation.gradient / divisors[:, None], share)
    filters = filters @ whitening.matrix
    n_samples = track.n_samples + len(data)
    return Track(
        filters, scatter, whitening.matrix, index, kappa, remembered.present, weight, n_samples
    )


def _without_glitches(track: Track, data: Array) -> Array:
    """Skip a few samples that would each outweigh the whole memory. More are a change of gain."""
    if not track.n_samples:
        return data
    with open_recording(data) as recording:
        z = recording.project(track.scatter.mean, track.whitening).astype(np.float64)
    huge = np.einsum("ij,ij->i", z, z) > max(track.weight, GLITCH_SIZE * z.shape[1])
    return data[~huge] if 0 < huge.sum() <= MOST_GLITCH_SHARE * len(data) else data
