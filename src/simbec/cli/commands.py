"""The commands that work on recordings: info, extract, apply and assess."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simbec.assessment import adopt
from simbec.basics.console import printable
from simbec.cli import batch, loading, sources
from simbec.cli.batch import as_options
from simbec.cli.loading import read_decomposition
from simbec.cli.options import Choosing, Files, Fitting, Folder, Json, Placing, Reading, Writing
from simbec.cli.outputs import Outputs, describe
from simbec.cli.sources import check_choice, chosen_sources, removal_of
from simbec.extraction import load_sources
from simbec.preparing.preparation import prepare

Filters = Annotated[
    Path | None,
    Option(
        help="A matrix of sources x channels, MNE's -ica.fif, EEGLAB's .set or a model.npz."
        " By default, the decomposition in an EEGLAB FILE."
    ),
]


def info(files: Files, reading: Reading, json: Json = False) -> None:
    """Show the channels, the rate, the rank, and what a fit would leave out."""
    with batch.plain_errors(json):
        loading.check_reading(reading)
    batch.run(files, json, lambda job: _survey(job, reading))


def _survey(job: batch.Job, reading: Reading) -> batch.Outcome:
    loaded = loading.load(loading.open_job(job, reading), reading)
    file, recording = loaded.file, loaded.with_band()
    (n_samples, n_channels), rate = recording.data.shape, recording.rate
    try:
        loading.check_orientation(loaded, None)
    except ValueError as error:
        # What the file holds is worth showing, even if it cannot be fitted as it is.
        rank, left_out, notes = None, {}, [*recording.notes, str(error)]
    else:
        with prepare(recording, None, 0) as prepared:
            rank, notes = len(prepared.whitening.matrix), [*map(as_options, prepared.notes)]
        left_out = {name: len(each) for name, each in prepared.left_out._asdict().items()}

    length = f"{n_samples:,}"
    if file.image_shape:
        length += f", as an image of {' x '.join(map(str, file.image_shape))}"
    elif file.epoch_length:
        length += f", in epochs of {file.epoch_length:,}"
    lines = [
        f"Format    {file.kind}",
        f"Samples   {length}",
        f"Rate      {f'{rate:g} Hz, so {n_samples / rate:,.1f} s' if rate else 'unknown'}",
        f"Channels  {n_channels}: {', '.join(recording.names or ())}",
        f"Rank      {rank or 'unknown'}",
        *notes,
    ]
    chosen = set(loaded.picks)
    facts: dict[str, Any] = {
        "format": file.kind,
        "n_samples": n_samples,
        "rate": rate,
        "channels": recording.names,
        "units": recording.units,
        "breaks": recording.breaks,
        "rank": rank,
        "other_channels": [name for pick, name in enumerate(file.names) if pick not in chosen],
        "left_out": left_out,
        "notes": notes,
    }
    return batch.Outcome("\n".join(map(printable, lines)), facts)


def extract(
    files: Files,
    output: Folder,
    fitting: Fitting,
    placing: Placing,
    reading: Reading,
    writing: Writing,
) -> None:
    """Write the strongest sources, their quality and a report."""
    with batch.plain_errors(writing.json):
        sources.checked_count(fitting)
        loading.check_reading(reading)
        placement = sources.checked_placement(placing)

    def work(job: batch.Job) -> batch.Outcome:
        file = loading.open_job(job, reading)
        with Outputs(job, file, output / job.name, writing, file.sources_name()) as outputs:
            loaded = loading.load(file, reading)
            found = sources.fit(loaded, fitting, placement, job.status, outputs.scratch(loaded))
            return outputs.write(loaded, found)

    batch.run(files, writing.json, work)


def apply(
    model: Annotated[Path, Argument(help="A model.npz.")],
    files: Files,
    output: Folder,
    choosing: Choosing,
    placing: Placing,
    reading: Reading,
    writing: Writing,
) -> None:
    """Write a saved model's sources in other recordings.

    With --remove or --keep, it writes the cleaned recordings too.
    """
    with batch.plain_errors(writing.json):
        check_choice(choosing, required=False)
        loading.check_reading(reading)
        placement, saved = sources.checked_placement(placing), load_sources(model)
        cleans = choosing.remove is not None or choosing.keep is not None
        if cleans:
            chosen_sources(choosing, saved)

    def work(job: batch.Job) -> batch.Outcome:
        file = loading.open_job(job, reading)
        names = file.sources_name(), file.output_name("cleaned") if cleans else None
        with Outputs(job, file, output / job.name, writing, *names, False, "", [model]) as outputs:
            loaded = loading.load(file, reading, (saved.channel_names, len(saved.mean)))
            scratch = outputs.scratch(loaded)
            found = sources.transfer(loaded, saved, placement, job.status, scratch, choosing.force)
            return outputs.write(loaded, found, removal_of(choosing, found) if cleans else None)

    batch.run(files, writing.json, work)


def assess(
    files: Files,
    placing: Placing,
    reading: Reading,
    writing: Writing,
    filters: Filters = None,
    rank: Annotated[
        int | None, Option(help="The number of sources, if the other dimensions are noise.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for the figures, report and model.")
    ] = None,
) -> None:
    """Judge how well another tool's filters separate each source."""
    with batch.plain_errors(writing.json):
        loading.check_reading(reading)
        placement = sources.checked_placement(placing)
        shared = read_decomposition(filters) if filters else None

    def work(job: batch.Job) -> batch.Outcome:
        file = loading.open_job(job, reading)
        if shared is None and file.kind != "EEGLAB":
            raise ValueError(f"{file.path} holds no decomposition. Name one with --filters.")
        matrix, names, band = shared or read_decomposition(file.path)
        loaded = loading.load(file, reading, (names, matrix.shape[1]))
        loading.check_orientation(loaded, rank)
        job.status("Judging")
        recording = loaded.with_band(band)
        if output is None:
            return describe(adopt(recording, matrix, rank, placement))
        inputs = [filters] if filters else []
        with Outputs(job, file, output / job.name, writing, other_inputs=inputs) as outputs:
            result = adopt(recording, matrix, rank, placement)
            return outputs.write(loaded, sources.Found.in_fit(result, recording))

    batch.run(files, writing.json, work)
