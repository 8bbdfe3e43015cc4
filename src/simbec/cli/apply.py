"""`simbec apply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simbec
from simbec.cli import batch, loading, sources
from simbec.cli.groups import Choosing, Files, Folder, Placing, Reading, Writing
from simbec.cli.outputs import Outputs
from simbec.cli.removal import check_choice, chosen_sources, removal_of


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
        placement, saved = sources.checked_placement(placing), simbec.load(model)
        cleans = choosing.remove is not None or choosing.keep is not None
        if cleans:
            chosen_sources(choosing, saved)

    def work(job: batch.Job) -> batch.Outcome:
        file = loading.open_job(job, reading)
        names = file.sources_name(), file.output_name("cleaned") if cleans else None
        with Outputs(job, file, output / job.name, writing, *names, False, "", [model]) as outputs:
            loaded = loading.load(file, reading, (saved.channel_names, len(saved.mean)))
            scratch = outputs.scratch(loaded)
            found = sources.transfer(loaded, saved, placement, job.report, scratch, choosing.force)
            return outputs.write(loaded, found, removal_of(choosing, found) if cleans else None)

    batch.run(files, writing.json, work)
