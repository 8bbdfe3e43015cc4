"""Running a job on each recording, and telling the user how each went."""

import atexit
import gc
import glob
import json
import math
import multiprocessing
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import threadpoolctl
import typer

from simbec.basics.console import Status, printable, status_line
from simbec.files.opening import group_paths

FAILED, PARTLY_FAILED = 1, 3
EXPECTED = ValueError, TypeError, OSError, MemoryError, ImportError
LOST_PROCESS = "A process was killed, perhaps for lack of memory. Try --resume with fewer --jobs."
# A process takes about a second to start, so it needs this many groups, of this many bytes in all.
GROUPS_A_PROCESS, LEAST_SHARED_BYTES = 2, 5_000_000
# Its memory with no data, and for each byte of a file of 16-bit samples.
PROCESS_BYTES, BYTES_A_BYTE = 400_000_000, 50
PARAMETER = re.compile(
    r"(?<![\w/.-])(band|contrast|device|force|highpass|kind|lowpass|max_iter|max_memory|n_sources|rank"
    r"|rate|solver|step|tol)=(True|'(?P<word>[^']*)'|(?P<value>\d))?"
)


def _quiet(message: str) -> None:
    pass


class Job(NamedTuple):
    paths: list[Path]
    """The files of one recording."""
    name: str
    """The folder for its results within the output, which is empty if it is the only recording."""
    all_paths: list[Path]
    """The files of every recording in the command, none of which may be overwritten."""
    status: Status = _quiet


class Outcome(NamedTuple):
    text: str
    facts: dict[str, Any]


Work = Callable[[Sequence[Job]], Iterable[Outcome]]
"""Does some jobs that belong together, and gives their outcomes in order."""


def run(files: Sequence[Path], in_json: bool, work: Callable[[Job], Outcome]) -> None:
    with plain_errors(in_json):
        jobs = jobs_for(group_paths(files))
    failures = run_groups([[job] for job in jobs], in_json, lambda group: map(work, group))
    finish(len(failures), len(jobs))


def jobs_for(recordings: list[list[Path]]) -> list[Job]:
    everything = [path for paths in recordings for path in paths]
    return [Job(*each, everything) for each in zip(recordings, _names(recordings), strict=True)]


def run_groups(
    groups: Sequence[Sequence[Job]], in_json: bool, work: Work, processes: int = 1
) -> dict[str, str]:
    """Tell how each job went as it ends, and give the message of each that failed, by its name."""
    failures, processes = {}, min(processes, len(groups))
    results = _in_turn(groups, work) if processes == 1 else _in_processes(groups, work, processes)
    for group, outcomes in zip(groups, results, strict=True):
        for job, outcome in zip(group, outcomes, strict=True):
            file = {"file": str(job.paths[0])}
            if isinstance(outcome, str):
                _tell_failure(outcome, in_json, file, prefix=bool(job.name))
                failures[job.name] = outcome
                continue
            heading = f"== {printable(file['file'])}\n" if job.name else ""
            typer.echo(as_json(file | outcome.facts) if in_json else heading + outcome.text)
    return failures


def tell(outcome: Outcome | None, in_json: bool) -> None:
    """Print what concerns no one recording. JSON has a line for each recording and no other."""
    if outcome:
        typer.echo(outcome.text, err=in_json)


def finish(failures: int, count: int) -> None:
    if failures and count > 1:
        typer.echo(f"{failures} of {count} recordings failed.", err=True)
    if failures:
        raise typer.Exit(FAILED if failures == count else PARTLY_FAILED)


