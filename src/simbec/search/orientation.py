"""The signs of the sources, which the contrasts leave open."""

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples

# Below this, a source may be exactly symmetric, with a skewness made of rounding and leakage.
CLEAR_SKEWNESS = 0.01
OPENING_SAMPLES = 256
# Not a half, which sampled sines and quantised sources hit exactly.
LARGE_SHARE = 0.618


def conventional_signs(samples: Samples, filters: Float64) -> Float64:
    """The signs that make each source's skewness positive.

    A source with no clear skewness has its first large value positive instead. Both rules read the
    source alone, so neither depends on the order or the units of the channels.
    """
    signs = samples.moments(filters, 3)[:, 3]
    unclear = np.flatnonzero(abs(signs) < CLEAR_SKEWNESS)
    if len(unclear):
        rows = np.arange(min(OPENING_SAMPLES, samples.n_samples))
        opening = filters[unclear] @ samples.peek(rows).T
        large = abs(opening) >= LARGE_SHARE * abs(opening).max(axis=1, keepdims=True)
        signs[unclear] = opening[np.arange(len(unclear)), large.argmax(axis=1)]
    return np.copysign(1.0, signs)
