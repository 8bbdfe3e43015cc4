"""A high-pass or band-pass copy of a recording, to fit on."""

import math

import numpy as np
import scipy

from simbec.arrays import Array, Float64
from simbec.backends import open_recording
from simbec.inputs.recording import Recording
from simbec.preparing.memory import check_room
from simbec.preparing.preparation import prepare

ORDER = 4
CHANNELS_AT_ONCE = 8


def check_band(low: float | None, high: float | None, rate: float | None) -> float:
    """The rate, which must be known."""
    if not rate:
        raise ValueError("A filter needs the sampling rate, which the file lacks. Give --rate.")
    if (low or 0) >= (high or rate / 2) or (high or 0) >= rate / 2:
        raise ValueError(
            f"--highpass must be below --lowpass, and both below half the rate, {rate / 2:g} Hz."
        )
    return rate


def filtered(
    given: Recording, rate: float, low: float | None, high: float | None, epoch_length: int | None
) -> Recording:
    """With no delay, and with each channel's mean kept, so that a fit suits the original too.

    The gain is that of a Butterworth filter run both ways. It acts on the cosine transform, which
    mirrors each end. Gaps, glitches and masked spans are bridged for the filter and put back
    afterwards, since otherwise they would ring into good samples.
    """
    data = given.data
    length = epoch_length or data.shape[0]
    # A length with a large prime factor would take several times as long.
    padded = scipy.fft.next_fast_len(length, real=True)
    frequencies = np.arange(1, padded) * rate / (2 * padded)
    gain = 1 / (1 + ((low or 0) / frequencies) ** (2 * ORDER))
    gain = np.r_[0.0 if low else 1.0, gain / (1 + (frequencies / (high or np.inf)) ** (2 * ORDER))]

    bad, rounding = _survey(given)
    good = np.delete(np.arange(data.shape[0]), bad)
    check_room(
        8 * math.prod(data.shape), "A filtered copy is held in memory, so filter the file first."
    )
    result = np.empty(data.shape, order="F")
    for first in range(0, data.shape[1], CHANNELS_AT_ONCE):
        channels = np.array(data[:, first : first + CHANNELS_AT_ONCE].T, float, order="C")
        # Any level near the mean serves as the zero, and this one keeps a flat channel flat.
        level = channels[:, good[:1]]
        channels -= level
        faults = channels[:, bad]
        for channel in channels if len(bad) else ():
            channel[bad] = np.interp(bad, good, channel[good])
        faults -= channels[:, bad]
        mean = channels.mean(axis=1, keepdims=True)
        channels -= mean
        epochs = channels.reshape(len(channels), -1, length)
        spectra = np.pad(epochs, ((0, 0), (0, 0), (0, padded - length)), "symmetric")
        spectra = scipy.fft.dct(spectra, overwrite_x=True, workers=-1)
        spectra *= gain
        epochs[...] = scipy.fft.idct(spectra, overwrite_x=True, workers=-1)[..., :length]
        channels[:, bad] += faults
        np.add(channels, mean + level, out=result[:, first : first + CHANNELS_AT_ONCE].T)
    # Rounding errors are white, so this share of them passes.
    return given._replace(data=result, rounding=rounding * np.sqrt(np.mean(gain**2)))


def _survey(given: Recording) -> tuple[Array, Float64]:
    """The rows that a fit would leave out, and the channels' rounding errors."""
    with open_recording(given.data) as whole:
        prepared = prepare(whole, given, None, 0)
    return prepared.dropped, prepared.rounding
