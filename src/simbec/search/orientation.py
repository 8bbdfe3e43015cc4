"""The order and the signs of the sources, which the contrasts leave open."""

from dataclasses import replace

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Samples
from simbec.contrasts import Contrast
from simbec.contrasts.likelihood import KnownDensities
from simbec.search.matching import assign
from simbec.solvers.solution import Solution

# Below this, a source may be exactly symmetric, with a skewness made of rounding and leakage.
CLEAR_SKEWNESS = 0.01
OPENING_SAMPLES = 256
# Not a half, which sampled sines and quantised sources hit exactly.
LARGE_SHARE = 0.618


def orient(
    samples: Samples, contrast: Contrast, solution: Solution, n_sources: int
) -> tuple[Solution, list[str]]:
    """The best `n_sources` by falling index, or those of known densities in the densities' order.

    Notes name any density that found no good match.
    """
    solution = replace(solution, filters=_signs(samples, solution.filters) * solution.filters)
    if not isinstance(contrast, KnownDensities):
        return solution.reordered(np.argsort(-solution.index, kind="stable")[:n_sources]), []

    outputs, signs, doubtful = assign(samples, contrast, solution.filters)
    solution = solution.reordered(outputs)
    filters = signs[:, None] * solution.filters
    notes = [
        f"Source {number} is the best match that was found for density {number}, but a poor one."
        for number in np.flatnonzero(doubtful)
    ]
    return replace(solution, filters=filters, index=contrast.indices(samples, filters)), notes


def _signs(samples: Samples, filters: Float64) -> Float64:
    """The column of signs that makes each source's skewness positive.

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
    return np.copysign(1.0, signs)[:, None]
