"""Telling a file's signals from its clocks, counters, markers and other sensors.

Only text, empty columns, clocks and a few names are judged alone. A slow or sparse column is judged
beside the others, since a recording in which all are so is simply a recording of such signals.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64

CLOCK = "a time or counter"
# The patterns are matched to a name's `words`.
BOOKKEEPING_NAME = re.compile(
    r"((elapsed|sample|unix|original|lsl|eeg|mot|date) ?)?(time ?(stamp|series)?s?|index|counter"
    r"|trig(ger)?s?|markers?|events?|stim?|status|labels?|class|annotations?)"
    r"( (channel|id|code|type|index|value( int)?|hardware|date|duration))? ?\d*"
    r"( ([mun]?s|sec(onds)?))?"
)
# These may as well name signals, so they count only over a column that never falls.
AXIS_NAME = re.compile(r"[tnx]|m?s|sec(ond)?s?|id|no|nr|row|frame|samples?( n\w*)?|date|.*\btime")
STATUS_NAME = re.compile(
    r"\b(battery|cq|hsi|(contact|signal) quality|impedance|interpolated|head ?band on|rssi"
    r"|not used)\b|^(eq|pm) "
)
SENSOR_NAME = re.compile(
    r"(.*(:|\bmot|\bimu) ?)?((acc(el(erometer|eration)?)?|gyro?(scope)?|digital|analog|other|sync"
    r"|\w*rsp|resp(iration)?|s[ap] ?o2|pleth|ppg|temp(erature)?|(left |right )?aux( left| right)?)"
    r"( channel)?[ \dxyz]*|(mag(n|netometer)?|quat(ernion)?) ?\d* ?[wxyz]|roll|pitch|yaw)"
)
BAND = re.compile(r"\b(delta|theta|alpha|beta|gamma)( [lh]\b)?\b")
# A column that changes often enough in this many rows is judged by them, and the rest is not read.
GLANCE, ENOUGH_CHANGES = 4000, 100
# A marker changes in under this share of the rows, and this many times less often than any signal.
MARKER_CHANGES, MARKER_MARGIN = 0.02, 4


class Behaviour(NamedTuple):
    """How a column's values change from row to row."""

    changes: float
    """The share of its values that differ from the one before."""
    filled: float = 1.0
    """The share of rows with a value. A long gap does not count against it."""
    hold: float = 1.0
    """For how many rows, at least, nearly every value is repeated."""
    coarse: bool = False
    """Whether it moves by single steps of its grid, so that rounding may explain the repeats."""
    coded: bool = False
    """Whether it jumps among a few codes, and rests between the jumps."""
    clock: bool = False
    sawtooth: bool = False
    """Whether it wraps like a signed counter, which a source may do as well."""


def reasons_to_leave_out(names: Sequence[str], columns: Iterable[Array | None]) -> list[str | None]:
    """For each column, why it is not a signal, or None if it is one. Text comes as None."""
    reasons: list[str | None] = []
    behaviours, openings = {}, {}
    for pick, (name, values) in enumerate(zip(names, columns, strict=True)):
        if values is None:
            reasons.append("text")
        elif BOOKKEEPING_NAME.fullmatch(words(name)):
            reasons.append("named as a time, counter or marker")
        elif (behaviour := _behaviour(values, bool(AXIS_NAME.fullmatch(words(name))))) is None:
            reasons.append("empty")
        elif behaviour.clock:
            reasons.append(CLOCK)
        else:
            reasons.append(None)
            behaviours[pick] = behaviour
            with np.errstate(invalid="ignore", over="ignore"):
                openings[pick] = np.diff(values[:GLANCE].astype(float)).astype(np.float32)
    found = _by_name(names, behaviours)
    found |= _by_behaviour({n: each for n, each in behaviours.items() if n not in found}, openings)
    return [found.get(pick, reason) for pick, reason in enumerate(reasons)]


