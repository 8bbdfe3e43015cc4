"""Where parts are kept, and how work gets to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import methodcaller
from typing import Any, Protocol

import numpy as np

from simbec.arrays import Array

Calls = Mapping[int, Callable[[Any], Any]]
"""What to do with each part, by its number."""
Pool = Callable[[Any, Any, float], Any]
"""Joins two results, given the second's share of the weight."""
Weighed = tuple[float, Any]


class Parts(Protocol):
    """Runs of consecutive rows, none of them empty."""

    @property
    def sizes(self) -> Array: ...

    def map(self, calls: Calls) -> Iterable[Any]:
        """Each call's result, in order."""

    def reduce(self, calls: Calls, weights: Array, pool: Pool) -> Any:
        """The calls' results, pooled into one."""

    def derive(self, calls: Calls, sizes: Array, *, keep: bool) -> "Parts":
        """The calls' results as new parts. `keep` says that they are dear and much used."""


def for_all(parts: Parts, call: Callable[[Any], Any]) -> Calls:
    return dict.fromkeys(range(len(parts.sizes)), call)


def starts_of(parts: Parts) -> Array:
    """Each part's first row, and then the number of rows."""
    return np.r_[0, np.cumsum(parts.sizes)]


def split_rows(parts: Parts, rows: Array) -> Iterator[tuple[int, Array]]:
    """Rows that are in order, as each part's number and its own numbers for them."""
    starts = starts_of(parts)
    for number, local in enumerate(np.split(rows, np.searchsorted(rows, starts[1:-1]))):
        yield number, local - starts[number]


def pooled(pool: Pool, first: Weighed, *others: Weighed) -> Weighed:
    weight, result = first
    for more, other in others:
        weight += more
        result = pool(result, other, more / weight)
    return weight, result


def pool_averages(first: Any, second: Any, share: float) -> Any:
    """For arrays, and tuples of them."""
    if isinstance(first, tuple):
        each = [pool_averages(*pair, share) for pair in zip(first, second, strict=True)]
        return first._make(each) if hasattr(first, "_make") else tuple(each)
    return None if first is None else first + share * (second - first)


def peek(parts: Parts, rows: Array, width: int) -> Array:
    """Rows in any order, from parts that can each peek."""
    ordered, places = np.unique(rows, return_inverse=True)
    calls = {
        n: methodcaller("peek", local) for n, local in split_rows(parts, ordered) if len(local)
    }
    return np.vstack([np.empty((0, width)), *parts.map(calls)])[places]
