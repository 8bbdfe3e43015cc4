"""Running a job on each recording, and telling the user how each went."""

import gc
import json
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

from simbec.basics.console import Status, printable, status_line
from simbec.files.opening import group_paths

FAILED, PARTLY_FAILED = 1, 3
EXPECTED = ValueError, TypeError, OSError, MemoryError, ImportError
PARAMETER = re.compile(
    r"(?<![\w/.-])(band|contrast|device|force|highpass|kind|lowpass|max_iter|max_memory|n_sources|rank"
    r"|rate|solver|step|tol)=(True|'(?P<word>[^']*)'|(?P<value>\d))?"
)


class Job(NamedTuple):
    paths: list[Path]
    """The files of one recording."""
    name: str
    """The folder for its results within the output, which is empty if it is the only recording."""
    all_paths: list[Path]
    """The files of every recording in the command, none of which may be overwritten."""
    status: Status


class Outcome(NamedTuple):
    text: str
    facts: dict[str, Any]


def run(files: Sequence[Path], as_json: bool, work: Callable[[Job], Outcome]) -> None:
    with plain_errors(as_json):
        recordings = group_paths(files)
    everything, failures = [path for paths in recordings for path in paths], 0
    for number, (paths, name) in enumerate(zip(recordings, _names(recordings), strict=True)):
        if number:
            # The process seldom collects by itself, and a cycle may hold the last recording.
            gc.collect()
        file = {"file": str(paths[0])}
        counter = f"{printable(paths[0].name)} ({number + 1} of {len(recordings)})"
        try:
            with _status(counter) as status:
                outcome = work(Job(paths, name, everything, status))
        # Whatever is wrong with one file, the others still get their turn.
        except Exception as error:
            _tell_failure(error, as_json, file, prefix=bool(name))
            failures += 1
            continue
        heading = f"== {printable(str(paths[0]))}\n" if name else ""
        typer.echo(_as_json(file | outcome.facts) if as_json else heading + outcome.text)
    if failures and len(recordings) > 1:
        typer.echo(f"{failures} of {len(recordings)} recordings failed.", err=True)
    if failures:
        raise typer.Exit(FAILED if failures == len(recordings) else PARTLY_FAILED)


def as_options(message: str) -> str:
    """Reword a message for the command line, so that `max_iter=` becomes `--max-iter`."""

    def option(found: re.Match[str]) -> str:
        return f"--{found[1].replace('_', '-')} {found['word'] or found['value'] or ''}".rstrip()

    return PARAMETER.sub(option, message)


@contextmanager
def plain_errors(as_json: bool = False) -> Iterator[None]:
    """Turn any error into a one-line message, and end the command."""
    try:
        yield
    except Exception as error:
        _tell_failure(error, as_json, {})
        raise typer.Exit(FAILED) from error


@contextmanager
def _status(heading: str) -> Iterator[Status]:
    with status_line(sys.stderr.isatty()) as status:
        yield lambda message: status and status(f"{heading}: {message}")


def _tell_failure(
    error: Exception, as_json: bool, file: dict[str, str], prefix: bool = False
) -> None:
    if os.environ.get("SIMBEC_TRACEBACK"):
        raise error
    message = str(error) if isinstance(error, EXPECTED) else f"{type(error).__name__}: {error}"
    message = as_options(message)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}."
    if as_json:
        typer.echo(_as_json(file | {"error": message}))
    if prefix and file["file"] not in message:
        message = f"{file['file']}: {message}"
    typer.echo(f"Error: {printable(message)}", err=True)


def _names(recordings: list[list[Path]]) -> list[str]:
    """Name each recording's folder by its file's stem, or by its path where stems repeat."""
    if len(recordings) == 1:
        return [""]
    paths = [paths[0].absolute() for paths in recordings]
    counts, common = Counter(path.stem.lower() for path in paths), os.path.commonpath(paths)
    return [
        path.stem
        if counts[path.stem.lower()] == 1
        else "-".join(path.relative_to(common).parts).replace(".", "-")
        for path in paths
    ]


def _as_json(facts: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [*map(plain, value)]
        # JSON has no NaN.
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(facts), default=str)
