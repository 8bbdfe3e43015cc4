"""The result of an extraction, and what can be done with it."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from simbec import inputs
from simbec.arrays import Array, Float64
from simbec.backends import open_recording
from simbec.contrasts import NAMED, Contrast
from simbec.files.atomic import refuse_existing, write_atomically
from simbec.files.model import read_model, write_model
from simbec.solvers.solution import History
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
    history: History
    excluded: Float64
    """The filters of earlier groups of sources, with which these are uncorrelated."""
    mask: Array | None
    """The mask that the fit was given."""
    channel_names: tuple[str, ...] | None
    notes: tuple[str, ...]
    """What was left out and why, and what to try if the fit did not converge."""
    _settings: dict[str, Any]
    _contrast: Contrast | None
    """The contrast, if its name does not stand for it."""
    _sources: Array | None

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.history):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def sources(self) -> Array:
        """Samples x P, with unit variance. They are float32 if X was, and otherwise float64."""
        if self._sources is None:
            raise AttributeError("This model holds no sources; use transform(X).")
        return self._sources

    @property
    def n_sources(self) -> int:
        return len(self.filters)

    @property
    def n_iter(self) -> int:
        """Iterations on all the samples, after the search."""
        return len(self.history.steps)

    @property
    def gradient(self) -> float:
        """The largest entry of the final gradient, which `tol` bounds."""
        return float(self.history.gradients[-1])

    def next(self, X: Any, n_sources: int | Literal["all"], **settings: Any) -> "Extraction":
        """The next group of sources in X, after these and all earlier groups.

        It keeps this fit's contrast, solver, step, rank, mask, tol and max_iter. `settings` are
        parameters of `extract`, and override those.
        """
        # `extract` builds results, so it cannot be imported before this class exists.
        from simbec.extraction import extract

        if not (self._contrast or self.contrast in NAMED or "contrast" in settings):
            raise ValueError(f"A model file holds only the name {self.contrast}; pass contrast=.")
        kept = {"contrast": self._contrast or self.contrast, "mask": self.mask, **self._settings}
        if settings.get("solver", kept["solver"]) != kept["solver"]:
            kept["step"] = None
        kept |= {"channel_names": self.channel_names, "exclude": self}
        return extract(self._channels(X), n_sources, **kept | settings)

    def transform(self, X: Any) -> Array:
        """The sources in other samples of the same channels."""
        with open_recording(self._channels(X)) as recording:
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
        fields = vars(self) if sources else {**vars(self), "_sources": None}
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

    def _channels(self, X: Any) -> Array:
        return inputs.fitted_channels(X, self.channel_names, len(self.mean))

    def _rebuild(self, X: Any, which: int | Iterable[int], removing: bool) -> Any:
        data = self._channels(X)
        chosen = self._numbers(which)
        patterns = -self.patterns[:, chosen] if removing else self.patterns[:, chosen]
        with open_recording(data) as recording:
            values = recording.rebuild(self.mean, self.filters[chosen], patterns, removing)
        if not hasattr(X, "iloc"):
            return values
        frame, columns = X.copy(), inputs.matching_columns(self.channel_names, X)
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
    return Extraction(**read_model(path))
