"""EEGLAB files. An export would lose what MNE does not model, so cleaning copies the file."""

from pathlib import Path
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.files.base import Clean
from simbec.files.formats import companions
from simbec.files.formats.matlab_writing import replace_values
from simbec.files.formats.mne_files import MneFile


class EeglabFile(MneFile):
    kind, writer = "EEGLAB", "eeglabio"

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        stored, samples = self._stored(places, clean), path.with_suffix(".fdt")

        def data(old: Array) -> Any:
            """The samples stay inside the .set if they were there."""
            if old.dtype.kind == "U":
                np.ascontiguousarray(stored, "<f4").tofile(samples)
                return samples.name
            new = stored.T.reshape(old.shape, order="F")
            if old.dtype == np.float32:
                return [new.astype(np.float32)]
            # The way to volts and back changes a double's last digit.
            return [np.where(abs(new - old) <= 2 * np.spacing(abs(new)), old, new)]

        def name(old: Array) -> str | None:
            return samples.name if old.size and samples.exists() else None

        replace_values(self.path, path, _fields(data=data, datfile=name, icaact=None))

    def _open(self) -> Any:
        samples = companions.find(self.path.with_suffix(".fdt"))
        self.paths += [samples] if samples else []
        if not samples or samples.name == self.path.with_suffix(".fdt").name:
            recording = self._read(self.path)
            self.paths += map(Path, getattr(recording, "filenames", ()))
            return recording
        # MNE refuses an .FDT, whether on the disk or in the header.
        with companions.staged({"copy.fdt": samples}) as folder:
            renamed = _fields(data=lambda old: "copy.fdt" if old.dtype.kind == "U" else [old])
            replace_values(self.path, folder / "copy.set", renamed)
            return self._read(folder / "copy.set")

    def _read(self, path: Path) -> Any:
        try:
            return self.mne.io.read_raw_eeglab(path, preload=True)
        except TypeError as error:
            # Nothing short of reading the file tells whether it holds epochs.
            if "trials" in str(error):
                return self.mne.read_epochs_eeglab(path)
            raise
        except RuntimeError as error:
            if "number of samples" in str(error):
                raise ValueError("its .fdt file is cut short") from error
            raise


def _fields(**values: Any) -> dict[str, Any]:
    """They are variables of their own, or in older files the fields of one."""
    return values | {f"EEG.{name}": value for name, value in values.items()}
