"""FIF, BrainVision and EEGLAB files, which MNE reads.

MNE's export would lose what MNE does not model. So a cleaned BrainVision or EEGLAB file is a copy
of the original with only its samples replaced.
"""

import contextlib
import gzip
import re
import shutil
import struct
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array
from simbec.basics.extras import require
from simbec.files.base import (
    Clean,
    Hints,
    RecordingFile,
    find,
    needed,
    source_names,
    staged,
    under_names,
)
from simbec.files.formats.matlab_writing import replace_values
from simbec.inputs import mne_objects
from simbec.inputs.roles import reasons_to_leave_out

# A tag's kind, type and size, and the offset of the next: 0 if it follows, -1 if there is none.
TAG = struct.Struct(">iiii")
FILE_ID, BLOCK_START, BLOCK_END, ROLE, FILE_NAME = 100, 104, 105, 115, 118
NEXT_FILE = 2
RAW_BLOCKS, EPOCHS_BLOCK = {102, 112, 119}, 373
NUMBERED = re.compile(r"-\d+\D*$")

TYPES = {"INT_16": "<i2", "INT_32": "<i4", "IEEE_FLOAT_32": "<f4"}
# Its type, description, position and length. Its channel, and perhaps a date, follow.
MARKER = re.compile(rb"^(Mk\d+=[^,\r\n]*,[^,\r\n]*,(\d+),[^,\r\n]*)", re.MULTILINE)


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
            self.recording = self.description = recording = self._open()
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

    def read(self, picks: list[int]) -> Array:
        return mne_objects.samples(self.recording, picks)

    def info(self, picks: list[int]) -> Any:
        return mne_objects.picked_info(self.recording, picks)

    def output_name(self, stem: str) -> str:
        return stem + self.suffix.lower()

    def write_sources(self, path: Path, sources: Array) -> None:
        """Write the sources with a new header, which keeps only the rate and the events."""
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

    def _stored(self, picks: list[int], clean: Clean) -> Array:
        """Samples x all the channels, cleaned, in the steps that the file counts in."""
        whole = self.read(list(range(len(self.names)))).copy()
        whole[:, picks] = clean(self.read(picks))
        whole /= [channel["cal"] * channel["range"] for channel in self.recording.info["chs"]]
        return whole


class Outline(NamedTuple):
    """What the tags of a FIF file say of its structure."""

    blocks: set[int]
    is_whole: bool
    next_name: str | None
    """The name of the next file, if the recording is split over several."""


def later_parts(paths: Sequence[Path]) -> set[Path]:
    """The FIF files that only continue another of these. Their names hold a number."""
    if not any(NUMBERED.search(path.name) for path in paths):
        return set()
    following = set()
    for path in paths:
        try:
            name = _outline(path).next_name
        except (OSError, ValueError, EOFError):
            # The error is reported later, when the file is opened.
            continue
        following |= {find(path.with_name(name))} if name else set()
    return {path for path in paths if path in following}


class FifFile(MneFile):
    kind, writer = "FIF", "mne"
    has_types, source_type, source_scale = True, "misc", 1

    def output_name(self, stem: str) -> str:
        """A name that ends in _raw or _epo, since MNE warns of any other."""
        return f"{stem}_{'epo' if self.has_epochs else 'raw'}.fif{'.gz' * _is_packed(self.path)}"

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        old = self.read(picks)
        new = clean(old)
        alike = len(self.paths) == 1 and _is_packed(path) == _is_packed(self.path)
        if alike and np.array_equal(old, new):
            # Saving folds each channel's range into its values, which rounds them.
            shutil.copyfile(self.path, path)
        else:
            self._save(path, mne_objects.with_samples(self.recording, picks, new))

    def _open(self) -> Any:
        files, outline = {self.path.stem + self.suffix.lower(): self.path}, _outline(self.path)
        blocks = outline.blocks
        while outline.is_whole and outline.next_name and outline.next_name not in files:
            part = files[outline.next_name] = needed(self.path.with_name(outline.next_name))
            outline = _outline(part)
        self.paths = list(files.values())
        if not outline.is_whole:
            raise ValueError(f"{self.paths[-1].name} is cut short")
        if not blocks & {*RAW_BLOCKS, EPOCHS_BLOCK}:
            raise ValueError("it holds neither a continuous recording nor epochs")
        with under_names(files) as path:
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
    """Walk a FIF file's tags. This finds a file that is cut short, which MNE would not report."""
    blocks, depth, role, next_name = set(), 0, None, None
    with gzip.open(path) if _is_packed(path) else path.open("rb", buffering=0) as file:
        if int.from_bytes(file.read(4)) != FILE_ID:
            raise ValueError("it is not a FIF file")
        offset = 0
        while file.seek(offset) == offset and len(head := file.read(TAG.size)) == TAG.size:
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
            if following and following <= offset:
                break
            offset = following or offset + TAG.size + size
    return Outline(blocks, depth == 0 and bool(blocks), next_name)


