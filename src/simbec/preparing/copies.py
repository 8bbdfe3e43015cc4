"""Making a changed copy of a recording, span by span, in the kind of array that it came in."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from simbec.backends import memory_budget
from simbec.basics.arrays import Array, Matrix, to_numpy, with_gaps
from simbec.basics.extras import comes_from
from simbec.preparing.memory import check_room, scratch_array


class Span(NamedTuple):
    rows: slice
    """The rows of the copy to fill."""
    read: slice
    """The rows of the data that this takes."""
    fill: Callable[[Array, Array], object]
    """It gets the values that were read, and the array to fill."""


def changed_copy(
    data: Matrix, spans: Sequence[Span], dtype: Any, max_memory: float | None
) -> Matrix:
    """A Dask array's is lazy. Another is in memory if the budget allows, and otherwise on disk."""
    if comes_from("dask", data):
        import dask.array

        work, parts = dask.delayed(_filled), []
        for rows, read, fill in spans:
            shape = rows.stop - rows.start, data.shape[1]
            parts.append(
                dask.array.from_delayed(work(fill, data[read], shape, dtype), shape, dtype)
            )
        return dask.array.concatenate(parts)
    out = _empty(data, dtype, max_memory)
    for rows, read, fill in spans:
        fill(_values(data[read]), out[rows])
    if comes_from("torch", data):
        import torch

        return torch.from_numpy(out).to(data.device)
    return out


def _values(data: Matrix) -> Array:
    return with_gaps(data) if np.ma.isMaskedArray(data) else to_numpy(data)


def _filled(
    fill: Callable[[Array, Array], object], data: Matrix, shape: tuple[int, int], dtype: Any
) -> Array:
    out = np.empty(shape, dtype)
    fill(_values(data), out)
    return out


def _empty(data: Matrix, dtype: Any, max_memory: float | None) -> Array:
    shape, size = tuple(data.shape), np.dtype(dtype).itemsize * math.prod(data.shape)
    if size <= memory_budget(data, max_memory):
        remedy = "That is for a dithered or filtered copy. Pass max_memory=1e9 to keep it on disk."
        check_room(size, remedy)
        return np.empty(shape, dtype, "F")
    return scratch_array(None, shape, dtype)
