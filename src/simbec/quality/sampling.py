"""How far the refined filters are likely to be from the true ones, by chance alone."""

from typing import NamedTuple

import numpy as np

from simbec.arrays import Float64
from simbec.quality.scores import Scores
from simbec.refinement.oblique import outside
from simbec.refinement.pairs import newton_step, pair_curvature
from simbec.solvers.objective import SMALLEST_CURVATURE

MOST_LEVERAGE = 0.7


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


def sampling_errors(filters: Float64, scores: Scores) -> Sampling:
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
