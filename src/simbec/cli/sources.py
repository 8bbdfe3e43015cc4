"""Getting a recording's sources by a fit or from a model, and choosing those to remove."""

import dataclasses
import re
import warnings
from typing import Any, NamedTuple

import numpy as np

import simbec
from simbec.backends import Placement, open_recording
from simbec.basics.arrays import Array
from simbec.basics.console import Status
from simbec.cli.loading import Loaded, check_orientation
from simbec.cli.options import Choosing, Fitting, Placing
from simbec.files.writing import Maker
from simbec.inputs import options
from simbec.inputs.recording import Band, Recording
from simbec.inputs.request import checked_reference
from simbec.labels import WORDS
from simbec.results.building import applied
from simbec.results.by_label import Artefacts, Choice
from simbec.results.cleaning import Cleaner
from simbec.results.fit import unlike_message
from simbec.results.presenting import cleaning_title
from simbec.results.result import Extraction

NUMBERS = re.compile(r"\d+(-\d+)?")
BAND = re.compile(r"(\d*\.?\d+)-(\d*\.?\d+)")


class Found(NamedTuple):
    model: simbec.Extraction
    """The model to clean with, in the recording's units."""
    shown: simbec.Extraction
    """The model's sources and their figures in this recording."""
    recording: Recording
    """The recording, with the high-pass and low-pass that those sources were taken behind."""

    @classmethod
    def in_fit(cls, result: simbec.Extraction, recording: Recording) -> "Found":
        return cls(result, result, result._recording(recording))


def checked_count(fitting: Fitting) -> options.Count:
    """Parse -n, and check the contrast and solver too, so that a typo fails before any reading."""
    options.checked_contrast(fitting.contrast)
    options.check_solver(fitting.solver, step=fitting.step)
    checked_band(fitting)
    word = fitting.n_sources
    return options.checked_count(int(word) if word.isdecimal() else word)


def checked_band(fitting: Fitting) -> tuple[float, float] | None:
    if fitting.band is None:
        return None
    if not (edges := BAND.fullmatch(fitting.band.replace(" ", ""))):
        raise ValueError(f"--band is two frequencies in Hz, such as 8-13; got {fitting.band!r}.")
    return options.checked_band([*map(float, edges.groups())])


def checked_placement(placing: Placing) -> Placement:
    """Check --device and --max-memory, so that a missing GPU fails before any file is read."""
    placement = Placement(placing.device, options.checked_memory(placing.max_memory))
    if placing.device:
        with open_recording(np.zeros((1, 1)), placement):
            pass
    return placement


def fit(
    loaded: Loaded, fitting: Fitting, placement: Placement, status: Status, out: Maker | None
) -> Found:
    check_orientation(loaded, fitting.rank)
    settings: dict[str, Any] = dataclasses.asdict(fitting) | placement._asdict() | {"out": out}
    settings["n_sources"], settings["random_state"] = checked_count(fitting), settings.pop("seed")
    settings["reference"], settings["band"] = fitting.reference or None, checked_band(fitting)
    status("Whitening")
    # The printed result carries the same advice as the warnings.
    with warnings.catch_warnings(action="ignore", category=simbec.ConvergenceWarning):
        warnings.simplefilter("ignore", simbec.NoMatchWarning)
        result = simbec.extract(loaded.recording, progress=status, **settings, **loaded.band)
    return Found.in_fit(result, loaded.recording._replace(band=None))


def transfer(
    loaded: Loaded,
    model: simbec.Extraction,
    placement: Placement,
    status: Status,
    out: Maker | None,
    force: bool,
    words: list[str] | None = None,
) -> Found:
    """A saved model's sources in this recording. `words` name the channels to match them with."""
    status("Applying the model")
    unset = loaded._replace(recording=loaded.recording._replace(band=None))
    recording = unset.with_band(Band(model.highpass, model.lowpass, model.rate))
    model = dataclasses.replace(model._suited(recording, force), channel_names=recording.names)
    leads = [checked_reference(word, recording) for word in words or ()]
    shown = applied(model, recording, placement, out, leads)
    if words:
        shown = dataclasses.replace(shown, _asked=shown._asked | {"reference": words})
    return Found(model, shown, recording)


