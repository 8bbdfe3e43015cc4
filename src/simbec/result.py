"""The result of an extraction, and what can be done with it."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from simbec import presentation
from simbec.arrays import Array, Float64, to_numpy
from simbec.assessment import measure
from simbec.backends import Placement, Scatter
from simbec.contrasts import NAMED, Contrast, stored_name
from simbec.files.atomic import drafting_one
from simbec.files.model import read_model, write_model
from simbec.files.npy import Destination
from simbec.inputs import mne_objects, options
from simbec.inputs.recording import Recording
from simbec.left_out import LeftOut
from simbec.mne_bridge.ica import to_ica
from simbec.preparing.coordinates import patterns_of, unit_rows
from simbec.preparing.preparation import Prepared, prepare
from simbec.quality.figures import Quality
from simbec.quality.replication import Replication, replicate
from simbec.report import rows
from simbec.report.rows import Findings
from simbec.search import nearest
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
    nearest: Array | None
    """For each reference, the number of its source. It is -1 if no source was left to give it."""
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
    left_out: LeftOut
    """The numbers of the samples and channels that the fit did not use."""
    version: str | None
    """The release of simbec that made the fit. Model files of format 1 do not say."""
    _notes: tuple[str, ...]
    _method: dict[str, Any]
    _asked: dict[str, Any]
    _contrast: Contrast | None
    """The contrast, if its name does not stand for it."""
    _quality: Quality | Callable[[], Quality] | None
    _sources: Any
    _info: Any = None
    """MNE's description of the channels, if they came with one."""
    _placement: Placement = Placement()  # noqa: RUF009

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

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters of `extract` that repeat this fit: `extract(X, **result.settings)`.

        A fit that was seeded by a Generator has no `random_state` here, and a model that was saved
        without its sources has no reference signals, which are samples too.
        """
        band = {"highpass": self.highpass, "lowpass": self.lowpass}
        return {
            **self._asked,
            **self._method,
            "contrast": self._contrast or self.contrast,
            "rate": self.rate,
            **(band if self.rate or not self.highpass else {}),
            "breaks": self.breaks,
            "mask": self.mask,
            "exclude": self.excluded if len(self.excluded) else None,
        }

    def replicate(
        self, X: Any, n_refits: int = 20, random_state: int | np.random.Generator | None = None
    ) -> Replication:
        """How well each source agrees with itself when refitted on random halves of X."""
        n_refits = options.positive_integer("n_refits", n_refits)
        generator = options.checked_generator(random_state)
        if not self.n_sources:
            return Replication(np.empty(0), np.empty(0), np.empty((n_refits, 0)))
        contrast = None if self._method["refine"] else self._contrast_object().climbed
        with self._prepared(X) as prepared:
            covariance, whitening = prepared.scatter.covariance, prepared.whitening
            filters = unit_rows("filters", self.filters, covariance, whitening)
            return replicate(prepared.samples(), filters, contrast, n_refits, generator)

    def next(self, X: Any, n_sources: options.Count = "auto", **settings: Any) -> "Extraction":
        """The next group of sources in X, after these and all earlier groups.

        It keeps this fit's contrast, refine, solver, step, rank, tol, max_iter, random_state, mask,
        filter, breaks, device and max_memory. `settings` are parameters of `extract`, and override
        those.
        """
        # `extract` builds results, so it cannot be imported before this class exists.
        from simbec.extraction import extract

        contrast = settings.get("contrast") or self._contrast_object()
        kept = {"contrast": contrast, "mask": self.mask, "exclude": self, **self._method}
        kept |= {"random_state": self._asked["random_state"], "device": self._placement.device}
        kept |= {"max_memory": self._placement.max_memory}
        if settings.get("solver", kept["solver"]) != kept["solver"]:
            kept["step"] = None
        return extract(self._recording(X), n_sources, **kept | settings)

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

        _, findings = self._findings(X, remove, keep, rate, positions, image_shape, False)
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
            shown, findings = self._findings(X, remove, keep, rate, positions, image_shape, audio)
            shown._write_report(draft, title, findings)

    def to_mne(self, X: Any = None) -> Any:
        """A fitted `mne.preprocessing.ICA` whose first components are these sources.

        Its other components, listed in `labels_["residual"]`, are not separated, so it never finds
        them bad or removes them. Unless the fit was made on an MNE object, and not loaded since,
        pass the fit's Raw or Epochs as `X`.
        """
        model, info, covariance = self, self._info, self._covariance
        if mne_objects.is_mne(X):
            model = self._suited(self._recording(X), False)
            info = mne_objects.fitted_info(X, self.channel_names)
            with self._prepared(X) as prepared:
                covariance = prepared.scatter.covariance
        elif X is not None or info is None or covariance is None:
            raise ValueError("to_mne needs the fit's recording as an MNE object: to_mne(raw).")
        rank, scatter = None if self._method["rank"] else self.rank, Scatter(model.mean, covariance)
        return to_ica(
            model.filters, model.patterns, scatter, rank, info, self.n_samples, self.n_iter
        )

    def save(
        self, path: str | os.PathLike[str], *, sources: bool = True, overwrite: bool = False
    ) -> None:
        """Write a file for `simbec.load`. Without `sources` it is small and holds no samples."""
        quality = self.quality if self._quality else None
        held = to_numpy(self._sources) if sources and self._sources is not None else None
        stored: dict[str, Any] = {"_quality": quality, "_sources": held}
        if not sources and (listed := self._asked["reference"]):
            kept = [each if np.size(each) != self._length else None for each in listed]
            stored["_asked"] = self._asked | {"reference": kept}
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

    def _check_cleaning(self, numbers: Array, removing: bool) -> None:
        if removing and len(numbers) and self.rank == 1:
            raise ValueError(
                "The recording has one channel, or one dimension, and nothing can be separated in"
                " that. Removing its source would leave a flat line; force=True does it anyway."
            )
        # A quality that is still to be found is that of a fit with nothing to match.
        if isinstance(self._quality, Quality) and self._quality.unmatched[numbers].any():
            number = numbers[self._quality.unmatched[numbers].argmax()]
            asked = self._asked["reference"] or ()
            pairs = zip(asked, () if self.nearest is None else self.nearest, strict=False)
            names = [each for each, source in pairs if source == number and isinstance(each, str)]
            raise ValueError(unlike_message(names[0] if names else "what was asked for", number))

    def _measured(
        self,
        recording: Recording,
        placement: Placement | None = None,
        out: Any = None,
        leads: Sequence[Array] = (),
    ) -> "Extraction":
        """These sources in another recording, with every figure of that one. It is only for show.

        `nearest` is then for the reference signals `leads`.
        """
        destination, rank = Destination(out), self._method["rank"]
        contrast = self._contrast or NAMED.get(self.contrast) or NAMED["negentropy"]
        with destination.opened() as maker:
            placement = (placement or Placement())._replace(out=maker)
            with prepare(recording, rank, self.n_sources, placement) as prepared:
                samples = prepared.samples()
                filters, index, quality = measure(prepared, samples, self.filters, rank, contrast)
                real = quality.significant & ~quality.drift
                assigned = nearest.among(leads, prepared, samples, filters, real) if leads else None
                del samples
                mean = prepared.mean if recording.band and recording.band.highpass else self.mean
                sources = prepared.whole.project(mean, self.filters)
        if assigned:
            unmatched = np.isin(range(self.n_sources), assigned.outputs[~assigned.matches])
            unmatched[assigned.outputs[assigned.matches]] = False
            quality = dataclasses.replace(quality, unmatched=unmatched)
        elif isinstance(self._quality, Quality):
            quality = dataclasses.replace(quality, unmatched=self._quality.unmatched)
        covariance = prepared.scatter.covariance
        return dataclasses.replace(
            self._elsewhere(recording, "Every figure is of this recording.", prepared.notes),
            patterns=patterns_of(filters, covariance),
            mean=mean,
            deviation=np.sqrt(covariance.diagonal().clip(0)),
            index=index,
            contrast=stored_name(contrast),
            nearest=assigned and assigned.numbers,
            rank=len(prepared.whitening.matrix),
            n_samples=prepared.usable.n_samples,
            left_out=prepared.left_out,
            _quality=quality,
            _sources=destination.result(sources),
        )

    def _elsewhere(self, recording: Recording, note: str, notes: Sequence[str]) -> "Extraction":
        """The model alone, with none of the fit's figures."""
        return dataclasses.replace(
            self,
            channel_names=recording.names,
            index=np.full(self.n_sources, np.nan),
            closeness=None,
            n_samples=recording.data.shape[0],
            _notes=(*notes, note),
            _quality=None,
        )

    def _applied(
        self,
        recording: Recording,
        placement: Placement | None = None,
        out: Any = None,
        leads: Sequence[Array] = (),
    ) -> "Extraction":
        """The same, or just the sources if the recording is too short or flat to be judged."""
        try:
            return self._measured(recording, placement, out, leads)
        except ValueError as error:
            if leads:
                raise
            note = f"The quality in this recording could not be judged. {error}"
            bare = self._elsewhere(recording, note, recording.notes)
            return dataclasses.replace(bare, _sources=self._sources_in(recording, out))

    def _findings(
        self, X: Any, remove: Which | None, keep: Which | None, rate: float | None, *known: Any
    ) -> tuple["Extraction", Findings]:
        """What is shown, and its panels. `known` is what `checked_display` takes of the user."""
        which, cleaning = keep if remove is None else remove, None
        if which is not None and (X is None or (remove is not None and keep is not None)):
            raise ValueError(
                "To show a cleaning, pass the recording as X, and one of remove and keep."
            )
        shown, info, own_rate = self, self._info, self.rate
        if X is not None:
            recording = self._recording(X)
            model, info, own_rate = (
                self._suited(recording, False),
                recording.info or info,
                recording.rate,
            )
            shown = self if self._was_fitted_on(X) else model._applied(recording)
        sources = to_numpy(shown.sources)
        shape = len(sources), len(self.mean)
        display = presentation.checked_display(
            shape, info, own_rate if rate is None else rate, *known
        )
        if which is not None:
            cleaning = presentation.cleaning_of(
                model, recording, which, remove is None, bool(display.image_shape)
            )
        quality = shown.quality if shown._quality else None
        return shown, presentation.findings_of(shown, sources, quality, display, cleaning)

    def _was_fitted_on(self, X: Any) -> bool:
        if self._sources is None or self._recording(X).data.shape[0] != self._length:
            return False
        sources = to_numpy(self.transform(X))
        return np.allclose(sources, to_numpy(self._sources), 1e-4, 1e-4, equal_nan=True)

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
        recording = self._recording(X, like_the_fit=True)
        if self.mask is not None and recording.data.shape[0] != len(self.mask):
            raise ValueError(
                f"X must be the fit's recording, which had {len(self.mask):,} samples."
            )
        with prepare(recording, self._method["rank"], self.n_sources, self._placement) as prepared:
            yield prepared


def unlike_message(reference: str, number: int | None = None) -> str:
    nearest = "the nearest one" if number is None else f"source {number}, the nearest,"
    return (
        f"No source is like {reference}, so nothing was cleaned. To use {nearest} anyway, pass"
        " force=True."
    )


def load(path: str | os.PathLike[str]) -> Extraction:
    """Read a file that `Extraction.save` wrote. Nothing in the file is ever run."""
    return Extraction(**read_model(path))
