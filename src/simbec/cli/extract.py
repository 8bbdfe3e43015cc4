"""`simbec extract`."""

from simbec.cli import batch, loading, sources
from simbec.cli.groups import Files, Fitting, Folder, Reading, Writing
from simbec.cli.outputs import Outputs


def extract(
    files: Files, output: Folder, fitting: Fitting, reading: Reading, writing: Writing
) -> None:
    """Write the strongest sources, their quality and a report."""
    with batch.plain_errors(writing.json):
        sources.checked_count(fitting)
        loading.check_reading(reading)

    def work(job: batch.Job) -> batch.Outcome:
        file = loading.open_job(job, reading)
        outputs = Outputs(job, file, output / job.name, writing, sources=file.sources_name())
        loaded = loading.load(file, reading)
        return outputs.write(loaded, sources.fit(loaded, fitting, job.report))

    batch.run(files, writing.json, work)
