"""Arrays that are written to disk as they are made."""

import contextlib
import errno
import math
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.files.atomic import drafting_one
from simbec.preparing.memory import check_disk

Maker = Callable[[tuple[int, int], type], Any]


class NewNpy:
    """A new file that takes slices. Windows can neither move nor delete it until it is closed."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: Any) -> None:
        check_disk(path.parent, math.prod(shape) * np.dtype(dtype).itemsize)
        self.array: Array = np.lib.format.open_memmap(path, "w+", dtype, tuple(map(int, shape)))

    def __setitem__(self, rows: slice, values: Array) -> None:
        self.array[rows] = values

    def close(self) -> None:
        """Let go of the map, even if a traceback still holds this object."""
        del self.array


class Destination:
    """The user's `out`: None, the path of a new .npy file, an array that takes slices, or a
    `Maker` of one."""

    def __init__(self, out: Any) -> None:
        self.out = out
        self.is_path = isinstance(out, str | os.PathLike)
        is_array = isinstance(getattr(out, "dtype", None), np.dtype)
        if not (out is None or self.is_path or is_array or callable(out)):
            raise TypeError(
                f"out must be a path, or a NumPy, HDF5 or Zarr array; got {type(out).__name__}."
            )
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ValueError("out is read-only.")

    @contextlib.contextmanager
    def opened(self) -> Iterator[Maker | None]:
        """What `Placement.out` takes. A file appears only when this ends well."""
        if not self.is_path:
            yield self.out if self.out is None or callable(self.out) else self._checked
            return
        with (
            drafting_one(self.out, False, "Delete it, or choose another out.") as draft,
            contextlib.ExitStack() as maps,
        ):
            yield lambda shape, dtype: maps.enter_context(
                contextlib.closing(NewNpy(draft, shape, dtype))
            )

    def result(self, values: Any) -> Any:
        if self.is_path:
            return np.load(self.out, mmap_mode="r")
        # A result makes its arrays read-only, which must not befall the user's own.
        return values.view() if values is self.out and isinstance(values, np.ndarray) else values

    def _checked(self, shape: tuple[int, int], dtype: type) -> Any:
        if tuple(self.out.shape) != shape or np.dtype(self.out.dtype).kind != "f":
            raise ValueError(
                f"out must be floats of shape {shape}; got {self.out.dtype}, {self.out.shape}."
            )
        return self.out
