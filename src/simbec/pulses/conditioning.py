"""Making a recording fit for work on pulses: gaps, dead leads, the band, hum and the scale."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float32, Float64, to_numpy
from simbec.basics.segments import NO_BREAKS, segment_edges, spread_rows
from simbec.inputs.recording import Recording
from simbec.preparing.filtering import Filter
from simbec.pulses import tuning
from simbec.pulses.presets import Preset

SCALE_ROWS = 4000


class Conditioned(NamedTuple):
    values: Float32
    """Samples x live channels, each over its scale, and NaN where a value is missing."""
    live: Array
    """The numbers of the channels that hold a signal."""
    scales: Float64
    rate: float
    stride: int


def with_gaps_marked(recording: Recording, preset: Preset) -> Float64:
    """A copy that is NaN where a value is infinite, is masked, or comes from a lead that is off.

    A hole that is too short to hide a pulse is bridged. Some devices leave one at each tall peak.
    """
    assert recording.rate
    values = np.array(to_numpy(recording.data), float, order="F")
    values[np.isinf(values)] = np.nan
    if recording.mask is not None:
        values[~recording.mask] = np.nan
    still = max(8, round(tuning.STILL_SECONDS * recording.rate))
    for channel in values.T:
        # Any still stretch holds two of these samples, and most leads have none.
        if (np.diff(channel[:: still // 2]) == 0).any():
            channel[_run_lengths(channel) >= still] = np.nan
        if (holes := np.isnan(channel)).any() and not holes.all():
            short = np.flatnonzero(
                holes & (_run_lengths(holes) <= preset.separation * recording.rate / 2)
            )
            channel[short] = np.interp(short, np.flatnonzero(~holes), channel[~holes])
    return values


def _run_lengths(values: Array) -> Array:
    """For each value, the length of the run of equal ones that it lies in."""
    lengths = np.diff(np.flatnonzero(np.r_[True, values[1:] != values[:-1], True]))
    return lengths.repeat(lengths)


def band_passed(values: Float64, rate: float, band: tuple[float, float], breaks: Array) -> Array:
    highest = band[1] / rate if band[1] < rate / 2 else math.inf
    plan = Filter(band[0] / rate, highest, segment_edges(breaks, len(values)), NO_BREAKS)
    return plan.applied(values, np.zeros(values.shape[1]))


def conditioned(
    values: Float64, recording: Recording, band: tuple[float, float], stride: int, hum: float
) -> Conditioned:
    """Every `stride`-th of the values within a band, with no mains hum up to `hum` Hz."""
    assert recording.rate
    rate = recording.rate / stride
    values = band_passed(values, recording.rate, band, recording.breaks)[::stride]
    sizes = np.sort(abs(values[spread_rows(np.array([0, len(values)]), SCALE_ROWS)[0]]), axis=0)
    medians = sizes[np.isfinite(sizes).sum(axis=0) // 2, np.arange(sizes.shape[1])]
    live = np.flatnonzero(medians > 0)
    scaled = (values.T[live] / medians[live, None]).astype(np.float32)
    return Conditioned(without_hum(scaled, rate, hum).T, live, medians[live], rate, stride)


def without_hum(channels: Float32, rate: float, highest: float) -> Float32:
    """Cut each line of the mains down to the level beside it, in the channels x samples given.

    A line is measured along the combinations of channels that hold it, since hum that is lost in
    each lead's noise can still rule a quiet combination.
    """
    if not len(channels):
        return channels
    gaps, n_samples = np.isnan(channels), channels.shape[1]
    length = scipy.fft.next_fast_len(n_samples, real=True)
    spectra = scipy.fft.dct(np.where(gaps, 0, channels), n=length)
    per_hz = 2 * length / rate
    width, is_changed = max(2, round(tuning.HUM_WIDTH * per_hz)), False
    for line in (n * mains for mains in tuning.MAINS for n in range(1, int(highest // mains) + 1)):
        if (centre := round(line * per_hz)) + width > length:
            continue
        near = spectra[:, centre - width : centre + width]
        # A covariance needs several frequencies for each channel.
        reach = width + max(3 * width, 2 * len(channels))
        below, above = (
            spectra[:, max(centre - reach, 0) : centre - width],
            spectra[:, centre + width : centre + reach],
        )
        beside = np.hstack([below, above], dtype=float)
        floor = beside @ beside.T / beside.shape[1]
        floor += np.diag(1e-6 * floor.diagonal() + 1e-20)
        ratios, axes = scipy.linalg.eigh(np.float64(near) @ near.T / near.shape[1], floor)
        chance = (1 + (len(floor) / near.shape[1]) ** 0.5) ** 2
        if len((axes := axes[:, ratios > tuning.HUM_RATIO * chance / 2]).T):
            lines = axes.T @ near
            power = scipy.ndimage.uniform_filter1d(lines**2, max(width // 3, 3))
            near -= floor @ axes @ (lines * (1 - tuning.HUM_RATIO / power.clip(tuning.HUM_RATIO)))
            is_changed = True
    if not is_changed:
        return channels
    return np.where(gaps, np.nan, scipy.fft.idct(spectra, overwrite_x=True)[:, :n_samples])
