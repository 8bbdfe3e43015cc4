"""Whitened samples in parts: where the parts are kept, and how their averages are pooled."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from operator import methodcaller
from typing import Any, Protocol

import numpy as np

from simbec.backends.activations import Activation, Axis
from simbec.backends.base import Averages, WhitenedSamples
from simbec.backends.frames import Frames
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import NO_BREAKS

Calls = Mapping[int, Callable[[Any], Any]]
"""What to do with each part, by its number."""
Pool = Callable[[Any, Any, float], Any]
"""Joins two results, given the second's share of the weight."""
Weighed = tuple[float, Any]

MOST_FARTHEST = 512
# Each read costs a task or a seek, and holds several float64 copies of what it gives.
LARGEST_READ, READS_IN_ROOM = 2**21, 16


class Parts(Protocol):
    """Runs of consecutive rows, none of them empty."""

    @property
    def sizes(self) -> Array: ...

    def map(self, calls: Calls) -> Iterable[Any]:
        """Each call's result, in order."""

    def reduce(self, calls: Calls, weights: Array, pool: Pool) -> Any:
        """The calls' results, pooled into one."""

    def derive(self, calls: Calls, sizes: Array, *, keep: bool) -> "Parts":
        """The calls' results as new parts. `keep` says that they are worth holding in memory."""


def for_all(parts: Parts, call: Callable[[Any], Any]) -> Calls:
    return dict.fromkeys(range(len(parts.sizes)), call)


def starts_of(parts: Parts) -> Array:
    """Each part's first row, and then the number of rows."""
    return np.r_[0, np.cumsum(parts.sizes)]


def split_rows(parts: Parts, rows: Array) -> Iterator[tuple[int, Array]]:
    """Split sorted rows among the parts, giving each part's number and its local rows."""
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
    """The weighted mean of two arrays, or two tuples of arrays. `share` is the second's weight."""
    if isinstance(first, tuple):
        each = [pool_averages(*pair, share) for pair in zip(first, second, strict=True)]
        return first._make(each) if hasattr(first, "_make") else tuple(each)
    return None if first is None else first + share * (second - first)


def peek(parts: Parts, rows: Array, width: int) -> Array:
    """Read rows in any order, from parts that each have a `peek`."""
    ordered, indices = np.unique(rows, return_inverse=True)
    calls = {
        n: methodcaller("peek", local) for n, local in split_rows(parts, ordered) if len(local)
    }
    return np.vstack([np.empty((0, width)), *parts.map(calls)])[indices]


