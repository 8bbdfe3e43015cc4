"""What is measured of each source for its label: its spectrum, its events and its pattern."""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64, Matrix, to_numpy
from simbec.basics.spectra import window_spectra
from simbec.inputs.positions import directions, find_positions
from simbec.inputs.recording import Recording
from simbec.labels.beats import find_beats
from simbec.labels.clues import Clues
from simbec.pulses.conditioning import band_passed
from simbec.pulses.tuning import MAINS

WINDOW_SECONDS = 2
# Events and beats are judged on this many seconds from the middle of a long recording.
JUDGED_SECONDS = 300
# In Hz.
SLOW, EYE_BAND, MIDDLE, FAST, RHYTHMS = 5, (1, 10), (7, 16), (25, 70), (4, 30)
LINE_WIDTH = 1.5
# A blink lasts this long at half its height, and is this many robust deviations tall.
BLINK_SECONDS, BLINK_HEIGHT = (0.06, 0.5), 4
# From the middle of the head to between the eyes.
EYES = np.array([0, 0.95, -0.31])
# And to the outer corner of each.
TEMPLES, FEWEST_FOR_GAZE = np.array([[0.63, 0.71, -0.31], [-0.63, 0.71, -0.31]]), 12


class Features(NamedTuple):
    """One value a source. NaN means that the recording cannot tell."""

    slow: Float64
    """The share of the power that lies below `SLOW`."""
    tilt_db: Float64
    """The spectrum's level in `FAST` over that in `MIDDLE`, without any mains."""
    bursts_db: Float64
    """The mean of the power in `FAST` over its median in time."""
    line: Float64
    """The share of the power that stands in the lines of the mains."""
    line_hz: Float64
    peak_db: Float64
    """How far the spectrum rises above a straight fit, within `RHYTHMS`."""
    peak_hz: Float64
    blinks: Float64
    """The number of events that are shaped like a blink."""
    blink_share: Float64
    """The share of the slow variance that lies in them."""
    eog: Float64
    """The largest correlation with an EOG lead."""
    heart: Float64
    """The share of the variance that repeats with the heart's beats."""
    per_minute: Float64
    front: Float64
    """The cosine between the eyes and where the pattern is strongest."""
    gaze: Float64
    """The pattern's correlation with that of a look to the side."""
    focus: Float64
    """The share of the pattern's energy that lies in its peak channel."""
    peak_channel: Array
    size: Float64
    """The share of the peak channel's variance that the source explains."""


