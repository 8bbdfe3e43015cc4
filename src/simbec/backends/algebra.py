"""The decompositions of N x N matrices, which go to a GPU when a job has one and N is large.

Each takes the `linalg` of either NumPy or PyTorch.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
import scipy

from simbec.basics.arrays import Float64

Result = TypeVar("Result")

# Below this size, the trip to a device costs more than the work.
LARGE = 256
# Eigenvalues below this share of the largest are within rounding of a float64 covariance.
EIGENVALUE_RESOLUTION = 1e-13

accelerator: ContextVar[Any] = ContextVar("accelerator", default=None)
"""While a job has a GPU, a callable that runs a function of this module on a matrix there."""


def _placed(function: Callable[[Any, Any], Result]) -> Callable[[Float64], Result]:
    @functools.wraps(function)
    def call(matrix: Float64) -> Result:
        run = accelerator.get() if len(matrix) >= LARGE else None
        return run(function, matrix) if run else function(np.linalg, matrix)

    return call


@_placed
def eigh(linalg: Any, matrix: Float64) -> tuple[Float64, Float64]:
    """Rising eigenvalues, and eigenvectors as columns."""
    return linalg.eigh(matrix)


@_placed
def qr(linalg: Any, matrix: Float64) -> tuple[Float64, Float64]:
    """The complete QR decomposition, whose Q is square."""
    return linalg.qr(matrix, mode="complete")


@_placed
def polar(linalg: Any, rows: Float64) -> Float64:
    """The orthonormal rows nearest to M, which are its polar factor (M M')^-1/2 M."""
    eigenvalues, eigenvectors = linalg.eigh(rows @ rows.T)
    if eigenvalues[0] > 1e-9 * eigenvalues[-1]:
        return (eigenvectors * eigenvalues**-0.5) @ eigenvectors.T @ rows
    # Squaring has cost too many digits here, so pay for the decomposition that does without.
    left, _, right = linalg.svd(rows, full_matrices=False)
    return left @ right


@_placed
def gram_schmidt(linalg: Any, rows: Float64) -> Float64:
    """Make the rows orthonormal in order. It uses Cholesky, so they must be far from dependent."""
    if linalg is not np.linalg:
        return linalg.solve_triangular(linalg.cholesky_ex(rows @ rows.T).L, rows, upper=False)
    # NumPy has no triangular solver, and the wrappers in scipy.linalg cost more than the work.
    factor, _ = scipy.linalg.lapack.dpotrf(rows @ rows.T, lower=True)
    inverse, _ = scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return inverse @ rows
