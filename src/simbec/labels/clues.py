"""What a recording knows, besides its signals, that helps to label and to show its sources."""

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, to_numpy
from simbec.basics.segments import NO_BREAKS
from simbec.inputs.recording import Recording

LEAD_NAMES = {"eye": re.compile("eog", re.I), "heart": re.compile("(?<![a-z])e[ck]g", re.I)}
LEAD_TYPES = {"eog": "eye", "ecg": "heart"}
# A few leads of a kind tell as much as many, and a recording of ECG alone has only such names.
MOST_LEADS = 4


class Lead(NamedTuple):
    name: str
    label: str
    values: Array


class Clues(NamedTuple):
    rate: float | None
    breaks: Array
    mask: Array | None
    names: tuple[str, ...] | None
    info: Any
    leads: list[Lead]
    events: Array = NO_BREAKS
    """The samples at which the commonest kind of event happens."""


def clues_of(recording: Recording, glitches: Array = NO_BREAKS) -> Clues:
    """Its mask also leaves out the glitches, one of which would flatten every spectrum."""
    leads, names = list[Lead](), recording.names or ()
    kinds = dict.fromkeys(names, "") | dict(recording.kinds)
    for label, pattern in LEAD_NAMES.items() if recording.rate else ():
        fitting = [
            name
            for name, kind in kinds.items()
            if kind != "bad" and (LEAD_TYPES.get(kind) == label or pattern.search(name))
        ]
        for name in fitting[:MOST_LEADS]:
            if name in names:
                values = np.array(to_numpy(recording.data[:, names.index(name)]))
                leads.append(Lead(name, label, values))
            elif recording.lead:
                # A lead at another rate, or a column of text, is no help.
                with contextlib.suppress(ValueError):
                    leads.append(Lead(name, label, np.array(recording.lead(name))))
    events = recording.events()
    rate, breaks, mask, info = recording.rate, recording.breaks, recording.mask, recording.info
    if len(glitches):
        mask = np.ones(recording.data.shape[0], bool) if mask is None else mask.copy()
        mask[glitches] = False
    return Clues(rate, breaks, mask, recording.names, info, leads, events)
