"""Finding out which recordings some paths hold, and opening each with its own library."""

import errno
import os
import traceback
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from importlib import import_module
from pathlib import Path

from simbec.files.base import Hints, RecordingFile, find

AUDIO = (".wav", ".flac", ".ogg", ".oga", ".aif", ".aiff", ".mp3")
IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
FIF = (".fif", ".fif.gz")
TABLES = tuple(
    ending + packing for packing in ("", ".gz", ".bz2", ".xz") for ending in (".csv", ".tsv")
)
# What MNE reads. Three of these are folders.
CONVERTED = (
    *(".gdf", ".cnt", ".mff", ".raw", ".eeg", ".sqd", ".con", ".ds", ".mefd", ".ahdr"),
    *(".nxe", ".cdt", ".nedf", ".ns3", ".lay", ".snirf"),
)
COMPANIONS = {".data": ".head", ".dat": ".dap"}
FOLDERS = (".mff", ".ds", ".mefd")
# The module and the class for each ending. Any other file is taken for a text table.
FORMATS = {
    (".npy",): ("numpy_files", "NpyFile"),
    (".npz",): ("numpy_files", "NpzFile"),
    (".mat",): ("matlab", "MatlabFile"),
    AUDIO: ("audio", "AudioFiles"),
    IMAGES: ("images", "ImageFiles"),
    (".edf", ".bdf"): ("edf", "EdfFile"),
    FIF: ("mne_files", "FifFile"),
    (".vhdr",): ("mne_files", "BrainVisionFile"),
    (".set",): ("mne_files", "EeglabFile"),
    (".hea",): ("wfdb_files", "WfdbFile"),
    CONVERTED: ("converted", "ConvertedFile"),
    (".xdf", ".xdfz", ".xdf.gz"): ("converted", "XdfFile"),
    (".parquet",): ("frames", "ParquetFile"),
    (".xlsx", ".xlsm", ".xls", ".ods"): ("frames", "SheetFile"),
}
TABLE = "tables", "TableFile"
# The formats that spread one recording over files of one ending.
SPLIT = (FIF, (".hea",))
# The header that goes with a format's other files.
HEADERS = {".dat": ".hea", ".xyz": ".hea", ".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}


def group_paths(paths: Sequence[Path]) -> list[list[Path]]:
    """Group paths by recording. Mono sounds, or single images, are the channels of one."""
    listed = [each for path in paths for each in (_contents(path) if _is_folder(path) else [path])]
    headers = list(dict.fromkeys(map(_header, listed)))
    for kind in SPLIT:
        if len(alike := [path for path in headers if _format(path) == FORMATS[kind]]) > 1:
            later = import_module(f"simbec.files.formats.{FORMATS[kind][0]}").later_parts(alike)
            headers = [path for path in headers if path not in later]
    formats = {_format(path) for path in headers}
    if len(headers) > 1 and formats in ({FORMATS[AUDIO]}, {FORMATS[IMAGES]}):
        module = import_module(f"simbec.files.formats.{formats.pop()[0]}")
        if not any(map(module.holds_several_channels, headers)):
            return [headers]
    return [[path] for path in headers]


def study_paths(paths: Sequence[Path], results_in: Callable[[Path], Container[str]]) -> list[Path]:
    """The recordings in these folders and all those within, less the names in `results_in` each.

    Among files that are made for EEG and MEG, any table, sound or picture is taken to be a note.
    """

    def walked(folder: Path) -> Iterator[Path]:
        results = results_in(folder)
        for path in sorted(each for each in folder.iterdir() if not each.name.startswith(".")):
            if _is_folder(path):
                yield from () if path.is_symlink() else walked(path)
            elif is_recording_name(path) and path.name not in results:
                yield path

    listed = []
    for path in paths:
        found = [*walked(path)] if _is_folder(path) else [path]
        proper = [each for each in found if _format(each)[0] in ("edf", "mne_files", "converted")]
        listed += proper or found or _contents(path)
    return listed


def _is_folder(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() not in FOLDERS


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
    except Exception as error:
        others = " and the files with it" if len(paths) > 1 else ""
        unknown = not is_recording_name(paths[0])
        advice = f" These formats are read: {known_formats()}." if unknown else ""
        raise ValueError(f"Cannot read {paths[0]}{others}: {_cause(error)}.{advice}") from error
    opened.notes += dict.fromkeys(f"The reader warns: {each.message}" for each in caught)
    return opened


def known_formats() -> str:
    endings = ", ".join(ending for endings in FORMATS for ending in endings)
    return f"{endings}, and text tables such as {' and '.join(TABLES[:2])}"


def is_recording_name(path: Path) -> bool:
    """Whether the name ends as a known format does. Of text files, only CSV and TSV count."""
    return _format(path) != TABLE or path.name.lower().endswith(TABLES)


def _format(path: Path) -> tuple[str, str]:
    name = path.name.lower()
    # Tables have these endings too. Nicolet's and Curry's samples come with a header.
    if (ending := COMPANIONS.get(path.suffix.lower())) and find(path.with_suffix(ending)):
        return FORMATS[CONVERTED]
    return next((found for endings, found in FORMATS.items() if name.endswith(endings)), TABLE)


def _cause(error: Exception) -> str:
    """Say why reading failed. A library may meet a damaged file with a bare IndexError."""
    if isinstance(error, OSError) and error.filename:
        return f"{Path(error.filename).name}: {error.strerror}"
    words = " ".join(str(error).split()).rstrip(".")
    *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
    is_ours = isinstance(error, ValueError) and raiser.f_globals["__name__"].startswith("simbec.")
    if is_ours or isinstance(error, FileNotFoundError):
        return words
    return f"it is damaged, cut short, or not what its name says ({words or type(error).__name__})"


def _header(path: Path) -> Path:
    ending = HEADERS.get(path.suffix.lower())
    return (find(path.with_suffix(ending)) if ending else None) or path


def _contents(folder: Path) -> list[Path]:
    """The recordings in a folder. A .txt file is skipped, since it is likely to be a note."""
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    known = [path for path in visible if is_recording_name(path)]
    if not known:
        raise ValueError(
            f"The folder {folder} holds no recording. Name the files themselves. These formats"
            f" are read: {known_formats()}."
        )
    return known
