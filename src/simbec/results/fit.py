"""What a fit found: its sources, their figures and its settings."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from simbec.backends import Placement
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.console import Summary, listed, source_cells
from simbec.contrasts import NAMED, Contrast
from simbec.files.writing import Destination
from simbec.inputs import matrices
from simbec.inputs.positions import is_on_head
from simbec.inputs.recording import Recording, is_runs
from simbec.labels import Labels
from simbec.labels.clues import Clues
from simbec.preparing.filtering import LOWEST_RATE
from simbec.preparing.preparation import LeftOut, Prepared, prepare
from simbec.quality.verdicts import Quality
from simbec.results.by_label import Artefacts, Choice, artefacts_of, beats_in
from simbec.results.unmixing import Unmixing, Which
from simbec.solvers.climbing import History


@dataclasses.dataclass
class Labelling:
    """Labels that are worked out when they are first asked for."""

    sources: Any
    patterns: Float64
    deviation: Float64
    clues: Clues
    beats: list[Array] | None = None
    """The heart's beats in all of `sources`, if labelling has found those."""

    @functools.cached_property
    def labels(self) -> Labels:
        # It loads Numba and SciPy's filters.
        from simbec.labels.rules import label

        labels, self.beats = label(self.sources, self.patterns, self.deviation, self.clues)
        return labels


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Unmixing):
    """The part of a result that holds the sources, their figures and the fit's settings.

    `Extraction` describes the public fields.
    """

    index: Float64
    closeness: Float64 | None
    nearest: Array | None
    band_share: Float64 | None
    contrast: str
    rank: int
    n_samples: int
    converged: bool
    n_iter: int
    gradient: float
    history: History
    excluded: Float64
    left_out: LeftOut
    version: str | None
    _notes: tuple[str, ...]
    _method: dict[str, Any]
    _asked: dict[str, Any]
    _contrast: Contrast | None
    """The contrast object, if `NAMED` cannot give it back from its name."""
    _quality: Quality | Callable[[], Quality] | None
    _sources: Any
    _info: Any = None
    """MNE's description of the channels, if they came with one."""
    _labelling: "Labels | Labelling | None" = None
    _placement: Placement = Placement()  # noqa: RUF009

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.history, *self.left_out):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def sources(self) -> Any:
        """The sources, samples x P, with unit variance and in the same kind of array as X.

        They are float32 if X is, and otherwise float64. A result that holds no samples, such as a
        stream's, raises an AttributeError; use `transform`.
        """
        if self._sources is None:
            raise AttributeError("This model holds no sources; use transform(X).")
        return self._sources

    @property
    def quality(self) -> Quality:
        """How well each source was separated, estimated without the true sources.

        A stream's result has none and raises an AttributeError; use `simbec.assess`.
        """
        if self._quality is None:
            raise AttributeError(
                "A stream keeps no samples to judge; use simbec.assess(X, result)."
            )
        if callable(self._quality):
            object.__setattr__(self, "_quality", self._quality())
        return cast("Quality", self._quality)

    @property
    def labels(self) -> Labels:
        """For EEG and MEG, a word for each source, with its confidence and evidence.

        They need a rate of 50 Hz or more, and otherwise raise a ValueError. Channel positions or
        names such as Fp1, and leads named or typed EOG or ECG, make them surer.
        """
        if self._labelling is None:
            raise ValueError(
                f"Labels need a fit with a rate of {LOWEST_RATE} Hz or more; give rate=. A saved"
                " model has them only if it was plainly of EEG or MEG, or they had been read."
            )
        return self._labelling if isinstance(self._labelling, Labels) else self._labelling.labels

    @property
    def _shown_labels(self) -> Labels | None:
        """The labels if they are sure to make sense, or have been asked for."""
        if isinstance(self._labelling, Labelling) and "labels" not in vars(self._labelling):
            return self.labels if is_on_head(self._info, self.channel_names) else None
        return None if self._labelling is None else self.labels

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was left out and why, what to try next, and what any flags mean."""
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
        cells = source_cells(self.contrast, self.index, self._correlations, self._channel_labels)
        if (labels := self._shown_labels) is not None:
            cells = {
                "label": list(labels),
                "confidence": [f"{each:.2f}" for each in labels.confidence],
            } | cells
        if self.band_share is not None:
            cells["in band"] = [f"{share:.0%}" for share in self.band_share]
        notes = self.notes
        if labels and len(doubtful := labels.doubtful):
            named = listed([f"{number} ({labels[number]})" for number in doubtful])
            notes = (f"These labels are doubtful, so look before you remove: {named}.", *notes)
        if not self._quality:
            return Summary.of(title, cells, notes)
        return Summary.of(title, cells | self.quality.cells(), notes + self.quality._graded())

    def _rebuild(
        self, X: Any, which: Which, breaks: Any, force: bool, out: Any, removing: bool
    ) -> Any:
        if is_runs(X) and breaks is None and out is None:
            return [self._rebuild(each, which, None, force, None, removing) for each in X]
        if not (choice := Choice.of(self, which)).words:
            return super()._rebuild(X, choice.numbers, breaks, force, out, removing)
        recording, destination = self._recording(X, breaks), Destination(out)
        values = self._artefacts(recording, choice, force, removing).values
        data = to_numpy(recording.data)
        values = np.subtract(data, values, out=values) if removing else values
        with destination.opened() as maker:
            if maker:
                (written := maker(values.shape, np.float64))[:] = values
        if out is not None:
            return destination.result(written)
        values = values.astype(np.float32) if data.dtype == np.float32 else values
        return matrices.with_channels(X, self.channel_names, values)

    def _artefacts(
        self, recording: Recording, choice: Choice, force: bool, removing: bool, sources: Any = None
    ) -> Artefacts:
        if not force:
            self._check_cleaning(
                np.union1d(choice.numbers, self.labels._taken(choice.words)), removing
            )
        labels, own = self.labels, self._labelling
        beats = own.beats if isinstance(own, Labelling) and sources is own.sources else None
        model = self._suited(recording, force)
        if beats is None and "heart" in choice.words:
            beats = beats_in(
                model._sources_in(recording) if sources is None else sources, recording
            )
        return artefacts_of(model, labels, recording, choice, beats)

    def _check_cleaning(self, numbers: Array, removing: bool) -> None:
        if removing and len(numbers) and self.rank == 1:
            raise ValueError(
                "The recording has one channel, or one dimension, and nothing can be separated in"
                " that. Removing its source would leave a flat line; force=True does it anyway."
            )
        # The quality is put off only for fits with no reference, so nothing there is unmatched.
        if isinstance(self._quality, Quality) and self._quality.unmatched[numbers].any():
            number = numbers[self._quality.unmatched[numbers].argmax()]
            asked = self._asked["reference"] or ()
            pairs = zip(asked, () if self.nearest is None else self.nearest, strict=False)
            names = [each for each, source in pairs if source == number and isinstance(each, str)]
            raise ValueError(unlike_message(names[0] if names else "what was asked for", number))

    def _contrast_object(self) -> Contrast:
        if not (self._contrast or self.contrast in NAMED):
            raise ValueError(
                f"A model file holds only the name of the contrast {self.contrast}. Fit again, or"
                " for the next group pass contrast=."
            )
        return self._contrast or NAMED[self.contrast]

    @contextmanager
    def _prepared(self, X: Any) -> Iterator[Prepared]:
        """Prepare the fit's recording again, with the same samples and dimensions left out."""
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
