"""Signals and spatial patterns that the wanted sources resemble."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from simbec.arrays import Array, Float64, to_numpy
from simbec.backends import Samples
from simbec.inputs import matrices
from simbec.inputs.recording import Recording
from simbec.preparing.preparation import Prepared
from simbec.quality.scores import as_equal_blocks
from simbec.segments import block_edges

BLOCKS = 64
# A source matches a signal if it has this share of the best correlation that any filter has...
SIGNAL_SHARE = 0.5
# ...and if that is this clear across blocks of time, or else this large.
CLEAR, LARGE = 3.0, 0.5
PATTERN_COSINE = 0.8
# Whitening magnifies the errors of a rough pattern, so starts are also made with less of it.
RIDGES = (0.0, 0.01, 1.0)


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

    def __init__(self, samples: Samples, values: Array) -> None:
        edges = block_edges(len(values), min(BLOCKS, len(values)), samples.breaks)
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
        clear = abs(each.sum(axis=0)) > CLEAR * np.linalg.norm(each, axis=0)
        return (size > least) & (clear | (size > LARGE))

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


def listed_references(reference: Any) -> list[Any]:
    """One name or vector for each wanted source."""
    if reference is None or isinstance(reference, str):
        return [reference] * (reference is not None)
    if not isinstance(reference, list | tuple) or all(map(_is_number, reference)):
        array = to_numpy(reference)
        reference = array.T if array.ndim == 2 else [array]
    return [each if isinstance(each, str) else to_numpy(each).copy() for each in reference]


def _is_number(value: Any) -> bool:
    return np.isscalar(value) and not isinstance(value, str)


def checked_reference(reference: Any, recording: Recording) -> Array:
    """A signal as long as the data, or a pattern with an entry a channel."""
    data, names = recording.data, recording.names
    if isinstance(reference, str):
        # An EOG or ECG lead is no part of the fit.
        if recording.lead:
            return recording.lead(reference)
        if (names or ()).count(reference) != 1:
            raise ValueError(
                f"reference={reference!r} is not the name of exactly one channel of X."
            )
        return to_numpy(data[:, (names or ()).index(reference)])
    vector = to_numpy(reference)
    if vector.dtype.kind not in "biuf" or vector.shape not in [(size,) for size in data.shape]:
        raise ValueError(
            f"A reference must be a channel's name, a signal of {data.shape[0]:,} samples or a"
            f" pattern of {data.shape[1]} channels, and several go in a list or as columns."
            f" Got {vector.dtype} of shape {vector.shape}."
        )
    if data.shape[0] == data.shape[1]:
        raise ValueError("X is square, so a reference could be either a signal or a pattern.")
    return vector


def bind(
    vectors: list[Array],
    prepared: Prepared,
    samples: Samples,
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
