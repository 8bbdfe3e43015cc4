"""Where the sensors lie on the head."""

import functools
import importlib.util
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from simbec.basics.arrays import Float64
from simbec.basics.extras import require

FEWEST_SENSORS = 6
STANDARD_NAME = re.compile(
    r"(?:eeg )?((?:fp|af|f|ft|fc|t|c|tp|cp|p|po|o|i)(?:z|\d\d?))\.*(?:-ref|-le)?", re.IGNORECASE
)
# In metres: about where the middle of the head lies, in MNE's frames.
USUAL_CENTRE = np.array([0, 0, 0.02])


def find_positions(info: Any, names: Sequence[str] | None) -> Float64 | None:
    """Channels x 3, from MNE or else from names of the 10-20 system. An unknown one is NaN."""
    positions = None if info is None else _recorded(info)
    return _standard(names) if positions is None and names else positions


def is_on_head(info: Any, names: Sequence[str] | None) -> bool:
    """Whether the channels are plainly EEG or MEG. MNE calls any channel of an EDF file EEG."""
    return (info is not None and _recorded(info) is not None) or bool(names and _keys(names))


def directions(positions: Float64) -> Float64:
    """Unit vectors from the middle of the head, with y to the nose."""
    known = positions[np.isfinite(positions).all(axis=1)]
    is_enough = len(known) >= 2 * FEWEST_SENSORS and np.linalg.matrix_rank(known - known[0]) == 3
    offsets = positions - (sphere_centre(known) if is_enough else USUAL_CENTRE)
    return offsets / np.linalg.norm(offsets, axis=1, keepdims=True)


def sphere_centre(points: Float64) -> Float64:
    # |p|^2 = 2 p'c + constant holds on a sphere with centre c.
    terms = np.column_stack([2 * points, np.ones(len(points))])
    return np.linalg.lstsq(terms, (points**2).sum(axis=1))[0][:3]


def _recorded(info: Any) -> Float64 | None:
    """MNE's positions for one type of sensor only, since the types' units and patterns differ."""
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    kinds = np.array(info.get_channel_types())
    known = np.isfinite(positions).all(axis=1) & positions.any(axis=1)
    for kind in "eeg", "mag", "grad", "csd":
        if np.count_nonzero(chosen := known & (kinds == kind)) >= FEWEST_SENSORS:
            return np.where(chosen[:, None], positions, np.nan)
    return None


def _keys(names: Sequence[str]) -> list[str]:
    """Each name's place in the 10-20 system, or no places if they are not such names."""
    keys = [match[1].lower() if match else "" for match in map(STANDARD_NAME.fullmatch, names)]
    # A spreadsheet's columns may be called C1, C2 or F1, F2, but none is called Cz or Fp1.
    on_head = any(key.endswith("z") or key.startswith(("fp", "af")) for key in keys) or "o1" in keys
    return keys if on_head and 2 * sum(map(bool, keys)) >= len(keys) else []


def _standard(names: Sequence[str]) -> Float64 | None:
    if not (keys := _keys(names)) or not importlib.util.find_spec("mne"):
        return None
    return np.array([_montage().get(key, np.full(3, np.nan)) for key in keys])


@functools.cache
def _montage() -> dict[str, Float64]:
    montage = require("mne", "A scalp map").channels.make_standard_montage("colin27_1005")
    return {name.lower(): position for name, position in montage.get_positions()["ch_pos"].items()}
