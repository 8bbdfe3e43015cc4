"""Fixed-point steps, as in FastICA, for the start of a climb, far from any maximum."""

import numpy as np

from simbec.backends import Samples
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast
from simbec.contrasts.base import placed_for
from simbec.solvers.stiefel import derivatives, nearest_orthonormal, without

# Once a step turns a filter so little (as a cosine), a solver with a line search does better.
SETTLED = 0.995
# A pair's curvature is negative beyond chance at this many times 1 / sqrt(T).
CLEAR_SADDLE = 3.0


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


def off_saddles(samples: Samples, contrast: Contrast, filters: Float64) -> Float64 | None:
    """Turn each pair of outputs that sits at a saddle by 45 degrees, or give None if none does.

    The sum and the difference of two alike sources are stationary, so fixed-point steps can rest
    there. A start lands on them exactly if the sources share a moment, as tones often do.
    """
    placed, count = placed_for(contrast, filters), len(filters)
    evaluation = contrast.evaluate(samples, placed, True)
    assert evaluation.paired_slope is not None
    dependence = evaluation.paired_slope - evaluation.slope[:, None]
    curvature = np.array(derivatives(placed, evaluation, dependence)[1][:, :count])
    np.fill_diagonal(curvature, 0)
    own, partner = np.arange(count), curvature.argmin(axis=1)
    clear = curvature[own, partner] < -CLEAR_SADDLE / samples.n_samples**0.5
    if not (pairs := clear & (partner[partner] == own)).any():
        return None
    signs = np.sign(partner - own)[:, None]
    return np.where(pairs[:, None], (filters[partner] + signs * filters) * 0.5**0.5, filters)
