"""Uncertain ratios as equally likely draws, which can be added whatever their distributions.

The draws lie on a lattice, so they are the same each time, and each axis is evenly covered.
"""

from statistics import NormalDist

import numpy as np
import scipy

from simbec.basics.arrays import Float64
from simbec.quality.tuning import CEILING_DB, LEAST_SOURCE

_COUNT = 211
_AXES = ((np.outer(26 ** np.arange(6), np.arange(_COUNT)) + 105) % _COUNT + 0.5) / _COUNT
# Independent variables: four that are uniform, and two that are standard Gaussians.
CHANCES, CHOICES, KINDS, MIXING_CHANCES = _AXES[:4]
SCATTER, _ERRORS = np.vectorize(NormalDist().inv_cdf)(_AXES[4:])

# A gamma distribution's quantiles are slow to find, so most are read between those at these scores.
_NODES = np.array([-2.9, -1.645, -0.8, 0, 0.8, 1.645, 2.9])
_BETWEEN = np.array([np.interp(_ERRORS, _NODES, row) for row in np.eye(len(_NODES))])


def gamma_draws(mean: Float64, variance: Float64) -> Float64:
    """P x draws."""
    shape = np.clip(mean**2 / (variance + 1e-300), 0.5, 1e6)[:, None]
    quantiles = scipy.special.gammaincinv(shape, scipy.special.ndtr(_NODES))
    return np.exp(np.log(quantiles) @ _BETWEEN) * mean[:, None] / shape


def quantiles(draws: Float64) -> Float64:
    """The 5%, 50% and 95% points of each row, as three rows."""
    return np.sort(draws)[:, [_COUNT // 20, _COUNT // 2, -1 - _COUNT // 20]].T


def share_to_ratio(share: Float64) -> Float64:
    return share / np.maximum(1 - share, LEAST_SOURCE)


def decibels(ratios: Float64) -> Float64:
    return -10 * np.log10(np.maximum(ratios, 10 ** (-CEILING_DB / 10)))
