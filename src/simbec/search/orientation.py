"""The order and the signs of the sources, which the contrasts leave open."""

from dataclasses import replace

import numpy as np

from simbec.backends import Samples
from simbec.solvers.solution import Solution

# Below this, a source may be exactly symmetric, with a skewness made of rounding and leakage.
CLEAR_SKEWNESS = 0.01
OPENING_SAMPLES = 256
# Not a half, which sampled sines and quantised sources hit exactly.
LARGE_SHARE = 0.618


def orient(samples: Samples, solution: Solution) -> Solution:
    """Sort by falling index, and make each source's skewness positive.

    A source with no clear skewness has its first large value positive instead. Both rules read the
    source alone, so neither depends on the order or the units of the channels.
    """
    order = np.argsort(-solution.index, kind="stable")
    filters = solution.filters[order]
    signs = samples.moments(filters, 3)[:, 3]
    unclear = np.flatnonzero(abs(signs) < CLEAR_SKEWNESS)
    if len(unclear):
        rows = np.arange(min(OPENING_SAMPLES, samples.n_samples))
        opening = filters[unclear] @ samples.peek(rows).T
        large = abs(opening) >= LARGE_SHARE * abs(opening).max(axis=1, keepdims=True)
        signs[unclear] = opening[np.arange(len(unclear)), large.argmax(axis=1)]
    filters *= np.copysign(1.0, signs)[:, None]
    return replace(solution, filters=filters, index=solution.index[order])
