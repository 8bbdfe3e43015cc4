"""Fixed-point steps, as in FastICA, for the start of a climb, far from any maximum."""

import numpy as np

from simbec.backends import Samples
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast
from simbec.contrasts.base import placed_for
from simbec.solvers.stiefel import nearest_orthonormal, without

# Once a step turns a filter so little (as a cosine), a solver with a line search does better.
SETTLED = 0.995


def explore(
    samples: Samples, contrast: Contrast, filters: Float64, excluded: Float64, most_steps: int
) -> Float64:
    """Repeat w <- E[a(y) z] - E[a'(y)] w, keeping the filters orthonormal and clear of `excluded`.

    This is Newton's step for each filter alone, as in FastICA. With no line search to hold it, a
    filter jumps across flat regions and off sampling noise until a source captures it.
    """
    filters = placed_for(contrast, filters)
    for _ in range(most_steps):
        evaluation = contrast.evaluate(samples, filters)
        moved = evaluation.gradient - evaluation.slope[:, None] * filters
        previous, filters = filters, nearest_orthonormal(without(moved, excluded))
        if abs(np.einsum("ij,ij->i", previous, filters)).min() > SETTLED:
            break
    return np.asarray(filters)
