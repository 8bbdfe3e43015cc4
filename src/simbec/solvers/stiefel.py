"""The Stiefel manifold of P x R matrices W with orthonormal rows.

A tangent vector is Omega W + B. The skew P x P matrix Omega turns the outputs among themselves, and
the rows of B, orthogonal to W, turn them towards the rest of the space. It is stored as the one
matrix [Omega, B], or as Omega alone when P = R and there is no rest.
"""

import numpy as np

from simbec.arrays import Float64
from simbec.backends import algebra
from simbec.contrasts import Evaluation


def without(rows: Float64, excluded: Float64) -> Float64:
    """The part of each row that is orthogonal to the orthonormal rows `excluded`."""
    return rows - (rows @ excluded.T) @ excluded if len(excluded) else rows


def complement(rows: Float64) -> Float64:
    """Orthonormal rows that span all that is orthogonal to these."""
    return algebra.qr(rows.T)[0][:, len(rows) :].T


def nearest_orthonormal(matrix: Float64) -> Float64:
    """The polar factor (M M')^-1/2 M, which treats all rows alike."""
    return algebra.polar(matrix)


def retraction(filters: Float64, tangent_vector: Float64) -> Float64:
    """Step along a tangent vector, and return to the manifold by Gram-Schmidt."""
    n_outputs, rank = filters.shape
    moved = filters + tangent_vector[:, :n_outputs] @ filters
    if n_outputs < rank:
        moved += without(tangent_vector[:, n_outputs:], filters)
    # M M' >= I, so this cannot fail.
    return algebra.gram_schmidt(moved)


def derivatives(
    filters: Float64, evaluation: Evaluation, dependence: Float64 | float
) -> tuple[Float64, Float64]:
    """The gradient of the summed index, and the curvature that goes with each of its entries.

    The gradient is that of eq. 56-58 of Cruces, Cichocki and Amari (2004). At a separating solution
    the Hessian is diagonal (Theorem 2): minus it has kappa_i towards the rest and
    (kappa_i + kappa_j) / 2 between outputs, with kappa_i = E[a_i y_i] - E[a_i'] (eq. 64).
    Real sources are not quite independent, and between them E[a_i' y_j^2] must replace E[a_i'].
    `dependence` is the first minus the second.
    """
    n_outputs, rank = filters.shape
    among = evaluation.gradient @ filters.T
    kappa = evaluation.kappa(filters)[:, None]
    pairs = kappa - dependence
    gradient, curvature = (among - among.T) / 2, (pairs + pairs.T) / 2
    if n_outputs < rank:
        gradient = np.hstack([gradient, evaluation.gradient - among @ filters])
        curvature = np.hstack([curvature, kappa.repeat(rank, axis=1)])
    return gradient, curvature


def largest_turn(tangent_vector: Float64) -> float:
    """The largest angle between two outputs, or from one output towards the rest.

    It does not depend on the basis of the whitened space.
    """
    n_outputs, width = tangent_vector.shape
    largest = float(abs(tangent_vector[:, :n_outputs]).max())
    if width > n_outputs:
        rest = tangent_vector[:, n_outputs:]
        largest = max(largest, float(np.einsum("ij,ij->i", rest, rest).max()) ** 0.5)
    return largest
