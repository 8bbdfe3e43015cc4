"""Finding out which recordings some paths hold, and opening each with its own library."""

import errno
import os
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from simbec.files.base import Hints, RecordingFile

AUDIO = (".wav", ".flac", ".ogg", ".oga", ".aif", ".aiff", ".mp3")
IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
# The module and the class for each ending. Any other file is taken for a text table.
FORMATS = {
    (".npy",): ("numpy_files", "NpyFile"),
    (".npz",): ("numpy_files", "NpzFile"),
    (".mat",): ("matlab", "MatlabFile"),
    AUDIO: ("audio", "AudioFiles"),
    IMAGES: ("images", "ImageFiles"),
    (".edf", ".bdf"): ("edf", "EdfFile"),
    (".fif", ".fif.gz", ".vhdr", ".set"): ("mne_files", "MneFile"),
    (".hea",): ("wfdb_files", "WfdbFile"),
}
TABLE = "tables", "TableFile"
# The header that goes with a format's other files.
HEADERS = {".dat": ".hea", ".xyz": ".hea", ".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}


def group_paths(paths: Sequence[Path]) -> list[list[Path]]:
    """The files of each recording. Mono sounds, or single images, are the channels of one."""
    listed = [each for path in paths for each in (_contents(path) if path.is_dir() else [path])]
    headers = list(dict.fromkeys(map(_header, listed)))
    formats = {_format(path) for path in headers}
    if len(headers) > 1 and formats in ({FORMATS[AUDIO]}, {FORMATS[IMAGES]}):
        module = import_module(f"simbec.files.formats.{formats.pop()[0]}")
        if not any(map(module.holds_several_channels, headers)):
            return [headers]
    return [[path] for path in headers]


def open_file(paths: Sequence[Path], hints: Hints) -> RecordingFile:
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    module, name = _format(paths[0])
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            for category in UserWarning, RuntimeWarning:
                warnings.simplefilter("always", category)
            kind = getattr(import_module(f"simbec.files.formats.{module}"), name)
            opened: RecordingFile = kind(paths, hints)
    except (ImportError, MemoryError, PermissionError):
        raise
    # Each library has its own ways to fail on a damaged file, some as bare as an IndexError.
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
        if not isinstance(error, ValueError | OSError) or not cause:
            cause = f"it is damaged, or not what its name says ({cause or type(error).__name__})"
        others = " and the files with it" if len(paths) > 1 else ""
        raise ValueError(f"Cannot read {paths[0]}{others}: {cause}.") from error
    opened.notes += dict.fromkeys(f"The reader warns: {each.message}" for each in caught)
    return opened


def is_recording_name(path: Path) -> bool:
    """Other text files are not known to be tables."""
    return _format(path) != TABLE or path.suffix.lower() in (".csv", ".tsv")


def _format(path: Path) -> tuple[str, str]:
    name = path.name.lower()
    return next((found for endings, found in FORMATS.items() if name.endswith(endings)), TABLE)


def _header(path: Path) -> Path:
    header = path.with_suffix(HEADERS[path.suffix]) if path.suffix in HEADERS else path
    return header if header.exists() else path


def _contents(folder: Path) -> list[Path]:
    """Text files are passed over, since a folder's notes and credits would count as tables."""
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    known = [path for path in visible if is_recording_name(path)]
    if not known:
        raise ValueError(f"The folder {folder} holds no recording. Name the files themselves.")
    return known
