"""BrainVision files. Cleaning copies the header and markers, which an export would alter."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.files.base import Clean, Hints
from simbec.files.formats import companions
from simbec.files.formats.mne_files import MneFile

TYPES = {"INT_16": "<i2", "INT_32": "<i4", "IEEE_FLOAT_32": "<f4"}
# Its type, description, position and length. Its channel, and perhaps a date, follow.
MARKER = re.compile(rb"^(Mk\d+=[^,\r\n]*,[^,\r\n]*,(\d+),[^,\r\n]*)", re.MULTILINE)


class BrainVisionFile(MneFile):
    kind, writer = "BrainVision", "pybv"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        path = paths[0]
        self.header = path.read_bytes()
        if not _setting(self.header, "DataFile"):
            raise ValueError("it is no BrainVision header, or is cut short")
        self.samples = companions.needed(*self._candidates(path, "DataFile", ".eeg"))
        self.markers = companions.find(*self._candidates(path, "MarkerFile", ".vmrk"))
        is_binary = _setting(self.header, "DataFormat") == "BINARY"
        self.dtype = TYPES.get(_setting(self.header, "BinaryFormat")) if is_binary else None
        super().__init__(paths, hints)
        self.paths += filter(None, [self.samples, self.markers])

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        stored, samples = self._stored(places, clean), path.with_suffix(".eeg")
        settings = _file_names(path) | {"DataOrientation": "MULTIPLEXED", "UseBigEndianOrder": "NO"}
        if self.dtype is None:
            np.savetxt(samples, stored, "%.15g")
            settings |= {"DecimalSymbol": ".", "SkipLines": "0", "SkipColumns": "0"}
        else:
            # Floats hold 16-bit numbers and what lies between them, but not 32-bit ones.
            whole = self.dtype == "<i4" and bool((abs(stored + 0.5) < 2**31).all())
            if self.dtype == "<i4" and not whole:
                self.notes.append(
                    f"{samples.name} holds floats, since 32-bit numbers would not do."
                )
            name = settings["BinaryFormat"] = "INT_32" if whole else "IEEE_FLOAT_32"
            np.ascontiguousarray(stored.round() if whole else stored, TYPES[name]).tofile(samples)
        path.write_bytes(_with_settings(self.header, settings | {"DataPoints": str(len(stored))}))
        if self.markers:
            text = _with_settings(self.markers.read_bytes(), {"DataFile": samples.name})
            path.with_suffix(".vmrk").write_bytes(text)

    def write_sources(self, path: Path, sources: Array) -> None:
        """The markers are copied, without their dates and the comments around them."""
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
        """A file is often renamed with no change to the header that names it."""
        name = _setting(self.header, key).replace("$b", path.stem)
        return [path.parent / name, path.with_suffix(ending)] if name else []

    def _check_length(self, itemsize: int) -> None:
        """MNE takes the length from the file's size, and asks no more."""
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
        """MNE wants endings in lower case and names that are right, and ignores the byte order."""
        swapped = self.dtype and _setting(self.header, "UseBigEndianOrder").upper() == "YES"
        named = (self.path.parent / _setting(self.header, "DataFile")).is_file()
        endings = self.path.suffix, self.markers.suffix if self.markers else ".vmrk"
        if named and endings == (".vhdr", ".vmrk") and not swapped:
            yield self.path
            return
        names = _file_names(Path("copy")) | ({} if self.markers else {"MarkerFile": ""})
        files = {"MarkerFile": self.markers, "DataFile": None if swapped else self.samples}
        with companions.staged({names[key]: each for key, each in files.items() if each}) as folder:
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
    """Only those that it has are changed."""
    values = {key.lower().encode(): value.encode() for key, value in settings.items()}

    def replace(line: re.Match[bytes]) -> bytes:
        value = values.get(line[1].lower())
        return line[0] if value is None else line[1] + b"=" + value

    return re.sub(rb"^(\w+) *=[^\r\n]*", replace, text, flags=re.MULTILINE)
