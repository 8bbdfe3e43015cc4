"""The likelihood's Hessian at a separating solution: a 2 x 2 block for each pair of outputs."""

import numpy as np

from simbec.arrays import Float64
from simbec.solvers.objective import SMALLEST_CURVATURE


def smallest_curvature(information: Float64) -> Float64:
    """The smaller eigenvalue of each block [[h_ij, 1], [1, h_ji]], with h_ij = E[psi_i' y_j^2]."""
    mean, half_gap = (information + information.T) / 2, (information - information.T) / 2
    return mean - np.sqrt(half_gap**2 + 1)


def pair_curvature(information: Float64, floor: Float64 | float = 0) -> Float64:
    """Raise h until each block is safely positive, and above `floor`."""
    return information + np.maximum(SMALLEST_CURVATURE + floor - smallest_curvature(information), 0)


def newton_step(curvature: Float64, gradient: Float64) -> Float64:
    """Solve each pair's 2 x 2 block. `gradient` may have leading axes."""
    n_outputs = len(curvature)
    step = gradient / curvature
    pairs, among = curvature[:, :n_outputs], gradient[..., :n_outputs]
    step[..., :n_outputs] = (pairs.T * among - among.mT) / (pairs * pairs.T - 1)
    return step
