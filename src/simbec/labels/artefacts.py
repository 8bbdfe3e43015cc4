"""What an artefact adds to the channels, without the brain's activity that its source also holds.

No filter gives an artefact alone, so subtracting a whole source takes some brain with it. Each kind
is therefore cut down to where it lives: in time, in frequency, or at the heart's beats.
"""

import itertools
import math

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64
from simbec.inputs.recording import Recording
from simbec.pulses.conditioning import band_passed, conditioned, with_gaps_marked, without_hum
from simbec.pulses.presets import HEARTS

# In Hz. For each label, the edges of the bands that go only in bursts. An eye's source goes whole
# below those bands, and a muscle's above them.
BURST_BANDS = {"eye": (3, 6, 12, 24, math.inf), "muscle": (5, 10, 20)}
# A band's energy is averaged over this many of its longest periods. What exceeds this many times
# the median is a burst's.
PERIODS, BURST = 2, 1.5


def artefacts_in(sources: Float64, label: str, rate: float, breaks: Array) -> Float64:
    """Of samples x sources of the unfiltered channels, the part that belongs to their label."""
    if label not in BURST_BANDS:
        return sources
    edges = BURST_BANDS[label]
    below = [
        band_passed(sources, rate, (0, edge), breaks) if 2 * edge < rate else sources
        for edge in edges
    ]
    part = below[0].copy() if label == "eye" else sources - below[-1]
    for low, (under, over) in zip(edges, itertools.pairwise(below), strict=False):
        band = over - under
        energy = scipy.ndimage.gaussian_filter1d(band**2, max(PERIODS / low, 0.1) * rate / 4, 0)
        part += band * (1 - BURST * np.median(energy[::3], axis=0) / energy.clip(1e-300)).clip(0)
    return part


def hum_in(recording: Recording) -> Float64:
    """Samples x channels: what stands above the spectrum at 50 and 60 Hz and their harmonics."""
    assert recording.rate
    values = with_gaps_marked(recording, HEARTS)
    seen = conditioned(values, recording, (min(10, recording.rate / 8), math.inf), 1, 0)
    hum = np.zeros(values.shape)
    lines = seen.values - without_hum(seen.values.T, seen.rate, seen.rate / 2).T
    hum[:, seen.live] = np.nan_to_num(lines) * seen.scales
    return hum
