"""Would these sources come out again? Measured between fits that share no sample and no start."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.basics.pairing import best_pairs
from simbec.basics.segments import block_edges
from simbec.quality.tuning import MISSING, REFIT_BLOCKS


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
    filters: Float64,
    covariance: Float64,
    refit: Callable[[Array, bool], Float64],
    masks: Iterator[Array],
    n_refits: int,
) -> Replication:
    """`refit` gives the filters of a fit on a mask, and seeks more sources if it is told to.

    Sources of nearly equal index may change places. So once one is missing, more are sought.
    """
    filters, rows, seeks_more = _standardised(filters, covariance), list[Float64](), False

    def likenesses(mask: Array) -> tuple[Float64, Float64]:
        nonlocal seeks_more
        found = _likenesses(filters, refit(mask, seeks_more), covariance)
        own = abs(np.vecdot(found @ covariance, filters))
        if not seeks_more and own.min() < MISSING:
            seeks_more = True
            return likenesses(mask)
        return found, own

    while len(rows) < n_refits:
        (first, one), (second, other) = likenesses(next(masks)), likenesses(next(masks))
        rows += [*np.minimum([one, other], abs(np.vecdot(first @ covariance, second)))]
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
