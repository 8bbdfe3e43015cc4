"""Welch's estimate of a spectrum, from windows that cross no break."""

from collections.abc import Callable

import numpy as np

from simbec.basics.arrays import Array
from simbec.basics.segments import segment_edges, unbroken_starts

MOST_WINDOWS = 200


def window_spectra(
    peek: Callable[[Array], Array], n_samples: int, length: int, breaks: Array
) -> tuple[Array, Array]:
    """The frequencies above zero in cycles a sample, and windows x frequencies x columns of power.

    `peek` gives the values of some rows. The windows are spread over the recording, and are
    shortened if its segments are. One with a gap is left out.
    """
    longest = int(np.diff(segment_edges(breaks, n_samples)).max())
    length = min(max(min(length, n_samples // 4, longest), 4), n_samples)
    starts = np.linspace(0, n_samples - length, min(MOST_WINDOWS, 2 * n_samples // length))
    if not len(unbroken := unbroken_starts(starts.astype(int), length, breaks, n_samples)):
        unbroken = starts.astype(int)
    windows = np.atleast_3d(peek(unbroken[:, None] + np.arange(length)))
    whole = np.isfinite(windows).all(axis=(1, 2))
    windows = windows[whole] if whole.any() else np.nan_to_num(windows, True, 0, 0, 0)
    windows = (windows - windows.mean(axis=1, keepdims=True)) * np.hanning(length + 2)[1:-1, None]
    spectra = np.fft.rfft(windows, axis=1)[:, 1:]
    return np.fft.rfftfreq(length)[1:], spectra.real**2 + spectra.imag**2 + 1e-300
