"""From a recording's files to the samples that a command works on."""

from collections.abc import Sequence
from typing import NamedTuple

from simbec.arrays import Array
from simbec.cli.batch import Job
from simbec.cli.groups import Reading
from simbec.files import choosing
from simbec.files.base import Hints, RecordingFile
from simbec.files.opening import open_file
from simbec.inputs import matrices, options
from simbec.inputs.recording import Recording
from simbec.left_out import channel_notes
from simbec.preparing import filtering
from simbec.report.rows import Display

USUAL_HIGHPASS = 1.0
# Shorter or slower recordings would lose too much to that filter.
SHORTEST_SECONDS, LOWEST_RATE = 10, 50


class Loaded(NamedTuple):
    file: RecordingFile
    places: list[int]
    """Of the chosen channels, among the file's."""
    original: Array
    given: Recording
    """What is fitted and judged, which is filtered if the options say so."""
    band: tuple[float | None, float | None]
    display: Display

    def channel(self, word: str) -> Array:
        """Any one channel of the file, filtered as the others are."""
        if len(places := choosing.find_places(self.file, word)) != 1:
            raise ValueError(f"--reference {word!r} matches {len(places)} channels, not one.")
        if places[0] in self.places:
            return self.given.data[:, self.places.index(places[0])]
        lead = Recording(self.file.read(places), mask=self.file.mask)
        return _filtered(lead, self.file, self.display.rate, self.band).data[:, 0]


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
    original, rate = matrices.as_matrix(file.read(places)), reading.rate or file.rate
    low, high = reading.highpass, reading.lowpass or None
    long = rate and rate >= LOWEST_RATE and len(original) >= SHORTEST_SECONDS * rate
    if low is None and file.exact_rate and not (file.audio or file.epoch_length) and long:
        low = USUAL_HIGHPASS

    chosen = set(places)
    reasons = [None if n in chosen else why or "not chosen" for n, why in enumerate(file.reasons)]
    notes = [*file.notes, *channel_notes(file.names, reasons)]
    if low or high:
        edges = " and ".join(
            f"{word} {hz:g} Hz" for word, hz in (("above", low), ("below", high)) if hz
        )
        notes.append(f"The sources are of what lies {edges}, at {rate or 0:g} samples a second.")
    names = tuple(file.names[place] for place in places)
    given = _filtered(Recording(original, names, file.mask, notes), file, rate, (low, high))
    display = Display(rate, None, file.image_shape, file.audio, file.info(places), file.by_columns)
    return Loaded(file, places, original, given, (low or None, high), display)


def check_orientation(loaded: Loaded, rank: int | None) -> None:
    shape = loaded.original.shape
    if rank is None and shape[0] <= shape[1]:
        raise ValueError(
            f"{loaded.file.path} gives {shape[0]:,} samples of {shape[1]:,} channels, and there"
            " must be more samples than channels. Use --transpose if it has a channel a row."
        )
    options.check_shape(shape, rank)


def _filtered(
    given: Recording,
    file: RecordingFile,
    rate: float | None,
    band: tuple[float | None, float | None],
) -> Recording:
    if not any(band):
        return given
    options.check_shape(given.data.shape, None)
    return filtering.filtered(given, filtering.check_band(*band, rate), *band, file.epoch_length)
