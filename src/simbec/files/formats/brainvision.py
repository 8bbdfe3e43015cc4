"""Writing BrainVision files with the original's header and markers, which an export would alter."""

import re
from pathlib import Path

import numpy as np

from simbec.arrays import Array


def write_like(original: Path, path: Path, stored: Array) -> None:
    """`stored` is samples x channels, in steps of each channel's resolution."""
    np.ascontiguousarray(stored, "<f4").tofile(path.with_suffix(".eeg"))
    header = original.read_bytes()
    if b"[Binary Infos]" not in header:
        header = header.replace(
            b"[ASCII Infos]", b"[Binary Infos]\r\nBinaryFormat=\r\n[ASCII Infos]"
        )
    settings = {
        "DataFile": path.with_suffix(".eeg").name,
        "MarkerFile": path.with_suffix(".vmrk").name,
        "DataFormat": "BINARY",
        "DataOrientation": "MULTIPLEXED",
        "BinaryFormat": "IEEE_FLOAT_32",
        "UseBigEndianOrder": "NO",
    }
    path.write_bytes(_with_settings(header, settings))
    copy_markers(original, path)


def copy_markers(original: Path, path: Path) -> None:
    named = re.search(rb"^MarkerFile=([^\r\n]+)", original.read_bytes(), re.MULTILINE)
    candidates = [original.parent / named[1].decode(errors="replace")] if named else []
    for markers in filter(Path.is_file, [*candidates, original.with_suffix(".vmrk")]):
        text = _with_settings(markers.read_bytes(), {"DataFile": path.with_suffix(".eeg").name})
        path.with_suffix(".vmrk").write_bytes(text)
        return


def _with_settings(text: bytes, settings: dict[str, str]) -> bytes:
    def replace(line: re.Match[bytes]) -> bytes:
        value = settings.get(line[1].decode())
        return line[0] if value is None else line[1] + b"=" + value.encode()

    return re.sub(rb"^(\w+)=[^\r\n]*", replace, text, flags=re.MULTILINE)
