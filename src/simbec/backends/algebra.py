"""The decompositions of N x N matrices, which go to a GPU when a job has one and N is large."""

from contextvars import ContextVar
from typing import Any

import numpy as np
import scipy

from simbec.arrays import Float64

# Below this size, the trip to a device costs more than the work.
LARGE = 256
# Eigenvalues below this share of the largest are within rounding of a float64 covariance.
EIGENVALUE_RESOLUTION = 1e-13

accelerator: ContextVar[Any] = ContextVar("accelerator", default=None)
"""An object with the functions of this module, set for the length of a job."""


def eigh(matrix: Float64) -> tuple[Float64, Float64]:
    """Rising eigenvalues, and eigenvectors as columns."""
    helper = _helper(matrix)
    return helper.eigh(matrix) if helper else np.linalg.eigh(matrix)


def qr(matrix: Float64) -> tuple[Float64, Float64]:
    """With a square Q."""
    helper = _helper(matrix)
    return helper.qr(matrix) if helper else np.linalg.qr(matrix, mode="complete")


def gram_schmidt(rows: Float64) -> Float64:
    """By Cholesky's factor, so the rows must be far from dependent."""
    if helper := _helper(rows):
        return helper.gram_schmidt(rows)
    # The wrappers in scipy.linalg cost more than the work.
    factor, _ = scipy.linalg.lapack.dpotrf(rows @ rows.T, lower=True)
    inverse, _ = scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return inverse @ rows


def _helper(matrix: Float64) -> Any:
    return accelerator.get() if len(matrix) >= LARGE else None
