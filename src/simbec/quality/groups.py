"""Groups of dependent sources, which are apart from the rest but not from each other."""

import numpy as np
import scipy

from simbec.arrays import Array, Float64
from simbec.quality.scores import Scores
from simbec.refinement.pairs import smallest_curvature

# In standard errors.
CLEAR = 4.0
# A pair with less than this share of the curvature that independence gives can be turned freely.
FLAT = 0.2
# The leak that a free pair is given, whatever its gradient shows.
FREE_LEAK = 0.25
# A dependent pair with more leakage than this is not separated within itself.
LARGE_LEAK = 0.01


def dependent_groups(scores: Scores, leakage: Float64, real: Array) -> tuple[Array, Float64]:
    """A label that each group shares, and the leakage with that inside free pairs raised.

    Only the `real` outputs take part. Sources that rise and fall together lower E[psi_i' y_j^2],
    and with it the curvature that holds them apart.
    """
    paired, information = scores.paired_information, scores.information
    mean, own = paired.mean(axis=0), information.mean(axis=0)[:, None]
    loss = (information[..., None] + own * (scores.variance[:, None] - 1) - paired) / own
    loss = loss + loss.mT
    dependent = loss.mean(axis=0) > CLEAR * loss.std(axis=0, ddof=1) / len(loss) ** 0.5
    dependent &= np.outer(real, real) & ~np.eye(len(real), dtype=bool)

    flat = smallest_curvature(mean) < FLAT * smallest_curvature(own)
    leakage = np.where(dependent & flat, np.maximum(leakage, FREE_LEAK), leakage)
    joined = dependent & (leakage + leakage.T > LARGE_LEAK)
    if not joined.any():
        return np.full(len(real), -1), leakage
    labels = scipy.sparse.csgraph.connected_components(joined, directed=False)[1]
    return np.where(joined.any(axis=1), labels, -1), leakage
