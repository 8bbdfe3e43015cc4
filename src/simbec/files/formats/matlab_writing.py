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

from simbec.arrays import Array
from simbec.files.base import stored_as

HEADER_BYTES, OBJECTS_OFFSET = 128, slice(116, 124)


def replace_in_hdf5(original: Path, path: Path, name: str, parts: list[Array]) -> None:
    """For version 7.3. There are several parts if the value is a cell array."""
    shutil.copyfile(original, path)
    with h5py.File(path, "r+") as file:
        node = file[name.replace(".", "/")]
        datasets = [file[each] for each in node[()].ravel()] if node.dtype.kind == "O" else [node]
        for dataset, part in zip(datasets, parts, strict=True):
            stored = stored_as(part, dataset.dtype)
            if dataset.dtype.kind != "f" and abs(stored - part).max() > 0.5:
                raise ValueError(
                    f"The cleaned values do not fit {name}, which is {dataset.dtype}. Save it as"
                    " double first."
                )
            dataset[...] = stored.T.reshape(dataset.shape)


def replace_in_classic(original: Path, path: Path, values: Mapping[str, Any]) -> None:
    """For versions 5 to 7. A list holds the parts of an array, and absent names are passed over.

    The other variables are copied as bytes, since SciPy cannot write all that it reads.
    """
    with original.open("rb") as source, path.open("wb") as file:
        header = bytearray(source.read(HEADER_BYTES))
        if header[-2:] != b"IM" or sys.byteorder != "little":
            raise ValueError(f"{original} is too old a MATLAB file to rewrite. Save it anew.")
        file.write(header)
        for top, stream in scipy.io.matlab.varmats_from_mat(source):
            if own := {name: value for name, value in values.items() if name.split(".")[0] == top}:
                stream = _replaced(stream, top, own)
            elif not top:
                # The contents of objects come last, at a place that the header gives.
                header[OBJECTS_OFFSET] = file.tell().to_bytes(8, "little")
            file.write(stream.getvalue()[HEADER_BYTES:])
        file.seek(0)
        file.write(header)


def _replaced(stream: io.BytesIO, top: str, values: Mapping[str, Any]) -> io.BytesIO:
    with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
        typed = scipy.io.loadmat(stream, mat_dtype=True)[top]
    variables = {top: _with_complex(typed, scipy.io.loadmat(stream)[top])}
    for name, value in values.items():
        holder: Any = variables
        key: Any = top
        for field in name.split(".")[1:]:
            if field not in holder[key].dtype.names:
                break
            holder, key = holder[key][field], (0, 0)
        else:
            holder[key] = _filled(holder[key], value) if isinstance(value, list) else value
    written = io.BytesIO()
    scipy.io.savemat(written, variables, long_field_names=True)
    return written


def _filled(old: Array, parts: list[Array]) -> Array:
    if old.dtype.kind != "O":
        return parts[0].reshape(old.shape)
    for place, part in zip(np.ndindex(old.shape), parts, strict=True):
        old[place] = part
    return old


def _with_complex(typed: Any, plain: Any) -> Any:
    """SciPy keeps either each array's MATLAB class or its imaginary part, so both readings join."""
    if not isinstance(plain, np.ndarray) or plain.dtype.kind == "c":
        return plain
    for name in plain.dtype.names or ():
        _with_complex(typed[name], plain[name])
    for place in np.ndindex(plain.shape) if plain.dtype.kind == "O" else ():
        typed[place] = _with_complex(typed[place], plain[place])
    return typed
