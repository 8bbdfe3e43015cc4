"""MATLAB files, from version 4 to 7.3."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pymatreader
import scipy

from simbec.basics.arrays import Array
from simbec.files.base import Clean, Hints
from simbec.files.formats.matlab_writing import replace_values
from simbec.files.formats.matrices import MatrixFile, Neighbours, choose_variable
from simbec.inputs.mne_objects import marks_a_break

# The names under which files of flattened images give their height and width.
IMAGE_SIZES = (("lines", "cols"), ("nRow", "nCol"), ("rows", "cols"), ("height", "width"))
# The field that has the samples in FieldTrip's and EEGLAB's structs, and others that mark those.
TOOLBOXES = {"trial": {"label", "time"}, "avg": {"label", "time"}, "data": {"nbchan", "srate"}}


class Variable(NamedTuple):
    """A matrix, a cube, or a list of trials."""

    parts: list[Array]
    field: str
    struct: dict[str, Any]
    """The struct that holds the variable, whose other fields may describe it."""

    @property
    def in_toolbox(self) -> bool:
        return self.field in TOOLBOXES and TOOLBOXES[self.field] <= self.struct.keys()

    @property
    def usual_axis(self) -> int | None:
        """The axis that custom gives the channels. Outside toolboxes it is the shorter one."""
        shapes = np.array([part.shape for part in self.parts])
        if shapes.shape[1] != 2:
            return 0 if self.in_toolbox and self.field == "data" else None
        if (alike := (shapes == shapes[0]).all(axis=0)).sum() == 1:
            return int(alike.argmax())
        return 0 if self.in_toolbox else int(shapes[0, 0] >= shapes[0, 1])

    @property
    def time_axis(self) -> int:
        """The axis along which the trials are joined."""
        stated = Neighbours.among(self.struct).channel_axis(self.parts[0].shape)
        alike = len({part.shape for part in self.parts}) == 1
        return int((stated if stated is not None and alike else self.usual_axis) == 0)

    @property
    def shape(self) -> tuple[int, ...]:
        axis, shape = self.time_axis, self.parts[0].shape
        return *shape[:axis], sum(part.shape[axis] for part in self.parts), *shape[axis + 1 :]


class MatlabFile(MatrixFile):
    kind = "MATLAB"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        found = dict(_variables(pymatreader.read_mat(self.path)))
        known = [name for name, each in found.items() if each.in_toolbox]
        wanted = hints.variable or (known[0] if len(known) == 1 else None)
        self.variable = choose_variable({name: each.shape for name, each in found.items()}, wanted)
        parts, _, struct = variable = found[self.variable]
        beside, usual = Neighbours.among(struct), variable.usual_axis
        self.time_axis, array = variable.time_axis, parts[0]
        if len(parts) > 1:
            array, usual = np.concatenate(parts, self.time_axis), 1 - self.time_axis
            beside = beside._replace(n_times=array.shape[self.time_axis])
        elif variable.in_toolbox and variable.field == "data":
            beside = beside._replace(n_times=array.shape[1])
        self.ends = np.cumsum([part.shape[self.time_axis] for part in parts])
        self._hold_described(array, hints, beside, usual)
        if len(parts) > 1 and self.axis != self.time_axis:
            if len({part.shape for part in parts}) == 1:
                self.epoch_length = int(self.ends[0])
            else:
                self.breaks = self.ends[:-1]
        if variable.in_toolbox:
            self._follow_toolbox(variable)
        for pair in IMAGE_SIZES:
            sizes = [int(size) for size in map(struct.get, pair) if isinstance(size, int | float)]
            if len(sizes) == 2 and (sizes[0] * sizes[1],) == self.outer:
                self.image_shape, self.by_columns = tuple(sizes), True
        self._judge_channels()

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        cleaned = self._cleaned(picks, clean(self.read(picks)))
        parts = np.split(cleaned, self.ends[:-1], self.time_axis)
        replace_values(self.path, path, {self.variable: parts})

    def write_sources(self, path: Path, sources: Array) -> None:
        """Write the sources. With trials or breaks, they are a cell array of the segments."""
        shaped = self._shaped(sources)
        if self.array.ndim == 2:
            length = self.epoch_length
            segments = np.split(sources, len(sources) // length if length else list(self.breaks))
            shaped = np.empty(len(segments), object)
            for number, segment in enumerate(segments):
                shaped[number] = segment.T if self.axis == 0 else segment
            shaped = shaped if len(segments) > 1 else shaped[0]
        with path.open("wb") as file:
            scipy.io.savemat(file, {"sources": shaped} | ({"fs": self.rate} if self.rate else {}))

    def _follow_toolbox(self, variable: Variable) -> None:
        struct = variable.struct
        if variable.field != "data":
            # FieldTrip's times are in seconds, and its `fsample` is optional.
            times = np.ravel(struct["time"][0] if len(variable.parts) > 1 else struct["time"])
            if self.rate is None and len(times) > 1 and times[-1] > times[0]:
                self.rate = float(f"{(len(times) - 1) / (times[-1] - times[0]):.10g}")
        elif self.array.ndim == 2:
            self.breaks = _boundaries(struct.get("event"), self.outer[0])


def _boundaries(events: Any, n_samples: int) -> list[int]:
    """The breaks that EEGLAB's events mark. Those count from 1, and lie between two samples."""
    if not (isinstance(events, dict) and {"type", "latency"} <= events.keys()):
        return []
    kinds, latencies = (
        each if isinstance(each, list) else [each] for each in (events["type"], events["latency"])
    )
    pairs = zip(kinds, latencies, strict=True)
    samples = {int(np.ceil(latency)) - 1 for kind, latency in pairs if marks_a_break(str(kind))}
    return sorted(sample for sample in samples if 0 < sample < n_samples)


def _variables(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Variable]]:
    """Every variable that could be a recording, with its dotted name, however deep in structs."""
    for name, value in struct.items():
        parts = value if isinstance(value, list) and value else [value]
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name}.")
        elif all(map(_is_matrix, parts)) and (len(parts) == 1 or _are_trials(parts)):
            yield prefix + name, Variable(parts, name, struct)


def _are_trials(parts: list[Array]) -> bool:
    """Whether these are all matrices that agree in the length of one axis."""
    return all(part.ndim == 2 for part in parts) and any(
        len({part.shape[axis] for part in parts}) == 1 for axis in (0, 1)
    )


def _is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim > 1
