"""Algebra on filters and N x N matrices, which goes to a GPU when a job has one and they are large.

A matrix there is a `Resident`, on which NumPy's operators and functions work as on any array.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64

Function = TypeVar("Function", bound=Callable[..., Any])

# With fewer entries, starting the work on a device takes longer than doing it on the host.
LARGE = 2**14
# A decomposition holds about this many matrices at once.
DECOMPOSITION_COPIES = 8
# Eigenvalues below this share of the largest are within rounding of a float64 covariance.
EIGENVALUE_RESOLUTION = 1e-13

accelerator: ContextVar[Any] = ContextVar("accelerator", default=None)
"""While a job has a GPU, a callable that puts a matrix there if its copies have room."""


def placed(matrix: Float64, copies: int = DECOMPOSITION_COPIES) -> Float64:
    """The matrix, where work that holds this many of its size is best done.

    `np.asarray` brings it or its results back.
    """
    place = accelerator.get()
    is_due = place and isinstance(matrix, np.ndarray) and matrix.size >= LARGE
    return place(matrix, copies) if is_due else matrix


def spread_over(matrix: Float64, column: Float64) -> Float64:
    """The column, such that what is broadcast from it lies where the matrix does."""
    return column if isinstance(matrix, np.ndarray) else 0 * matrix + column


def accelerated(function: Function) -> Function:
    """Place the arguments, and bring the results back unless an argument was on the device."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not (accelerator.get() and all(isinstance(each, np.ndarray) for each in arguments)):
            return function(*arguments)
        result = function(*map(placed, arguments))
        return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)

    return cast("Function", call)


@accelerated
def product(*factors: Array) -> Float64:
    return functools.reduce(np.matmul, factors)


@accelerated
def eigh(matrix: Float64) -> tuple[Float64, Float64]:
    """Rising eigenvalues, and eigenvectors as columns."""
    return np.linalg.eigh(matrix)


@accelerated
def rough_eigh(matrix: Float64) -> tuple[Float64, Float64]:
    """`eigh` to float32's precision, which takes the host about half as long on a large matrix."""
    if matrix.size < LARGE or not isinstance(matrix, np.ndarray):
        return np.linalg.eigh(matrix)
    values, vectors = scipy.linalg.eigh(matrix.astype(np.float32), driver="evd")
    return values.astype(float), vectors.astype(float)


@accelerated
def polar(rows: Float64) -> Float64:
    """The orthonormal rows nearest to M, which are its polar factor (M M')^-1/2 M."""
    gram = rows @ rows.T
    if isinstance(gram, np.ndarray):
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        if eigenvalues[0] > 1e-9 * eigenvalues[-1]:
            return (eigenvectors * eigenvalues**-0.5) @ eigenvectors.T @ rows
    elif (factor := rows.polar_factor()) is not None:
        return factor
    # The rows are nearly dependent, so pay for the decomposition that does not square them.
    left, _, right = np.linalg.svd(rows, full_matrices=False)
    return left @ right


def gram_schmidt(rows: Float64) -> Float64:
    """Make the rows orthonormal in order. It uses Cholesky, so they must be far from dependent."""
    gram = rows @ rows.T
    if not isinstance(gram, np.ndarray):
        return np.linalg.cholesky(gram).solve_lower(rows)
    # NumPy has no triangular solver, and the wrappers in scipy.linalg cost more than the work.
    factor, _ = scipy.linalg.lapack.dpotrf(gram, lower=True)
    inverse, _ = scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return inverse @ rows


def log_volume(gram: Float64) -> float:
    """log det(M M') / 2 from M M', or minus infinity if the rows of M are dependent."""
    if isinstance(gram, np.ndarray):
        factor, failed = scipy.linalg.lapack.dpotrf(gram, lower=True)
        return -np.inf if failed else np.log(factor.diagonal()).sum()
    try:
        return np.log(np.linalg.cholesky(gram).diagonal()).sum()
    except np.linalg.LinAlgError:
        return -np.inf


def duals(rows: Float64) -> Float64:
    """(M M')^-1 M."""
    gram = rows @ rows.T
    if isinstance(rows, np.ndarray):
        return scipy.linalg.lapack.dposv(gram, rows)[1]
    return np.linalg.solve(gram, rows)
