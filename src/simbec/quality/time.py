"""Signs in time that an output is no clean source: delayed copies of others, and drift."""

import numpy as np
import scipy

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import segment_edges, spread_rows, unbroken_starts
from simbec.solvers.stiefel import complement

SEGMENTS = 32
LONGEST_SEGMENT = 128
SHORTEST_SEGMENT = 16
# The remainder is looked at too, if it has no more dimensions than this.
MOST_SPARE = 16
SMALLEST_CORRELATION = 0.15
# The sum over segments, in units of its own root sum of squares. It cannot exceed sqrt(SEGMENTS).
CLEAR_DELAY = 4.5
ROWS_AT_ONCE = 32

MOST_ROWS, FEWEST_ROWS, SHORTEST_STEP = 256, 32, 16
# From one of those rows to the next, a drift changes by less than this share of what noise would.
LARGEST_CHANGE = 0.2
# A slow wave is no drift, and shows it by being almost as like itself a period later as a row
# later.
REPEATING = 0.95


def delayed_leakage(samples: WhitenedSamples, filters: Float64) -> Float64:
    """For each output, the sum of its squared lagged correlations with the others.

    Each pair counts once, at its best lag, and only if that is clear across segments of the
    recording. Independent sources have none, however they are mixed at lag zero.
    """
    n_outputs, length = len(filters), min(LONGEST_SEGMENT, samples.n_samples // SEGMENTS)
    if len(samples.breaks):
        # Most of the samples lie in segments that are at least this long.
        lengths = np.sort(np.diff(segment_edges(samples.breaks, samples.n_samples)))
        length = min(length, lengths[lengths.cumsum().searchsorted(samples.n_samples // 4)])
    if length < SHORTEST_SEGMENT:
        return np.zeros(n_outputs)
    if 0 < samples.rank - n_outputs <= MOST_SPARE:
        filters = np.vstack([filters, complement(filters)])
    starts = np.arange(SEGMENTS) * (samples.n_samples - length) // (SEGMENTS - 1)
    if len(samples.breaks):
        starts = unbroken_starts(starts, length, samples.breaks, samples.n_samples)
    if not len(starts):
        return np.zeros(n_outputs)
    outputs = filters @ samples.peek(np.add.outer(starts, np.arange(length)).ravel()).T
    segments = outputs.reshape(len(filters), len(starts), length).astype(np.float32)
    # Each segment gets an equal say, so that one burst cannot decide.
    segments -= segments.mean(axis=2, keepdims=True)
    segments /= np.sqrt(np.einsum("isl,isl->is", segments, segments))[..., None] + 1e-12

    spectra = np.ascontiguousarray(scipy.fft.rfft(segments).transpose(2, 0, 1))
    totals = np.zeros(n_outputs)
    for top in range(0, n_outputs, ROWS_AT_ONCE):
        cross = spectra[:, top : min(n_outputs, top + ROWS_AT_ONCE)] @ spectra.conj().mT
        lagged = abs(scipy.fft.irfft(cross, length, axis=0)) / len(starts)
        peaks = lagged.max(axis=0)
        # A plain leak peaks at lag zero.
        first, second = np.nonzero(peaks > np.maximum(SMALLEST_CORRELATION, 2 * lagged[0]))
        lags = lagged[:, first, second].argmax(axis=0)
        for lag in np.unique(lags):
            one, other = first[lags == lag], second[lags == lag]
            each = (segments[top + one] * np.roll(segments[other], lag, axis=2)).sum(axis=2)
            clear = abs(each.sum(axis=1)) > CLEAR_DELAY * np.linalg.norm(each, axis=1)
            np.add.at(totals, top + one, clear * peaks[one, other] ** 2)
    return totals


def are_drifts(samples: WhitenedSamples, filters: Float64) -> Array:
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
