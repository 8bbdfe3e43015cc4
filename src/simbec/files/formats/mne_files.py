"""What the formats that MNE reads have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.extras import require
from simbec.files.base import Clean, Hints, RecordingFile, source_names
from simbec.inputs import mne_objects
from simbec.inputs.roles import reasons_to_leave_out


class MneFile(RecordingFile):
    recording: Any
    """MNE's Raw or Epochs."""
    writer: str
    """The library that MNE writes the format with."""
    has_types = False
    """Whether the format gives channels their types. If not, MNE calls them all EEG."""
    # Sources have no unit, but EEGLAB and BrainVision show everything as microvolts.
    source_type, source_scale = "eeg", 1e-6
    exact_rate = True

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.mne = require("mne", f"Reading {self.kind} files")
        with self.mne.use_log_level("error"):
            self.recording = recording = self._open()
        self.has_epochs = isinstance(recording, self.mne.BaseEpochs)
        if self.has_epochs:
            self.epoch_length = len(recording.times)
        self.names, self.rate = list(recording.ch_names), float(recording.info["sfreq"])
        self.units = list(mne_objects.channel_units(recording.info))
        self.mask = mne_objects.good_samples(recording)
        self.reasons = mne_objects.reasons_to_leave_out(recording)
        if not self.has_types:
            found = reasons_to_leave_out(self.names, self.read(list(range(len(self.names)))).T)
            self.reasons = [one or other for one, other in zip(self.reasons, found, strict=True)]

    def read(self, places: list[int]) -> Array:
        return mne_objects.samples(self.recording, places)

    def info(self, places: list[int]) -> Any:
        return mne_objects.picked_info(self.recording, places)

    def output_name(self, stem: str) -> str:
        return stem + self.suffix.lower()

    def write_sources(self, path: Path, sources: Array) -> None:
        """They get a new header, with nothing of the old but the rate and the events."""
        old, values = self.recording, sources.T * self.source_scale
        with self.mne.use_log_level("error"):
            info = self.mne.create_info(source_names(sources), self.rate, self.source_type)
            if self.has_epochs:
                epochs = np.moveaxis(values.reshape(len(values), len(old), -1), 0, 1)
                new = self.mne.EpochsArray(
                    epochs, info, old.events, old.tmin, old.event_id, on_missing="ignore"
                )
            else:
                new = self.mne.io.RawArray(values, info, old.first_samp)
                new.set_annotations(mne_objects.annotations_from_start(old))
        self._save(path, new)

    @abstractmethod
    def _open(self) -> Any: ...

    def _save(self, path: Path, recording: Any) -> None:
        require(self.writer, f"Writing {self.kind} files")
        recording.export(path, verbose="error")

    def _stored(self, places: list[int], clean: Clean) -> Array:
        """Samples x all the channels, cleaned, in the steps that the file counts in."""
        whole = self.read(list(range(len(self.names)))).copy()
        whole[:, places] = clean(self.read(places))
        whole /= [channel["cal"] * channel["range"] for channel in self.recording.info["chs"]]
        return whole
