"""FIF files, whole or split into parts."""

import gzip
import re
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from simbec.files.base import Clean
from simbec.files.formats import companions
from simbec.files.formats.mne_files import MneFile
from simbec.inputs import mne_objects

# A tag's kind, type and size, and the place of the next: 0 if it follows, -1 if there is none.
TAG = struct.Struct(">iiii")
FILE_ID, BLOCK_START, BLOCK_END, ROLE, FILE_NAME = 100, 104, 105, 115, 118
NEXT_FILE = 2
RAW_BLOCKS, EPOCHS_BLOCK = {102, 112, 119}, 373
NUMBERED = re.compile(r"-\d+\D*$")


class Outline(NamedTuple):
    blocks: set[int]
    is_whole: bool
    next_name: str | None
    """That of the part that follows."""


def later_parts(paths: Sequence[Path]) -> set[Path]:
    """Those that only continue another of these files. Their names hold a number."""
    if not any(NUMBERED.search(path.name) for path in paths):
        return set()
    following = set()
    for path in paths:
        try:
            name = _outline(path).next_name
        except (OSError, ValueError, EOFError):
            # Opening it will tell the user.
            continue
        following |= {companions.find(path.with_name(name))} if name else set()
    return {path for path in paths if path in following}


class FifFile(MneFile):
    kind, writer = "FIF", "mne"
    has_types, source_type, source_scale = True, "misc", 1

    def output_name(self, stem: str) -> str:
        """MNE warns of a file whose name does not say what it holds."""
        return f"{stem}_{'epo' if self.has_epochs else 'raw'}.fif{'.gz' * _is_packed(self.path)}"

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        old = self.read(places)
        new = clean(old)
        alike = len(self.paths) == 1 and _is_packed(path) == _is_packed(self.path)
        if alike and np.array_equal(old, new):
            # Saving folds each channel's range into its values, which rounds them.
            shutil.copyfile(self.path, path)
        else:
            self._save(path, mne_objects.with_samples(self.recording, places, new))

    def _open(self) -> Any:
        files, outline = {self.path.stem + self.suffix.lower(): self.path}, _outline(self.path)
        blocks = outline.blocks
        while outline.is_whole and outline.next_name and outline.next_name not in files:
            part = files[outline.next_name] = companions.needed(
                self.path.with_name(outline.next_name)
            )
            outline = _outline(part)
        self.paths = list(files.values())
        if not outline.is_whole:
            raise ValueError(f"{self.paths[-1].name} is cut short")
        if not blocks & {*RAW_BLOCKS, EPOCHS_BLOCK}:
            raise ValueError("it holds neither a continuous recording nor epochs")
        with companions.under_names(files) as path:
            if EPOCHS_BLOCK in blocks:
                return self.mne.read_epochs(path, proj=False)
            raw = self.mne.io.read_raw_fif(path, allow_maxshield="yes", preload=True)
        if raw.info.get("maxshield"):
            self.notes.append(
                "It was recorded with active shielding (MaxShield), whose distortion stays until"
                " MaxFilter is run."
            )
        return raw

    def _save(self, path: Path, recording: Any) -> None:
        exact = self.has_epochs or self.recording.orig_format in ("double", "int")
        recording.save(path, fmt="double" if exact else "single", verbose="error")


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _outline(path: Path) -> Outline:
    """From the tags alone. MNE reads a file that is cut short as if it ended there."""
    blocks, depth, role, next_name = set(), 0, None, None
    with gzip.open(path) if _is_packed(path) else path.open("rb", buffering=0) as file:
        if int.from_bytes(file.read(4)) != FILE_ID:
            raise ValueError("it is no FIF file")
        place = 0
        while file.seek(place) == place and len(head := file.read(TAG.size)) == TAG.size:
            kind, _, size, following = TAG.unpack(head)
            if size < 0:
                raise ValueError("it is damaged")
            if kind == BLOCK_START:
                blocks.add(int.from_bytes(file.read(4)))
            elif kind == ROLE:
                role = int.from_bytes(file.read(4))
            elif kind == FILE_NAME and role == NEXT_FILE:
                next_name = PureWindowsPath(file.read(size).decode("latin-1")).name
            depth += (kind == BLOCK_START) - (kind == BLOCK_END)
            if following and following <= place:
                break
            place = following or place + TAG.size + size
    return Outline(blocks, depth == 0 and bool(blocks), next_name)
