"""The error that comes from the sources' not being quite independent.

Independent sources would end up uncorrelated. If they are correlated, the likelihood unmixes part
of that, and the part that remains shows how much. To first order, weak dependence is taken to act
on the sources' ranks: their normal scores g = Phi^-1(F(y)) have a small correlation rho.
"""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.arrays import Array, Float64
from simbec.quality.scores import Scores
from simbec.refinement.densities import OwnDensities
from simbec.solvers.objective import SMALLEST_CURVATURE

# An excess of this many standard deviations counts half.
CLEAR = 3.0
# However little of a dependence the model says remains, other kinds leave at least this share.
LEAST_VISIBLE = 0.1


class Dependence(NamedTuple):
    bias: Float64
    """P x P: how much of output j the correlations that were seen put into output i."""
    unseen: Float64
    """The ratio expected beyond that, from correlations that are lost in chance."""


def dependence_errors(
    correlations: Float64, densities: OwnDensities, scores: Scores, real: Array
) -> Dependence:
    """`correlations` is blocks x P x P. Only the `real` outputs take part."""
    pairs = np.outer(real, real) & ~np.eye(len(real), dtype=bool)
    leak, remainder = (pairs * each for each in _responses(densities, scores))
    correlation = pairs * correlations.mean(axis=0)
    chance = pairs * correlations.var(axis=0, ddof=1) / len(correlations) + 1e-30

    visible = (remainder**2).sum(axis=1) + 1e-30
    own = (correlation**2 - chance).sum(axis=1).clip(0) / visible
    doubt = 2 * (chance**2).sum(axis=1) / visible**2
    # An output whose own correlations say little is taken to be as dependent as a typical one.
    typical = np.median(own[real]) if real.any() else 0.0
    if typical:
        typical *= typical**2 / (typical**2 + CLEAR**2 * np.median(doubt[real]) / real.sum())
    spread = typical**2 + (own - typical) ** 2 / CLEAR**2
    power = (typical + (own - typical) * spread / (spread + doubt + 1e-300))[:, None]

    seen = power * remainder**2 / (power * remainder**2 + chance)
    rho = seen * correlation / np.where(pairs, remainder, 1)
    return Dependence(leak * rho, (leak**2 * power * (1 - seen)).sum(axis=1))


def _responses(densities: OwnDensities, scores: Scores) -> tuple[Float64, Float64]:
    """For rho = 1: the leak e_ij of source j into output i, and the correlation that remains.

    With a = E[g y], b = E[g psi] and h = E[psi'], the likelihood's maximum has
    h_i e_ij + e_ji + b_i a_j = 0, and the outputs keep a correlation of a_i a_j + e_ij + e_ji.
    """
    y, shares, heights = densities.positions, densities.shares, densities.table.heights
    activation = (heights[:, 2:] - heights[:, :-2]) / (y[:, 2:] - y[:, :-2])
    y, shares = y[:, 1:-1], shares[:, 1:-1]
    normal, held = np.zeros(y.shape), shares > 0
    ranks = (shares.cumsum(axis=1) - shares / 2)[held]
    normal[held] = scipy.special.ndtri(ranks.clip(1e-9, 1 - 1e-9))
    score = (1 + (shares * activation * y).sum(axis=1, keepdims=True)) * y - activation
    a, b = (shares * normal * y).sum(axis=1), (shares * normal * score).sum(axis=1)
    h = np.maximum(scores.information.mean(axis=0), 1 + SMALLEST_CURVATURE)
    leak = (np.outer(a, b) - np.outer(b, a * h)) / (np.outer(h, h) - 1)
    return leak, np.maximum(np.outer(a, a) + leak + leak.T, LEAST_VISIBLE)
