"""Timing that is fair on a shared machine."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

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
    for _ in range(rounds):
        for name, tool in tools.items():
            if used[name] > budget:
                continue
            time.sleep(SETTLING_SECONDS)
            for _ in range(calls):
                start = time.perf_counter()
                result = tool()
                seconds = time.perf_counter() - start
                used[name] += seconds
                if name not in best or seconds < best[name].seconds:
                    best[name] = Timed(seconds, result)
    return best


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{int(seconds < 0.01)}f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *headings: str) -> None:
    print(f"\n### {title}\n")
    print_row(*headings)
    print("|" + "---|" * len(headings))
