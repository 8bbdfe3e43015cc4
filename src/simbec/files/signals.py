"""Telling a table's signals from its clocks, counters and markers."""

import re

import numpy as np

from simbec.arrays import Float64

BOOKKEEPING_NAME = re.compile(
    r"(elapsed |sample |unix )?(time ?(stamp)?s?|index|counter|trig(ger)?s?|markers?|events?|stim"
    r"|status|labels?|class|annotations?)( channel)? ?\d*( ?[(\[].*| (m?s|sec(onds)?))?",
    re.IGNORECASE,
)
# A marker holds each of its values for long stretches.
MARKER_CHANGES = 0.02


def reason_to_leave_out(name: str, values: Float64 | None) -> str | None:
    """Why this column is not a signal, or None if it is one."""
    if values is None:
        return "text"
    present = values[np.isfinite(values)]
    if not len(present):
        return "empty"
    if BOOKKEEPING_NAME.fullmatch(name.replace("_", " ")):
        return "named as a time, counter or marker"
    steps = np.diff(present)
    if not steps.any():
        return None
    if _is_clock(present, steps):
        return "a time or counter"
    if (present == present.round()).all() and np.mean(steps != 0) < MARKER_CHANGES:
        return "a marker"
    return None


def _is_clock(values: Float64, steps: Float64) -> bool:
    """It never falls, or it rises by one fixed step and falls only to start again."""
    if steps.min() >= 0:
        return bool(np.count_nonzero(steps) > 2)
    usual = np.median(steps)
    regular = np.mean(abs(steps - usual) < 0.01 * usual) > 0.9
    return bool(regular and np.median(values[1:][steps < 0]) == values.min())
