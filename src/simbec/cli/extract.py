"""`simbec extract`."""

import dataclasses
import sys
import warnings
from pathlib import Path
from typing import Annotated, BinaryIO

import numpy as np
import typer

import simbec
from simbec.cli.errors import plain_errors
from simbec.contrasts import NAMED
from simbec.files.atomic import refuse_existing, write_atomically
from simbec.files.recordings import Signals, is_array_file, read_signals
from simbec.options import SOLVERS, check_solver, checked_contrast, checked_count


def extract(
    file: Annotated[Path, typer.Argument(help="A .npy array or a text table, a sample a row.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    n_sources: Annotated[
        str, typer.Option("--n-sources", "-n", metavar="N", help="A number, 'all' or 'auto'.")
    ] = "auto",
    reference: Annotated[
        list[str] | None, typer.Option(help="Extract the source nearest this channel. Repeatable.")
    ] = None,
    refine: Annotated[bool, typer.Option(help="Polish each source with its own density.")] = True,
    contrast: Annotated[str, typer.Option(help=f"One of {', '.join(NAMED)}.")] = "negentropy",
    solver: Annotated[str, typer.Option(help=f"One of {', '.join(SOLVERS)}.")] = "lbfgs",
    step: Annotated[
        float | None, typer.Option(help="A fixed step for the natural gradient.")
    ] = None,
    channels: Annotated[
        str | None,
        typer.Option(help="The columns to use: names, or numbers from 1, between commas."),
    ] = None,
    transpose: Annotated[
        bool, typer.Option("--transpose", help="The file has a channel a row.")
    ] = False,
    decimal: Annotated[
        str | None, typer.Option(help="A table's decimal mark, if it is ambiguous: '.' or ','.")
    ] = None,
    rank: Annotated[int | None, typer.Option(help="Keep this many principal components.")] = None,
    tol: Annotated[float | None, typer.Option(help="Stop at this gradient.")] = None,
    max_iter: Annotated[int, typer.Option(help="Stop after this many iterations.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the search.")] = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results.")
    ] = False,
) -> None:
    """Extract a recording's strongest sources, and write them, their quality and the model."""
    with plain_errors():
        count = checked_count(int(n_sources) if n_sources.isdecimal() else n_sources)
        checked_contrast(contrast)
        check_solver(solver, step=step)
        if decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ','; got {decimal!r}.")
        model_path, quality_path = output / "model.npz", output / "quality.csv"
        sources_path = output / ("sources.npy" if is_array_file(file) else "sources.csv")
        _check_outputs(file, [model_path, quality_path, sources_path], overwrite)

        picked = None if channels is None else [name.strip() for name in channels.split(",")]
        signals = read_signals(file, picked, decimal)
        if transpose:
            signals = Signals(signals.data.T, None, signals.notes)
        _check_orientation(file, signals, rank)
        # The printed result carries the same advice as the warnings.
        with warnings.catch_warnings(action="ignore", category=simbec.ConvergenceWarning):
            warnings.simplefilter("ignore", simbec.NoMatchWarning)
            result = simbec.extract(
                signals.data,
                count,
                contrast=contrast,
                reference=reference or None,
                refine=refine,
                solver=solver,
                step=step,
                rank=rank,
                tol=tol,
                max_iter=max_iter,
                random_state=seed,
                channel_names=signals.names,
                progress=sys.stderr.isatty(),
            )
        result = dataclasses.replace(result, _notes=(*signals.notes, *result._notes))

        def write_sources(stream: BinaryIO) -> None:
            if is_array_file(file):
                np.save(stream, result.sources)
            else:
                header = ",".join(f"source {number}" for number in range(result.n_sources))
                rows = result.sources if result.n_sources else np.empty(0)
                np.savetxt(stream, rows, "%.9g", ",", header=header, comments="")

        output.mkdir(parents=True, exist_ok=True)
        write_atomically(
            {
                sources_path: write_sources,
                model_path: lambda stream: result._write(stream, sources=False),
                quality_path: lambda stream: stream.write(result.quality.csv().encode()),
            }
        )
    typer.echo(f"{result}\nWrote {sources_path}, {quality_path} and {model_path}.")


def _check_outputs(file: Path, outputs: list[Path], overwrite: bool) -> None:
    for path in outputs:
        if path.parent.is_file():
            raise ValueError(f"{path.parent} is a file, and --output must be a folder.")
        if path.exists() and path.samefile(file):
            raise ValueError(f"{path} is the input. Choose another --output.")
    if not overwrite:
        refuse_existing(outputs, "Choose another --output, or pass --overwrite.")


def _check_orientation(file: Path, signals: Signals, rank: int | None) -> None:
    shape = signals.data.shape
    if rank is None and len(shape) == 2 and 0 < shape[0] <= shape[1]:
        raise ValueError(
            f"{file} gives {shape[0]:,} samples of {shape[1]:,} channels, and there must be more"
            " samples than channels. Use --transpose if it has a channel a row."
        )
