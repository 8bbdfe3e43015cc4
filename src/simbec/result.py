"""The result of an extraction, and what can be done with it."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from simbec import inputs, options
from simbec.arrays import Array, Float64
from simbec.backends import open_recording
from simbec.contrasts import NAMED, Contrast
from simbec.coordinates import unit_rows
from simbec.files.atomic import refuse_existing, write_atomically
from simbec.files.model import read_model, write_model
from simbec.left_out import LeftOut
from simbec.preparation import Prepared, prepare
from simbec.quality.figures import Quality
from simbec.replication import Replication, replicate
from simbec.solvers.solution import History
from simbec.summary import Summary, source_cells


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
    closeness: Float64 | None
    """Each source's correlation with its reference signal, or cosine with its pattern."""
    contrast: str
    rank: int
    n_samples: int
    """How many samples the fit used."""
    converged: bool
    n_iter: int
    """Iterations on all the samples, after the search."""
    gradient: float
    """The largest entry of the final gradient, which `tol` bounds."""
    history: History
    excluded: Float64
    """The filters of earlier groups of sources, outside which these were sought."""
    mask: Array | None
    """The mask that the fit was given."""
    left_out: LeftOut
    channel_names: tuple[str, ...] | None
    _notes: tuple[str, ...]
    _settings: dict[str, Any]
    _contrast: Contrast | None
    """The contrast, if its name does not stand for it."""
    _quality: Quality | Callable[[], Quality] | None
    _sources: Array | None

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.history, *self.left_out):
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
    def quality(self) -> Quality:
        """How well each source was separated."""
        if self._quality is None:
            raise AttributeError(
                "A stream keeps no samples to judge; use simbec.assess(X, result)."
            )
        if callable(self._quality):
            object.__setattr__(self, "_quality", self._quality())
        return cast("Quality", self._quality)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out and why, what to try if the fit did not converge, and any flags."""
        return self._notes + (self.quality.notes if self._quality else ())

    def replicate(
        self, X: Any, n_refits: int = 20, random_state: int | np.random.Generator | None = None
    ) -> Replication:
        """How well each source agrees with itself when refitted on random halves of X."""
        n_refits = options.positive_integer("n_refits", n_refits)
        generator = options.checked_generator(random_state)
        if not self.n_sources:
            return Replication(np.empty(0), np.empty(0), np.empty((n_refits, 0)))
        contrast = None if self._settings["refine"] else self._contrast_object().climbed
        with self._prepared(X) as prepared:
            covariance, whitening = prepared.scatter.covariance, prepared.whitening
            filters = unit_rows("filters", self.filters, covariance, whitening)
            return replicate(prepared.samples(), filters, contrast, n_refits, generator)

    def next(self, X: Any, n_sources: options.Count = "auto", **settings: Any) -> "Extraction":
        """The next group of sources in X, after these and all earlier groups.

        It keeps this fit's contrast, refine, solver, step, rank, mask, tol and max_iter.
        `settings` are parameters of `extract`, and override those.
        """
        # `extract` builds results, so it cannot be imported before this class exists.
        from simbec.extraction import extract

        contrast = settings.get("contrast") or self._contrast_object()
        kept = {"contrast": contrast, "mask": self.mask, **self._settings}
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
        write_atomically({Path(path): lambda file: self._write(file, sources)})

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
        cells = source_cells(self.contrast, self.index, correlations, labels)
        if not self._quality:
            return Summary.of(title, cells, self.notes)
        return Summary.of(title, cells | self.quality.cells(), self.notes + self.quality.caveats)

    def _write(self, file: BinaryIO, sources: bool) -> None:
        quality = self.quality if self._quality else None
        stored = {"_quality": quality, "_sources": self._sources if sources else None}
        write_model(file, vars(self) | stored)

    def _contrast_object(self) -> Contrast:
        if not (self._contrast or self.contrast in NAMED):
            raise ValueError(
                f"A model file holds only the name of the contrast {self.contrast}. Fit again, or"
                " for the next group pass contrast=."
            )
        return self._contrast or NAMED[self.contrast]

    @contextmanager
    def _prepared(self, X: Any) -> Iterator[Prepared]:
        """The recording of the fit, with the same samples and dimensions left out."""
        data = self._channels(X)
        if self.mask is not None and len(data) != len(self.mask):
            raise ValueError(
                f"X must be the fit's recording, which had {len(self.mask):,} samples."
            )
        with open_recording(data) as whole:
            yield prepare(
                whole, data, self.mask, self._settings["rank"], self.channel_names, self.n_sources
            )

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
