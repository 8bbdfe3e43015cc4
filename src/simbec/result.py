"""The result of an extraction, and what can be done with it."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from simbec import presentation
from simbec.arrays import Array, Float64, to_numpy
from simbec.backends import Scatter, open_recording
from simbec.contrasts import NAMED, Contrast
from simbec.files.atomic import drafting_one
from simbec.files.model import read_model, write_model
from simbec.inputs import mne_objects, options
from simbec.inputs.recording import Recording, checked_input
from simbec.left_out import LeftOut
from simbec.mne_bridge.ica import to_ica
from simbec.preparing.coordinates import unit_rows
from simbec.preparing.preparation import Prepared, prepare
from simbec.quality.figures import Quality
from simbec.quality.replication import Replication, replicate
from simbec.report import rows
from simbec.report.rows import Findings
from simbec.solvers.solution import History
from simbec.summary import Summary, source_cells
from simbec.unmixing import Unmixing, Which

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTTED = 10


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Extraction(Unmixing):
    """P sources of a recording with N channels, strongest first. Its arrays are read-only."""

    index: Float64
    """Each source's value of the contrast."""
    closeness: Float64 | None
    """Each source's correlation with its reference signal, or cosine with its pattern."""
    contrast: str
    """The contrast's name."""
    rank: int
    """How many dimensions were searched."""
    n_samples: int
    """How many samples the fit used."""
    converged: bool
    """Whether the gradient fell to `tol`, or by default, the refinement stopped gaining."""
    n_iter: int
    """Iterations on all the samples, after the search."""
    gradient: float
    """The largest entry of the final gradient, which `tol` bounds."""
    history: History
    """The `indices`, `gradients` and `steps` of the contrast's last climb."""
    excluded: Float64
    """The filters of earlier groups of sources, outside which these were sought."""
    mask: Array | None
    """The mask that the fit was given."""
    left_out: LeftOut
    """The numbers of the samples and channels that the fit did not use."""
    _notes: tuple[str, ...]
    _settings: dict[str, Any]
    _contrast: Contrast | None
    """The contrast, if its name does not stand for it."""
    _quality: Quality | Callable[[], Quality] | None
    _sources: Any
    _info: Any = None
    """MNE's description of the channels, if they came with one."""
    _covariance: Float64 | None = None
    """Kept along with that, for `to_mne`."""

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.history, *self.left_out):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def sources(self) -> Any:
        """Samples x P, with unit variance, in X's type of array. float32 if X is, or float64."""
        if self._sources is None:
            raise AttributeError("This model holds no sources; use transform(X).")
        return self._sources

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
        kept |= {"channel_names": self.channel_names, "exclude": self} | settings
        if mne_objects.is_mne(X):
            data = checked_input(X, kept["mask"], kept["rank"], fitted=self.channel_names)
            return extract(data, n_sources, **kept)
        return extract(self._channels(X), n_sources, **kept)

    def plot(
        self,
        X: Any = None,
        which: Which | None = None,
        *,
        remove: Which | None = None,
        keep: Which | None = None,
        rate: float | None = None,
        positions: Any = None,
        image_shape: tuple[int, ...] | None = None,
    ) -> "Figure":
        """The report's panels as a Matplotlib figure, for the sources `which` or the first ten.

        The other parameters are those of `report`.
        """
        # Matplotlib is slow to load.
        from simbec.report.figure import draw

        findings = self._findings(X, remove, keep, rate, positions, image_shape, False)
        which = range(min(self.n_sources, PLOTTED)) if which is None else which
        numbers = list(which) if isinstance(which, Iterable) else [which]
        shown = rows.source_rows(findings, sorted(self._numbers(numbers), key=numbers.index))
        return draw([*rows.cleaning_rows(findings), *shown, *rows.leakage_rows(findings)])

    def report(
        self,
        path: str | os.PathLike[str],
        X: Any = None,
        *,
        remove: Which | None = None,
        keep: Which | None = None,
        rate: float | None = None,
        positions: Any = None,
        image_shape: tuple[int, ...] | None = None,
        audio: bool = False,
        title: str = "simbec report",
        overwrite: bool = False,
    ) -> None:
        """Write one HTML page that needs no other file and no network.

        Args:
            path: Where to write it.
            X: The recording whose sources are drawn. By default, those of the fit.
            remove: Show X before and after these sources are removed.
            keep: Show X before and after all but these sources are removed.
            rate: Samples a second. An MNE object gives its own.
            positions: Channels x 2 or 3, for scalp maps, with x to the right and y to the nose. By
                default they come from an MNE object, or from names such as Fp1 and Cz.
            image_shape: Draw the sources as pictures of this shape, or else the patterns.
            audio: Add a player for each source.
            title: The page's heading.
            overwrite: Replace an existing file.
        """
        with drafting_one(path, overwrite) as draft:
            findings = self._findings(X, remove, keep, rate, positions, image_shape, audio)
            self._write_report(draft, title, findings)

    def to_mne(self, X: Any = None) -> Any:
        """A fitted `mne.preprocessing.ICA` whose first components are these sources.

        Its other components, listed in `labels_["residual"]`, are not separated. Unless the fit was
        made on an MNE object, and not loaded since, pass the fit's Raw or Epochs as `X`.
        """
        info, covariance = self._info, self._covariance
        if mne_objects.is_mne(X):
            info = mne_objects.fitted_info(X, self.channel_names)
            with self._prepared(X) as prepared:
                covariance = prepared.scatter.covariance
        elif X is not None or covariance is None:
            raise ValueError("to_mne needs the fit's recording as an MNE object: to_mne(raw).")
        rank, scatter = (
            None if self._settings["rank"] else self.rank,
            Scatter(self.mean, covariance),
        )
        return to_ica(self.filters, self.patterns, scatter, rank, info, self.n_samples, self.n_iter)

    def save(
        self, path: str | os.PathLike[str], *, sources: bool = True, overwrite: bool = False
    ) -> None:
        """Write a file for `simbec.load`. Without `sources` it is small and holds no samples."""
        quality = self.quality if self._quality else None
        held = to_numpy(self._sources) if sources and self._sources is not None else None
        stored = {"_quality": quality, "_sources": held}
        with drafting_one(path, overwrite) as draft:
            write_model(draft, vars(self) | stored)

    def __repr__(self) -> str:
        return self._summary().shortened().text()

    def _repr_html_(self) -> str:
        return self._summary().shortened().html()

    def _summary(self) -> Summary:
        state = "converged" if self.converged else "not converged"
        title = (
            f"{self.n_sources} of {self.rank} sources, from {len(self.mean)} channels and"
            f" {self.n_samples:,} samples ({state})"
        )
        cells = source_cells(self.contrast, self.index, self._correlations, self._labels)
        if not self._quality:
            return Summary.of(title, cells, self.notes)
        return Summary.of(title, cells | self.quality.cells(), self.notes + self.quality.caveats)

    def _findings(self, X: Any, remove: Which | None, keep: Which | None, *known: Any) -> Findings:
        """`known` is what `presentation.checked_display` takes of the user."""
        sources, info = to_numpy(self.sources if X is None else self.transform(X)), self._info
        if mne_objects.is_mne(X):
            info = mne_objects.fitted_info(X, self.channel_names)
        display = presentation.checked_display((len(sources), len(self.mean)), info, *known)
        which, whole, cleaning = keep if remove is None else remove, bool(display.image_shape), None
        if which is not None:
            if X is None or (remove is not None and keep is not None):
                raise ValueError(
                    "To show a cleaning, pass the recording as X, and one of remove and keep."
                )
            cleaning = presentation.cleaning_of(self, X, which, remove is None, whole)
        quality = self.quality if self._quality else None
        return presentation.findings_of(self, sources, quality, display, cleaning)

    def _write_report(self, path: Path, title: str, findings: Findings) -> None:
        # Jinja and Pillow would double the time that `import simbec` takes.
        from simbec.report.page import render

        path.write_text(render(title, self._summary(), findings), "utf-8", "replace")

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
        if self.mask is not None and data.shape[0] != len(self.mask):
            raise ValueError(
                f"X must be the fit's recording, which had {len(self.mask):,} samples."
            )
        given = Recording(data, self.channel_names, self.mask)
        with open_recording(data) as whole:
            yield prepare(whole, given, self._settings["rank"], self.n_sources)


def load(path: str | os.PathLike[str]) -> Extraction:
    """Read a file that `Extraction.save` wrote. Nothing in the file is ever run."""
    return Extraction(**read_model(path))