class BrainVisionFile(MneFile):
    kind, writer = "BrainVision", "pybv"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        path = paths[0]
        self.header = path.read_bytes()
        if not _setting(self.header, "DataFile"):
            raise ValueError("it is not a BrainVision header, or is cut short")
        self.samples = needed(*self._candidates(path, "DataFile", ".eeg"))
        self.markers = find(*self._candidates(path, "MarkerFile", ".vmrk"))
        is_binary = _setting(self.header, "DataFormat") == "BINARY"
        self.dtype = TYPES.get(_setting(self.header, "BinaryFormat")) if is_binary else None
        super().__init__(paths, hints)
        self.paths += filter(None, [self.samples, self.markers])

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        stored, samples = self._stored(picks, clean), path.with_suffix(".eeg")
        settings = _file_names(path) | {"DataOrientation": "MULTIPLEXED", "UseBigEndianOrder": "NO"}
        if self.dtype is None:
            np.savetxt(samples, stored, "%.15g")
            settings |= {"DecimalSymbol": ".", "SkipLines": "0", "SkipColumns": "0"}
        else:
            # Floats hold 16-bit numbers and what lies between them, but not 32-bit ones.
            whole = self.dtype == "<i4" and bool((abs(stored + 0.5) < 2**31).all())
            if self.dtype == "<i4" and not whole:
                self.notes.append(
                    f"{samples.name} holds floats, since its values do not fit 32-bit integers."
                )
            name = settings["BinaryFormat"] = "INT_32" if whole else "IEEE_FLOAT_32"
            np.ascontiguousarray(stored.round() if whole else stored, TYPES[name]).tofile(samples)
        path.write_bytes(_with_settings(self.header, settings | {"DataPoints": str(len(stored))}))
        if self.markers:
            text = _with_settings(self.markers.read_bytes(), {"DataFile": samples.name})
            path.with_suffix(".vmrk").write_bytes(text)

    def write_sources(self, path: Path, sources: Array) -> None:
        """Write the sources, and copy the markers without their dates and comments."""
        super().write_sources(path, sources)
        if not self.markers:
            return
        text = self.markers.read_bytes()
        lines = [
            b"Brain Vision Data Exchange Marker File, Version 1.0\r\n\r\n[Common Infos]",
            b"Codepage=" + (_setting(text, "Codepage") or "ANSI").encode(),
            b"DataFile=" + path.with_suffix(".eeg").name.encode(),
            b"\r\n[Marker Infos]",
            *(marker + b",0" for marker, _ in MARKER.findall(text)),
        ]
        path.with_suffix(".vmrk").write_bytes(b"\r\n".join([*lines, b""]))

    def _open(self) -> Any:
        if self.dtype:
            self._check_length(np.dtype(self.dtype).itemsize)
        with self._readable() as path:
            return self.mne.io.read_raw_brainvision(path, preload=True)

    def _candidates(self, path: Path, key: str, ending: str) -> list[Path]:
        """Where a companion file may be. Files are often renamed with no change to the header."""
        name = _setting(self.header, key).replace("$b", path.stem)
        return [path.parent / name, path.with_suffix(ending)] if name else []

    def _check_length(self, itemsize: int) -> None:
        """Look for signs that the samples are cut short, since MNE trusts the file's size."""
        frame = itemsize * int(_setting(self.header, "NumberOfChannels"))
        found, rest = divmod(self.samples.stat().st_size, frame)
        promised = int(_setting(self.header, "DataPoints") or 0)
        by_channel = _setting(self.header, "DataOrientation") == "VECTORIZED"
        if not found or (by_channel and (rest or found < promised)):
            raise ValueError(f"{self.samples.name} is cut short, so that channels are missing")
        markers = MARKER.findall(self.markers.read_bytes()) if self.markers else []
        if found < promised:
            self._note_cut_short(self.samples, found, promised, "samples")
        elif rest or any(int(position) > found + 1 for _, position in markers):
            sign = "it ends within a sample" if rest else "some markers lie beyond its end"
            self.notes.append(f"{self.samples.name} seems to be cut short: {sign}.")

    @contextlib.contextmanager
    def _readable(self) -> Iterator[Path]:
        """Give a header that MNE can read, making a temporary copy if need be.

        MNE needs lower-case endings and correct file names, and it ignores the byte order.
        """
        swapped = self.dtype and _setting(self.header, "UseBigEndianOrder").upper() == "YES"
        named = (self.path.parent / _setting(self.header, "DataFile")).is_file()
        endings = self.path.suffix, self.markers.suffix if self.markers else ".vmrk"
        if named and endings == (".vhdr", ".vmrk") and not swapped:
            yield self.path
            return
        names = _file_names(Path("copy")) | ({} if self.markers else {"MarkerFile": ""})
        files = {"MarkerFile": self.markers, "DataFile": None if swapped else self.samples}
        with staged({names[key]: each for key, each in files.items() if each}) as folder:
            if swapped:
                np.fromfile(self.samples, self.dtype).byteswap().tofile(folder / names["DataFile"])
            (folder / "copy.vhdr").write_bytes(_with_settings(self.header, names))
            yield folder / "copy.vhdr"