def measure(
    sources: Matrix, patterns: Float64, deviation: Float64, clues: Clues
) -> tuple[Features, list[Array] | None]:
    """It also gives the heart's beats, unless only a part of the recording was searched."""
    assert clues.rate
    length = round(JUDGED_SECONDS * clues.rate)
    fields = _of_spectra(sources, clues)
    # Hum can be most of a channel's variance, and says nothing of how large the rest is.
    variances = np.maximum(
        deviation**2 - patterns**2 @ fields["line"].clip(0, 1), deviation**2 / 1e3
    )
    fields |= _of_patterns(patterns, np.sqrt(variances), clues)
    start = max(0, (sources.shape[0] - length) // 2)
    rows = slice(start, start + length)
    values = np.array(to_numpy(sources[rows]), float)
    clues = clues._replace(
        breaks=clues.breaks - start,
        events=clues.events - start,
        mask=None if clues.mask is None else clues.mask[rows],
        leads=[lead._replace(values=lead.values[rows]) for lead in clues.leads],
    )
    if clues.mask is not None and clues.mask.any():
        values[~clues.mask] = np.nan
    trains, fields["heart"], fields["per_minute"] = find_beats(values, clues)
    features = Features(**fields, **_of_eyes(values, clues))
    return features, trains if len(values) == sources.shape[0] else None


def _of_spectra(sources: Matrix, clues: Clues) -> dict[str, Array]:
    assert clues.rate
    length = round(WINDOW_SECONDS * clues.rate)

    def peek(rows: Array) -> Float64:
        values = Recording(sources).peek(rows)
        return values if clues.mask is None else np.where(clues.mask[rows, None], values, np.nan)

    cycles, windows = window_spectra(peek, sources.shape[0], length, clues.breaks)
    hertz, power = cycles * clues.rate, windows.mean(axis=0)
    total, unknown = power[hertz >= 1].sum(axis=0), np.full(power.shape[1], np.nan)

    def within(low: float, high: float) -> Array:
        return (hertz >= low) & (hertz <= high)

    lines, is_mains = np.zeros((len(MAINS), power.shape[1])), np.zeros(len(hertz), bool)
    for row, mains in zip(lines, MAINS, strict=True):
        for centre in np.arange(mains, hertz[-1], mains):
            near = abs(hertz - centre) <= max(LINE_WIDTH, 1.5 * hertz[0])
            beside = (abs(hertz - centre) <= 3 * max(LINE_WIDTH, 1.5 * hertz[0])) & ~near
            if beside.any():
                row += (power[near] - np.median(power[beside], axis=0)).sum(axis=0).clip(0)
            is_mains |= near
    fields = {"slow": power[within(1, SLOW)].sum(axis=0) / total, "line": lines.max(axis=0) / total}
    fields["line_hz"] = np.take(MAINS, lines.argmax(axis=0))

    # What a low-pass has emptied in every source says nothing of any.
    level, middle = np.median(power / total, axis=1), within(*MIDDLE)
    fast = within(FAST[0], min(FAST[1], 0.45 * clues.rate)) & ~is_mains
    fast &= level > 0.2 * level[fast][:1].sum()
    fields["tilt_db"] = fields["bursts_db"] = fields["peak_db"] = fields["peak_hz"] = unknown
    if fast.any() and middle.any():
        levels = np.median(power[fast], axis=0) / np.median(power[middle], axis=0)
        course = windows[:, fast].sum(axis=1)
        fields["tilt_db"] = 10 * np.log10(levels)
        fields["bursts_db"] = 10 * np.log10(course.mean(axis=0) / np.median(course, axis=0))
    if (fitted := within(2, min(40, hertz[fast].max(initial=30)))).sum() > 8:
        width = max(1, round(1.5 / hertz[0]))
        logs = 10 * np.log10(scipy.ndimage.uniform_filter1d(power, width, axis=0).clip(1e-300))
        terms = np.c_[np.ones(len(hertz)), np.log(hertz)]
        # The second fit is of the lower values only, so that a peak does not lift its own floor.
        floor = logs
        for _ in range(2):
            floor = terms @ np.linalg.lstsq(terms[fitted], np.minimum(logs, floor)[fitted])[0]
        rises, centres = logs - floor, hertz[within(*RHYTHMS)]
        # A rhythm also stands above the spectrum on both sides of it, as a slope does not.
        sides = [
            [
                rises[within(low, high)].min(axis=0)
                for low, high in ((each / 1.7, each), (each, 1.7 * each))
            ]
            for each in centres
        ]
        rises = rises[within(*RHYTHMS)] - np.max(sides, axis=1).clip(0)
        fields["peak_db"], fields["peak_hz"] = rises.max(axis=0), centres[rises.argmax(axis=0)]
    return fields


def _of_patterns(patterns: Float64, deviation: Float64, clues: Clues) -> dict[str, Array]:
    # Each type of sensor has its own unit. Within a type, a loud channel is loud for a reason.
    kinds = np.array(clues.info.get_channel_types() if clues.info else [""] * len(patterns))
    scaled = patterns.copy()
    for kind in set(kinds):
        scaled[kinds == kind] /= np.median(deviation[kinds == kind]) or 1
    # What all channels share comes from the reference. A few channels cannot tell that apart.
    scaled -= np.median(scaled, axis=0) * (len(scaled) > 8)
    energy, peaks = scaled**2 + 1e-300, abs(scaled).argmax(axis=0)
    fields = {"focus": energy.max(axis=0) / energy.sum(axis=0), "peak_channel": peaks}
    fields["size"] = (patterns[peaks, np.arange(len(peaks))] / deviation[peaks].clip(1e-300)) ** 2
    fields["front"] = fields["gaze"] = np.full(len(peaks), np.nan)
    if (positions := find_positions(clues.info, clues.names)) is not None:
        bearings = directions(positions)
        nearness = bearings @ EYES
        by_eyes = [lead.name for lead in clues.leads if lead.label == "eye"]
        nearness[np.isin(clues.names or [""] * len(nearness), by_eyes)] = 1
        weights = (energy / energy.max(axis=0))[np.isfinite(nearness)] ** 2
        fields["front"] = nearness[np.isfinite(nearness)] @ weights / weights.sum(axis=0).clip(1e-9)
        if (known := np.isfinite(positions).all(axis=1)).sum() >= FEWEST_FOR_GAZE:
            look = np.exp((bearings[known] @ TEMPLES.T - 1) / 0.3) @ [1, -1]
            look, own = look - look.mean(), scaled[known] - scaled[known].mean(axis=0)
            sizes = np.linalg.norm(look) * np.linalg.norm(own, axis=0)
            fields["gaze"] = abs(look @ own) / sizes.clip(1e-300)
    return fields


def _of_eyes(values: Float64, clues: Clues) -> dict[str, Array]:
    assert clues.rate
    leads, count = [lead.values for lead in clues.leads if lead.label == "eye"], values.shape[1]
    both = np.column_stack([values, *leads])
    both[np.isnan(values[:, 0])] = np.nan
    both = band_passed(both, clues.rate, EYE_BAND, clues.breaks)
    both = np.nan_to_num(both, False, 0, 0, 0)
    both /= both.std(axis=0).clip(1e-300)
    slow, eog = both[:, :count], abs(both[:, count:].T @ both[:, :count]) / len(both)
    blinks, shares = np.zeros(count), np.zeros(count)
    skews = np.einsum("ij,ij,ij->j", slow, slow, slow) / len(slow)
    for number in np.flatnonzero(abs(skews) > 1):
        trace = slow[:, number] * np.sign(skews[number])
        height = BLINK_HEIGHT * 1.48 * np.median(abs(trace - np.median(trace)))
        reach = round(0.4 * clues.rate)
        is_top = trace == scipy.ndimage.maximum_filter1d(trace, 2 * reach + 1)
        peaks = np.flatnonzero(is_top & (trace > height))
        windows = trace[(peaks[:, None] + np.arange(-reach, reach)).clip(0, len(trace) - 1)]
        feet = np.maximum(windows[:, :reach].min(axis=1), windows[:, reach:].min(axis=1))
        widths = (windows > (feet + trace[peaks])[:, None] / 2).sum(axis=1) / clues.rate
        is_shaped = (widths >= BLINK_SECONDS[0]) & (widths <= BLINK_SECONDS[1])
        peaks = peaks[is_shaped & (trace[peaks] - feet > height)]
        near = np.unique((peaks[:, None] + np.arange(-reach, reach)).clip(0, len(trace) - 1))
        blinks[number], shares[number] = len(peaks), (trace[near] ** 2).sum() / len(trace)
    unknown = np.full(count, np.nan)
    return {"blinks": blinks, "blink_share": shares, "eog": eog.max(axis=0) if leads else unknown}