def processes_for(groups: Sequence[Sequence[Job]]) -> int:
    """One for each core, if there are enough groups to repay their start and memory for them."""

    def size(path: Path) -> int:
        return sum(
            each.stat().st_size
            for each in path.parent.glob(f"{glob.escape(path.stem)}.*")
            if each.is_file()
        )

    if len(groups) < 2 * GROUPS_A_PROCESS:
        return 1
    sizes = [sum(size(path) for job in group for path in job.paths) for group in groups]
    if not min(sizes) or sum(sizes) < LEAST_SHARED_BYTES:
        return 1
    # It takes a while to load, and most commands have one recording.
    import psutil

    room = psutil.virtual_memory().available // (PROCESS_BYTES + BYTES_A_BYTE * max(sizes))
    return max(1, min(_cores(), len(groups) // GROUPS_A_PROCESS, room))


def _cores() -> int:
    """As many as BLAS may use, which is how users and schedulers set a limit."""
    return min((pool["num_threads"] for pool in threadpoolctl.threadpool_info()), default=1)


def _attempt(work: Work, group: Sequence[Job]) -> list[Outcome | str]:
    """Whatever is wrong with one group, the others still get their turn."""
    outcomes: list[Outcome | str] = []
    try:
        outcomes += work(group)
    except Exception as error:
        outcomes += [_message(error)] * (len(group) - len(outcomes))
    if len(group[0].all_paths) > len(group[0].paths):
        # The process seldom collects by itself, and a young cycle may hold the recording.
        gc.collect(1)
    return outcomes


def _in_turn(groups: Sequence[Sequence[Job]], work: Work) -> Iterator[list[Outcome | str]]:
    for number, group in enumerate(groups):
        counter = f"{printable(group[0].paths[0].name)} ({number + 1} of {len(groups)})"
        with _status(counter) as status:
            outcomes = _attempt(work, [job._replace(status=status) for job in group])
        yield outcomes


def _in_processes(
    groups: Sequence[Sequence[Job]], work: Work, count: int
) -> Iterator[list[Outcome | str]]:
    context, threads = multiprocessing.get_context("spawn"), max(1, _cores() // count)
    pool = ProcessPoolExecutor(count, context, _start_process, (threads, gc.get_threshold()))
    try:
        futures = [pool.submit(_attempt, work, group) for group in groups]
        for group, future in zip(groups, futures, strict=True):
            try:
                yield future.result()
            except BrokenProcessPool:
                yield [LOST_PROCESS] * len(group)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_process(threads: int, thresholds: tuple[int, int, int]) -> None:
    gc.set_threshold(*thresholds)
    # SciPy has a BLAS of its own, which must be loaded to be limited.
    import scipy.linalg  # noqa: F401

    threadpoolctl.threadpool_limits(threads)
    # A last collection would go through all that was ever loaded.
    atexit.register(gc.freeze)


def as_options(message: str) -> str:
    """Reword a message for the command line, so that `max_iter=` becomes `--max-iter`."""

    def option(found: re.Match[str]) -> str:
        return f"--{found[1].replace('_', '-')} {found['word'] or found['value'] or ''}".rstrip()

    return PARAMETER.sub(option, message)


@contextmanager
def plain_errors(in_json: bool = False) -> Iterator[None]:
    """Turn any error into a one-line message, and end the command."""
    try:
        yield
    except Exception as error:
        _tell_failure(_message(error), in_json, {})
        raise typer.Exit(FAILED) from error


@contextmanager
def _status(heading: str) -> Iterator[Status]:
    with status_line(sys.stderr.isatty()) as status:
        yield lambda message: status and status(f"{heading}: {message}")


def _message(error: Exception) -> str:
    if os.environ.get("SIMBEC_TRACEBACK"):
        raise error
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return as_options(
        str(error) if isinstance(error, EXPECTED) else f"{type(error).__name__}: {error}"
    )


def _tell_failure(message: str, in_json: bool, file: dict[str, str], prefix: bool = False) -> None:
    if in_json:
        typer.echo(as_json(file | {"error": message}))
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


def as_json(facts: dict[str, Any], indent: int | None = None) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [*map(plain, value)]
        # JSON has no NaN.
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(facts), default=str, indent=indent)