def _file_names(path: Path) -> dict[str, str]:
    return {"DataFile": path.with_suffix(".eeg").name, "MarkerFile": path.with_suffix(".vmrk").name}


def _setting(text: bytes, key: str) -> str:
    found = re.search(rb"^%b *=([^\r\n]*)" % key.encode(), text, re.MULTILINE | re.IGNORECASE)
    value = found[1].strip() if found else b""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def _with_settings(text: bytes, settings: Mapping[str, str]) -> bytes:
    """A header's text with these settings changed. Those that it lacks are not added."""
    values = {key.lower().encode(): value.encode() for key, value in settings.items()}

    def replace(line: re.Match[bytes]) -> bytes:
        value = values.get(line[1].lower())
        return line[0] if value is None else line[1] + b"=" + value

    return re.sub(rb"^(\w+) *=[^\r\n]*", replace, text, flags=re.MULTILINE)


class EeglabFile(MneFile):
    kind, writer = "EEGLAB", "eeglabio"

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        stored, samples = self._stored(picks, clean), path.with_suffix(".fdt")

        def data(old: Array) -> Any:
            """The new `data` field: the samples if they were inside the .set, or a file name."""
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
        samples = find(self.path.with_suffix(".fdt"))
        self.paths += [samples] if samples else []
        if not samples or samples.name == self.path.with_suffix(".fdt").name:
            recording = self._read(self.path)
            self.paths += map(Path, getattr(recording, "filenames", ()))
            return recording
        # MNE refuses an .FDT, whether on the disk or in the header.
        with staged({"copy.fdt": samples}) as folder:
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
    """Each value under both of its possible names: a variable, or in older files a field of EEG."""
    return values | {f"EEG.{name}": value for name, value in values.items()}
