"""`simbec assess`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from simbec.adoption import adopt
from simbec.cli import batch, loading, sources
from simbec.cli.describing import describe
from simbec.cli.groups import Files, Placing, Reading, Writing
from simbec.cli.outputs import Outputs
from simbec.files.decompositions import read_decomposition

Filters = Annotated[
    Path | None,
    Option(
        help="A matrix of sources x channels, MNE's -ica.fif, EEGLAB's .set or a model.npz."
        " By default, the decomposition in an EEGLAB FILE."
    ),
]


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
        job.report("Judging")
        recording = loaded.with_band(band)
        if output is None:
            return describe(adopt(recording, matrix, rank, placement))
        inputs = [filters] if filters else []
        with Outputs(job, file, output / job.name, writing, other_inputs=inputs) as outputs:
            result = adopt(recording, matrix, rank, placement)
            return outputs.write(loaded, sources.Found.in_fit(result, recording))

    batch.run(files, writing.json, work)
