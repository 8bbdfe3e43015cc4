"""The files that belong to a WFDB record."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from simbec.files.formats import companions

# In an annotation's first word, six bits give its code and ten its distance or length.
CODE_SHIFT, LOW_BITS = 10, 0x3FF
LAST_LABEL, SKIP, AUX = 49, 59, 63
BLOCK_BYTES = 1024


def record_files(header: Path, is_segment: bool = False) -> dict[str, Path]:
    """The header and all that it names, under the names that wfdb will look for."""
    lines = [line.split() for line in header.read_text("latin-1").splitlines()]
    words = [line[0] for line in lines if line and not line[0].startswith(("#", "~"))]
    files = {f"{header.stem}.hea": header}
    for name in dict.fromkeys(words[1:]):
        # A record with a count after its name lists segments, each with a header of its own.
        has_segments = "/" in words[0] and not is_segment
        wanted = f"{name}.hea" if has_segments else name
        if path := companions.find(header.parent / wanted):
            files |= {wanted: path} | (record_files(path, True) if has_segments else {})
    return files


def later_parts(headers: Iterable[Path]) -> set[Path]:
    """The files of these records but their own headers, and so those of their segments."""
    parts = set()
    for header in headers:
        # Opening it will tell the user.
        with contextlib.suppress(OSError):
            parts |= set(record_files(header).values()) - {header}
    return parts


def annotation_files(header: Path, own: Iterable[Path]) -> list[Path]:
    """They have the record's name and any ending, so only their contents tell them from others."""
    beside = {each for each in header.parent.iterdir() if each.stem.lower() == header.stem.lower()}
    return sorted(filter(_holds_annotations, beside - set(own)))


def _holds_annotations(path: Path) -> bool:
    """Whether it is words in the MIT format from its start to a closing word of zeros."""
    labelled = False
    with contextlib.suppress(OSError), path.open("rb") as file:
        # A long text would pass word by word until its very end.
        if file.seek(-2, os.SEEK_END) and any(file.read()):
            return False
        file.seek(0)
        while len(word := file.read(2)) == 2:
            if not (number := int.from_bytes(word, "little")):
                # Old writers fill the last block.
                rest = file.read(BLOCK_BYTES)
                return labelled and len(rest) < BLOCK_BYTES and not any(rest)
            code, length = number >> CODE_SHIFT, number & LOW_BITS
            if LAST_LABEL < code < SKIP:
                break
            labelled = labelled or 0 < code <= LAST_LABEL
            file.read(4 if code == SKIP else length + length % 2 if code == AUX else 0)
    return False
