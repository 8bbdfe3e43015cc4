"""What every kind of recording file offers."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from simbec.arrays import Array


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

    def _part(self, path: Path, place: int) -> Path:
        """Where the cleaned version of one of several files goes."""
        alike = len({each.name for each in self.paths}) < len(self.paths)
        return path.with_name(f"{path.stem}-{f'{place + 1}-' * alike}{self.paths[place].name}")

    def _number(self, count: int, word: str = "column") -> None:
        """For channels that have no names, and are all signals."""
        self.names = [f"{word} {place + 1}" for place in range(count)]
        self.reasons, self.named = [None] * count, False


def source_names(sources: Array) -> list[str]:
    return [f"source {number}" for number in range(sources.shape[1])]


def without_gaps(values: Array) -> Array:
    """For formats that cannot mark a missing value."""
    return np.nan_to_num(values, nan=0.0)


def stored_as(values: Array, dtype: np.dtype) -> Array:
    """Rounded and limited to the type's range, if it is one of whole numbers."""
    if dtype.kind == "f":
        return values.astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return without_gaps(values).round().clip(low, high).astype(dtype)
