"""The result of an extraction, and what can be done with it."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from simbec import inputs
from simbec.arrays import Array, Float64
from simbec.backends import open_recording
from simbec.files.atomic import refuse_existing, write_atomically
from simbec.files.model import read_model, write_model
from simbec.summary import Summary, summarise


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Extraction:
    """P sources of a recording with N channels, strongest first. Its arrays are read-only."""

    filters: Float64
    """P x N, so that sources = (X - mean) @ filters.T."""
    patterns: Float64
    """N x P: what one unit of each source adds to each channel, in the channel's units."""
    mean: Float64
    deviation: Float64
    """Each channel's standard deviation."""
    index: Float64
    """Each source's value of the contrast."""
    contrast: str
    rank: int
    n_samples: int
    """How many samples the fit used."""
    converged: bool
    n_iter: int
    """Iterations on all the samples, after the search."""
    gradient: float
    """The largest entry of the final gradient, which `tol` bounds."""
    channel_names: tuple[str, ...] | None
    notes: tuple[str, ...]
    """What was left out and why, and what to try if the fit did not converge."""
    _sources: Array | None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def sources(self) -> Array:
        """Samples x P, with unit variance. They are float32 if X was, and otherwise float64."""
        if self._sources is None:
            raise AttributeError("This model was saved without its sources; use transform(X).")
        return self._sources

    @property
    def n_sources(self) -> int:
        return len(self.filters)

    def transform(self, X: Any) -> Array:
        """The sources in other samples of the same channels."""
        with open_recording(self._channels(X)[0]) as recording:
            return recording.project(self.mean, self.filters)

    def remove(self, X: Any, which: int | Iterable[int]) -> Any:
        """X without the sources numbered `which`. A sample with a gap stays as it was."""
        return self._rebuild(X, which, removing=True)

    def keep(self, X: Any, which: int | Iterable[int]) -> Any:
        """What the sources numbered `which` add to each channel: X - remove(X, which)."""
        return self._rebuild(X, which, removing=False)

    def save(
        self, path: str | os.PathLike[str], *, sources: bool = True, overwrite: bool = False
    ) -> None:
        """Write a file for `simbec.load`. Without `sources` it is small and holds no samples."""
        if not overwrite:
            refuse_existing([Path(path)], "Pass overwrite=True to replace it.")
        fields = {**vars(self), "sources": self._sources if sources else None}
        write_atomically({Path(path): lambda file: write_model(file, fields)})

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> Summary:
        labels = inputs.channel_labels(self.channel_names, len(self.mean))
        state = "converged" if self.converged else "not converged"
        title = (
            f"{self.n_sources} of {self.rank} sources, from {len(labels)} channels and"
            f" {self.n_samples:,} samples ({state})"
        )
        correlations = self.patterns / np.where(self.deviation > 0, self.deviation, 1)[:, None]
        return summarise(title, self.contrast, self.index, correlations, labels, self.notes)

    def _channels(self, X: Any) -> tuple[Array, list[int] | None]:
        columns = inputs.matching_columns(self.channel_names, X)
        data = inputs.as_matrix(X if columns is None else X.iloc[:, columns])
        if data.shape[1] != len(self.mean):
            raise ValueError(
                f"X has shape {data.shape}; expected (samples, {len(self.mean)}), with the"
                " channels of the fit."
            )
        return data, columns

    def _rebuild(self, X: Any, which: int | Iterable[int], removing: bool) -> Any:
        data, columns = self._channels(X)
        chosen = self._numbers(which)
        patterns = -self.patterns[:, chosen] if removing else self.patterns[:, chosen]
        with open_recording(data) as recording:
            values = recording.rebuild(self.mean, self.filters[chosen], patterns, removing)
        if not hasattr(X, "iloc"):
            return values
        frame = X.copy()
        frame.isetitem(columns or list(range(len(self.mean))), values)
        return frame

    def _numbers(self, which: int | Iterable[int]) -> Array:
        numbers = np.atleast_1d(np.array(list(which) if isinstance(which, Iterable) else which))
        if numbers.size and (numbers.dtype.kind not in "iu" or numbers.ndim > 1):
            raise TypeError(f"which must be a source's number or a list of them; got {which!r}.")
        if outside := [int(n) for n in numbers if not 0 <= n < self.n_sources]:
            raise ValueError(
                f"There is no source {outside[0]}; they run from 0 to {self.n_sources - 1}."
            )
        # A number given twice must not be subtracted twice.
        return np.unique(numbers).astype(int)


def load(path: str | os.PathLike[str]) -> Extraction:
    """Read a file that `Extraction.save` wrote. Nothing in the file is ever run."""
    fields = read_model(path)
    return Extraction(_sources=fields.pop("sources"), **fields)
