"""Pairing rows with columns, one to one."""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64


def best_pairs(merit: Float64) -> tuple[Array, Array]:
    """Pair rows with columns for the largest total merit, and give the indices of both, by row."""
    best = merit.argmax(axis=1) if merit.size else np.empty(0, int)
    # This nearly always serves, and SciPy's solver takes longer to load than a small fit to run.
    if len(set(best.tolist())) == len(merit):
        return np.arange(len(merit)), best
    return scipy.optimize.linear_sum_assignment(merit, maximize=True)


class Matching(NamedTuple):
    """Pairs of a true source and an estimate, in the order of the true sources.

    Attributes
    ----------
    true : ndarray
        The column of each pair's true source.
    estimated : ndarray
        The column of each pair's estimate.
    correlation : ndarray
        The absolute correlation of each pair, from 0 to 1.
    sign : ndarray
        1 or -1: what to multiply the estimate by so that it agrees with the true source.
    """

    true: Array
    estimated: Array
    correlation: Float64
    sign: Float64


def pair_up(correlations: Float64) -> Matching:
    """Pair the rows of a matrix of correlations or cosines with its columns, one to one."""
    rows, columns = best_pairs(abs(correlations))
    paired = correlations[rows, columns]
    return Matching(rows, columns, np.minimum(abs(paired), 1), np.copysign(1.0, paired))