class Removal(NamedTuple):
    numbers: Array
    keeping: bool
    """Whether `numbers` are the sources to keep, and not those to remove."""
    cleaner: Cleaner
    level: Array
    share: float
    """The mean over the channels of the share of their variance that the choice holds."""
    artefacts: Artefacts | None = None
    """What the choice adds to the channels, if it has labels."""
    is_unmatched: bool = False

    @property
    def words(self) -> list[str]:
        return list(self.artefacts.shares) if self.artefacts else []

    @property
    def title(self) -> str:
        return cleaning_title(self.numbers, self.keeping, self.artefacts)

    def clean(self, data: Array, first_row: int = 0) -> Array:
        if self.artefacts:
            part = self.artefacts.values[first_row : first_row + len(data)]
            return part + self.level if self.keeping else data - part
        values = self.cleaner.rebuilt(data, not self.keeping, first_row=first_row)
        if self.keeping:
            # With the means, a picture keeps its brightness and a sensor its offset.
            values += self.level
        return values

    def notes(self) -> list[str]:
        """Notes on the samples that `clean` has so far had to skip."""
        fate = "hold each channel's mean" if self.keeping else "are left as they were"
        counts = {"a gap": self.cleaner.n_gaps, "a glitch": self.cleaner.n_glitches}
        notes = [
            f"In the cleaned file, the {count:,} samples with {fault} {fate}."
            for fault, count in counts.items()
            if count
        ]
        if self.is_unmatched:
            notes.append("No source is like a reference, so none was taken for that one.")
        if not (self.keeping or self.share or len(self.numbers)) and (
            self.words or self.is_unmatched
        ):
            notes.append(
                "There was nothing to remove, so the cleaned file holds the input's values."
            )
        return notes


def check_choice(choosing: Choosing, required: bool) -> None:
    words = [word for word in (choosing.remove, choosing.keep) if word is not None]
    if len(words) > 1:
        raise ValueError("Give --remove or --keep, not both.")
    if required and not words:
        raise ValueError("Say which sources, with --remove, --keep or --reference.")
    if words and words[0].replace(" ", "") not in ("all", "none"):
        for part in words[0].replace(" ", "").split(","):
            if not (NUMBERS.fullmatch(part) or part in WORDS):
                raise ValueError(
                    f"Sources are numbers or ranges such as 0,2,4-6, labels ({', '.join(WORDS)}),"
                    f" or 'all' or 'none'; got {words[0]!r}. For the one nearest a channel, use"
                    " --reference."
                )


def label_words(choosing: Choosing) -> list[str]:
    parts = (choosing.remove or choosing.keep or "").replace(" ", "").split(",")
    return [word for word in WORDS if word in parts]


def chosen_sources(choosing: Choosing, result: Extraction, nearest: Any = ()) -> Array:
    """The numbers of the sources that --remove or --keep names. With neither, it means "all".

    If some sources are `nearest` to references, "all" means only those.
    """
    word, numbers = (choosing.remove or choosing.keep or "all").replace(" ", ""), []
    if word == "all":
        numbers = list(nearest if len(nearest) else range(result.n_sources))
    elif word != "none":
        for part in filter(NUMBERS.fullmatch, word.split(",")):
            ends = result._numbers([*map(int, part.split("-"))])
            numbers += range(ends[0], ends[-1] + 1)
    return np.unique(numbers).astype(int)


def removal_of(
    choosing: Choosing, found: Found, leads: list[str] | None = None, is_study: bool = False
) -> Removal:
    """Check the chosen sources, and prepare to clean. `leads` name any reference channels.

    In a study, a recording with nothing like a lead is no failure, and goes through as it is.
    """
    model, shown, recording = found
    nearest = shown.nearest if leads and shown.nearest is not None else np.empty(0, int)
    numbers, keeping = chosen_sources(choosing, model, nearest[nearest >= 0]), bool(choosing.keep)
    is_unmatched = False
    if leads and is_study and not (choosing.force or keeping):
        unmatched = np.flatnonzero(shown.quality.unmatched)
        is_unmatched = bool(nearest.min() < 0 or len(unmatched))
        is_by_lead = choosing.remove in (None, "all")
        numbers = np.setdiff1d(nearest[nearest >= 0] if is_by_lead else numbers, unmatched)
    elif not choosing.force:
        (shown if shown._quality else model)._check_cleaning(numbers, not keeping)
        if leads and nearest.min() < 0:
            raise ValueError(unlike_message(leads[nearest.argmin()]))
    share, artefacts = float((shown._correlations[:, numbers] ** 2).mean(axis=0).sum()), None
    if words := label_words(choosing):
        artefacts = model._artefacts(
            recording, Choice(numbers, words), choosing.force, not keeping, shown.sources
        )
        numbers, share = artefacts.numbers, share + sum(artefacts.shares.values())
    cleaner = model._cleaner(recording, numbers)
    return Removal(numbers, keeping, cleaner, shown.mean, min(share, 1), artefacts, is_unmatched)
