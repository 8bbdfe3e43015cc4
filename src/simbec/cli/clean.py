"""`simbec clean`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Option

import simbec
from simbec.cli import batch, loading, sources
from simbec.cli.groups import Choosing, Files, Fitting, Placing, Reading, Writing
from simbec.cli.outputs import Outputs
from simbec.cli.removal import check_choice, removal_of
from simbec.files.base import RecordingFile
from simbec.files.opening import is_recording_name


def clean(
    files: Files,
    output: Annotated[
        Path, Option("--output", "-o", help="A folder, or a file with the input's ending.")
    ],
    choosing: Choosing,
    fitting: Fitting,
    placing: Placing,
    reading: Reading,
    writing: Writing,
    model: Annotated[Path | None, Option(help="Use this model's sources, with no fit.")] = None,
) -> None:
    """Remove sources, or keep only some, and write the input's format.

    Choose them with --remove or --keep, or remove the one nearest a channel with --reference.
    """
    with batch.plain_errors(writing.json):
        check_choice(choosing, required=not fitting.reference)
        sources.checked_count(fitting)
        loading.check_reading(reading)
        if model and dataclasses.replace(fitting, reference=None) != Fitting():
            raise ValueError(
                "With --model nothing is fitted, so leave out -n and the fit's options."
            )
        placement = sources.checked_placement(placing)
        saved = simbec.load(model) if model else None

    def work(job: batch.Job) -> batch.Outcome:
        file = loading.open_job(job, reading)
        folder, name, prefix = _destination(job, file, output)
        inputs = [model] if model else []
        with Outputs(job, file, folder, writing, None, name, not model, prefix, inputs) as outputs:
            fitted = (saved.channel_names, len(saved.mean)) if saved else None
            loaded = loading.load(file, reading, fitted)
            scratch, words = outputs.scratch(loaded), fitting.reference
            if saved is None:
                found = sources.fit(loaded, fitting, placement, job.report, scratch)
            else:
                found = sources.transfer(
                    loaded, saved, placement, job.report, scratch, choosing.force, words
                )
            return outputs.write(loaded, found, removal_of(choosing, found, words))

    batch.run(files, writing.json, work)


def _destination(job: batch.Job, file: RecordingFile, output: Path) -> tuple[Path, str, str]:
    """The folder, the cleaned file's name, and what the other files' names start with."""
    like_a_file = is_recording_name(output) or output.suffix in (".txt", ".gz", file.suffix or None)
    if output.is_dir() or not like_a_file:
        return output / job.name, file.output_name("cleaned"), ""
    if job.name or len(job.paths) > 1:
        raise ValueError("With several files, --output must be a folder.")
    for ending in file.endings():
        if output.name.lower().endswith(ending.lower()):
            return output.parent, output.name, f"{output.name[: len(output.name) - len(ending)]}-"
    endings = " or ".join(file.endings())
    raise ValueError(f"Cleaned data keep their format, so --output must end in {endings}.")
