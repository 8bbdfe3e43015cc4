"""Timing that is fair on a shared machine."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, NamedTuple
from unittest import mock

from threadpoolctl import threadpool_info

from benchmarks import size

# Idle BLAS threads spin for a while, and would take a core from whichever tool runs next.
SETTLING_SECONDS = 0.25


class Timed(NamedTuple):
    seconds: float
    result: Any


def race(
    tools: Mapping[str, Callable[[], Any]], rounds: int, calls: int = 1, budget: float = 20
) -> dict[str, Timed]:
    """Each tool's best time. They take turns, so that a slow spell falls on all of them.

    A tool sits out the remaining rounds once it has used `budget` seconds.
    """
    best: dict[str, Timed] = {}
    used = dict.fromkeys(tools, 0.0)
    for _ in range(size.repeats(rounds)):
        for name, tool in tools.items():
            if used[name] > budget:
                continue
            time.sleep(size.either(SETTLING_SECONDS, 0))
            for _ in range(size.repeats(calls)):
                start = time.perf_counter()
                result = tool()
                seconds = time.perf_counter() - start
                used[name] += seconds
                if name not in best or seconds < best[name].seconds:
                    best[name] = Timed(seconds, result)
    return best


def added_share(fit: Callable[[], object], *steps: str) -> float:
    """The time that a fit spends in simbec's functions of these names, over that of all the rest.

    They are found by name alone, so they may move or change their arguments.
    """
    spent: list[float] = []

    def clocked(step: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            result = step(*arguments, **keywords)
            spent.append(time.perf_counter() - start)
            return result

        return call

    # The first fit imports whatever is loaded late.
    fit()
    modules = [each for name, each in sys.modules.items() if name.startswith("simbec.")]
    shares = []
    with ExitStack() as patches:
        for step in steps:
            if not (holders := [each for each in modules if callable(vars(each).get(step))]):
                raise LookupError(f"simbec has no function named {step}.")
            for each in holders:
                patches.enter_context(mock.patch.object(each, step, clocked(getattr(each, step))))
        for _ in range(size.repeats(15)):
            spent.clear()
            start = time.perf_counter()
            fit()
            shares.append(sum(spent) / (time.perf_counter() - start - sum(spent)))
    return statistics.median(shares)


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{int(seconds < 0.01)}f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *headings: str) -> None:
    print(f"\n### {title}\n")
    print_row(*headings)
    print("|" + "---|" * len(headings))


def print_setting(*others: str) -> None:
    """The versions and the BLAS, on which every time depends."""
    packages = ("simbec", "numpy", "numba", "scikit-learn", "python-picard", *others)
    print(", ".join(f"{name} {version(name)}" for name in packages))
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print(f"{pool['prefix']}: {pool.get('architecture')}, {pool['num_threads']} threads")


def shape_label(n_channels: int, n_samples: int) -> str:
    return f"{n_channels} x {n_samples:,}"
