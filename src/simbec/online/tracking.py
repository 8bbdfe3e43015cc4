"""One on-line step: running whitening, then the natural gradient (Cruces et al. 2004, eq. 59)."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Samples, Scatter, open_recording
from simbec.contrasts import Contrast
from simbec.coordinates import whitened_filters
from simbec.online.remembered import Remembered
from simbec.solvers.natural_gradient import natural_step
from simbec.whitening import find_whitening

# An output with less curvature than this is close to noise, and must not leap.
SMALLEST_KAPPA = 0.05
# In radians. One stride with a burst in it must not throw an output off its source.
LARGEST_PULL = 0.5
# A density has the detail that this many samples support, since the filters move under it.
MOST_DENSITY_SAMPLES = 10_000


class Rules(NamedTuple):
    contrast: Contrast
    memory: float
    step: float | None
    rank: int | None


class Track(NamedTuple):
    """All that is kept of the samples so far. Before the first, only the filters count."""

    filters: Float64
    scatter: Scatter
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
        return cls(filters, scatter, np.zeros(n_sources), np.zeros(n_sources), {}, 0, 0)


def advance(track: Track, data: Array, rules: Rules, labels: Sequence[str]) -> Track:
    weight = track.weight * math.exp(-len(data) / rules.memory) + len(data)
    share = len(data) / weight
    with open_recording(data) as recording:
        scatter = _blend(track.scatter, recording.scatter(), share)
        whitening = find_whitening(scatter, recording.precision, rules.rank, labels)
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
    return Track(filters, scatter, index, kappa, remembered.present, weight, n_samples)


def _blend(old: Scatter, new: Scatter, share: float) -> Scatter:
    """The moments of a pool in which the new samples have this share."""
    shift = new.mean - old.mean
    covariance = new.covariance + (1 - share) * np.outer(shift, shift)
    return Scatter(old.mean + share * shift, old.covariance + share * (covariance - old.covariance))
