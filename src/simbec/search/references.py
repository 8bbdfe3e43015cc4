"""Finding the source nearest to each signal or spatial pattern that the user gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simbec.backends import MOST_BLOCKS, WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.basics.console import Status
from simbec.basics.pairing import best_pairs
from simbec.basics.segments import block_edges
from simbec.inputs import matrices
from simbec.models import SourceModel
from simbec.models.base import as_equal_blocks
from simbec.preparing.preparation import Prepared
from simbec.preparing.subsamples import Ladder
from simbec.preparing.whitening import unit_rows
from simbec.search.strongest import find_strongest, rough_stopping
from simbec.search.tuning import (
    CLEAR_MATCH,
    FALLBACK_SOURCES,
    LARGE_MATCH,
    MOST_CLIMBS,
    NOISE_DISCOUNT,
    PATTERN_COSINE,
    RIDGES,
    SIGNAL_SHARE,
)
from simbec.solvers.lbfgs import maximise
from simbec.solvers.stiefel import complement, select_distinct, without


class Reference(ABC):
    """All filters here are whitened, with unit length."""

    starts: Float64
    least: float
    """No source matches with less closeness than this."""

    @abstractmethod
    def closeness(self, filters: Float64) -> Float64:
        """From -1 to 1, for each filter's source."""

    @abstractmethod
    def matches(self, filters: Float64) -> Array:
        """Whether each filter's source is close enough to be the wanted one."""

    def shows(self, filters: Float64) -> Array:
        """Whether each is close enough to be shared with another reference that it matches."""
        return self.matches(filters)

    @abstractmethod
    def bound(self, rest: Float64) -> float:
        """A closeness that no source beats if its filter is a mixture of these rows."""


