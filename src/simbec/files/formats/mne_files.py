"""FIF, BrainVision and EEGLAB files, through MNE."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from simbec.arrays import Array
from simbec.extras import require
from simbec.files.base import Clean, Hints, RecordingFile, source_names
from simbec.files.formats import brainvision
from simbec.files.formats.matlab_writing import replace_in_classic
from simbec.inputs import mne_objects
from simbec.inputs.roles import reasons_to_leave_out

# Each format's name, and the library that MNE writes it with.
KINDS = {".vhdr": ("BrainVision", "pybv"), ".set": ("EEGLAB", "eeglabio")}
# Sources have no unit, but EEGLAB and BrainVision show everything as microvolts.
MICROVOLT = 1e-6


class MneFile(RecordingFile):
    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.kind, self.writer = KINDS.get(self.suffix.lower(), ("FIF", "mne"))
        self.mne = require("mne", f"Reading {self.kind} files")
        with self.mne.use_log_level("error"):
            self.recording = recording = self._open()
        self.has_epochs = isinstance(recording, self.mne.BaseEpochs)
        if self.has_epochs:
            self.epoch_length = len(recording.times)
        beside = [self.path.with_suffix(ending) for ending in (".fdt", ".eeg", ".vmrk")]
        self.paths += [*map(Path, getattr(recording, "filenames", ())), *beside]
        self.names, self.rate = list(recording.ch_names), float(recording.info["sfreq"])
        self.exact_rate, self.mask = True, mne_objects.good_samples(recording)
        self.reasons = mne_objects.reasons_to_leave_out(recording)
        if self.kind != "FIF":
            # These formats seldom give types, and MNE then calls every channel EEG.
            found = reasons_to_leave_out(self.names, self.read(list(range(len(self.names)))).T)
            self.reasons = [one or other for one, other in zip(self.reasons, found, strict=True)]

    def read(self, places: list[int]) -> Array:
        return mne_objects.samples(self.recording, places)

    def info(self, places: list[int]) -> Any:
        return mne_objects.picked_info(self.recording, places)

    def output_name(self, stem: str) -> str:
        """MNE warns of a FIF file whose name does not say what it holds."""
        if self.kind != "FIF":
            return stem + self.suffix.lower()
        return f"{stem}_{'epo' if self.has_epochs else 'raw'}.fif{'.gz' * (self.suffix == '.gz')}"

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        values = clean(self.read(places))
        if self.kind == "FIF" or (self.kind == "EEGLAB" and h5py.is_hdf5(self.path)):
            self._write(path, mne_objects.with_samples(self.recording, places, values))
            return
        # An export would lose what MNE does not model, so the file is copied around new samples.
        whole = self.read(list(range(len(self.names)))).copy()
        whole[:, places] = values
        whole /= [channel["cal"] * channel["range"] for channel in self.recording.info["chs"]]
        if self.kind == "BrainVision":
            brainvision.write_like(self.path, path, whole)
            return
        np.ascontiguousarray(whole, "<f4").tofile(samples := path.with_suffix(".fdt"))
        fields = {"data": samples.name, "datfile": samples.name, "icaact": np.empty((0, 0))}
        replace_in_classic(self.path, path, fields | {f"EEG.{key}": fields[key] for key in fields})

    def write_sources(self, path: Path, sources: Array) -> None:
        old, kind = self.recording, "misc" if self.kind == "FIF" else "eeg"
        values = sources.T * (1 if self.kind == "FIF" else MICROVOLT)
        with self.mne.use_log_level("error"):
            info = self.mne.create_info(source_names(sources), self.rate, kind)
            info.set_meas_date(old.info["meas_date"])
            if self.has_epochs:
                epochs = np.moveaxis(values.reshape(len(values), len(old), -1), 0, 1)
                new = self.mne.EpochsArray(
                    epochs, info, old.events, old.tmin, old.event_id, on_missing="ignore"
                )
            else:
                new = self.mne.io.RawArray(values, info, old.first_samp)
                new.set_annotations(mne_objects.annotations_from_start(old))
        self._write(path, new)
        if self.kind == "BrainVision":
            brainvision.copy_markers(self.path, path)

    def _open(self) -> Any:
        if self.kind == "FIF" and self.mne.what(self.path) == "epochs":
            return self.mne.read_epochs(self.path, proj=False)
        try:
            return self.mne.io.read_raw(self.path, preload=True)
        except TypeError as error:
            # Nothing short of reading an EEGLAB file tells whether it holds epochs.
            if self.kind == "EEGLAB" and "trials" in str(error):
                return self.mne.read_epochs_eeglab(self.path)
            raise

    def _write(self, path: Path, recording: Any) -> None:
        require(self.writer, f"Writing {self.kind} files")
        if self.kind == "FIF":
            exact = self.has_epochs or getattr(self.recording, "orig_format", None) == "double"
            recording.save(path, fmt="double" if exact else "single", verbose="error")
        else:
            recording.export(path, verbose="error")
