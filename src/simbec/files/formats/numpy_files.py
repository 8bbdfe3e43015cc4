"""NumPy's .npy and .npz files."""

import contextlib
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simbec.backends.kinds import Columns
from simbec.basics.arrays import Array
from simbec.basics.console import listed
from simbec.files.base import Clean, Hints
from simbec.files.formats.matrices import MatrixFile, Neighbours, choose_variable, inexact_as_floats
from simbec.files.writing import NewNpy

BLOCK_VALUES = 4_000_000


class NpyFile(MatrixFile):
    kind = "NumPy array"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self._hold_described(np.lib.format.open_memmap(self.path, mode="r"), hints, Neighbours())
        self._judge_channels()

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        """Clean and write block by block, since the array may be larger than memory."""
        dtype, old = self._cleaned_type, self.array.transpose(self.order)
        rows, inexact, changed = 1 + BLOCK_VALUES // old[0].size, 0, False
        with contextlib.closing(NewNpy(path, self.array.shape, dtype)) as new:
            for start in range(0, len(old), rows):
                block = old[start : start + rows].astype(dtype)
                chosen = block[..., picks]
                cleaned = clean(chosen.reshape(-1, len(picks)), start * old[0][..., 0].size)
                block[..., picks] = cleaned = cleaned.reshape(chosen.shape)
                new.array.transpose(self.order)[start : start + rows] = block
                inexact += inexact_as_floats(old[start : start + rows])
                changed = changed or not np.array_equal(cleaned, chosen)
        if inexact and changed:
            self._note_rounded(inexact)
        elif inexact:
            shutil.copyfile(self.path, path)

    def _scattered(self, matrix: Array, picks: list[int]) -> Any:
        """Select columns lazily. A small array is loaded, to behave as in any other format."""
        large = self.array.ndim == 2 and matrix.size > BLOCK_VALUES
        return Columns(matrix, picks) if large else matrix[:, picks]

    def write_sources(self, path: Path, sources: Array) -> None:
        np.save(path, self._shaped(sources))

    def sources_name(self) -> str:
        return "sources.npy"


class NpzFile(MatrixFile):
    kind = "NumPy archive"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        with zipfile.ZipFile(self.path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            found = {name.removesuffix(".npy"): _read_member(archive, name) for name in members}
        arrays = {name: each for name, each in found.items() if each is not None}
        shapes = {name: each.shape for name, each in arrays.items() if each.dtype.kind in "biuf"}
        self.variable = choose_variable(shapes, hints.variable)
        self._hold_described(arrays[self.variable], hints, Neighbours.among(arrays))
        self._judge_channels()
        if pickled := [name for name in found if name not in arrays]:
            self.notes.append(
                f"Not read, since loading Python objects could run code: {listed(pickled)}. Names"
                " are read if they are saved with dtype=str."
            )

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        cleaned = self._cleaned(picks, clean(self.read(picks)))
        with zipfile.ZipFile(self.path) as old, zipfile.ZipFile(path, "w") as new:
            for name in old.namelist():
                with new.open(name, "w", force_zip64=True) as target:
                    if name == f"{self.variable}.npy":
                        np.lib.format.write_array(target, cleaned)
                        continue
                    with old.open(name) as source:
                        shutil.copyfileobj(source, target)

    def write_sources(self, path: Path, sources: Array) -> None:
        rate: dict[str, Any] = {"rate": self.rate} if self.rate else {}
        with path.open("wb") as file:
            np.savez(file, sources=self._shaped(sources), **rate)


def _read_member(archive: zipfile.ZipFile, name: str) -> Array | None:
    """Read an array from the archive, or give None if it holds pickled objects."""
    with archive.open(name) as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle=False" in str(error):
                return None
            raise
