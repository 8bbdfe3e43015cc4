"""Loading what a command names: a recording, or another tool's filters."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.basics.console import channel_notes
from simbec.basics.extras import require
from simbec.cli.batch import Job
from simbec.cli.options import Reading
from simbec.files.base import NUMBERED, Hints, RecordingFile, chosen_picks, find_picks, fitted_picks
from simbec.files.opening import open_file
from simbec.inputs import matrices, options
from simbec.inputs.channels import check_not_bad
from simbec.inputs.mne_objects import ica_filters
from simbec.inputs.recording import Band, Recording
from simbec.preparing.filtering import with_band
from simbec.report import Display
from simbec.results.storage import read_model


class Loaded(NamedTuple):
    file: RecordingFile
    picks: list[int]
    """The indices of the chosen channels among the file's."""
    recording: Recording
    band: dict[str, Any]
    """The user's `highpass` and `lowpass`, as `extract` takes them."""

    @property
    def display(self) -> Display:
        file, recording = self.file, self.recording
        return Display(
            recording.rate,
            None,
            file.image_shape,
            file.audio,
            recording.info,
            file.by_columns,
            recording.breaks,
            recording.events(),
        )

    @property
    def is_nameless(self) -> bool:
        """Whether its names are made up, and would only get in the way of matching by position."""
        names = self.file.names
        return self.picks == list(range(len(names))) and all(map(NUMBERED.fullmatch, names))

    def later_notes(self) -> list[str]:
        """What writing has added to the file's notes."""
        return [note for note in self.file.notes if note not in self.recording.notes]

    def with_band(self, fitted: Band | None = None) -> Recording:
        """The recording with its filter settled, for a job that does not call `extract`.

        The filter of an earlier fit is used, unless the options replace it.
        """
        recording = self.recording.seen_through(fitted) if fitted else self.recording
        return with_band(recording, **self.band, has_lead=False)


def check_reading(reading: Reading) -> None:
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ','; got {reading.decimal!r}.")
    if reading.rate is not None:
        options.positive_number("--rate", reading.rate)


def open_job(job: Job, reading: Reading) -> RecordingFile:
    job.status("Reading")
    hints = Hints(reading.variable, reading.transpose, reading.channel_axis, reading.decimal)
    return open_file(job.paths, hints)


def load(
    file: RecordingFile, reading: Reading, fitted: tuple[Sequence[str] | None, int] | None = None
) -> Loaded:
    """Read the chosen channels. `fitted` holds the names and the count of an earlier fit's."""
    picks = chosen_picks(file, reading.channels, reading.skip)
    if fitted:
        picks = fitted_picks(file, picks, *fitted)
        if reading.skip and set(picks) & set(find_picks(file, reading.skip)):
            raise ValueError("--skip names a channel of the fit, and all of those are needed.")
        pairs = zip(file.names, file.reasons, strict=True)
        bad = [name for name, reason in pairs if reason == "marked bad"]
        check_not_bad([file.names[pick] for pick in picks], bad, file.path)
    file.choose(picks)
    if file.exact_rate and reading.rate not in (None, file.rate):
        raise ValueError(f"{file.path} states a rate of {file.rate:g} Hz, so leave out --rate.")
    chosen = set(picks)
    reasons = [None if n in chosen else why or "not chosen" for n, why in enumerate(file.reasons)]
    data = matrices.as_matrix(file.read(picks))
    recording = Recording(
        data,
        names=tuple(file.names[pick] for pick in picks),
        mask=file.mask,
        notes=[*file.notes, *channel_notes(file.names, reasons)],
        rate=reading.rate or file.rate,
        in_epochs=bool(file.epoch_length),
        units=tuple(file.units[pick] for pick in picks) if file.units else None,
        lead=partial(_lead, file),
        kinds=[
            (name, "bad" * (why == "marked bad"))
            for name, why in zip(file.names, file.reasons, strict=True)
        ],
        events=file.events,
        # A picture's rows are not times, and its shading is no drift.
        band=Band() if file.image_shape and not reading.rate else None,
    ).broken_at(np.r_[file.breaks, 0 : len(data) : file.epoch_length or len(data)])
    if (source := file.description) is not None:
        recording = recording._replace(mask=None).described_by(source, picks)
    highpass = "auto" if reading.highpass is None else reading.highpass
    return Loaded(file, picks, recording, {"highpass": highpass, "lowpass": reading.lowpass})


def _lead(file: RecordingFile, word: str) -> Array:
    if len(picks := find_picks(file, word)) != 1:
        raise ValueError(f"--reference {word!r} matches {len(picks)} channels, not one.")
    return np.array(file.read(picks)[:, 0])


def check_orientation(loaded: Loaded, rank: int | None) -> None:
    shape = loaded.recording.data.shape
    if rank is None and shape[0] <= shape[1]:
        remedy = "Use --transpose if it has a channel a row."
        if loaded.file.named and loaded.file.kind != "text table":
            remedy = "Pick fewer with --channels, or give --rank."
        raise ValueError(
            f"{loaded.file.path} gives {shape[0]:,} samples of {shape[1]:,} channels, and there"
            f" must be more samples than channels. {remedy}"
        )
    options.check_shape(shape, rank)


class Decomposition(NamedTuple):
    filters: Float64
    """Sources x channels."""
    names: tuple[str, ...] | None
    band: Band | None = None
    """The high-pass and low-pass that the filters were fitted behind, if those are known."""


def read_decomposition(path: Path) -> Decomposition:
    name = path.name.lower()
    if name.endswith((".fif", ".fif.gz", ".set")):
        return _from_mne(path)
    if name.endswith(".npz"):
        fields = read_model(path)
        band = Band(fields["highpass"], fields["lowpass"], fields["rate"])
        return Decomposition(fields["filters"], fields["channel_names"], band)
    # A column of weights may well look like a clock, so every column of numbers counts.
    file = open_file([path], Hints(channel_axis=1))
    picks = [
        pick
        for pick, reason in enumerate(file.reasons)
        if reason not in ("text", "empty") and not _numbers_the_rows(file.read([pick]))
    ]
    names = tuple(file.names[pick] for pick in picks) if file.named else None
    return Decomposition(np.array(file.read(picks), float), names)


def _numbers_the_rows(column: Float64) -> bool:
    """Whether a column is 0, 1, 2 and so on, as pandas writes its index."""
    return len(column) > 1 and np.array_equal(column.ravel(), np.arange(len(column)))


def _from_mne(path: Path) -> Decomposition:
    preprocessing = require("mne", f"Reading {path.name}").preprocessing
    is_eeglab = path.suffix.lower() == ".set"
    read = preprocessing.read_ica_eeglab if is_eeglab else preprocessing.read_ica
    try:
        ica = read(path, verbose="error")
    except (ValueError, AttributeError, IndexError, TypeError, AssertionError) as error:
        raise ValueError(f"{path} holds no ICA decomposition. Name one with --filters.") from error
    return Decomposition(ica_filters(ica), tuple(ica.ch_names))
