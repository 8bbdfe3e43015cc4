"""Sharing a pass between threads, with BLAS held to one thread inside each."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

from simbec.basics.arrays import Float64

Result = TypeVar("Result")

# Work is counted in float32 multiply-adds. Less than this does not repay waking a thread.
SMALLEST_SHARE = 16_000_000
# About this much work is done in the time that a thread takes to wake.
HEAD_START = 5_000_000
# More than this would keep Ctrl-C waiting, since compiled code cannot be interrupted.
LARGEST_SHARE = 20_000_000_000
# Moving one value from memory costs about as much as this many multiply-adds.
MOVE_WORK = 60


def blocks(rows: slice, size: int) -> Iterator[slice]:
    """Cut a run of rows into runs of at most `size`."""
    for start in range(rows.start, rows.stop, size):
        yield slice(start, min(start + size, rows.stop))


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def has_quick_small_products() -> bool:
    """Whether BLAS multiplies small matrices without packing them, as OpenBLAS does on AVX-512."""
    names = {getattr(library, "architecture", None) for library in _blas().lib_controllers}
    return bool(names) and names <= {"SkylakeX", "Cooperlake", "SapphireRapids"}


def _unseen_blas_threads() -> int:
    """threadpoolctl cannot see macOS's Accelerate, so the limits set for it are read instead."""
    limits = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    return min(filter(None, map(int, filter(str.isdecimal, limits))), default=os.cpu_count() or 1)


class _SerialBlas:
    """Holds BLAS to one thread while any job runs.

    The setting belongs to the process, and threadpoolctl lets only the thread that changed it
    change it back. So one job at a time holds it, and when that ends another takes over.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holder: object = None
        self.threads = 1
        self.limit: Any = None

    def claim(self, job: object) -> int:
        """Return how many threads BLAS was allowed, which is how users and joblib set a limit."""
        with self.lock:
            if self.holder is None:
                allowed = [library.num_threads for library in _blas().lib_controllers]
                self.threads = min(allowed, default=0) or _unseen_blas_threads()
                self.limit, self.holder = _blas().limit(limits=1).__enter__(), job
            return self.threads

    def release(self, job: object) -> None:
        with self.lock:
            if self.holder is job:
                self.holder = None
                self.limit.__exit__(None, None, None)

    def forget_other_threads(self) -> None:
        """Reset after a fork, since the child inherits the lock and limit but not the jobs."""
        if self.holder is not None:
            self.limit.restore_original_limits()
        self.lock, self.holder = threading.Lock(), None


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.forget_other_threads)


class Team:
    """The calling thread and its helpers."""

    def __init__(self, job: object, size: int, helpers: Any) -> None:
        self.job = job
        self.size = size
        self.helpers = helpers

    def share(
        self, task: Callable[[slice], Result], n_rows: int, row_work: int
    ) -> Iterator[Result]:
        """Run `task` on slices that cover the rows, and yield its results in row order.

        The split is fixed in advance, so sums come out the same on every run.
        """
        if self.job:
            _serial_blas.claim(self.job)
        work = n_rows * row_work
        size = max(1, min(self.size, work // SMALLEST_SHARE, n_rows))
        count = min(n_rows, size * (1 + work // (size * LARGEST_SHARE)))
        if count <= 1:
            yield task(slice(0, n_rows))
            return
        # The caller takes a larger slice, since it can start while its helpers wake.
        lead = min(HEAD_START // row_work, n_rows - count)
        edges = [0, *(lead + (n_rows - lead) * i // count for i in range(1, count + 1))]
        slices = [*itertools.starmap(slice, itertools.pairwise(edges))]
        for first in range(0, count, size):
            others = [self.helpers.submit(task, rows) for rows in slices[first + 1 : first + size]]
            yield task(slices[first])
            for other in others:
                yield other.result()

    def run(self, task: Callable[[slice], object], n_rows: int, row_work: int) -> None:
        """Run `task` on every slice for what it writes."""
        for _ in self.share(task, n_rows, row_work):
            pass

    def total(
        self, task: Callable[[slice], tuple[Float64, ...]], n_rows: int, row_work: int
    ) -> tuple[Float64, ...]:
        """Add up the arrays that `task` returns for each slice."""
        results = self.share(task, n_rows, row_work)
        totals = next(results)
        for result in results:
            for total, part in zip(totals, result, strict=True):
                total += part
        return totals


# A team with no helpers, for work that another scheduler shares out. It can be pickled.
ALONE = Team(None, 1, None)


@contextmanager
def team() -> Iterator[Team]:
    """Threads for one job. None outlives it, so a later fork is safe."""
    job = object()
    try:
        size = _serial_blas.claim(job)
        with ThreadPoolExecutor(max(1, size - 1), "simbec") as helpers:
            yield Team(job, size, helpers)
    finally:
        _serial_blas.release(job)
