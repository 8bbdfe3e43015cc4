"""`simbec extract`."""

from simbec.cli import batch, loading, sources
from simbec.cli.groups import Files, Fitting, Folder, Placing, Reading, Writing
from simbec.cli.outputs import Outputs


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
            found = sources.fit(loaded, fitting, placement, job.report, outputs.scratch(loaded))
            return outputs.write(loaded, found)

    batch.run(files, writing.json, work)
