"""Reading the filters that simbec or another tool has saved."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simbec.arrays import Float64
from simbec.extras import require
from simbec.files.base import Hints
from simbec.files.model import read_model
from simbec.files.opening import open_file
from simbec.inputs.recording import Band
from simbec.mne_bridge.ica import ica_filters


class Decomposition(NamedTuple):
    filters: Float64
    """Sources x channels."""
    names: tuple[str, ...] | None
    band: Band | None = None
    """The filter of the fit, if that is known."""


def read_decomposition(path: Path) -> Decomposition:
    name = path.name.lower()
    if name.endswith((".fif", ".fif.gz", ".set")):
        return _from_mne(path)
    if name.endswith(".npz"):
        fields = read_model(path)
        band = Band(fields["highpass"], fields["lowpass"], fields["rate"])
        return Decomposition(fields["filters"], fields["channel_names"], band)
    # A column of weights may well look like a clock, so every column of numbers counts.
    file = open_file([path], Hints(channel_axis=1))
    places = [
        place
        for place, reason in enumerate(file.reasons)
        if reason not in ("text", "empty") and not _numbers_the_rows(file.read([place]))
    ]
    names = tuple(file.names[place] for place in places) if file.named else None
    return Decomposition(np.array(file.read(places), float), names)


def _numbers_the_rows(column: Float64) -> bool:
    """As pandas writes its index."""
    return len(column) > 1 and np.array_equal(column.ravel(), np.arange(len(column)))


def _from_mne(path: Path) -> Decomposition:
    preprocessing = require("mne", f"Reading {path.name}").preprocessing
    is_eeglab = path.suffix.lower() == ".set"
    read = preprocessing.read_ica_eeglab if is_eeglab else preprocessing.read_ica
    try:
        ica = read(path, verbose="error")
    except (ValueError, AttributeError, IndexError, TypeError, AssertionError) as error:
        raise ValueError(f"{path} holds no ICA decomposition. Name one with --filters.") from error
    return Decomposition(ica_filters(ica), tuple(ica.ch_names))
