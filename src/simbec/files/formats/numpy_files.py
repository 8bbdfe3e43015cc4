"""NumPy's .npy and .npz files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.backends.kinds import Columns
from simbec.files.base import Clean, Hints
from simbec.files.formats.matrices import MatrixFile, choose_variable
from simbec.files.npy import create_npy

BLOCK_VALUES = 4_000_000


class NpyFile(MatrixFile):
    kind = "NumPy array"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self._hold(np.lib.format.open_memmap(self.path, mode="r"), hints)

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        """Block by block, since it may be larger than memory."""
        dtype, old = self._cleaned_type, self.array.transpose(self.order)
        new = create_npy(path, self.array.shape, dtype).transpose(self.order)
        rows = 1 + BLOCK_VALUES // old[0].size
        for start in range(0, len(old), rows):
            block = old[start : start + rows].astype(dtype)
            chosen = block[..., places]
            cleaned = clean(chosen.reshape(-1, len(places)), start * old[0][..., 0].size)
            block[..., places] = cleaned.reshape(chosen.shape)
            new[start : start + rows] = block

    def _scattered(self, matrix: Array, places: list[int]) -> Any:
        return Columns(matrix, places) if self.array.ndim == 2 else matrix[:, places]

    def write_sources(self, path: Path, sources: Array) -> None:
        np.save(path, self._shaped(sources))

    def sources_name(self) -> str:
        return "sources.npy"


class NpzFile(MatrixFile):
    kind = "NumPy archive"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        with (
            self.path.open("rb") as file,
            np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
        ):
            self.arrays: dict[str, Any] = dict(archive)
        shapes = {
            name: each.shape for name, each in self.arrays.items() if each.dtype.kind in "biuf"
        }
        self.variable = choose_variable(shapes, hints.variable)
        self._hold(self.arrays[self.variable], hints)
        self._describe(self.arrays)

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        arrays = self.arrays.copy()
        arrays[self.variable] = self._cleaned(places, clean(self.read(places)))
        with path.open("wb") as file:
            np.savez(file, **arrays)

    def write_sources(self, path: Path, sources: Array) -> None:
        rate: dict[str, Any] = {"rate": self.rate} if self.rate else {}
        with path.open("wb") as file:
            np.savez(file, sources=self._shaped(sources), **rate)
