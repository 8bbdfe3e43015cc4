"""Keeping filters right when MNE's projectors are applied before or after a fit."""

import numpy as np

from simbec.arrays import Float64
from simbec.backends.algebra import EIGENVALUE_RESOLUTION

# A pattern with less than this share of the variance that it could have is gone from the data.
ABSENT = 1e-8


def are_absent(patterns: Float64, covariance: Float64) -> np.ndarray:
    """A header's word is not enough, since a channel that is dropped later breaks a projector."""
    variances = np.einsum("ij,ij->i", patterns @ covariance, patterns)
    return variances <= ABSENT * (patterns**2 @ covariance.diagonal())


def blind_to(filters: Float64, patterns: Float64) -> Float64:
    """Filters that give the same outputs whether or not these patterns are projected out first."""
    return filters - filters @ np.linalg.pinv(patterns, 1e-6) @ patterns


def after_projection(filters: Float64, covariance: Float64, patterns: Float64) -> Float64:
    """The filters that best give the same outputs from data without these patterns."""
    projector = blind_to(np.eye(len(covariance)), patterns)
    projected = projector @ covariance @ projector
    deviation = np.sqrt(np.where(projected.diagonal() > 0, projected.diagonal(), np.inf))
    scales = np.outer(deviation, deviation)
    precision = np.linalg.pinv(projected / scales, 1e3 * EIGENVALUE_RESOLUTION, hermitian=True)
    return filters @ covariance @ projector @ (precision / scales) @ projector
