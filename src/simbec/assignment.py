"""Pairing rows with columns."""

import numpy as np
import scipy

from simbec.arrays import Array, Float64


def best_pairs(merit: Float64) -> tuple[Array, Array]:
    """The rows, in order, and their own columns, for the largest total."""
    best = merit.argmax(axis=1) if merit.size else np.empty(0, int)
    # This nearly always serves, and SciPy's solver takes longer to load than a small fit to run.
    if len(set(best.tolist())) == len(merit):
        return np.arange(len(merit)), best
    return scipy.optimize.linear_sum_assignment(merit, maximize=True)
