"""Copying a MATLAB file with some values replaced. A name such as data.trial is a field."""

import io
import shutil
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy

from simbec.basics.arrays import Array
from simbec.files.base import stored_as

HEADER_BYTES, OBJECTS_OFFSET = 128, slice(116, 124)
NATIVE_MARK = b"IM" if sys.byteorder == "little" else b"MI"


def replace_values(original: Path, path: Path, values: Mapping[str, Any]) -> None:
    """Copy `original` to `path` with these values replaced. Names that it lacks are skipped.

    A value is a text, None for an empty matrix, a list of an array's parts (several for the cells
    of a cell array, or a field of an array of structs), or a function from the old value to one of
    those.
    """
    (_replace_in_hdf5 if h5py.is_hdf5(original) else _replace_in_classic)(original, path, values)


def _replace_in_hdf5(original: Path, path: Path, values: Mapping[str, Any]) -> None:
    """Replace values in a file of version 7.3, which is HDF5."""
    shutil.copyfile(original, path)
    with h5py.File(path, "r+") as file:
        for name, value in values.items():
            if (node := file.get(name.replace(".", "/"))) is None:
                continue
            new = value(_hdf5_value(node)) if callable(value) else value
            if isinstance(new, list):
                _fill_datasets(node, new, name)
            else:
                _replace_dataset(node, new)


def _hdf5_value(node: Any) -> Array:
    if node.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    values = node[()].T
    is_text = node.attrs.get("MATLAB_class") in (b"char", "char")
    return np.array(["".join(map(chr, values.ravel()))]) if is_text else values


def _fill_datasets(node: Any, parts: list[Array], name: str) -> None:
    cells = node.dtype.kind == "O"
    datasets = [node.file[each] for each in node[()].ravel()] if cells else [node]
    for dataset, part in zip(datasets, parts, strict=True):
        stored = part if part.dtype == dataset.dtype else stored_as(part, dataset.dtype)
        if dataset.dtype.kind != "f" and not (abs(stored - part.astype(float)) <= 0.5).all():
            raise ValueError(
                f"The cleaned values do not fit {name}, which is {dataset.dtype}. Save it as"
                " double first."
            )
        dataset[...] = stored.T.reshape(dataset.shape)


def _replace_dataset(node: Any, text: str | None) -> None:
    file, name = node.file, node.name
    del file[name]
    if text is None:
        file[name] = np.zeros(2, np.uint64)
        file[name].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_empty=np.uint8(1))
    else:
        file[name] = np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None]
        file[name].attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=np.int32(2))


def _replace_in_classic(original: Path, path: Path, values: Mapping[str, Any]) -> None:
    """Replace values in a file from before version 7.3.

    The other variables are copied as bytes, since SciPy cannot write all that it reads.
    """
    tops = {name.split(".")[0] for name in values}
    with original.open("rb") as source, path.open("wb") as file:
        header = bytearray(source.read(HEADER_BYTES))
        if header[-2:] != NATIVE_MARK:
            # SciPy writes only this machine's byte order, and a file can have only one.
            file.write(_rewritten(source, values))
            return
        file.write(header)
        for top, stream in scipy.io.matlab.varmats_from_mat(source):
            if not top:
                # The contents of objects come last, at a place that the header gives.
                header[OBJECTS_OFFSET] = file.tell().to_bytes(8, sys.byteorder)
            content = _rewritten(stream, values) if top in tops else stream.getvalue()
            file.write(content[HEADER_BYTES:])
        file.seek(0)
        file.write(header)


def _rewritten(stream: Any, values: Mapping[str, Any]) -> bytes:
    with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
        typed = scipy.io.loadmat(stream, mat_dtype=True)
    plain = scipy.io.loadmat(stream)
    variables = {top: _with_complex(typed[top], plain[top]) for top in typed if top[:2] != "__"}
    for name, value in values.items():
        top, *fields = name.split(".")
        if top in variables:
            variables[top] = _replaced(variables[top], fields, value)
    written = io.BytesIO()
    scipy.io.savemat(written, variables, long_field_names=True)
    return written.getvalue()


def _replaced(old: Array, fields: list[str], value: Any) -> Any:
    if fields:
        if fields[0] in (old.dtype.names or ()):
            cells = old[fields[0]]
            shares = [value] if cells.size == 1 else [[part] for part in value]
            for index, share in zip(np.ndindex(cells.shape), shares, strict=True):
                cells[index] = _replaced(cells[index], fields[1:], share)
        return old
    new = value(old) if callable(value) else value
    if not isinstance(new, list):
        return np.empty((0, 0)) if new is None else new
    if old.dtype.kind != "O":
        return new[0].reshape(old.shape)
    for index, part in zip(np.ndindex(old.shape), new, strict=True):
        old[index] = part
    return old


def _with_complex(typed: Any, plain: Any) -> Any:
    """Merge two readings, since SciPy keeps either an array's class or its imaginary part."""
    if not isinstance(plain, np.ndarray) or plain.dtype.kind == "c":
        return plain
    for name in plain.dtype.names or ():
        _with_complex(typed[name], plain[name])
    for index in np.ndindex(plain.shape) if plain.dtype.kind == "O" else ():
        typed[index] = _with_complex(typed[index], plain[index])
    return typed
