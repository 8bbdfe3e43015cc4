"""Would these sources come out again? Measured between fits that share no sample and no start."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.basics.pairing import best_pairs
from simbec.basics.segments import block_edges
from simbec.quality.tuning import REFIT_BLOCKS


class Replication(NamedTuple):
    """How well P sources came out again in the refits of `Extraction.replicate`.

    Attributes
    ----------
    agreement : ndarray
        For each source, the mean of its `correlations`.
    lowest : ndarray
        For each source, the lowest of them.
    correlations : ndarray
        Refits x P, from 0 to 1: the correlation of the source's likeness in that refit with its
        likeness in the refit on the other half, or with the source itself if that is lower.
    """

    agreement: Float64
    lowest: Float64
    correlations: Float64


def halves(usable: Array, breaks: Array, generator: np.random.Generator) -> Iterator[Array]:
    """Masks without end, in pairs that share out long blocks of the `usable` samples."""
    rows = np.flatnonzero(usable)
    edges = block_edges(len(rows), REFIT_BLOCKS, np.searchsorted(rows, breaks))
    while True:
        chosen = (generator.permutation(REFIT_BLOCKS) < REFIT_BLOCKS // 2).repeat(np.diff(edges))
        mask = np.zeros(len(usable), bool)
        mask[rows[chosen]] = True
        yield from (mask, usable & ~mask)


def replicate(
    filters: Float64, covariance: Float64, refit: Callable[[], Float64], n_refits: int
) -> Replication:
    """Each call of `refit` gives the filters of the next of the `halves`."""
    filters, rows = _standardised(filters, covariance), list[Float64]()
    while len(rows) < n_refits:
        first, second = (_likenesses(filters, refit(), covariance) for _ in range(2))
        between = abs(np.vecdot(first @ covariance, second))
        for each in first, second:
            rows.append(np.minimum(between, abs(np.vecdot(each @ covariance, filters))))
    correlations = np.clip(rows[:n_refits], 0, 1)
    return Replication(correlations.mean(axis=0), correlations.min(axis=0), correlations)


def _likenesses(filters: Float64, found: Float64, covariance: Float64) -> Float64:
    """The row of `found` that stands for each filter, or zeros if too few were found."""
    likenesses, found = np.zeros(filters.shape), _standardised(found, covariance)
    if len(found):
        own, other = best_pairs((filters @ covariance @ found.T) ** 2)
        likenesses[own] = found[other]
    return likenesses


def _standardised(filters: Float64, covariance: Float64) -> Float64:
    return filters / np.sqrt(np.vecdot(filters @ covariance, filters))[:, None]
