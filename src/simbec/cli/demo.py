"""`simbec demo`."""

import sys
import time
from typing import Annotated

import numpy as np
import typer

import simbec
from simbec.arrays import Array

FAMILIES = ("spikes", "sine", "sawtooth", "binary", "exponential")
N_CHANNELS = 64
N_SAMPLES = 50_000
TRACE_SAMPLES = 40


def demo(seed: Annotated[int, typer.Option(min=0, help="Seeds the mixture.")] = 0) -> None:
    """Hide five sources in 64 channels of noise, extract them, and compare with the truth."""
    mixture = simbec.datasets.mixture(FAMILIES, N_CHANNELS, N_SAMPLES, random_state=seed)
    typer.echo(
        f"Hid {len(FAMILIES)} sources in {N_CHANNELS} channels of noise. Extracting them"
        " (the first run also compiles, which takes some seconds).\n"
    )
    start = time.perf_counter()
    result = simbec.extract(mixture.data, progress=sys.stderr.isatty())
    typer.echo(f"{result}\n\nThat took {time.perf_counter() - start:.2f} s. Against the truth:\n")

    found = simbec.metrics.match(result.sources, mixture.sources)
    in_channels = simbec.metrics.match(mixture.sources, mixture.data).correlation
    typer.echo("source  planted      correlation  true SINR dB  in a channel  first samples")
    for source, planted, correlation, _ in zip(*found, strict=True):
        typer.echo(
            f"{source:6}  {FAMILIES[planted]:11}  {correlation:11.4f}"
            f"  {-10 * np.log10(correlation**-2 - 1):12.1f}  {in_channels[planted]:12.2f}"
            f"  {_trace(result.sources[:TRACE_SAMPLES, source])}"
        )


def _trace(values: Array) -> str:
    """Levels drawn in ASCII, which every terminal and log file takes."""
    levels = np.linspace(values.min(), values.max(), 5)[1:-1]
    return "".join("_.-^"[level] for level in np.digitize(values, levels))
