"""The Stiefel manifold of P x R matrices W with orthonormal rows.

A tangent vector is Omega W + B. The skew P x P matrix Omega turns the outputs among themselves, and
the rows of B, orthogonal to W, turn them towards the rest of the space. It is stored as the one
matrix [Omega, B], or as Omega alone when P = R and there is no rest.
"""

from dataclasses import dataclass

import numpy as np

from simbec.backends import Samples, algebra
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast, Evaluation

# Between Gaussian outputs the curvature is near zero, and away from a maximum it can be negative.
SMALLEST_CURVATURE = 0.01
FLANK = 4
# In radians. The quadratic model means nothing much further out.
LARGEST_TURN = 0.5
# Less of a candidate than this is rounding, not a direction.
SMALLEST_REMAINDER = 1e-6


def without(rows: Float64, excluded: Float64) -> Float64:
    """The part of each row that is orthogonal to the orthonormal rows `excluded`."""
    return rows - (rows @ excluded.T) @ excluded if len(excluded) else rows


def complement(rows: Float64) -> Float64:
    """Orthonormal rows that span all that is orthogonal to these."""
    return np.linalg.qr(rows.T, mode="complete")[0][:, len(rows) :].T


def nearest_orthonormal(matrix: Float64) -> Float64:
    """The polar factor (M M')^-1/2 M, which treats all rows alike."""
    return algebra.polar(matrix)


def select_distinct(candidates: Float64, index: Float64, count: int) -> Float64:
    """Up to `count` orthonormal filters, taken greedily by index.

    A candidate's claim falls steeply with the share of it that earlier choices explain, so a
    source that several starts found is taken once.
    """
    shares = np.einsum("ij,ij->i", candidates, candidates)
    claims = np.maximum(index, 1e-12 * abs(index).max() + np.finfo(float).tiny)
    chosen, products = np.empty((count, candidates.shape[1])), algebra.placed(candidates)
    for number in range(count):
        best = np.where(shares > SMALLEST_REMAINDER, claims * shares**3, -1).argmax()
        if shares[best] <= SMALLEST_REMAINDER:
            return chosen[:number]
        remainder = without(candidates[best], chosen[:number])
        chosen[number] = remainder / np.linalg.norm(remainder)
        shares -= (products @ chosen[number]) ** 2
    return chosen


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


@dataclass(slots=True)
class Point:
    filters: Float64
    index: Float64
    weighted: Evaluation
    gradient: Float64
    curvature: Float64
    value: float


class Objective:
    """The sum of weights[i] * index[i] over orthonormal filters.

    It is divided by `unit`, so that tolerances ignore its scale.
    """

    def __init__(self, samples: Samples, contrast: Contrast, weights: Float64 | None) -> None:
        self.samples = samples
        self.contrast = contrast
        self.weights = np.ones(1) if weights is None else weights
        self.unit = float(self.weights.max()) * contrast.scale
        factors = self.weights / self.unit
        self.factors = factors if (factors != 1).any() else None
        self.dependence: Float64 | float = 0.0

    def at(self, filters: Float64, paired: bool = False) -> Point:
        """With `paired`, it also measures afresh how the outputs depend on each other."""
        evaluation = self.contrast.evaluate(self.samples, filters, paired)
        weighted = evaluation if self.factors is None else evaluation.scaled(self.factors)
        if weighted.paired_slope is not None:
            self.dependence = weighted.paired_slope - weighted.slope[:, None]
        gradient, curvature = derivatives(filters, weighted, self.dependence)
        # Between two outputs the index goes as cos 4t, so on a flank the slope limits the step.
        among = np.s_[:, : len(filters)]
        np.maximum(curvature[among], FLANK * abs(gradient[among]), out=curvature[among])
        np.maximum(curvature, SMALLEST_CURVATURE, out=curvature)
        value = float(weighted.index.sum())
        return Point(filters, evaluation.index, weighted, gradient, curvature, value)

    def moved(self, point: Point, step: Float64) -> Float64:
        return retraction(point.filters, step)

    def trust_ratio(self, point: Point, step: Float64, turn: float) -> float:
        """The size of a step, whose largest angle is `turn`, against the most that is safe."""
        return turn / LARGEST_TURN

    def newton_step(self, point: Point, gradient: Float64) -> Float64:
        """The step that cancels `gradient`, if the Hessian is that of a separating solution."""
        return gradient / point.curvature

    def gradient_size(self, point: Point) -> float:
        """The largest entry of the gradient, divided by its curvature where that is above 1.

        The division makes it the angle still to turn: a sharp maximum has a large gradient even
        within rounding of its top.
        """
        return largest_turn(point.gradient / np.maximum(point.curvature, 1))
