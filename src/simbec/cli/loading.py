"""From a recording's files to the samples that a command works on."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simbec.arrays import Array
from simbec.cli.batch import Job
from simbec.cli.groups import Reading
from simbec.files import choosing
from simbec.files.base import Hints, RecordingFile
from simbec.files.opening import open_file
from simbec.inputs import matrices, options
from simbec.inputs.recording import Band, Recording
from simbec.left_out import channel_notes
from simbec.preparing.drift import with_band
from simbec.report.rows import Display


class Loaded(NamedTuple):
    file: RecordingFile
    places: list[int]
    """Of the chosen channels, among the file's."""
    recording: Recording
    band: dict[str, Any]
    """The user's word on the filter, as `extract` takes it."""

    @property
    def display(self) -> Display:
        file, recording = self.file, self.recording
        return Display(
            recording.rate, None, file.image_shape, file.audio, recording.info, file.by_columns
        )

    def with_band(self, fitted: Band | None = None) -> Recording:
        """For a job with no fit. An earlier fit's filter serves, unless options replace it."""
        recording = self.recording.seen_through(fitted) if fitted else self.recording
        return with_band(recording, **self.band, has_lead=False)


def check_reading(reading: Reading) -> None:
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ','; got {reading.decimal!r}.")
    if reading.rate is not None:
        options.positive_number("--rate", reading.rate)


def open_job(job: Job, reading: Reading) -> RecordingFile:
    job.report("Reading")
    hints = Hints(reading.variable, reading.transpose, reading.channel_axis, reading.decimal)
    return open_file(job.paths, hints)


def load(
    file: RecordingFile, reading: Reading, fitted: tuple[Sequence[str] | None, int] | None = None
) -> Loaded:
    """`fitted` has the names and the number of the channels of an earlier fit."""
    places = choosing.chosen_places(file, reading.channels, reading.skip)
    if fitted:
        places = choosing.fitted_places(file, places, *fitted)
        if reading.skip and set(places) & set(choosing.find_places(file, reading.skip)):
            raise ValueError("--skip names a channel of the fit, and all of those are needed.")
        if bad := [file.names[place] for place in places if file.reasons[place] == "marked bad"]:
            raise ValueError(f"These channels of the fit are marked bad in {file.path}: {bad}.")
    file.choose(places)
    if file.exact_rate and reading.rate not in (None, file.rate):
        raise ValueError(f"{file.path} states a rate of {file.rate:g} Hz, so leave out --rate.")
    chosen = set(places)
    reasons = [None if n in chosen else why or "not chosen" for n, why in enumerate(file.reasons)]
    data = matrices.as_matrix(file.read(places))
    recording = Recording(
        data,
        names=tuple(file.names[place] for place in places),
        mask=file.mask,
        notes=[*file.notes, *channel_notes(file.names, reasons)],
        rate=reading.rate or file.rate,
        in_epochs=bool(file.epoch_length),
        units=tuple(file.units[place] for place in places) if file.units else None,
        lead=partial(_lead, file),
        # A picture's rows are not times, and its shading is no drift.
        band=Band() if file.image_shape and not reading.rate else None,
    ).broken_at(np.r_[file.breaks, 0 : len(data) : file.epoch_length or len(data)])
    if (source := getattr(file, "recording", None)) is not None:
        recording = recording._replace(mask=None).described_by(source, places)
    highpass = "auto" if reading.highpass is None else reading.highpass
    return Loaded(file, places, recording, {"highpass": highpass, "lowpass": reading.lowpass})


def _lead(file: RecordingFile, word: str) -> Array:
    if len(places := choosing.find_places(file, word)) != 1:
        raise ValueError(f"--reference {word!r} matches {len(places)} channels, not one.")
    return np.array(file.read(places)[:, 0])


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
