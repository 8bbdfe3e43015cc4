"""Choosing distinct, strong sources from candidates that overlap."""

import numpy as np

from simbec.arrays import Array, Float64

# Less of a candidate than this is rounding, not a direction.
SMALLEST_REMAINDER = 1e-6


def select_distinct(candidates: Float64, index: Float64, count: int) -> Float64:
    """Up to `count` orthonormal filters, taken greedily by index.

    A candidate's claim falls steeply with the share of it that earlier choices explain, so a
    source that several starts found is taken once.
    """
    remainders = candidates.copy()
    claims = np.maximum(index, 1e-12 * abs(index).max() + np.finfo(float).tiny)
    chosen = []
    for _ in range(count):
        shares = np.einsum("ij,ij->i", remainders, remainders)
        best = np.where(shares > SMALLEST_REMAINDER, claims * shares**3, -1).argmax()
        if shares[best] <= SMALLEST_REMAINDER:
            break
        chosen.append(remainders[best] / np.sqrt(shares[best]))
        remainders -= np.outer(remainders @ chosen[-1], chosen[-1])
    return np.array(chosen)


def contenders(index: Float64, n_sources: int, share: float) -> Array:
    """In order, the best `n_sources` and all that have this share of the last one's index."""
    order = np.argsort(-index, kind="stable")
    close = np.count_nonzero(index[order[n_sources:]] >= share * index[order[n_sources - 1]])
    return order[: n_sources + close]
