"""The interface of every file format, and the helpers that the formats share.

The helpers choose among a file's channels, and find the other files that belong to it. As in MNE, a
pick is the index of a channel among all those of the file.
"""

import contextlib
import dataclasses
import errno
import fnmatch
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from simbec.basics.arrays import Array
from simbec.inputs.channels import find_channels

MOST_LISTED = 40
NUMBERED = re.compile(r"(column|channel) \d+")


class Clean(Protocol):
    def __call__(self, values: Array, first_row: int = 0, /) -> Array:
        """Give the cleaned values of these consecutive rows of the chosen channels."""


@dataclasses.dataclass(frozen=True)
class Hints:
    """The options with which the user settles what a file leaves ambiguous."""

    variable: str | None = None
    transpose: bool = False
    channel_axis: int | None = None
    decimal: str | None = None


class RecordingFile(ABC):
    """One recording on disk. A format's `__init__` reads it and sets the attributes it knows."""

    kind: str
    names: list[str]
    """The names of all the file's channels or columns."""
    reasons: list[str | None]
    """For each channel, why it is not a signal, or None if it is one."""
    named = True
    """Whether the names can be relied on to match channels between files."""
    rate: float | None = None
    exact_rate = False
    """Whether the rate comes from a header, so that --rate cannot replace it."""
    units: list[str] | None = None
    """For each channel, the unit of the values that `read` gives, or "" if it has none."""
    breaks: Sequence[int] | Array = ()
    """The samples that follow a join or a pause. `epoch_length` implies those between epochs."""
    mask: Array | None = None
    """False in the spans that the file marks as bad."""
    epoch_length: int | None = None
    image_shape: tuple[int, ...] | None = None
    by_columns = False
    """Whether the image was flattened column by column."""
    audio = False
    description: Any = None
    """An MNE object with these channels, which knows their types and positions, and any events."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.path = paths[0]
        self.paths = list(paths)
        """Every file that the recording is stored in."""
        self.suffix = self.path.suffix
        self.notes: list[str] = []

    @abstractmethod
    def read(self, picks: list[int]) -> Array:
        """Read the picked channels, as samples x channels."""

    @abstractmethod
    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        """Write the recording with these channels cleaned, and all else as it was."""

    @abstractmethod
    def write_sources(self, path: Path, sources: Array) -> None:
        """Write samples x sources, at `path` or under names that start like it."""

    def write_beats(self, folder: Path, beats: Mapping[str, Array]) -> None:  # noqa: B027
        """Write the sample numbers of beats under these endings, if the format has such files."""

    def choose(self, picks: list[int]) -> None:  # noqa: B027
        """Set the attributes that depend on which channels are used. It is called before `read`."""

    def events(self) -> Array:
        """The samples at which the commonest kind of event happens."""
        return np.empty(0, int)

    def output_name(self, stem: str) -> str:
        return stem + self.suffix

    def endings(self) -> tuple[str, ...]:
        """The endings that the name of a cleaned file may have."""
        name = self.output_name("cleaned")
        return (name[name.index(".") :] if "." in name else "",)

    def sources_name(self) -> str:
        return self.output_name("sources")

    def info(self, picks: list[int]) -> Any:
        """MNE's description of these channels, if there is one."""
        return None

    def _parts(self, path: Path, suffixes: Sequence[str]) -> list[Path]:
        """The paths of the cleaned files, for a recording that is stored in several."""
        names = [each.stem + suffix for each, suffix in zip(self.paths, suffixes, strict=True)]
        if len(set(names)) < len(names):
            names = [f"{number + 1}-{name}" for number, name in enumerate(names)]
        return [path.with_name(f"{path.stem}-{name}") for name in names]

    def _without_gaps(self, values: Array, path: Path | None) -> Array:
        """Replace missing values with zeros and add a note, for formats that cannot mark them.

        `path` is the file that the note names, or None for sources that go to several files.
        """
        if (finite := np.isfinite(values)).all():
            return values
        count = finite.size - np.count_nonzero(finite)
        where = path.name if path else "the sources"
        self.notes.append(f"In {where}, {count:,} missing values are written as zeros.")
        return np.where(finite, values, 0)

    def _note_cut_short(self, path: Path, found: int, promised: int, unit: str) -> None:
        self.notes.append(
            f"{path.name} is cut short: it holds {found:,} of the {promised:,} {unit} that the"
            " header promises."
        )

    def _note_lossy(self, path: Path, better: str) -> None:
        self.notes.append(
            f"{path.name} is encoded again with loss. An --output that ends in {better} has none."
        )

    def _number(self, count: int, word: str = "column") -> None:
        """Give numbers as names to channels that have none, and count them all as signals."""
        self.names = [f"{word} {pick + 1}" for pick in range(count)]
        self.reasons, self.named = [None] * count, False


