"""MATLAB files: version 5 to 7 through SciPy, and 7.3, which is HDF5, through h5py."""

import io
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader
import scipy

from simbec.arrays import Array
from simbec.files.base import Clean, Hints, stored_as
from simbec.files.formats.matrices import MatrixFile, choose_variable

# The names under which files of flattened images give their height and width.
IMAGE_SIZES = (("lines", "cols"), ("nRow", "nCol"), ("rows", "cols"), ("height", "width"))
HEADER_BYTES, OBJECTS_OFFSET = 128, slice(116, 124)


class MatlabFile(MatrixFile):
    kind = "MATLAB"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        found = dict(_matrices(pymatreader.read_mat(self.path)))
        shapes = {
            name: (len(parts[0]), sum(part.shape[1] for part in parts), *parts[0].shape[2:])
            for name, (parts, _) in found.items()
        }
        self.variable = choose_variable(shapes, hints.variable)
        parts, neighbours = found[self.variable]
        self.ends = np.cumsum([part.shape[1] for part in parts])
        array = np.hstack(parts) if len(parts) > 1 else parts[0]
        # MATLAB has no custom for which axis comes first, so the longer one holds the samples.
        self._hold(array, hints, turned=array.shape[0] < array.shape[1])
        self._describe(neighbours)
        if len(parts) > 1 and len({part.shape for part in parts}) == 1 and self.axis == 0:
            self.epoch_length = parts[0].shape[1]
        for pair in IMAGE_SIZES:
            sizes = [
                int(size) for size in map(neighbours.get, pair) if isinstance(size, int | float)
            ]
            if len(sizes) == 2 and (sizes[0] * sizes[1],) == self.outer:
                self.image_shape, self.by_columns = tuple(sizes), True

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        parts = np.hsplit(self._cleaned(places, clean(self.read(places))), self.ends[:-1])
        if h5py.is_hdf5(self.path):
            self._replace_in_hdf5(path, parts)
        else:
            self._replace_in_classic(path, parts)

    def write_sources(self, path: Path, sources: Array) -> None:
        shaped = sources.T if self.array.ndim == 2 and self.axis == 0 else self._shaped(sources)
        scipy.io.savemat(path, {"sources": shaped} | ({"fs": self.rate} if self.rate else {}))

    def _replace_in_hdf5(self, path: Path, parts: list[Array]) -> None:
        shutil.copyfile(self.path, path)
        with h5py.File(path, "r+") as file:
            node = file[self.variable.replace(".", "/")]
            datasets = [file[each] for each in node[()].ravel()] if node.dtype == object else [node]
            for dataset, part in zip(datasets, parts, strict=True):
                stored = stored_as(part, dataset.dtype)
                if dataset.dtype.kind != "f" and abs(stored - part).max() > 0.5:
                    raise ValueError(
                        f"The cleaned values do not fit {self.variable}, which is {dataset.dtype}."
                        " Save it as double first."
                    )
                dataset[...] = stored.T.reshape(dataset.shape)

    def _replace_in_classic(self, path: Path, parts: list[Array]) -> None:
        """The other variables are copied as bytes, since SciPy cannot write all that it reads."""
        top, *fields = self.variable.split(".")
        with self.path.open("rb") as source, path.open("wb") as file:
            header = bytearray(source.read(HEADER_BYTES))
            if header[-2:] != b"IM" or sys.byteorder != "little":
                raise ValueError(f"{self.path} is too old a MATLAB file to rewrite. Save it anew.")
            file.write(header)
            for name, stream in scipy.io.matlab.varmats_from_mat(source):
                if name == top:
                    stream = _with_parts(stream, top, fields, parts)
                elif not name:
                    # The contents of objects come last, at a place that the header gives.
                    header[OBJECTS_OFFSET] = file.tell().to_bytes(8, "little")
                file.write(stream.getvalue()[HEADER_BYTES:])
            file.seek(0)
            file.write(header)


def _with_parts(stream: io.BytesIO, top: str, fields: list[str], parts: list[Array]) -> io.BytesIO:
    variables = {top: scipy.io.loadmat(stream, mat_dtype=True)[top]}
    holder: Any = variables
    key: Any = top
    for field in fields:
        holder, key = holder[key][field], (0, 0)
    if holder[key].dtype == object:
        for place, part in zip(np.ndindex(holder[key].shape), parts, strict=True):
            holder[key][place] = part
    else:
        holder[key] = parts[0].reshape(holder[key].shape)
    written = io.BytesIO()
    scipy.io.savemat(written, variables, long_field_names=True)
    return written


def _matrices(
    struct: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, tuple[list[Array], dict[str, Any]]]]:
    """Each matrix or list of trials, however deep in structs, with the fields beside it."""
    for name, value in struct.items():
        parts = value if isinstance(value, list) and value else [value]
        if isinstance(value, dict):
            yield from _matrices(value, f"{prefix}{name}.")
        elif (
            all(map(_is_matrix, parts))
            and len({(len(part), part.shape[2:]) for part in parts}) == 1
        ):
            yield prefix + name, (parts, struct)


def _is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim > 1
