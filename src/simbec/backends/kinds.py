"""Telling the kinds of array apart, without loading their libraries."""

import mmap
from typing import Any

import numpy as np

from simbec.basics.arrays import Array, Matrix
from simbec.basics.extras import comes_from


class Columns:
    """Some columns of an array on disk. Indexing the array for them would load them all."""

    def __init__(self, array: Array, picks: list[int]) -> None:
        self.array, self.picks = array, picks
        self.shape, self.dtype = (len(array), len(picks)), array.dtype

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(rows, slice) and key is rows:
            return Columns(self.array[rows], self.picks)
        return self.array[rows][..., self.picks[columns]]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.array[:, self.picks], dtype)

    def __len__(self) -> int:
        return len(self.array)


def is_elsewhere(data: Any) -> bool:
    """Whether the array is in a file, on a device or lazy, so that NumPy would have to load it."""
    if isinstance(data, np.ndarray) or not hasattr(data, "dtype"):
        return False
    libraries = "torch", "dask", "h5py", "zarr"
    return isinstance(data, Columns) or any(comes_from(library, data) for library in libraries)


def is_on_disk(data: Matrix) -> bool:
    if not isinstance(data, np.ndarray):
        return not comes_from("torch", data)
    owner: Any = data
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)


def stored_type(data: Matrix) -> np.dtype[Any]:
    if not comes_from("torch", data):
        return np.dtype(data.dtype)
    if "strided" not in str(data.layout):
        raise TypeError("X is a sparse tensor. Pass X.to_dense(), since centring fills it anyway.")
    return np.dtype(str(data.dtype).removeprefix("torch.").replace("bfloat16", "float32"))


def sized(data: Matrix) -> Matrix:
    """The array with a known shape, which a Dask array lacks after a selection of rows."""
    return data[...].compute_chunk_sizes() if np.isnan(data.shape).any() else data
