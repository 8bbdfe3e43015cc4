"""The heart's beats in EEG or MEG, from its sources and any ECG lead."""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import NO_BREAKS
from simbec.inputs.recording import Recording
from simbec.labels.clues import Clues
from simbec.pulses.decomposing import plain_times
from simbec.pulses.presets import HEARTS
from simbec.pulses.trains import distances, shared_pulses

# Most recordings show a heart plainly or not at all, so a short search will do.
PRESET = HEARTS._replace(most_trains=1, starts=8, patterned_starts=6, patience=2, detections=3)
CANDIDATES, MOST_HEARTS = 20, 2
# A train with more than this share of its beats in step with another is the same heart.
IN_STEP = 0.6
# Beats that fill less than this share of the time are sought once more.
WHOLE = 0.9
# In Hz and seconds: where a QRS complex stands out from a blink, and a heart's usual intervals.
QRS_BAND, INTERVALS = (8, 40), (0.35, 1.6)
JUDGED_SECONDS = 120
# A response to a regular stimulus is a train too. A heart's intervals vary by more than this share,
# and under this share of its beats follow events within this time of the usual delay.
LEAST_VARIATION, MOST_LOCKED, LOCKED_SECONDS = 0.005, 0.6, 0.03
# It also makes up this share of some source, in a part with a mean frequency above this.
LEAST_SHARE, LEAST_FREQUENCY = 0.04, 10


class Beats(NamedTuple):
    trains: list[Array]
    """The beats of each heart. A second one may be a carer's, or the mother's beside her child."""
    shares: Float64
    """The share of each source's variance that repeats with the beats."""
    per_minute: Float64
    """For each source, the rate of the heart that it follows most."""


def find_beats(sources: Array, clues: Clues) -> Beats:
    assert clues.rate
    rate, count = clues.rate, sources.shape[1]
    found = Beats([], np.zeros(count), np.full(count, np.nan))
    if rate < PRESET.lowest_rate or len(sources) < 3 * PRESET.shortest_recording * rate:
        return found
    leads = [lead.values for lead in clues.leads if lead.label == "heart"]
    scores = _periodicity(sources[: round(JUDGED_SECONDS * rate)], rate)
    order = np.argsort(-scores)
    if leads and len(times := _searched(leads, clues)):
        found = _with(found, times, sources, rate)
    for _ in range(MOST_HEARTS - len(found.trains)):
        # One of the likeliest sources calls for a search as long as no heart explains it.
        free = order[found.shares[order] < LEAST_SHARE][:CANDIDATES]
        if not len(free) or scores[free[0]] < scores.max() / 2:
            break
        if not len(times := _among(sources[:, free], clues)):
            break
        if found.trains:
            fewer, more = sorted([times, found.trains[0]], key=len)
            reach, tolerance = round(np.median(np.diff(more))), round(PRESET.tolerance * rate)
            if shared_pulses(fewer, more, reach, tolerance) > IN_STEP:
                found, times = found._replace(trains=[]), more
        found = _with(found, times, sources, rate)
    return found


def _with(found: Beats, times: Array, sources: Array, rate: float) -> Beats:
    shares, pace = _locked(sources, times, rate)[0], 60 * rate / np.median(np.diff(times))
    paces = np.where(shares >= found.shares, pace, found.per_minute)
    return Beats([*found.trains, times], np.maximum(found.shares, shares), paces)


def _among(sources: Array, clues: Clues) -> Array:
    """A train in these sources that is a heart's and no response to a stimulus, or none."""
    assert clues.rate
    if not len(times := _searched(list(sources.T), clues)):
        return times
    shares, frequencies = _locked(sources, times, clues.rate)
    if len(times) * np.median(np.diff(times)) < WHOLE * len(sources):
        # Even some of the beats show which sources hold the sharp part of them.
        sharpest = np.argsort(-shares * frequencies)[: CANDIDATES // 2]
        times = max(times, _searched(list(sources.T[sharpest]), clues), key=len)
        shares, frequencies = _locked(sources, times, clues.rate)
    is_sharp = (frequencies[shares > LEAST_SHARE] > LEAST_FREQUENCY).any()
    return times if is_sharp and not _follows_events(times, clues.events, clues.rate) else NO_BREAKS


def _searched(columns: list[Array], clues: Clues) -> Array:
    recording = Recording(np.transpose(columns), None, clues.mask, (), clues.rate, clues.breaks)
    return plain_times(recording, PRESET)


def _periodicity(sources: Array, rate: float) -> Array:
    """How well each source's sharp events repeat at an interval that a heart has."""
    length = scipy.fft.next_fast_len(len(sources), real=True)
    hertz = np.fft.rfftfreq(length, 1 / rate)
    spectra = scipy.fft.rfft(np.nan_to_num(sources.T.astype(np.float32)), length)
    energy = scipy.fft.irfft(spectra * ((hertz > QRS_BAND[0]) & (hertz < QRS_BAND[1])), length) ** 2
    energy = np.minimum(energy, np.quantile(energy[:, ::7], 0.99, axis=1, keepdims=True))
    # Bursts come and go more slowly than a heart beats, and a rhythm's own ripple is faster.
    power = abs(scipy.fft.rfft(energy)) ** 2 * ((hertz > 0.7) & (hertz < 8))
    repeats = scipy.fft.irfft(power, length)[:, slice(*np.multiply(INTERVALS, rate).astype(int))]
    return repeats.max(axis=1) / (energy.mean(axis=1) ** 2 + 1e-30)


def _locked(sources: Array, times: Array, rate: float) -> tuple[Float64, Float64]:
    """Each source's share of variance that repeats with the beats, and that part's frequency."""
    cycle = int(np.median(np.diff(times)))
    offsets = np.arange(cycle) - cycle // 3
    times = times[(times + offsets[0] >= 0) & (times + offsets[-1] < len(sources))]
    windows = np.nan_to_num(sources[times[:: 1 + len(times) // 400, None] + offsets])
    # Noise is not shared between the odd and the even beats, so it adds nothing to their product.
    odd, even = (
        half.mean(axis=0) - half.mean(axis=(0, 1)) for half in (windows[::2], windows[1::2])
    )
    repeated = (odd * even).mean(axis=0).clip(1e-30)
    slopes = (np.diff(odd, axis=0) * np.diff(even, axis=0)).mean(axis=0).clip(0)
    shares = repeated / (windows.var(axis=(0, 1)) + 1e-30)
    return shares.clip(0, 1), np.sqrt(slopes / repeated) * rate / (2 * np.pi)


def _follows_events(times: Array, events: Array, rate: float) -> bool:
    intervals = np.diff(times)
    if np.ptp(np.quantile(intervals, [0.1, 0.9])) <= max(LEAST_VARIATION * np.median(intervals), 1):
        return True
    if len(events) < MOST_LOCKED * len(times):
        return False
    delay = np.median(times - events[(events.searchsorted(times) - 1).clip(0)])
    return bool(np.mean(distances(times - delay, events) < LOCKED_SECONDS * rate) > MOST_LOCKED)
