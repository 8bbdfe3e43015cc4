"""What every kind of recording file offers."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from simbec.arrays import Array

MOST_NAMED = 8


class Clean(Protocol):
    def __call__(self, values: Array, first_row: int = 0, /) -> Array:
        """What is to be written in place of these consecutive rows of the chosen channels."""


@dataclasses.dataclass(frozen=True)
class Hints:
    """The user's word on what a file leaves open."""

    variable: str | None = None
    transpose: bool = False
    channel_axis: int | None = None
    decimal: str | None = None


class RecordingFile(ABC):
    """A format's `__init__` reads the file and sets what it knows of these attributes."""

    kind: str
    names: list[str]
    """Of all its channels or columns."""
    reasons: list[str | None]
    """For each, why it is not a signal, or None if it is one."""
    named = True
    """Whether the names can be relied on to match channels between files."""
    rate: float | None = None
    exact_rate = False
    """Whether the rate comes from a header, so that the user's word cannot replace it."""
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

    def __init__(self, paths: Sequence[Path]) -> None:
        self.path = paths[0]
        self.paths = list(paths)
        """Every file that it is stored in."""
        self.suffix = self.path.suffix
        self.notes: list[str] = []

    @abstractmethod
    def read(self, places: list[int]) -> Array:
        """Samples x the channels at these places."""

    @abstractmethod
    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        """Write the recording with these channels cleaned, and all else as it was."""

    @abstractmethod
    def write_sources(self, path: Path, sources: Array) -> None:
        """Write samples x sources, at `path` or under names that start like it."""

    def choose(self, places: list[int]) -> None:  # noqa: B027
        """Hear which channels are the signals, before any is read."""

    def output_name(self, stem: str) -> str:
        return stem + self.suffix

    def endings(self) -> tuple[str, ...]:
        """Those that the user may give a cleaned file."""
        name = self.output_name("cleaned")
        return (name[name.index(".") :] if "." in name else "",)

    def sources_name(self) -> str:
        return self.output_name("sources")

    def info(self, places: list[int]) -> Any:
        """MNE's description of these channels, if there is one."""
        return None

    def _parts(self, path: Path, suffixes: Sequence[str]) -> list[Path]:
        """Where the cleaned versions of several files go."""
        names = [each.stem + suffix for each, suffix in zip(self.paths, suffixes, strict=True)]
        if len(set(names)) < len(names):
            names = [f"{place + 1}-{name}" for place, name in enumerate(names)]
        return [path.with_name(f"{path.stem}-{name}") for name in names]

    def _without_gaps(self, values: Array, path: Path | None) -> Array:
        """For formats that cannot mark a missing value. The sources may have no one `path`."""
        if not (count := np.count_nonzero(gaps := ~np.isfinite(values))):
            return values
        where = path.name if path else "the sources"
        self.notes.append(f"In {where}, {count:,} missing values are written as zeros.")
        return np.where(gaps, 0, values)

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
        """For channels that have no names, and are all signals."""
        self.names = [f"{word} {place + 1}" for place in range(count)]
        self.reasons, self.named = [None] * count, False


def source_names(sources: Array) -> list[str]:
    return [f"source {number}" for number in range(sources.shape[1])]


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def stored_as(values: Array, dtype: np.dtype) -> Array:
    """Rounded and limited to the type's range, if it is one of whole numbers."""
    if dtype.kind == "f":
        return values.astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.nan_to_num(values).round().clip(low, high).astype(dtype)
