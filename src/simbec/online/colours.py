"""What a stream's spectra add to a step.

The stream keeps a running covariance C_b for each band b. A source with a spectrum of its own is an
eigenvector of them all. For a filter w with v_b = w' C_b w, and a new stride's covariances S_b,

    sum of (C_b^-1 - 1 / v_b) (S_b w - (w' S_b w) w)

is the gradient of the likelihood of Gaussian bands. Its curvature is the sum of
C_b / v_b + v_b C_b^-1 - 2. Each band counts by its width.
The C_b come from earlier samples than the S_b.
"""

import functools
from typing import NamedTuple

import numpy as np

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.preparing.framing import SHORTEST, frame_starts

# The bands' edges, in sixteenths of all the frequencies.
EDGES = np.array([0, 1, 2, 3, 5, 8, 12, 16])
SHARES = np.diff(EDGES) / EDGES[-1]
# With this many frame lengths in a stride, its frames cover most of it.
LENGTHS_IN_STRIDE, LONGEST = 6, 64
# Colour counts once this share of it is beyond chance. It never counts in full, as a fit's floor.
LEAST_TRUST, MOST_TRUST = 0.5, 0.9


class Pull(NamedTuple):
    gradient: Float64
    curvature: Float64
    """P x R x R."""


def band_covariances(stride: WhitenedSamples) -> Float64 | None:
    """Bands x R x R, or None if the stride is too short."""
    length = min(LONGEST, SHORTEST * max(1, stride.n_samples // (LENGTHS_IN_STRIDE * SHORTEST)))
    if not len(starts := frame_starts(stride, length, stride.n_samples)):
        return None
    edges: Array = EDGES * length // EDGES[-1]
    return stride.frames(starts, length).covariances(edges, np.arange(len(starts)))


def spectral_pull(past: Float64, new: Float64, filters: Float64, n_samples: float) -> Pull | None:
    """None if the `past` covariances, of about this many samples, are those of white noise."""
    mean, rank = functools.partial(np.tensordot, SHARES, axes=1), filters.shape[1]
    departures = past - mean(past)
    chance = (len(SHARES) - 1) * (rank * (rank + 1) + 8) / n_samples
    trust = 1 - chance / max(SHARES @ (departures**2).sum(axis=(1, 2)), chance)
    if trust < LEAST_TRUST:
        return None
    trust = min(trust, MOST_TRUST)
    past = trust * past + (1 - trust) * np.eye(rank)
    inverses, variances = np.linalg.inv(past), np.vecdot(filters @ past, filters)[..., None]
    residuals = filters @ new
    residuals -= np.vecdot(residuals, filters)[..., None] * filters
    weights = SHARES[:, None] * variances[..., 0]
    curvature = np.tensordot((weights / variances[..., 0] ** 2).T, past, 1)
    curvature += np.tensordot(weights.T, inverses, 1) - 2 * np.eye(rank)
    return Pull(mean(residuals @ inverses - residuals / variances), curvature)
