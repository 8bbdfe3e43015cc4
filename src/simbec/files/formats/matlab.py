"""MATLAB files, from version 5 to 7.3."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader
import scipy

from simbec.arrays import Array
from simbec.files.base import Clean, Hints
from simbec.files.formats.matlab_writing import replace_in_classic, replace_in_hdf5
from simbec.files.formats.matrices import MatrixFile, choose_variable

# The names under which files of flattened images give their height and width.
IMAGE_SIZES = (("lines", "cols"), ("nRow", "nCol"), ("rows", "cols"), ("height", "width"))


class MatlabFile(MatrixFile):
    kind = "MATLAB"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        found = dict(_matrices(pymatreader.read_mat(self.path)))
        shapes = {name: _joined_shape(parts) for name, (parts, _) in found.items()}
        self.variable = choose_variable(shapes, hints.variable)
        parts, neighbours = found[self.variable]
        self.time_axis = _time_axis(parts[0])
        self.ends = np.cumsum([part.shape[self.time_axis] for part in parts])
        array = np.concatenate(parts, self.time_axis) if len(parts) > 1 else parts[0]
        self._hold(array, hints, turned=self.time_axis == 1)
        self._describe(neighbours)
        if len(parts) > 1 and len({part.shape for part in parts}) == 1 and array.ndim == 2:
            self.epoch_length = int(self.ends[0]) if self.axis != self.time_axis else None
        for pair in IMAGE_SIZES:
            sizes = [
                int(size) for size in map(neighbours.get, pair) if isinstance(size, int | float)
            ]
            if len(sizes) == 2 and (sizes[0] * sizes[1],) == self.outer:
                self.image_shape, self.by_columns = tuple(sizes), True

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        cleaned = self._cleaned(places, clean(self.read(places)))
        parts = np.split(cleaned, self.ends[:-1], self.time_axis)
        if h5py.is_hdf5(self.path):
            replace_in_hdf5(self.path, path, self.variable, parts)
        else:
            replace_in_classic(self.path, path, {self.variable: parts})

    def write_sources(self, path: Path, sources: Array) -> None:
        shaped = sources.T if self.array.ndim == 2 and self.axis == 0 else self._shaped(sources)
        scipy.io.savemat(path, {"sources": shaped} | ({"fs": self.rate} if self.rate else {}))


def _matrices(
    struct: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, tuple[list[Array], dict[str, Any]]]]:
    """Each matrix or list of trials, however deep in structs, with the fields beside it."""
    for name, value in struct.items():
        parts = value if isinstance(value, list) and value else [value]
        if isinstance(value, dict):
            yield from _matrices(value, f"{prefix}{name}.")
        elif all(map(_is_matrix, parts)):
            axis = _time_axis(parts[0])
            if len({tuple(np.delete(part.shape, axis)) for part in parts}) == 1:
                yield prefix + name, (parts, struct)


def _time_axis(matrix: Array) -> int:
    """MATLAB has no custom for which axis comes first, so the longer one holds the samples."""
    return int(matrix.shape[0] < matrix.shape[1])


def _joined_shape(parts: list[Array]) -> tuple[int, ...]:
    axis, shape = _time_axis(parts[0]), parts[0].shape
    return *shape[:axis], sum(part.shape[axis] for part in parts), *shape[axis + 1 :]


def _is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim > 1
