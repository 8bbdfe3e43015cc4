"""Outputs that wander about as slowly as the recording is long."""

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Samples
from simbec.segments import spread_rows

MOST_ROWS, FEWEST_ROWS, SHORTEST_STEP = 256, 32, 16
# From one of those rows to the next, a drift changes by less than this share of what noise would.
LARGEST_CHANGE = 0.2
# A slow wave is no drift, and shows it by being almost as like itself a period later as a row
# later.
REPEATING = 0.95


def are_drifts(samples: Samples, filters: Float64) -> Array:
    """Such an output has a few independent values, so its histogram is no sign of a source."""
    count = min(MOST_ROWS, samples.n_samples // SHORTEST_STEP)
    if count < FEWEST_ROWS:
        return np.zeros(len(filters), bool)
    outputs = filters @ samples.peek(spread_rows(np.array([0, samples.n_samples]), count)[0]).T
    # The rows may miss a sparse source's events, and then its unit variance is no yardstick.
    variances = np.minimum(outputs.var(axis=1), 1)
    slow = (np.diff(outputs) ** 2).mean(axis=1) < 2 * LARGEST_CHANGE * variances
    for number in np.flatnonzero(slow):
        slow[number] = not _repeats(outputs[number])
    return slow


def _repeats(output: Float64) -> bool:
    lags = range(1, len(output) // 2)
    changes = np.array([np.mean((output[lag:] - output[:-lag]) ** 2) for lag in lags])
    likeness = 1 - changes / (2 * output.var())
    return bool((likeness[np.minimum.accumulate(likeness) < 0] > REPEATING * likeness[0]).any())
