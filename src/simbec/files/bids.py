"""A BIDS dataset of EEG or MEG, through mne-bids, and the derivative that cleaning makes of it."""

import json
import os
import shutil
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from simbec.basics import __version__
from simbec.basics.extras import require
from simbec.files.base import RecordingFile
from simbec.inputs import mne_objects

DESCRIPTION = "dataset_description.json"
DATATYPES = ["eeg", "meg", "ieeg"]
ENDINGS = [".edf", ".bdf", ".vhdr", ".set", ".fif", ".ds", ".con", ".sqd", ".mefd"]
# The version of the standard that the derivative follows.
BIDS_VERSION = "1.10.0"
# The standard has no names for these.
UNLISTED = (
    "*_components.tsv *_model.npz *_quality.csv *_record.json *_report.html"
    " study.csv study.html sources.csv methods.txt"
)
SITTING_FILES = "*_electrodes.tsv", "*_electrodes.json", "*_coordsystem.json"


class Run(NamedTuple):
    """One recording of a dataset."""

    bids_path: Any

    @property
    def path(self) -> Path:
        return Path(self.bids_path.fpath)

    @property
    def folder(self) -> Path:
        """From the dataset's root."""
        return self.path.parent.relative_to(self.bids_path.root)

    @property
    def prefix(self) -> str:
        """What the names of its derivative files start with."""
        earlier = self.bids_path.description or ""
        named = self.bids_path.copy().update(suffix=None, extension=None, split=None, check=False)
        return f"{named.update(description=f'{earlier}Clean' if earlier else 'clean').basename}_"

    def describe(self, file: RecordingFile) -> None:
        """Give the file the sidecars' channel types, bad channels, positions and events."""
        with warnings.catch_warnings(action="ignore"):
            raw = require("mne_bids", "Reading BIDS").read_raw_bids(self.bids_path, verbose="error")
        if len(raw.ch_names) != len(file.names):
            raise ValueError(f"{self.path} and its channels.tsv differ in their channels.")
        file.description, file.names = raw, list(raw.ch_names)
        stated = mne_objects.reasons_to_leave_out(raw)
        file.reasons = [one or other for one, other in zip(stated, file.reasons, strict=True)]

    def write_sidecars(self, folder: Path, description: str) -> None:
        """Copy those that apply to the run, from whichever level of the dataset has them."""
        kind = self.bids_path.datatype
        for suffix, ending in ("channels", ".tsv"), ("events", ".tsv"), ("events", ".json"):
            if found := self.bids_path.find_matching_sidecar(suffix, ending, on_error="ignore"):
                shutil.copyfile(found, folder / f"{self.prefix}{suffix}{ending}")
        about: dict[str, Any] = {}
        entities = set(self.path.name.split("_")[:-1])
        # A deeper sidecar's fields replace those of a higher one.
        for level in [*self.folder.parents[::-1], self.folder]:
            for path in sorted(
                Path(self.bids_path.root, level).glob(f"*{kind}.json"),
                key=lambda each: len(each.name),
            ):
                *own, suffix = path.stem.split("_")
                if suffix == kind and set(own) <= entities:
                    about |= json.loads(path.read_text("utf-8-sig"))
        source = f"bids:raw:{(self.folder / self.path.name).as_posix()}"
        about |= {"Description": description, "Sources": [source]}
        _write_json(folder / f"{self.prefix}{kind}.json", about)


def is_dataset(path: Path) -> bool:
    return (path / DESCRIPTION).is_file()


def find_runs(root: Path) -> list[Run]:
    found = require("mne_bids", "Reading BIDS").find_matching_paths(
        root, suffixes=DATATYPES, extensions=ENDINGS, datatypes=DATATYPES, ignore_nosub=True
    )
    # The later parts of a split FIF come with the first, and MaxFilter's two files hold no samples.
    runs = [
        Run(each)
        for each in found
        if int(each.split or 1) == 1 and each.acquisition not in ("crosstalk", "calibration")
    ]
    if not runs:
        raise ValueError(f"The BIDS dataset {root} holds no EEG or MEG recording.")
    return sorted(runs, key=lambda run: run.path)


def write_dataset_files(root: Path, output: Path, draft: Path) -> None:
    """Write those at the top of the derivative into `draft`, which stands for `output`."""
    raw = json.loads((root / DESCRIPTION).read_text("utf-8-sig"))
    about = {
        "Name": f"{raw.get('Name', root.name)}, cleaned",
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "simbec", "Version": __version__}],
        "DatasetLinks": {"raw": Path(os.path.relpath(root, output)).as_posix()},
    }
    _write_json(
        draft / DESCRIPTION, about | {key: raw[key] for key in ("License", "Authors") if key in raw}
    )
    (draft / ".bidsignore").write_text("\n".join([*UNLISTED.split(), ""]), "utf-8")
    (draft / "README").write_text(
        "Cleaned by simbec. methods.txt says how, and study.html what was removed.\n", "utf-8"
    )
    for path in root.glob("participants.*"):
        shutil.copyfile(path, draft / path.name)


def sitting_files(folder: Path) -> list[Path]:
    """The sensors' positions, which the runs in a folder share."""
    return [path for pattern in SITTING_FILES for path in sorted(folder.glob(pattern))]


def _write_json(path: Path, fields: dict[str, Any]) -> None:
    path.write_text(json.dumps(fields, indent=2, ensure_ascii=False) + "\n", "utf-8")