def words(name: str) -> str:
    """Split a name into lower-case words with no unit: `EEG.RawCq (uV)` gives `eeg raw cq`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", re.sub(r"(?<=.)[(\[].*", "", name))
    return " ".join(spaced.lower().split())


def _by_name(names: Sequence[str], behaviours: dict[int, Behaviour]) -> dict[int, str]:
    """The columns whose names mark them as status, band powers or other sensors, with reasons.

    They stay in if too little else is left, as in a recording of accelerometers alone.
    """
    plain = {pick: words(names[pick]) for pick in behaviours}
    sites = {pick: BAND.sub("", name) for pick, name in plain.items() if BAND.search(name)}
    bands = Counter(sites.values())
    kinds = {
        "named as the device's status": [n for n in plain if STATUS_NAME.search(plain[n])],
        # One Greek letter may be part of any name. Several for one site are its bands.
        "named as a band's power": [n for n, site in sites.items() if site and bands[site] > 2],
        "named as another sensor": [n for n in plain if SENSOR_NAME.fullmatch(plain[n])],
    }
    varying = {pick for pick, behaviour in behaviours.items() if behaviour.changes}
    while kinds:
        found = {pick: reason for reason, picks in kinds.items() for pick in picks}
        rest = [behaviours[pick] for pick in varying - found.keys()]
        if sum(not each.coded for each in rest) >= min(2, len(kinds)):
            return found
        kinds.popitem()
    return {}


def _by_behaviour(behaviours: dict[int, Behaviour], openings: dict[int, Array]) -> dict[int, str]:
    varying = {pick: each for pick, each in behaviours.items() if each.changes}
    if not varying:
        return {}
    # It takes two signals to make a mixture, so one odd column does not set the standard.
    filled = sorted(each.filled for each in varying.values())[-2:][0]
    blank = {n: "mostly blank" for n, each in behaviours.items() if each.filled < 0.6 * filled}
    varying = {pick: each for pick, each in varying.items() if pick not in blank}
    hold = sorted(each.hold for each in varying.values())[:2][-1]
    found = {
        pick: "a marker" if each.coded else "updated more slowly than the signals"
        for pick, each in varying.items()
        if each.hold >= 2 * hold and not each.coarse
    }
    found |= {pick: CLOCK for pick, each in varying.items() if each.sawtooth and len(varying) > 2}
    # Sparse counts thin out by degrees, whereas markers stand apart from the quietest signal.
    quietest = 0.0
    for pick in sorted(varying.keys() - found.keys(), key=lambda n: -varying[n].changes):
        if varying[pick].coded and MARKER_MARGIN * varying[pick].changes < quietest:
            found[pick] = "a marker"
        else:
            quietest = varying[pick].changes
    signals = [openings[pick] for pick in varying if pick not in found]
    return blank | {n: why for n, why in found.items() if not _is_mixed_in(openings[n], signals)}


def _is_mixed_in(steps: Array, signals: list[Array]) -> bool:
    """Whether a signal jumps whenever this column does, as in a mixture of square waves."""
    sizes = np.nan_to_num(abs(steps))
    rows = np.flatnonzero(sizes > sizes.mean())
    if len(rows) < 4:
        return False
    for other in signals:
        if len(other) == len(steps):
            other = np.nan_to_num(other.astype(float), posinf=0, neginf=0)
            jump = abs(np.median(np.sign(steps[rows]) * other[rows]))
            if jump > other.std() * max(0.5, 5 / np.sqrt(len(rows))):
                return True
    return False


def _behaviour(values: Array, axis: bool) -> Behaviour | None:
    """Measure a column, or give None if it is empty. `axis` says that its name suits a clock."""
    opening = values[:GLANCE].astype(float)
    if len(opening) > 1 and np.isfinite(opening).all():
        steps = np.diff(opening)
        rises, falls = np.mean(steps > 0), np.mean(steps < 0)
        if min(rises, falls) > 0.4:
            return Behaviour(float(rises + falls))
    found = _measured(opening, axis)
    if len(values) <= GLANCE:
        return found
    if found and not found.clock and found.changes * np.isfinite(opening).sum() > ENOUGH_CHANGES:
        return found
    return _measured(values.astype(float), axis)


def _measured(values: Float64, axis: bool) -> Behaviour | None:
    rows = np.flatnonzero(np.isfinite(values))
    if not len(rows):
        return None
    present = values[rows]
    steps = np.diff(present)
    moves = np.flatnonzero(steps)
    stretches = 1 + np.count_nonzero(np.diff(rows) > 1)
    scattered = len(rows) < 4 * stretches or len(rows) < 0.01 * len(values)
    filled = len(rows) / len(values) if scattered else 1.0
    if not len(moves):
        return Behaviour(0.0, filled)
    changes, sizes, runs = len(moves) / len(steps), abs(steps[moves]), np.diff(moves)
    # A lead that is railed for most of the time still moves from row to row when it is free.
    restless = np.count_nonzero((runs[1:] == 1) & (runs[:-1] == 1)) > len(moves) / 4
    levels = present[np.r_[0, moves + 1]]
    whole = bool((levels == levels.round()).all())
    codes = whole or len(np.unique(levels)) <= max(2, len(moves) / 4)
    coded = changes < MARKER_CHANGES and codes and not restless
    clock = _is_clock(present, steps, axis or (whole and changes == 1))
    sawtooth = bool(clock and present.min() < 0 and steps.min() < 0)
    return Behaviour(
        changes,
        filled if coded or scattered else _share_between_zeros(present),
        hold=float(np.percentile(runs, 10, method="lower")) if len(runs) else len(steps) / 2,
        coarse=bool(np.mean(sizes < 1.5 * sizes.min()) > 0.9 and changes >= MARKER_CHANGES / 10),
        coded=coded,
        clock=clock and not sawtooth,
        sawtooth=sawtooth,
    )


def _share_between_zeros(values: Float64) -> float:
    """The share of rows with a reading, if a device wrote zeros between regular readings, or 1."""
    spacing = np.diff(np.flatnonzero(values))
    if len(spacing) < 10 or (usual := np.median(spacing)) < 3:
        return 1.0
    steady = np.mean(abs(spacing - usual) <= usual // 5) > 0.7
    return float(1 / usual) if steady else 1.0


def _is_clock(values: Float64, steps: Float64, may_be_uneven: bool) -> bool:
    """Whether a column rises at an even pace, and falls only to start again.

    The column by which a table was sorted rises too, but faster in its tails.
    """
    rises, falls = np.count_nonzero(steps > 0), -steps[steps < 0]
    if rises <= 2.5 * max(1, len(falls)):
        return False
    if len(falls):
        wraps = np.mean(falls > np.ptp(values) / 2) > 0.9
        # A noisy drift falls seldom too, but by less than it rises.
        restarts = len(falls) <= 0.01 * rises and falls.min() > np.median(steps)
        if not (wraps or restarts):
            return False
    elif may_be_uneven:
        return True
    # A wrap stands for an ordinary step.
    climb = np.cumsum(np.where(steps < 0, np.median(steps[steps > 0]), steps))
    strides = np.diff(climb[:: max(1, len(climb) // 21)])
    usual = np.percentile(strides, 50, method="lower")
    return bool(usual > 0 and np.mean(abs(strides - usual) <= 0.1 * usual) >= 0.5)
