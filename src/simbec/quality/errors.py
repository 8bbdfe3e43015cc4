"""What moves a refined filter off its source: chance, and dependence between the sources.

Independent sources would end up uncorrelated. If they are correlated, the likelihood unmixes part
of that, and the part that remains shows how much. To first order, weak dependence is taken to act
on the sources' ranks: their normal scores g = Phi^-1(F(y)) have a small correlation rho. Strongly
dependent sources form groups, which are apart from the rest but not from each other.
"""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64
from simbec.models.base import BlockScores, Score
from simbec.quality.tuning import (
    CLEAR_CORRELATION,
    CLEAR_DEPENDENCE,
    ERROR_POWERS,
    FLAT_CURVATURE,
    FREE_LEAK,
    HALFWAY,
    LARGE_LEAK,
    LEAST_VISIBLE,
    MOST_LEVERAGE,
    STRETCHES,
    TURN_POWER,
)
from simbec.solvers.oblique import newton_step, outside, pair_curvature, smallest_curvature
from simbec.solvers.stiefel import SMALLEST_CURVATURE


class Sampling(NamedTuple):
    centres: Float64
    """The filters after one more Newton step."""
    errors: Float64
    """Blocks x P x R: each block's own pull on each filter, scaled so that squares add up to the
    variance of the filter."""
    leakage: Float64
    """P x P: the part of that variance which lies along each other output."""
    correlations: Float64
    """Blocks x P x P: the outputs' correlations, after each block's own step."""


def sampling_errors(filters: Float64, scores: BlockScores) -> Sampling:
    """One Newton step for each block.

    With G_ij = E[psi_i y_j] and h_ij = E[psi_i' y_j^2], source j leaks into output i by
    (h_ji G_ij - G_ji) / (h_ij h_ji - 1). The remainder counts as outputs with psi = y.
    """
    n_blocks, n_outputs, rank = scores.gradient.shape
    gradient = (scores.gradient - scores.covariance) @ filters.T
    gradient[:, range(n_outputs), range(n_outputs)] = 0
    information = scores.paired_information.mean(axis=0)
    pairs = newton_step(pair_curvature(information), gradient)
    step = pairs.mean(axis=0)
    # A block that holds much of the information has pulled the fit its own way. Leaving it out of
    # the curvature shows how far.
    leverage = (scores.paired_information / np.maximum(information, 1) / n_blocks).clip(
        0, MOST_LEVERAGE
    )
    pairs = (pairs - step) * (1 - 1 / n_blocks) / (1 - leverage)
    pairs += step - pairs.mean(axis=0)
    steps = pairs @ filters
    kappa = np.maximum(scores.information.mean(axis=0) - 1, SMALLEST_CURVATURE)
    if n_outputs < rank:
        steps += outside(scores.gradient, filters) / kappa[:, None]

    step = steps.mean(axis=0)
    centres = (filters + step) / np.linalg.norm(filters + step, axis=1, keepdims=True)
    errors = (steps - step) / np.sqrt(n_blocks * (n_blocks - 1))
    correlations = scores.covariance @ filters.T + pairs + pairs.mT
    return Sampling(centres, errors, pairs.var(axis=0, ddof=1) / n_blocks, correlations)


def spread_of_error(errors: Float64, offsets: Float64) -> Float64:
    """The variance of |offset + e|^2, for the actual error e of each filter.

    `errors` is P x blocks x R. With V the covariance of e, it is 4 offset' V offset + 2 trace(V^2).
    The doubt in the estimate of trace(V) comes on top.
    """
    n_blocks = errors.shape[1]
    products = errors @ errors.mT
    own = np.einsum("ibb->ib", products)
    # Products of two different blocks hold trace(V^2). Their mean is an artefact of centring.
    crossed = (products**2).sum(axis=(1, 2)) - (own**2).sum(axis=1)
    crossed -= own.sum(axis=1) ** 2 / (n_blocks * (n_blocks - 1))
    along = (np.einsum("ibj,ij->ib", errors, offsets) ** 2).sum(axis=1)
    return 4 * along + 2 * crossed.clip(0) + n_blocks * own.var(axis=1)


