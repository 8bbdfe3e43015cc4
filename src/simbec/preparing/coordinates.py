"""Carrying filters between the channels and the whitened space."""

import numpy as np

from simbec.arrays import Array, Float64
from simbec.preparing.whitening import Whitening, lower_triangular
from simbec.solvers.stiefel import complement, nearest_orthonormal


def whitened_rows(
    name: str, filters: Float64, covariance: Float64, whitening: Whitening
) -> Float64:
    """Each filter's output, at unit variance, as a row in the whitened space.

    A row is shorter than 1 if part of its output lies outside that space.
    """
    cross = filters @ covariance
    rows, variances = cross @ whitening.matrix.T, abs(np.einsum("ij,ij->i", cross, filters))
    if (empty := ((rows**2).sum(axis=1) <= 1e-12 * variances) | (variances == 0)).any():
        raise ValueError(
            f"Row {empty.argmax()} of {name} gives an output that is constant, or lies outside the"
            " dimensions that are left to search."
        )
    return rows / np.sqrt(variances)[:, None]


def unit_rows(name: str, filters: Float64, covariance: Float64, whitening: Whitening) -> Float64:
    """The whitened filters of unit length whose outputs are nearest to those of `filters`."""
    rows = whitened_rows(name, filters, covariance, whitening)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def whitened_filters(
    name: str, filters: Float64, covariance: Float64, whitening: Whitening
) -> Float64:
    """The orthonormal filters whose outputs are nearest to those of `filters`."""
    rows = unit_rows(name, filters, covariance, whitening)
    if np.linalg.matrix_rank(rows, tol=1e-6) < len(rows):
        raise ValueError(f"The filters in {name} give outputs that repeat each other.")
    return nearest_orthonormal(rows) if len(rows) else rows


def deflated(whitening: Whitening, covariance: Float64, excluded: Float64) -> Whitening:
    """The whitening of what is uncorrelated with the outputs of `excluded`."""
    rest = complement(whitened_filters("exclude", excluded, covariance, whitening))
    return whitening._replace(matrix=lower_triangular(rest @ whitening.matrix))


def patterns_of(filters: Float64, covariance: Float64) -> Array:
    """C W' (W C W')^-1, the regression of the channels on the sources.

    The pseudo-inverse of W equals it only when there are as many sources as channels.
    """
    cross = filters @ covariance
    # The ridge is far below rounding, unless another tool's filters repeat each other.
    return np.linalg.solve(filters @ cross.T + 1e-14 * np.eye(len(filters)), cross).T
