"""Carrying filters between the channels and the whitened space."""

import numpy as np

from simbec.arrays import Array, Float64
from simbec.solvers.stiefel import complement, nearest_orthonormal
from simbec.whitening import Whitening, lower_triangular


def whitened_filters(
    name: str, filters: Float64, covariance: Float64, whitening: Whitening
) -> Float64:
    """The orthonormal filters whose outputs are nearest to those of `filters`."""
    cross = filters @ covariance
    deviations = np.sqrt(abs(np.einsum("ij,ij->i", cross, filters)))[:, None]
    rows = cross @ whitening.matrix.T / np.where(deviations > 0, deviations, 1)
    if np.linalg.matrix_rank(rows, tol=1e-6) < len(rows):
        raise ValueError(
            f"The filters in {name} give outputs that are zero, repeat each other, or lie outside"
            " the dimensions that are left to search."
        )
    return nearest_orthonormal(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def deflated(whitening: Whitening, covariance: Float64, excluded: Float64) -> Whitening:
    """The whitening of what is uncorrelated with the outputs of `excluded`."""
    rest = complement(whitened_filters("exclude", excluded, covariance, whitening))
    return whitening._replace(matrix=lower_triangular(rest @ whitening.matrix))


def patterns_of(filters: Float64, covariance: Float64) -> Array:
    """C W' (W C W')^-1, the regression of the channels on the sources.

    The pseudo-inverse of W equals it only when there are as many sources as channels.
    """
    cross = filters @ covariance
    return np.linalg.solve(filters @ cross.T, cross).T
