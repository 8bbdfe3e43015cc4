"""The data's rank, the map that gives them unit covariance, and filters on each side of it."""

from typing import NamedTuple

import numpy as np

from simbec.backends import RawSamples, Scatter, algebra, spread_probe
from simbec.basics.arrays import Array, Float64
from simbec.preparing.grids import COARSEST_GRID, GAPS, grid_steps
from simbec.solvers.stiefel import complement, nearest_orthonormal

# Beyond these, whitening in float32 would lose the weakest dimension or leave float32's range.
SMALLEST_SINGLE_EIGENVALUE = 1e-8
WIDEST_SINGLE_SCALE = 1e25

# Floating-point data have been through some arithmetic, and each step of it rounds.
FLOAT_STEPS = 2.0
# Rounding to a grid errs by 0.29 steps. This is somewhat more.
GRID_STEPS = 0.45
# Among this many rows, some two values of a 16-bit channel are one step apart.
PROBE_ROWS = 640


class Whitening(NamedTuple):
    matrix: Float64
    """Rank x N, with matrix @ C @ matrix.T = I. Being lower triangular, it is quick to apply."""
    needs_double: bool
    constant: Array
    """The channels that never change."""
    redundant: Array
    """The channels that make up the dimensions lost in rounding."""
    loadings: Float64
    """As rows, the patterns of the stronger half of the principal components, strongest first."""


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
    rows = lower_triangular(eigenvectors.T[kept] / np.sqrt(eigenvalues[kept, None]))
    matrix[:, live if len(live) < len(variance) else slice(None)] = rows / deviation
    needs_double = bool(
        eigenvalues[kept][0] < SMALLEST_SINGLE_EIGENVALUE
        or max(deviation.max(), 1 / deviation.min()) > WIDEST_SINGLE_SCALE
    )
    strongest = np.flatnonzero(kept)[::-1][: len(matrix) // 2]
    loadings = np.zeros((len(strongest), len(variance)))
    loadings[:, live] = (eigenvectors[:, strongest] * np.sqrt(eigenvalues[strongest])).T * deviation
    return Whitening(matrix, needs_double, np.flatnonzero(variance <= 0), redundant, loadings)


def live_correlation(covariance: Float64) -> tuple[Array, Float64, Float64]:
    """The channels that vary, their standard deviations, and their correlation matrix."""
    live = np.flatnonzero(covariance.diagonal() > 0)
    deviation = np.sqrt(covariance.diagonal()[live])
    if len(live) < len(covariance):
        covariance = covariance[live[:, None], live]
    return live, deviation, covariance / deviation / deviation[:, None]


@algebra.accelerated
def lower_triangular(matrix: Float64) -> Float64:
    """Rotate the rows until the last alone uses the last column, and so on upwards."""
    return np.flip(np.linalg.qr(np.flip(matrix, axis=1), mode="r"))


class Rounding(NamedTuple):
    errors: Float64
    """A bound on each channel's rounding error."""
    steps: Float64
    """The step of each channel's grid, or 0."""


def rounding_errors(recording: RawSamples, scatter: Scatter) -> Rounding:
    """How each channel was rounded, judged from some of its samples."""
    stored_as = recording.dtype
    probe = spread_probe(recording, PROBE_ROWS)
    precision = float(np.finfo(np.float64).eps)
    if stored_as.kind == "f":
        # Readers often widen float32 files to float64, which adds no digits.
        with np.errstate(over="ignore"):
            widened = (probe == probe.astype(np.float32)).all()
        held = np.float32 if widened else np.float64
        precision = float(max(np.finfo(stored_as).eps, np.finfo(held).eps))
    deviation = np.sqrt(scatter.covariance.diagonal().clip(0))
    (steps, n_levels), least = grid_steps(probe), float(stored_as.kind != "f")
    fine = np.maximum(np.where(n_levels > GAPS, steps, 0), least)
    fine[fine > COARSEST_GRID * deviation] = 0
    # An offset makes floating-point rounding coarser.
    floating = FLOAT_STEPS * precision * (deviation + abs(scatter.mean))
    return Rounding(np.maximum(floating, GRID_STEPS * fine), np.maximum(steps, least))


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
    return whitening._replace(matrix=lower_triangular(algebra.product(rest, whitening.matrix)))


@algebra.accelerated
def patterns_of(filters: Float64, covariance: Float64) -> Array:
    """C W' (W C W')^-1, the regression of the channels on the sources.

    The pseudo-inverse of W equals it only when there are as many sources as channels.
    """
    cross = filters @ covariance
    # The ridge is far below rounding, unless another tool's filters repeat each other.
    return np.linalg.solve(filters @ cross.T + 1e-14 * np.eye(len(filters)), cross).T
