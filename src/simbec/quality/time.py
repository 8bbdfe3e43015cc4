"""Signs in time that an output is no clean source: delayed copies of others, and drift."""

import numpy as np
import scipy

from simbec.backends import WhitenedSamples, algebra
from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import spread_rows, unbroken_starts, usual_length
from simbec.quality.tuning import (
    CLEAR_DELAY,
    FEWEST_DRIFT_ROWS,
    LARGEST_CHANGE,
    LONGEST_WINDOW,
    MOST_DRIFT_ROWS,
    MOST_SPARE,
    REPEATING,
    ROWS_AT_ONCE,
    SHORTEST_STEP,
    SHORTEST_WINDOW,
    SMALLEST_CORRELATION,
    WINDOWS,
)
from simbec.solvers.stiefel import complement


def delayed_leakage(samples: WhitenedSamples, filters: Float64) -> Float64:
    """For each output, the sum of its squared lagged correlations with the others.

    Each pair counts once, at its best lag, and only if that is clear across windows of the
    recording. Independent sources have none, however they are mixed at lag zero.
    """
    n_outputs, length = len(filters), min(LONGEST_WINDOW, samples.n_samples // WINDOWS)
    if len(samples.breaks):
        length = min(length, usual_length(samples.breaks, samples.n_samples))
    if length < SHORTEST_WINDOW:
        return np.zeros(n_outputs)
    if 0 < samples.rank - n_outputs <= MOST_SPARE:
        filters = np.vstack([filters, complement(filters)])
    starts = np.arange(WINDOWS) * (samples.n_samples - length) // (WINDOWS - 1)
    if len(samples.breaks):
        starts = unbroken_starts(starts, length, samples.breaks, samples.n_samples)
    if not len(starts):
        return np.zeros(n_outputs)
    rows = np.add.outer(starts, np.arange(length)).ravel()
    outputs = algebra.product(filters, samples.peek(rows).T)
    windows = outputs.reshape(len(filters), len(starts), length).astype(np.float32)
    # Each window gets an equal say, so that one burst cannot decide.
    windows -= windows.mean(axis=2, keepdims=True)
    windows /= np.sqrt(np.einsum("isl,isl->is", windows, windows))[..., None] + 1e-12

    spectra = np.ascontiguousarray(scipy.fft.rfft(windows).transpose(2, 0, 1))
    totals = np.zeros(n_outputs)
    conjugates = spectra.conj().mT

    def add_lags(some: slice) -> None:
        top, cross = some.start, spectra[:, some] @ conjugates
        lagged = abs(scipy.fft.irfft(cross, length, axis=0)) / len(starts)
        peaks = lagged.max(axis=0)
        # A plain leak peaks at lag zero.
        first, second = np.nonzero(peaks > np.maximum(SMALLEST_CORRELATION, 2 * lagged[0]))
        lags = lagged[:, first, second].argmax(axis=0)
        for lag in np.unique(lags):
            one, other = first[lags == lag], second[lags == lag]
            each = (windows[top + one] * np.roll(windows[other], lag, axis=2)).sum(axis=2)
            clear = abs(each.sum(axis=1)) > CLEAR_DELAY * np.linalg.norm(each, axis=1)
            np.add.at(totals, top + one, clear * peaks[one, other] ** 2)

    # SciPy's BLAS is slow to load, and only a job needs to know its threads.
    from simbec.backends.cpu.threads import MOVE_WORK, blocks, team

    with team() as threads:
        work = MOVE_WORK * length * len(filters)
        threads.run(lambda share: [*map(add_lags, blocks(share, ROWS_AT_ONCE))], n_outputs, work)
    return totals


def are_drifts(samples: WhitenedSamples, filters: Float64) -> Array:
    """Such an output has a few independent values, so its histogram is no sign of a source."""
    count = min(MOST_DRIFT_ROWS, samples.n_samples // SHORTEST_STEP)
    if count < FEWEST_DRIFT_ROWS:
        return np.zeros(len(filters), bool)
    rows = spread_rows(np.array([0, samples.n_samples]), count)[0]
    outputs = filters @ samples.peek(rows if samples.places is None else samples.places[rows]).T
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
