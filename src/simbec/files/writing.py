"""Writing files so that they appear whole or not at all, and arrays as they are made."""

import contextlib
import math
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simbec.basics.arrays import Array
from simbec.preparing.memory import check_disk

# More than is left in a file's last block on a full disk.
PROBE_BYTES = 65_536

Maker = Callable[[tuple[int, int], type], Any]


def refuse_existing(paths: Iterable[Path], remedy: str) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} already exists. {remedy}")


@contextlib.contextmanager
def hidden_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder inside `parent`, which is deleted afterwards.

    `mkdtemp` would not do, since on Windows the files made in its folder stay owner-only.
    """
    folder = parent / f".simbec-{secrets.token_hex(8)}.part"
    try:
        folder.mkdir()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(parent)) from error
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def drafting(
    folder: Path,
    check: Callable[[list[Path]], object],
    passing: tuple[type[Exception], ...] = (ImportError, MemoryError),
) -> Iterator[Path]:
    """Give a temporary folder to write in, and move its files to `folder` if all goes well.

    `check` gets the final paths first, and may refuse them. A folder is used because libraries name
    a format's companion files themselves. A failure becomes an OSError with the user's path, unless
    its type is in `passing` and the disk is not at fault.
    """
    with hidden_folder(folder) as draft:
        with _explaining(draft, passing):
            yield draft
            written = sorted(draft.iterdir())
            for path in written:
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        targets = [folder / path.name for path in written]
        check(targets)
        for target in filter(Path.is_dir, targets):
            raise IsADirectoryError(f"{target} is a folder.")
        with _explaining(draft, passing):
            for path, target in zip(written, targets, strict=True):
                path.replace(target)


@contextlib.contextmanager
def drafting_one(
    path: str | os.PathLike[str],
    overwrite: bool,
    remedy: str = "Pass overwrite=True to replace it.",
) -> Iterator[Path]:
    """Give a temporary path that becomes `path` if all goes well.

    Unlike `drafting`, it leaves the caller's own errors as they are.
    """

    def check(paths: list[Path]) -> None:
        refuse_existing([] if overwrite else paths, remedy)

    path = Path(path)
    check([path])
    with drafting(path.parent, check, (Exception,)) as draft:
        yield draft / path.name


@contextlib.contextmanager
def _explaining(draft: Path, passing: tuple[type[Exception], ...]) -> Iterator[None]:
    """Reword errors so that they name the user's folder, and not the temporary one or none."""

    def shown(text: object) -> str:
        return str(text).replace(str(draft.absolute()), str(draft)).replace(str(draft), folder)

    folder = str(draft.parent)
    try:
        yield
    except Exception as error:
        told = error if isinstance(error, OSError) and error.errno else None
        cause = told if told and told.filename else _refusal(draft) or told
        if cause:
            raise OSError(cause.errno, cause.strerror, shown(cause.filename or draft)) from error
        if isinstance(error, passing):
            raise
        words = " ".join(shown(error).split()).rstrip(".") or type(error).__name__
        raise OSError(f"Cannot write to {draft.parent.absolute()}: {words}.") from error


def _refusal(draft: Path) -> OSError | None:
    """Try to extend the newest file, and return the system's error, such as a full disk.

    NumPy, libsndfile and HDF5 do not pass that error on.
    """
    for path in sorted(draft.iterdir(), key=os.path.getmtime)[-1:]:
        try:
            with path.open("ab") as file:
                file.write(bytes(PROBE_BYTES))
        except OSError as error:
            return OSError(error.errno, error.strerror, str(path))
    return None


class NewNpy:
    """A new .npy file that is filled by slices. On Windows it must be closed before it is moved."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: Any) -> None:
        check_disk(path.parent, math.prod(shape) * np.dtype(dtype).itemsize)
        self.array: Array = np.lib.format.open_memmap(path, "w+", dtype, tuple(map(int, shape)))

    def __setitem__(self, rows: slice, values: Array) -> None:
        self.array[rows] = values

    def close(self) -> None:
        """Release the memory map, even if a traceback still holds this object."""
        del self.array


class Destination:
    """Where outputs are written, as the user's `out` says.

    That is None, the path of a new .npy file, an array that takes slices, or a `Maker` of one.
    """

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
        """Give the function for `Placement.out`. A file appears only if no error is raised."""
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
