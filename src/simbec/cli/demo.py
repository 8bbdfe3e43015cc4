"""The command `simbec demo`, which extracts the sources of a simulated recording."""

import itertools
import sys
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import simbec
from simbec.basics.arrays import Float64
from simbec.cli.batch import plain_errors

FAMILIES = ("spikes", "sine", "sawtooth", "binary", "exponential")
N_CHANNELS, N_SAMPLES, RATE = 64, 50_000, 250
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The report. By default, a new simbec-demo.html here."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the mixture.")] = 0,
) -> None:
    """Hide five sources in noise, find them, and write a report."""
    data, truth, positions = _simulated(seed)
    typer.echo(
        f"Hid {len(FAMILIES)} sources in {N_CHANNELS} channels of noise. Extracting them"
        " (the first run also compiles, which takes some seconds).\n"
    )
    start = time.perf_counter()
    result = simbec.extract(data, progress=sys.stderr.isatty())
    typer.echo(f"{result}\n\nThat took {time.perf_counter() - start:.2f} s. Against the truth:\n")

    found = simbec.metrics.match(result.sources, truth)
    in_channels = simbec.metrics.match(truth, data).correlation
    typer.echo("source  planted      correlation  true SINR dB  in a channel")
    for source, planted, correlation, _ in zip(*found, strict=True):
        typer.echo(
            f"{source:6}  {FAMILIES[planted]:11}  {correlation:11.4f}"
            f"  {-10 * np.log10(correlation**-2 - 1):12.1f}  {in_channels[planted]:12.2f}"
        )
    with plain_errors():
        path = _free_name(output)
        path.parent.mkdir(parents=True, exist_ok=True)
        result.report(path, rate=RATE, positions=positions, title="simbec demo")
    typer.echo(f"\nWrote {path}. Open it in a browser.")


def _simulated(seed: int) -> tuple[Float64, Float64, Float64]:
    """The data, the sources, and the sensors' positions on a disc. Each source has a patch."""
    data, sources, patterns, _ = simbec.datasets.mixture(
        FAMILIES, N_CHANNELS, N_SAMPLES, random_state=seed
    )
    turns = np.arange(N_CHANNELS)
    sensors = np.sqrt((turns + 0.5) / N_CHANNELS) * np.exp(1j * GOLDEN_ANGLE * turns)
    centres = 0.65 * np.exp(2j * np.pi * (0.25 + np.arange(len(FAMILIES)) / len(FAMILIES)))
    patches = 4 * np.exp(-4 * abs(sensors[:, None] - centres) ** 2)
    return data + sources @ (patches - patterns).T, sources, np.c_[sensors.real, sensors.imag]


def _free_name(output: Path | None) -> Path:
    """The report's path. In a folder it gets an unused name, so that the demo can be run again."""
    if output and output.suffix and not output.is_dir():
        if output.exists():
            raise FileExistsError(f"{output} already exists. Choose another --output.")
        return output
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = ((output or Path()) / f"simbec-demo{ending}.html" for ending in endings)
    return next(path for path in paths if not path.exists())
