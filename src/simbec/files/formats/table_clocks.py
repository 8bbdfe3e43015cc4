"""A table's sampling rate and its breaks in time, from its title and its time stamps."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.inputs.roles import words

_FIGURE = r"(\d+(?:\.\d+|,\d+(?= ?[a-z]))?(?:e[-+]?\d+)?)"
_BETWEEN = r"""(?: ?[(\[]\w+[)\]]| in \w+)?["'\s:=,;]+(?:of |at |eeg_)?"""
STATED_RATE = re.compile(
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bsampling(?=:)|\bsampled(?= at)|^\W*rate"
    rf"|\b(?:fs|sfreq|srate)(?= ?[:=])){_BETWEEN}{_FIGURE}(?: ?k?hz)?"
    rf"|{_FIGURE} ?(?:samples(?:/| per )s|sps\b|k?hz sampl)",
    re.IGNORECASE,
)
STATED_STEP = re.compile(
    # PhysioNet's exports give the step alone, as the unit of their first column.
    rf"(?:(?:^\W*|sampl\w*[ _]?)(?:interval|period){_BETWEEN}|^'(?=[\d.]+ sec'))"
    rf"{_FIGURE} ?([muµ]?s)(?:ec\w*)?\b",
    re.IGNORECASE,
)
TIME_NAME = re.compile(r"(.* )?(date)?time ?(stamp|series)?s?( .*)?|t( \w?s)?|m?s|sec(ond)?s?")
SECONDS = {
    r"s|secs?|seconds?": 1.0,
    r"ms|msec|milliseconds?": 1e-3,
    r"[uµμ]s|microseconds?": 1e-6,
    r"ns|nanoseconds?": 1e-9,
    r"min|minutes?": 60.0,
}
TIME_OF_DAY = r"(?<![\d:])(?:(\d+):)?(\d\d?):(\d\d)(?:[.,:](\d+))?"
# Steps of a clock with no unit are seconds if they are this short. Milliseconds would be absurd.
LONGEST_BARE_STEP = 0.05
# The seconds since 1970 of this century's recordings, and their days as spreadsheets count them.
UNIX_SECONDS, SPREADSHEET_DAYS = (9e8, 4e9), (36_000, 73_000)
# Clocks start again after an hour, a half or a whole day, or when their integer is full.
WRAPS = [3600, 43_200, 86_400, *(2**n * unit for n in (16, 24, 31, 32) for unit in (1, 1e-3, 1e-6))]
# These are also usual lengths of a run, so they are wraps only in a clock that did not start at 0.
ROUND_WRAPS = [1, 60, 1000, 60_000]
# To cut a recording at every lost sample or two would do more harm than the loss.
SHORTEST_JUMP = 2.5
# Stamps that come in packets or late are back on time within this many.
CATCHING_UP = 512


class Clock(NamedTuple):
    rate: float | None
    breaks: Array


def stated_rates(lines: Iterable[str], decimal: str) -> list[float]:
    rates = []
    for line in lines:
        for found in STATED_RATE.finditer(line):
            scale = 1000 if "khz" in found[0].lower() else 1
            rates.append(scale * _figure(found[1] or found[2], decimal))
        for step, unit in STATED_STEP.findall(line):
            if seconds := _figure(step, decimal) * (_seconds(unit) or 0):
                rates.append(float(f"{1 / seconds:.7g}"))
    return [rate for rate in dict.fromkeys(rates) if rate > 0]


def is_time(name: str, unit: str, values: Float64) -> bool:
    """Whether a column that is not a signal holds time stamps.

    With no name, it must hold fractions or Unix times, since other whole numbers are a counter.
    """
    if name:
        return bool(TIME_NAME.fullmatch(words(name)) or _seconds(unit))
    present = values[np.isfinite(values)]
    return bool(_unix_unit(present) or (present != present.round()).any())


def with_milliseconds(seconds: Float64, unit: str, beside: Float64 | None) -> Float64:
    """Add the column `beside`, whose unit is `unit`, if it holds the stamps' milliseconds."""
    if beside is None or _seconds(unit) != 1e-3 or (seconds % 1 > 0).any():
        return seconds
    return seconds if ((beside < 0) | (beside >= 1000)).any() else seconds + beside / 1000


def seconds_of_day(cells: Any) -> Float64 | None:
    """Parse times of day as seconds. Dates are ignored, so no order of day and month is guessed."""
    first = cells.dropna().head(5)
    if first.empty or not (found := [re.search(TIME_OF_DAY, cell) for cell in first])[-1]:
        return None
    # With no fraction, 10:30 may be minutes and seconds. After a date it is not.
    minutes = not any(each and (each[1] or each[4]) for each in found)
    if minutes and not found[-1].start():
        return None
    parts = cells.str.extract(TIME_OF_DAY)
    parts[3] = "0." + parts[3]
    hour, minute, second, fraction = parts.astype(float).to_numpy().T
    seconds = 3600 * np.nan_to_num(hour) + 60 * minute + second + np.nan_to_num(fraction)
    return 60 * seconds if minutes else seconds


def read_clock(stamps: Float64, unit: str) -> Clock | None:
    """Find the rate and the breaks from time stamps, or give None if they do not advance."""
    rows = np.flatnonzero(np.isfinite(stamps))
    # Rows that share a stamp are one packet, or a coarse clock's tick. The first may be a part.
    changed = np.diff(stamps[rows]) != 0
    rows = rows[np.r_[changed[:1], changed]] if len(rows) > 1 else rows
    counts, steps = np.diff(rows), np.diff(stamps[rows])
    if np.count_nonzero(steps > 0) < 2:
        return None
    steps = _unwrapped(steps, stamps[rows[0]])
    step, window = _usual_step(steps, counts)
    if step <= 0:
        return None
    errors = steps - step * counts
    jitter = float(np.percentile(abs(errors), 90 if window < CATCHING_UP else 99, method="lower"))
    jumps = _jumps(errors, max(SHORTEST_JUMP * step, 2 * jitter), window)
    span, rate = steps[~jumps].sum(), None
    if span > 0 and (size := _seconds(unit) or _bare_unit(stamps[rows], step)):
        rate = 1 / (size * _slope(rows, np.r_[0, np.cumsum(steps)], np.r_[0, np.cumsum(jumps)]))
        # The stamps' rounding and jitter leave room for the whole number that the device meant.
        doubt = rate * min(1e-3, jitter * (1 + jumps.sum()) / span)
        rate = float(round(rate) if abs(rate - round(rate)) <= doubt else f"{rate:.6g}")
    return Clock(rate, rows[1:][jumps])


def _figure(text: str, decimal: str) -> float:
    grouped = decimal == "." and re.fullmatch(r"[1-9]\d?,\d00", text)
    return float(text.replace(",", "" if grouped else "."))


def _seconds(unit: str) -> float | None:
    return next((size for word, size in SECONDS.items() if re.fullmatch(word, unit.lower())), None)


def _unix_unit(stamps: Float64) -> float | None:
    low, high = UNIX_SECONDS
    sizes = (1, 1e-3, 1e-6, 1e-9) if len(stamps) else ()
    return next((size for size in sizes if low < np.median(stamps) * size < high), None)


def _bare_unit(stamps: Float64, step: float) -> float | None:
    if SPREADSHEET_DAYS[0] < stamps[0] < SPREADSHEET_DAYS[1] and step * 86_400 < 1:
        return 86_400
    return _unix_unit(stamps) or (1 if step < LONGEST_BARE_STEP else None)


def _unwrapped(steps: Float64, start: float) -> Float64:
    longest = 2 * np.percentile(steps[steps > 0], 99, method="lower")
    for period in WRAPS + ROUND_WRAPS * bool(start > longest):
        wraps = (steps < -period / 2) & (steps + period >= 0) & (steps + period <= longest)
        steps = np.where(wraps, steps + period, steps)
    return steps


def _usual_step(steps: Float64, counts: Array) -> tuple[float, int]:
    """The time from row to row, and over how many stamps a jump must last."""
    paces = steps / counts
    usual = np.median(paces)
    steady = abs(paces - usual) <= usual / 2
    odd = ~steady & (paces > -5 * usual)
    if steady.any() and odd.sum() <= max(3, len(paces) / 64):
        hurried = (odd & (paces < usual) & (paces > 0)).any()
        return steps[steady].sum() / counts[steady].sum(), CATCHING_UP if hurried else 2
    lag = max(1, min(len(steps) // 4, CATCHING_UP // 2))
    times, rows = np.r_[0, np.cumsum(steps)], np.r_[0, np.cumsum(counts)]
    return np.median((times[lag:] - times[:-lag]) / (rows[lag:] - rows[:-lag])), CATCHING_UP


def _slope(rows: Array, times: Float64, segments: Array) -> float:
    """The time from row to row, as the shared slope of lines fitted to all the segments.

    A fit is used because the two ends of a segment alone would bring their jitter.
    """
    sizes = np.bincount(segments)
    x, y = (each - (np.bincount(segments, each) / sizes)[segments] for each in (rows, times))
    return float(x @ y / (x @ x))


def _jumps(errors: Float64, least: float, window: int) -> Array:
    """The steps after which the clock stays clear of where it was, as jitter does not."""
    # pandas is slow to load, and most arrays have no clock.
    import pandas as pd

    lateness = pd.Series(np.r_[0, np.cumsum(errors)])
    before, after = (each.rolling(window, min_periods=1) for each in (lateness, lateness[::-1]))
    forwards = after.min().to_numpy()[::-1][1:] - before.max().to_numpy()[:-1]
    backwards = before.min().to_numpy()[:-1] - after.max().to_numpy()[::-1][1:]
    return np.maximum(forwards, backwards) > least
