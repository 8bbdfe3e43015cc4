"""The real recordings, and which of them no constant may be tuned on."""

import functools
from pathlib import Path
from typing import NamedTuple

import mne
import numpy as np
import scipy.io
import wfdb
from scipy import signal

from benchmarks.cases import RECORDINGS, cropped, high_passed

# Look at these only to report a finished method. They also lend no waveform to another case.
HELD_OUT = frozenset(
    {"S001R07", "S001R08", "S003R01"}
    | {"a06", "a07", "a10", "a12", "a13", "a14"}
    | {"sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/roberta-base"}
)
# Recordings of one group share a row.
EEG = {
    "eeglab_data": ("eeglab_data",),
    "S001R03": ("S001R03",),
    "S001R04 to R06": ("S001R04", "S001R05", "S001R06"),
    "S003R02": ("S003R02",),
    "S001R07 and R08": ("S001R07", "S001R08"),
    "S003R01": ("S003R01",),
}


class AbsentError(Exception):
    """A case's data cannot be had here."""


class Signal(NamedTuple):
    data: np.ndarray
    """Samples first."""
    rate: float

    def band(self, low: float, high: float) -> "Signal":
        sections = signal.butter(3, (low, high), "bandpass", fs=self.rate, output="sos")
        return Signal(signal.sosfiltfilt(sections, self.data, axis=0), self.rate)

    def between(self, start: float, stop: float) -> "Signal":
        """In seconds."""
        return Signal(self.data[round(start * self.rate) : round(stop * self.rate)], self.rate)


class Scalp(NamedTuple):
    data: np.ndarray
    """Samples x channels, in microvolts."""
    rate: float
    names: list[str]
    directions: np.ndarray
    """Channels x 3, from the centre of the head."""

    def channel(self, name: str) -> Signal:
        return Signal(self.data[:, self.names.index(name)], self.rate)

    def cropped(self) -> "Scalp":
        count = (data := cropped(self.data)).shape[1]
        return Scalp(data, self.rate, self.names[:count], self.directions[:count])


def located(name: str) -> Path:
    if not (path := RECORDINGS / name).exists():
        raise AbsentError(f"{path} is absent")
    return path


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@functools.cache
def electrodes() -> dict[str, np.ndarray]:
    """Directions on a spherical head, by lower-case name."""
    places = mne.channels.make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    # EEGLAB's sample has an electrode below the left eye and one beside the right.
    eyes = {"eog1": np.array([-0.35, 0.85, -0.4]), "eog2": np.array([0.65, 0.7, -0.3])}
    return {name.lower(): unit(place) for name, place in (places | eyes).items()}


@functools.cache
def scalp(name: str) -> Scalp:
    """EEG, high-passed at 1 Hz."""
    raw = high_passed(
        located(f"eeglab/{name}.set" if name == "eeglab_data" else f"eegmmidb/{name}.edf")
    )
    raw.rename_channels(lambda label: label.strip(".").lower())
    rate = raw.info["sfreq"]
    # An EDF file's last second is filled out with zeros.
    data = 1e6 * raw.get_data(stop=raw.n_times - round(rate)).T
    directions = np.array([electrodes()[label] for label in raw.ch_names])
    return Scalp(np.ascontiguousarray(data), rate, raw.ch_names, directions)


@functools.cache
def physionet(name: str) -> Signal:
    """A WFDB record, with its gaps bridged by straight lines."""
    record = wfdb.rdrecord(str(located(f"{name}.hea").with_suffix("")))
    table = record.to_dataframe().interpolate(limit_direction="both")
    return Signal(table.to_numpy(), record.fs)


@functools.cache
def thigh() -> tuple[Signal, list[np.ndarray]]:
    """High-density EMG, and the firings of the five units that the maker's software found."""
    stored = scipy.io.loadmat(located("emg/vastus_lateralis.mat"))
    columns = stored["Data"].item().astype(float)
    grid = Signal(columns[:, :64], float(stored["SamplingFrequency"].item()))
    return grid.band(20, 500), [np.flatnonzero(train) for train in columns[:, 64:69].T]
