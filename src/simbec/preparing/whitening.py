"""The data's rank, and the linear map that gives them unit covariance."""

from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Scatter, algebra

# Beyond these, whitening in float32 would lose the weakest dimension or leave float32's range.
SMALLEST_SINGLE_EIGENVALUE = 1e-8
WIDEST_SINGLE_SCALE = 1e25


class Whitening(NamedTuple):
    matrix: Float64
    """Rank x N, with matrix @ C @ matrix.T = I. Being lower triangular, it is quick to apply."""
    needs_double: bool
    constant: Array
    """The channels that never change."""
    redundant: Array
    """The channels that make up the dimensions lost in rounding."""


def find_whitening(
    scatter: Scatter, rounding: Float64, rank: int | None, stated: tuple[Array, int] | None = None
) -> Whitening:
    """Whiten from the correlation matrix, so that no decision depends on a channel's units.

    With D the standard deviations and D^-1 C D^-1 = V L V', the map is L^-1/2 V' D^-1, rotated.
    A dimension counts if it varies more than the channels' `rounding` would make it, unless `rank`
    overrides that. `stated` has some channels, and the rank that their header gives them.
    """
    variance = scatter.covariance.diagonal()
    live, deviation, correlation = live_correlation(scatter.covariance)
    if not len(live):
        raise ValueError("Every channel of X is constant, so there is nothing to extract.")
    redundant = live[:0]
    if stated and rank is None:
        group = np.flatnonzero(np.isin(live, stated[0]))
        weak = np.zeros((len(live), max(len(group) - stated[1], 0)))
        weak[group] = algebra.eigh(correlation[np.ix_(group, group)])[1][:, : weak.shape[1]]
        projector = np.eye(len(live)) - weak @ weak.T
        correlation = projector @ correlation @ projector
    eigenvalues, eigenvectors = algebra.eigh(correlation)
    resolved = eigenvalues > algebra.EIGENVALUE_RESOLUTION * eigenvalues[-1]
    kept = resolved & (eigenvalues > (rounding[live] / deviation) ** 2 @ eigenvectors**2)

    if rank is not None:
        if rank > resolved.sum():
            raise ValueError(
                f"rank={rank} is more than the {resolved.sum()} dimensions that X varies in."
            )
        kept = np.arange(len(live)) >= len(live) - rank
    elif not kept.any():
        raise ValueError("X varies by no more than the rounding of its stored numbers.")
    elif not kept.all():
        share = (eigenvectors[:, ~kept] ** 2).sum(axis=1)
        redundant = live[share > 0.01 * share.max()]

    matrix = np.zeros((kept.sum(), len(variance)))
    matrix[:, live] = lower_triangular((eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])).T)
    matrix[:, live] /= deviation
    needs_double = bool(
        eigenvalues[kept][0] < SMALLEST_SINGLE_EIGENVALUE
        or max(deviation.max(), 1 / deviation.min()) > WIDEST_SINGLE_SCALE
    )
    return Whitening(matrix, needs_double, np.flatnonzero(variance <= 0), redundant)


def live_correlation(covariance: Float64) -> tuple[Array, Float64, Float64]:
    """The channels that vary, their standard deviations, and their correlation matrix."""
    live = np.flatnonzero(covariance.diagonal() > 0)
    deviation = np.sqrt(covariance.diagonal()[live])
    return live, deviation, covariance[live[:, None], live] / deviation / deviation[:, None]


def lower_triangular(matrix: Float64) -> Float64:
    """Rotate the rows until the last alone uses the last column, and so on upwards."""
    return np.flip(np.linalg.qr(matrix[:, ::-1], mode="r"))