class Signal(Reference):
    """Closeness is the correlation with the signal."""

    def __init__(self, samples: WhitenedSamples, values: Array) -> None:
        edges = block_edges(len(values), min(MOST_BLOCKS, len(values) // 2), samples.breaks)
        self.by_block = as_equal_blocks(samples.block_regressions(values, edges), edges)
        self.regression = self.by_block.mean(axis=0)
        self.starts = self.regression[None]
        self.least = SIGNAL_SHARE * float(np.linalg.norm(self.regression))

    def closeness(self, filters: Float64) -> Float64:
        return filters @ self.regression

    def matches(self, filters: Float64) -> Array:
        return self._exceeds(filters, self.least)

    def shows(self, filters: Float64) -> Array:
        """A lead that lies further from the source, as F7 does from the eyes, holds less of it."""
        return self._exceeds(filters, self.least / 2)

    def _exceeds(self, filters: Float64, least: float) -> Array:
        size, each = abs(self.closeness(filters)), self.by_block @ filters.T
        clear = abs(each.sum(axis=0)) > CLEAR_MATCH * np.linalg.norm(each, axis=0)
        return (size > least) & (clear | (size > LARGE_MATCH))

    def bound(self, rest: Float64) -> float:
        return float(np.linalg.norm(rest @ self.regression))


class Pattern(Reference):
    """Closeness is the cosine between patterns, with each channel in its standard deviations."""

    least = PATTERN_COSINE

    def __init__(self, mixing: Float64, pattern: Float64) -> None:
        self.mixing, self.pattern = mixing, pattern / np.linalg.norm(pattern)
        left, sizes, right = np.linalg.svd(mixing, full_matrices=False)
        self.starts = (self.pattern @ left * sizes / np.add.outer(RIDGES, sizes**2)) @ right

    def closeness(self, filters: Float64) -> Float64:
        patterns = filters @ self.mixing.T
        return patterns @ self.pattern / np.linalg.norm(patterns, axis=1)

    def matches(self, filters: Float64) -> Array:
        return abs(self.closeness(filters)) > self.least

    def bound(self, rest: Float64) -> float:
        return float(np.linalg.norm(self.pattern @ np.linalg.qr(self.mixing @ rest.T).Q))


def bind(
    vectors: list[Array],
    prepared: Prepared,
    samples: WhitenedSamples,
    whitening: Float64,
    rows: Array | None = None,
) -> list[Reference]:
    """Express each reference in the whitened space of `samples`, which may be only these `rows`."""
    covariance = prepared.scatter.covariance
    deviations = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    references: list[Reference] = []
    for number, vector in enumerate(vectors):
        if len(vector) != len(covariance):
            values = prepared.lead(vector)[slice(None) if rows is None else rows]
            present = values[np.isfinite(values)]
            if not len(present) or not np.ptp(present):
                raise ValueError(f"reference {number} is constant or missing on the fit's samples.")
            values = np.where(np.isfinite(values), values - present.mean(), 0)
            references.append(Signal(samples, values / values.std()))
        else:
            pattern = matrices.finite_matrix("reference", [vector])[0] / deviations
            if not pattern.any():
                raise ValueError(f"reference {number} is zero on every channel that varies.")
            references.append(Pattern(covariance @ whitening.T / deviations[:, None], pattern))
    return references


def find_nearest(
    ladder: Ladder, model: SourceModel, references: list[Reference], status: Status | None
) -> Float64:
    """Climb from each reference, and again outside what was found, until nothing can be nearer.

    One climb would not do, since a strong source draws it away from a weak one that is nearer. For
    the same reason the other sources that were met follow the wanted ones: a later climb that they
    take no part in would leave for one of them.
    """
    samples, contrast = ladder.samples, model.contrast
    pool = np.empty((0, samples.rank))
    real = np.empty(0, bool)

    def settle(starts: Float64) -> tuple[Float64, Array]:
        filters = maximise(samples, contrast, starts, rough_stopping(samples, status)).filters
        return filters, model.are_significant(samples, filters)

    # The clearest reference goes first, so that the order in which they were given does not count.
    clearest = sorted(references, key=lambda one: -abs(one.closeness(_unit(one.starts))).max())
    for number, reference in enumerate(clearest):
        for climb in range(MOST_CLIMBS):
            best = (abs(reference.closeness(pool)) * real).max(initial=0)
            if not len(rest := complement(pool)):
                break
            # With fewer sources than references, one that matches is worth a look, near or not.
            enough = best if len(pool) > number else min(best, reference.least)
            if len(pool) and enough >= reference.bound(rest):
                break
            start = without(reference.starts[climb % len(reference.starts)], pool)
            start = start if np.linalg.norm(start) > 1e-9 else rest[0]
            pool, real = settle(np.vstack([pool, start / np.linalg.norm(start)]))

    if len(pool) < samples.rank and not all((one.matches(pool) & real).any() for one in clearest):
        count = min(FALLBACK_SOURCES, samples.rank)
        strongest = find_strongest(ladder, model, count, status)
        both = np.vstack([pool, strongest])
        pool, real = settle(select_distinct(both, contrast.indices(samples, both), len(both)))

    wanted = [*dict.fromkeys(assign_references(references, pool, real).outputs.tolist())]
    return pool[wanted + [number for number in np.flatnonzero(real) if number not in wanted]]


def _unit(rows: Float64) -> Float64:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)


class Assignment(NamedTuple):
    """For each reference, in order."""

    outputs: Array
    closeness: Float64
    """With its sign."""
    matches: Array

    @property
    def numbers(self) -> Array:
        """The outputs, but -1 for a reference that is unlike one that another reference matches."""
        taken = np.isin(self.outputs, self.outputs[self.matches])
        return np.where(taken & ~self.matches, -1, self.outputs)


def assign_references(
    references: list[Reference], filters: Float64, real: Array | bool = True
) -> Assignment:
    """Give each reference an output of its own that matches it, or else let it share one.

    One that matches nothing gets the nearest output that is left. Only `real` outputs can match.
    """
    closeness = np.array([reference.closeness(filters) for reference in references])
    strict = np.array([reference.matches(filters) for reference in references]) & real
    merit = abs(closeness) * np.where(real, 1, NOISE_DISCOUNT)
    shown = np.array([reference.shows(filters) for reference in references])
    matches = strict | (shown & strict.any(axis=0) & ~strict.any(axis=1, keepdims=True))
    matched = matches.any(axis=1)
    outputs = np.where(matched[:, None], merit * matches, merit).argmax(axis=1)
    rows, columns = best_pairs(merit * strict)
    own = strict[rows, columns]
    outputs[rows[own]] = columns[own]
    spare = np.setdiff1d(np.arange(len(filters)), outputs[matched])
    rows, columns = best_pairs(merit[np.ix_(~matched, spare)])
    outputs[np.flatnonzero(~matched)[rows]] = spare[columns]
    return Assignment(outputs, closeness[np.arange(len(outputs)), outputs], matched)


def match_references(
    vectors: Sequence[Array],
    prepared: Prepared,
    samples: WhitenedSamples,
    filters: Float64,
    real: Array,
) -> Assignment:
    """The same for a model's filters, which are in the channels' units."""
    if not len(filters):
        raise ValueError("The model has no source to match a reference with.")
    bound = bind(list(vectors), prepared, samples, prepared.whitening.matrix)
    rows = unit_rows("the model", filters, prepared.scatter.covariance, prepared.whitening)
    return assign_references(bound, rows, real)
