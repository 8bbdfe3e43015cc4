"""Telling a file's signals from its clocks, counters, markers and other sensors."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from simbec.arrays import Array, Float64

BOOKKEEPING_NAME = re.compile(
    r"(elapsed |sample |unix )?(time ?(stamp)?s?|index|counter|trig(ger)?s?|markers?|events?|stim"
    r"|status|labels?|class|annotations?)( channel)? ?\d*( ?[(\[].*| (m?s|sec(onds)?))?",
    re.IGNORECASE,
)
# A marker holds each of its values for long stretches.
MARKER_CHANGES = 0.02
AUXILIARY_NAME = re.compile(
    r"(acc(el(erometer)?)?|gyro(scope)?|digital|analog|battery|not used|other|sync"
    r"|\w*rsp|resp(iration)?|s[ap]o2|pleth)( channel)? ?[\dxyz]*( ?[(\[].*)?",
    re.IGNORECASE,
)
# A column that changes like a signal in this many rows is one, and the rest need not be read.
GLANCE = 2000


def reasons_to_leave_out(names: Sequence[str], columns: Iterable[Array | None]) -> list[str | None]:
    """For each column, why it is not a signal, or None if it is one. Text comes as None."""
    reasons = [_reason(name, values) for name, values in zip(names, columns, strict=True)]
    auxiliary = [bool(AUXILIARY_NAME.fullmatch(name.replace("_", " "))) for name in names]
    # In a recording of accelerometers, they are the signals.
    if sum(not (reason or other) for reason, other in zip(reasons, auxiliary, strict=True)) < 2:
        return reasons
    pairs = zip(reasons, auxiliary, strict=True)
    return [reason or ("named as another sensor" if other else None) for reason, other in pairs]


def _reason(name: str, values: Array | None) -> str | None:
    if values is None:
        return "text"
    if BOOKKEEPING_NAME.fullmatch(name.replace("_", " ")):
        return "named as a time, counter or marker"
    opening = np.diff(values[:GLANCE].astype(float))
    if len(values) > GLANCE and min(np.mean(opening > 0), np.mean(opening < 0)) > 0.25:
        return None
    present = values[np.isfinite(values)].astype(float)
    if not len(present):
        return "empty"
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