class ManyRates(RecordingFile):
    """A format in which each channel may have its own sampling rate."""

    exact_rate = True
    rates: list[float]

    def choose(self, picks: list[int]) -> None:
        self.rate = self.rates[picks[0]]

    def _leave_out_other_rates(self) -> None:
        """Leave out the channels whose rate is not the commonest among the signals."""
        pairs = list(zip(self.rates, self.reasons, strict=True))
        signals = Counter(rate for rate, reason in pairs if reason is None) or Counter(self.rates)
        usual = max(signals, key=lambda rate: (signals[rate], rate))
        self.reasons = [
            why or (None if rate == usual else f"at {rate:g} Hz") for rate, why in pairs
        ]

    def _check_rate(self, picks: Sequence[int]) -> None:
        if other := [pick for pick in picks if self.rates[pick] != self.rate]:
            raise ValueError(
                f"In {self.path}, {self.names[other[0]]} is sampled at {self.rates[other[0]]:g} Hz"
                f" and the signals at {self.rate:g} Hz. Resample it, or leave it out."
            )


def source_names(sources: Array) -> list[str]:
    return [f"source {number}" for number in range(sources.shape[1])]


def stored_as(values: Array, dtype: np.dtype) -> Array:
    """Convert values to a type. For an integer type, they are rounded and clipped to its range."""
    if dtype.kind == "f":
        return values.astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.nan_to_num(values).round().clip(low, high).astype(dtype)


def chosen_picks(file: RecordingFile, channels: str | None, skip: str | None) -> list[int]:
    """The channels that --channels and --skip choose. By default they are all the signals."""
    if channels is None:
        picks = [pick for pick, reason in enumerate(file.reasons) if reason is None]
    else:
        picks = find_picks(file, channels)
    skipped = [] if skip is None else find_picks(file, skip)
    if not (picks := [pick for pick in picks if pick not in skipped]):
        raise ValueError(
            f"No channel of {file.path} is left as a signal. Pick some with --channels."
        )
    return picks


def find_picks(file: RecordingFile, words: str) -> list[int]:
    """The channels that an option's text names.

    Its parts, between commas, are names, numbers from 1, ranges such as 3-10, or patterns such as
    EEG*.
    """
    parts = [words] if words in file.names else [word.strip() for word in words.split(",")]
    return list(dict.fromkeys(pick for word in parts if word for pick in _find(file, word)))


def _find(file: RecordingFile, word: str) -> Sequence[int]:
    if picks := [pick for pick, name in enumerate(file.names) if name == word]:
        return picks
    if numbers := re.fullmatch(r"(\d+)(?:-(\d+))?", word):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        if 1 <= first <= last <= len(file.names):
            return range(first - 1, last)
    # EDF writers pad names with dots.
    loose = [name.lower().rstrip(".") for name in file.names]
    pattern = word.lower().rstrip(".")
    if picks := [pick for pick, name in enumerate(loose) if fnmatch.fnmatchcase(name, pattern)]:
        return picks
    listed = ", ".join(file.names[:MOST_LISTED]) + (", ..." * (len(file.names) > MOST_LISTED))
    raise ValueError(f"{file.path} has no channel {word!r}; its channels are {listed}.")


def fitted_picks(
    file: RecordingFile, chosen: list[int], names: Sequence[str] | None, count: int
) -> list[int]:
    """Find a fit's channels in the file: by name if both have names, or else as those `chosen`."""
    if names and list(names) == [file.names[pick] for pick in chosen]:
        return chosen
    by_name = names and file.named and not all(map(NUMBERED.fullmatch, names))
    if names and (by_name or set(names) <= set(file.names)):
        return find_channels(names, file.names, file.path)
    if len(chosen) != count:
        raise ValueError(
            f"{file.path} has {len(chosen)} signals and the fit has {count}, with no names to match"
            " them by. Pick the fit's with --channels."
        )
    return chosen


def find(*candidates: Path) -> Path | None:
    """The first of these files that exists, ignoring case, since some devices write capitals."""
    for path in candidates:
        if path.is_file():
            return path
        for other in sorted(path.parent.iterdir()) if path.parent.is_dir() else ():
            if other.name.lower() == path.name.lower() and other.is_file():
                return other
    return None


def needed(*candidates: Path) -> Path:
    if path := find(*candidates):
        return path
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(candidates[0]))


@contextlib.contextmanager
def staged(files: Mapping[str, Path]) -> Iterator[Path]:
    """A temporary folder with the files under the names that a library insists on."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, path in files.items():
            link = Path(folder, Path(name).name)
            try:
                link.symlink_to(path.absolute())
            except OSError:
                # Windows lets few users make links.
                shutil.copyfile(path, link)
        yield Path(folder)


@contextlib.contextmanager
def under_names(files: Mapping[str, Path]) -> Iterator[Path]:
    """Give the path of the first file, in a folder where all the files have the names given.

    That is their own folder if the names are right already, and otherwise a temporary one.
    """
    name, first = next(iter(files.items()))
    if all((first.parent / each).is_file() for each in files):
        yield first.with_name(name)
        return
    with staged(files) as folder:
        yield folder / name
