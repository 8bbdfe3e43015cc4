"""The `clean` command: finding a study's recordings, and cleaning each sitting of it."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from simbec.backends import Placement
from simbec.cli import batch, loading, records, sources, study
from simbec.cli.batch import Job, Outcome
from simbec.cli.folder import results_in
from simbec.cli.options import Choosing, Files, Fitting, Placing, Reading, Writing
from simbec.cli.outputs import Outputs
from simbec.cli.sources import Found, check_choice, label_words, removal_of
from simbec.extraction import load_sources
from simbec.files import bids
from simbec.files.base import RecordingFile
from simbec.files.opening import group_paths, is_recording_name, study_paths
from simbec.inputs.recording import joined
from simbec.results.result import Extraction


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
    together: Annotated[
        bool, Option("--together", help="Fit the recordings of each folder as one sitting.")
    ] = False,
    resume: Annotated[
        bool, Option("--resume", help="Skip the recordings that an earlier run has finished.")
    ] = False,
    jobs: Annotated[
        int | None,
        Option(min=1, help="Processes to share the cores. By default, what the study can use."),
    ] = None,
) -> None:
    """Remove sources, or keep only some, and write the input's format.

    Choose them with --remove or --keep, by number or by label, or remove the one nearest a channel
    with --reference. Several files, a folder or a BIDS dataset also get a page for the whole study.
    """
    with batch.plain_errors(writing.json):
        check_choice(choosing, required=not fitting.reference)
        sources.checked_count(fitting)
        loading.check_reading(reading)
        if model and (together or dataclasses.replace(fitting, reference=None) != Fitting()):
            raise ValueError(
                "With --model nothing is fitted, so leave out -n and the fit's options."
            )
        placement = sources.checked_placement(placing)
        saved = load_sources(model) if model else None
        root, runs, planned = _recordings(files, bool(label_words(choosing)))
        is_study = len(planned) > 1 or root is not None
        options = records.options_of(choosing, fitting, reading, model, together)
        if is_study:
            study.check_folder(output, root, planned[0].all_paths)

    settings = choosing, fitting, placement, reading, writing
    work = Cleaning(output, *settings, model, saved, runs, options, resume, is_study)
    sittings: dict[Any, list[Job]] = {}
    for number, job in enumerate(planned):
        sittings.setdefault(job.paths[0].parent if together else number, []).append(job)
    groups = list(sittings.values())
    processes = jobs or (1 if placing.device else batch.processes_for(groups))
    failures = batch.run_groups(groups, writing.json, work, processes)
    if is_study:
        with batch.plain_errors(writing.json):
            summary = study.write(output, root, runs.values(), options, failures, writing.report)
        batch.tell(summary, writing.json)
    batch.finish(len(failures), len(planned))


def _recordings(
    files: Sequence[Path], by_label: bool
) -> tuple[Path | None, dict[Path, bids.Run], list[Job]]:
    """The root and the runs of any BIDS dataset, and a job for each recording."""
    if not (roots := [*filter(bids.is_dataset, files)]):
        paths = study_paths(files, results_in) if by_label else files
        return None, {}, batch.jobs_for(group_paths(paths))
    if len(files) > 1:
        raise ValueError(f"{roots[0]} is a BIDS dataset, so it must be the only input.")
    runs = {run.path: run for run in bids.find_runs(roots[0])}
    return roots[0], runs, [Job([path], path.stem, list(runs)) for path in runs]


@dataclasses.dataclass(frozen=True)
class Cleaning:
    """The work on one sitting. It holds only what can be sent to another process."""

    output: Path
    choosing: Choosing
    fitting: Fitting
    placement: Placement
    reading: Reading
    writing: Writing
    model_path: Path | None
    saved: Extraction | None
    runs: dict[Path, bids.Run]
    options: dict[str, Any]
    resume: bool
    is_study: bool

    def __call__(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        files = [self._open(job) for job in jobs]
        places = [*map(self._destination, jobs, files)]
        origin = records.origin_of(self.options, files)
        done = [
            records.finished(folder, prefix, origin) if self.resume else None
            for folder, _, prefix in places
        ]
        if all(done):
            yield from filter(None, done)
            return
        inputs = [self.model_path] if self.model_path else []
        with ExitStack() as stack:
            outputs = {}
            for number, (folder, name, prefix) in enumerate(places):
                if not done[number]:
                    names = None, name, not self.saved, prefix, inputs
                    writer = Outputs(jobs[number], files[number], folder, self.writing, *names)
                    outputs[number] = stack.enter_context(writer)
            for number, (loaded, found) in enumerate(self._found(files, writer)):
                yield done[number] or self._write(outputs[number], loaded, found, origin)

    def _open(self, job: Job) -> RecordingFile:
        file = loading.open_job(job, self.reading)
        if run := self.runs.get(job.paths[0]):
            run.describe(file)
        return file

    def _found(
        self, files: Sequence[RecordingFile], outputs: Outputs
    ) -> list[tuple[loading.Loaded, Found]]:
        """Each file's chosen channels and their sources."""
        saved, status = self.saved, outputs.job.status
        fitted = (saved.channel_names, len(saved.mean)) if saved else None
        first, *others = runs = [loading.load(file, self.reading, fitted) for file in files]
        if saved:
            settings = outputs.scratch(first), self.choosing.force, self.fitting.reference
            return [(first, sources.transfer(first, saved, self.placement, status, *settings))]
        whole = (
            first._replace(recording=joined([run.recording for run in runs])) if others else first
        )
        found = sources.fit(whole, self.fitting, self.placement, status, outputs.scratch(whole))
        if not others:
            return [(first, found)]
        model, pairs = found.model, []
        edges = np.cumsum([0, *(run.recording.data.shape[0] for run in runs)])
        note = f"The sources and their figures are of {len(runs)} runs, fitted as one."
        for file, start, stop in zip(files, edges, edges[1:], strict=False):
            loaded = loading.load(file, self.reading, (model.channel_names, len(model.mean)))
            recording = model._recording(loaded.recording._replace(band=None))
            own = {"_sources": model.sources[start:stop], "_notes": (*model._notes, note)}
            shown = dataclasses.replace(model, **own)
            pairs.append((loaded, Found(model._suited(recording, True), shown, recording)))
        return pairs

    def _write(
        self, outputs: Outputs, loaded: loading.Loaded, found: Found, origin: dict[str, Any]
    ) -> Outcome:
        removal = removal_of(self.choosing, found, self.fitting.reference, self.is_study)
        job, run = outputs.job, self.runs.get(outputs.job.paths[0])

        def write_record(draft: Path, result: Extraction) -> None:
            record = records.record_of(job.name or job.paths[0].name, origin, result, removal)
            records.write(draft, outputs.prefix, record, result, removal, not self.is_study)
            if run:
                run.write_sidecars(draft, f"{removal.title}, by simbec.")

        return outputs.write(loaded, found, removal, write_record)

    def _destination(self, job: Job, file: RecordingFile) -> tuple[Path, str, str]:
        """The folder, the cleaned file's name, and what the other files' names start with."""
        output = self.output
        if run := self.runs.get(job.paths[0]):
            name = f"{run.prefix}{run.bids_path.datatype}{file.endings()[0]}"
            return output / run.folder, name, run.prefix
        other_endings = ".txt", ".gz", file.suffix or None
        like_a_file = is_recording_name(output) or output.suffix in other_endings
        if output.is_dir() or not like_a_file:
            return output / job.name, file.output_name("cleaned"), ""
        if job.name or len(job.paths) > 1:
            raise ValueError("With several files, --output must be a folder.")
        for ending in file.endings():
            if output.name.lower().endswith(ending.lower()):
                stem = output.name[: len(output.name) - len(ending)]
                return output.parent, output.name, f"{stem}-"
        endings = " or ".join(file.endings())
        raise ValueError(f"Cleaned data keep their format, so --output must end in {endings}.")
