"""The command `simbec demo`, which extracts the sources of a simulated recording."""

import itertools
import sys
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import simbec
from simbec.cli.batch import plain_errors
from simbec.datasets.scalp import ELECTRODES, directions
from simbec.inputs.recording import Recording

SECONDS = 40


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The report. By default, a new simbec-demo.html here."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the mixture.")] = 0,
) -> None:
    """Hide four sources in simulated EEG, find and label them, and write a report."""
    data, rate, names, parts = simbec.datasets.eeg(SECONDS, random_state=seed)
    data -= parts.pop("line")
    typer.echo(
        f"Hid {len(parts)} sources in {len(names)} channels of simulated EEG. Extracting them"
        " (the first run also compiles, which takes some seconds).\n"
    )
    start, recording = time.perf_counter(), Recording(data, names, units=("µV",) * len(names))
    result = simbec.extract(recording, len(parts), rate=rate, progress=sys.stderr.isatty())
    typer.echo(f"{result}\n\nThat took {time.perf_counter() - start:.2f} s. Against the truth:\n")

    truth = np.transpose([part[:, part.std(axis=0).argmax()] for part in parts.values()])
    found = simbec.metrics.match(result.sources, truth)
    in_channels = simbec.metrics.match(truth, data).correlation
    typer.echo("source  planted  correlation  true SINR dB  in a channel")
    for source, planted, correlation, _ in zip(*found, strict=True):
        typer.echo(
            f"{source:6}  {list(parts)[planted]:7}  {correlation:11.4f}"
            f"  {-10 * np.log10(correlation**-2 - 1):12.1f}  {in_channels[planted]:12.2f}"
        )
    with plain_errors():
        path = _free_name(output)
        path.parent.mkdir(parents=True, exist_ok=True)
        result.report(path, positions=directions(list(ELECTRODES.values())), title="simbec demo")
    typer.echo(f"\nWrote {path}. Open it in a browser.")


def _free_name(output: Path | None) -> Path:
    """The report's path. In a folder it gets an unused name, so that the demo can be run again."""
    if output and output.suffix and not output.is_dir():
        if output.exists():
            raise FileExistsError(f"{output} already exists. Choose another --output.")
        return output
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = ((output or Path()) / f"simbec-demo{ending}.html" for ending in endings)
    return next(path for path in paths if not path.exists())