class PartedSamples:
    """`WhitenedSamples` in parts. Given no `reach`, it makes a pass to find the largest samples."""

    breaks, free_rows, room = NO_BREAKS, 0, math.inf
    places: Array | None = None

    def __init__(self, parts: Parts, rank: int, reach: float | None = None) -> None:
        self.parts, self.rank, self.n_samples = parts, rank, int(parts.sizes.sum())
        if reach is None:
            reaches, rows, norms = zip(*parts.map(for_all(parts, _survey)), strict=True)
            rows = tuple(map(np.add, rows, starts_of(parts)))
            reach, self.far = max(reaches), (np.concatenate(rows), np.concatenate(norms))
        self.reach = reach

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        return self._average("averages", filters, activation, paired)

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        *averages, linear = self._by_block(
            edges, lambda _, local: partial(_flat_block_averages, filters, activation, local)
        )
        return Averages(*averages), linear

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        return self._by_block(
            edges, lambda rows, local: partial(_block_regressions, signal[rows], local)
        )[0]

    def moments(self, filters: Float64, order: int) -> Float64:
        return self._average("moments", filters, order)

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        return self._average("histograms", filters, axis)

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        return self._average("radial_moments", excluded, polynomial, cutoff)

    def directed_moments(self, direction: Float64, cutoff: float) -> Float64:
        return self._average("directed_moments", direction, cutoff)

    def fourth_moments(self) -> Float64:
        return self._average("fourth_moments")

    def lagged_moments(self, rows: Array) -> Float64:
        """The mean of z(t) z(t + 1)', without the few pairs that straddle two parts."""
        inner = {
            n: local[local < self.parts.sizes[n] - 1] for n, local in split_rows(self.parts, rows)
        }
        calls = {
            n: methodcaller("lagged_moments", local) for n, local in inner.items() if len(local)
        }
        if not calls:
            return np.zeros((self.rank, self.rank))
        return self.parts.reduce(calls, np.array([len(inner[n]) for n in calls]), pool_averages)

    def frames(self, starts: Array, length: int) -> Frames:
        """They are few enough to be held in this process, so no later pass over them reads."""
        from simbec.backends.cpu.frames import CpuFrames
        from simbec.backends.cpu.threads import ALONE

        at_once = int(min(LARGEST_READ, self.room / READS_IN_ROOM))
        return CpuFrames(self.peek, starts, (length, self.rank), ALONE, at_once)

    def farthest(self, squared_norm: float, most: int) -> tuple[Array, Array]:
        rows, norms = self.far
        chosen = np.argsort(norms)[-most:]
        chosen = chosen[norms[chosen] > squared_norm]
        return rows[chosen], norms[chosen]

    def outputs(self, filters: Float64) -> Float32:
        return np.vstack([*self.parts.map(for_all(self.parts, methodcaller("outputs", filters)))])

    def peek(self, rows: Array) -> Float64:
        return peek(self.parts, rows, self.rank)

    def shuffled(self) -> "PartedSamples":
        return self

    def levelled(self, edges: Array) -> None:
        return None

    def take(self, rows: Array) -> "PartedSamples":
        chosen = {number: local for number, local in split_rows(self.parts, rows) if len(local)}
        calls = {number: methodcaller("take", local) for number, local in chosen.items()}
        sizes = np.array([*map(len, chosen.values())])
        return PartedSamples(self.parts.derive(calls, sizes, keep=True), self.rank, self.reach)

    def _average(self, name: str, *arguments: object) -> Any:
        calls = for_all(self.parts, methodcaller(name, *arguments))
        return self.parts.reduce(calls, self.parts.sizes, pool_averages)

    def _by_block(self, edges: Array, make: Callable[[slice, Array], Any]) -> list[Float64]:
        """Average over each block between `edges`, though a block may straddle parts.

        `make` takes a part's rows and the edges within it, and gives the call for that part.
        """
        cuts = list(self._cuts(edges))
        calls = {number: make(rows, local) for number, (rows, local) in enumerate(cuts)}
        totals: list[Float64] = []
        for (rows, local), means in zip(cuts, self.parts.map(calls), strict=True):
            blocks = np.searchsorted(edges, rows.start + local[:-1], "right") - 1
            shares = np.diff(local) / np.diff(edges)[blocks]
            totals = totals or [np.zeros((len(edges) - 1, *mean.shape[1:])) for mean in means]
            for total, mean in zip(totals, means, strict=True):
                total[blocks] += (mean.T * shares).T
        return totals

    def _cuts(self, edges: Array) -> Iterator[tuple[slice, Array]]:
        for start, size in zip(starts_of(self.parts), self.parts.sizes, strict=False):
            yield slice(start, start + size), np.unique((edges - start).clip(0, size))


def _survey(part: WhitenedSamples) -> tuple[float, Array, Array]:
    return part.reach, *part.farthest(1.5 * part.rank, MOST_FARTHEST)


def _flat_block_averages(
    filters: Float64, activation: Activation, edges: Array, part: WhitenedSamples
) -> Any:
    averages, linear = part.block_averages(filters, activation, edges)
    return *averages, linear


def _block_regressions(signal: Array, edges: Array, part: WhitenedSamples) -> tuple[Float64]:
    return (part.block_regressions(signal, edges),)