def agreements(
    filters: Float64, scores: BlockScores, sampling: Float64, rough: Float64, n_samples: int
) -> Float64:
    """The correlation to expect with the output of a fit on another recording that is like this.

    If the model is exact, each fit is off by its sampling error. With the chance `rough` it is not,
    and then a refit goes much further: the likelihood is flatter than its curvature says, and has
    other maxima near by. That part is a curve that was fitted to separate runs of real EEG.
    """
    if not rough.any():
        return (1 + 2 * sampling) ** -0.5
    n_outputs, rank = filters.shape
    curvature = pair_curvature(scores.paired_information.mean(axis=0))
    leaks = np.asarray(curvature.T / (curvature * curvature.T - 1))
    kappa = np.maximum(scores.information.mean(axis=0) - 1, SMALLEST_CURVATURE)
    flatness = (leaks.sum(axis=1) - leaks.diagonal() + (rank - n_outputs) / kappa) / n_samples

    stretches = np.array_split(np.asarray(scores.covariance), min(STRETCHES, len(scores.variance)))
    patterns = np.array([each.mean(axis=0) for each in stretches])
    loudness = np.vecdot(patterns, np.asarray(filters))
    change = patterns.var(axis=0).sum(axis=1) - loudness.var(axis=0)
    blended = np.exp(ERROR_POWERS @ np.log(np.clip([flatness, change, sampling], 1e-30, None)))
    return (1 + 2 * sampling + rough * (blended / HALFWAY) ** TURN_POWER) ** -0.5


class Dependence(NamedTuple):
    bias: Float64
    """P x P: how much of output j the correlations that were seen put into output i."""
    unseen: Float64
    """The ratio expected beyond that, from correlations that are lost in chance."""


def dependence_errors(correlations: Float64, scores: BlockScores, real: Array) -> Dependence:
    """`correlations` is blocks x P x P. Only the `real` outputs take part."""
    pairs = np.outer(real, real) & ~np.eye(len(real), dtype=bool)
    leak, remainder = (pairs * each for each in _responses(scores))
    correlation = pairs * correlations.mean(axis=0)
    chance = pairs * correlations.var(axis=0, ddof=1) / len(correlations) + 1e-30

    visible = (remainder**2).sum(axis=1) + 1e-30
    own = (correlation**2 - chance).sum(axis=1).clip(0) / visible
    doubt = 2 * (chance**2).sum(axis=1) / visible**2
    # An output whose own correlations say little is taken to be as dependent as a typical one.
    typical = np.median(own[real]) if real.any() else 0.0
    if typical:
        typical *= typical**2 / (
            typical**2 + CLEAR_CORRELATION**2 * np.median(doubt[real]) / real.sum()
        )
    spread = typical**2 + (own - typical) ** 2 / CLEAR_CORRELATION**2
    power = (typical + (own - typical) * spread / (spread + doubt + 1e-300))[:, None]

    seen = power * remainder**2 / (power * remainder**2 + chance)
    rho = seen * correlation / np.where(pairs, remainder, 1)
    return Dependence(leak * rho, (leak**2 * power * (1 - seen)).sum(axis=1))


def _responses(scores: BlockScores) -> tuple[Float64, Float64]:
    """For rho = 1: the leak e_ij of source j into output i, and the correlation that remains.

    With a = E[y_i y_j], b = E[psi_i y_j] and h = E[psi_i' y_j^2], the likelihood's maximum has
    h_ij e_ij + e_ji + b_ij = 0, and the outputs keep a correlation of a_ij + e_ij + e_ji.
    """
    (a, b), h = scores.responses(), pair_curvature(scores.independent_information.mean(axis=0))
    leak = (b.T - h.T * b) / (h * h.T - 1)
    return leak, np.maximum(a + leak + leak.T, LEAST_VISIBLE)


def dependent_groups(
    score: Score, scores: BlockScores, leakage: Float64, real: Array
) -> tuple[Array, Float64]:
    """A label that each group shares, and the leakage with that inside free pairs raised.

    Only the `real` outputs take part. Sources that rise and fall together lower E[psi_i' y_j^2],
    and with it the curvature that holds them apart.
    """
    paired, independent = scores.paired_information, scores.independent_information
    mean, own = paired.mean(axis=0), independent.mean(axis=0)
    loss = (independent - paired) / own
    loss = loss + loss.mT
    dependent = loss.mean(axis=0) > CLEAR_DEPENDENCE * loss.std(axis=0, ddof=1) / len(loss) ** 0.5
    others = ~np.eye(len(real), dtype=bool)
    dependent &= np.outer(real, real) & others

    flat = smallest_curvature(mean) < FLAT_CURVATURE * smallest_curvature(own)
    leakage = np.where(dependent & flat, np.maximum(leakage, FREE_LEAK), leakage)
    least = others * np.minimum(score.least_leakage(scores), FREE_LEAK)
    leakage = np.maximum(leakage, least)
    dependent |= np.outer(real, real) & (least > LARGE_LEAK)
    joined = dependent & (leakage + leakage.T > LARGE_LEAK)
    if not joined.any():
        return np.full(len(real), -1), leakage
    labels = scipy.sparse.csgraph.connected_components(np.asarray(joined), directed=False)[1]
    return np.where(joined.any(axis=1), labels, -1), leakage
