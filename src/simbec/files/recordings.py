"""Opening a user's file as samples x channels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array
from simbec.files.signals import reason_to_leave_out


class Signals(NamedTuple):
    data: Array
    names: list[str] | None
    notes: list[str]
    """Which columns were left out, and why."""


def read_signals(path: Path, channels: list[str] | None, decimal: str | None) -> Signals:
    """`channels` picks columns, by name or by number from 1. By default, all that are signals."""
    try:
        if is_array_file(path):
            return _from_array(path, channels)
        return _from_table(path, channels, decimal)
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _from_array(path: Path, channels: list[str] | None) -> Signals:
    data = np.lib.format.open_memmap(path, mode="r")
    if channels is None or data.ndim != 2:
        return Signals(data, None, [])
    names = [f"column {place + 1}" for place in range(data.shape[1])]
    places = _places(channels, names)
    return Signals(data[:, places], [names[place] for place in places], [])


def _from_table(path: Path, channels: list[str] | None, decimal: str | None) -> Signals:
    # pandas is slow to load, and arrays do not need it.
    from simbec.files.tables import read_table

    columns = read_table(path, decimal)
    notes = []
    if channels is None:
        reasons = [reason_to_leave_out(*column) for column in columns]
        pairs = list(zip(columns, reasons, strict=True))
        chosen = [column for column, reason in pairs if reason is None]
        if others := [f"{column.name} ({reason})" for column, reason in pairs if reason]:
            notes.append(f"Not signals, so left out: {', '.join(others)}.")
        if not chosen:
            raise ValueError(f"no column looks like a signal. {notes[0]} Pick some with --channels")
    else:
        chosen = [columns[place] for place in _places(channels, [name for name, _ in columns])]
    values = [column.values for column in chosen if column.values is not None]
    if len(values) < len(chosen):
        raise ValueError(f"{next(name for name, held in chosen if held is None)!r} holds text")
    return Signals(np.array(values).T, [column.name for column in chosen], notes)


def _places(channels: list[str], names: list[str]) -> list[int]:
    places = []
    for channel in channels:
        if channel in names:
            places += [place for place, name in enumerate(names) if name == channel]
        elif channel.isdecimal() and 1 <= int(channel) <= len(names):
            places.append(int(channel) - 1)
        else:
            raise ValueError(f"it has no column {channel!r}; its columns are {', '.join(names)}")
    return list(dict.fromkeys(places))
