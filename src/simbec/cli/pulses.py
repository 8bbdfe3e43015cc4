"""The `pulses` command."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from simbec.basics.arrays import Array
from simbec.basics.console import printable
from simbec.cli import batch, loading
from simbec.cli.folder import ResultFolder
from simbec.cli.options import Files, Folder, Picking, Reading, Writing
from simbec.files.formats.cells import write_table
from simbec.pulses.presets import PRESETS, checked_kind
from simbec.results.pulses import Pulses, pulses_in, read_pulses

# The endings that PhysioNet's records use for such annotations.
ANNOTATORS = {"mother": "mqrs", "fetus": "fqrs", "heart": "qrs"}
# A grid for motor units has at least this many channels and samples a second.
GRID_CHANNELS, GRID_RATE = 32, 1500


def pulses(
    files: Files,
    output: Folder,
    picking: Picking,
    writing: Writing,
    kind: Annotated[
        str | None,
        Option(
            help=f"One of {', '.join(PRESETS)}. By default, motor-units for 32 channels or more"
            " at 1,500 Hz or more, and otherwise fetal-ecg."
        ),
    ] = None,
    model: Annotated[Path | None, Option(help="Find the trains of this pulses.npz.")] = None,
    remove: Annotated[
        str | None, Option(help="Also write the recording without these trains, such as mother.")
    ] = None,
    keep: Annotated[
        str | None, Option(help="Also write these trains alone, such as fetus.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the search.")] = 0,
) -> None:
    """Write the times of heartbeats or of motor units' firings, and a report."""
    reading, words = Reading(**dataclasses.asdict(picking)), keep if remove is None else remove
    with batch.plain_errors(writing.json):
        loading.check_reading(reading)
        saved = read_pulses(model) if model else None
        if kind is not None and checked_kind(kind) != (saved.kind if saved else kind):
            raise ValueError(f"{model} is of another kind, so leave out --kind.")
        if remove is not None and keep is not None:
            raise ValueError("Give --remove or --keep, and not both.")

    def work(job: batch.Job) -> batch.Outcome:
        file = loading.open_job(job, reading)
        cleaned = None if words is None else file.output_name("cleaned")
        names = ["times.csv", "trains.csv", "pulses.npz", cleaned, "report.html" * writing.report]
        inputs = [*job.all_paths, *file.paths, *([model] if model else [])]
        with ResultFolder(output / job.name, names, inputs, writing.overwrite, "pulses-") as folder:
            fitted = (saved.channel_names, saved.waveforms.shape[2]) if saved else None
            loaded = loading.load(file, reading, fitted)
            recording = loaded.recording
            if saved:
                result = saved.find(recording)
            else:
                chosen = kind or _likely_kind(recording.data.shape[1], recording.rate)
                result = pulses_in(recording, chosen, np.random.default_rng(seed), job.status)
            job.status("Writing")
            with folder.drafted(["pulses"]) as (draft, record):
                if cleaned and words is not None:
                    _write_cleaned(draft / cleaned, loaded, result, words, remove is not None)
                    record("cleaned")
                result = dataclasses.replace(result, _notes=(*result._notes, *loaded.later_notes()))
                _write_trains(draft, loaded, result, writing.report)
                record("pulses")
        written = f"Wrote {printable(', '.join(map(str, folder.written)))}."
        columns = result._columns()
        trains = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        facts = {"kind": result.kind, "rate": result.rate, "trains": trains, "notes": result.notes}
        return batch.Outcome(f"{result!r}\n{written}", facts | {"outputs": folder.written})

    batch.run(files, writing.json, work)


def _likely_kind(n_channels: int, rate: float | None) -> str:
    return (
        "motor-units" if n_channels >= GRID_CHANNELS and (rate or 0) >= GRID_RATE else "fetal-ecg"
    )


def _write_cleaned(
    path: Path, loaded: loading.Loaded, result: Pulses, words: str, removing: bool
) -> None:
    parts = [word.strip() for word in words.split(",")]
    which = result.labels if parts == ["all"] else [int(n) if n.isdecimal() else n for n in parts]
    added = result._contribution(loaded.recording, which)

    def clean(values: Array, first_row: int = 0) -> Array:
        part = added[first_row : first_row + len(values)]
        return values - part if removing else part

    loaded.file.write_cleaned(path, loaded.picks, clean)


def _write_trains(folder: Path, loaded: loading.Loaded, result: Pulses, report: bool) -> None:
    columns, file = result._columns(), loaded.file
    write_table(folder / "trains.csv", {"train": range(len(result.labels))} | columns)
    trains = np.arange(len(result.labels)).repeat([*map(len, result.times)])
    samples, rates, chances = (
        [value for train in each for value in train.tolist()]
        for each in (result.times, result.rates, result.chances)
    )
    table: dict[str, Any] = {
        "train": trains,
        "label": np.array(result.labels)[trains],
        "sample": samples,
    }
    table |= {"seconds": np.divide(samples, result.rate), list(columns)[2]: rates}
    write_table(folder / "times.csv", table | {"chance": chances})
    file.write_beats(folder, {_annotator(label): result[label] for label in result.labels})
    if report:
        result.report(folder / "report.html", title=file.path.name)
    saved = dataclasses.replace(result, channel_names=None) if loaded.is_nameless else result
    saved.save(folder / "pulses.npz")


def _annotator(label: str) -> str:
    word, _, number = label.partition(" ")
    return ANNOTATORS.get(word, word) + number
