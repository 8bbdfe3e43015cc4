"""Directions that already lean towards sources, read from matrices of higher moments.

In many dimensions a random direction sees almost nothing of any source, and no climb from it gets
anywhere. Each matrix here has the sources as eigenvectors and Gaussian directions in the middle of
its spectrum. All turn with the data, so the search does not depend on channel order or units.
"""

import math

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Samples, algebra
from simbec.solvers.stiefel import complement, nearest_orthonormal, without


def fourth_order(samples: Samples, excluded: Float64, cutoff: float) -> tuple[Float64, Float64]:
    """E[w z] and E[w z z'] for w = |z|^2 - (n + 2), in the n dimensions left by `excluded`.

    A source appears in the vector with its skewness, and in the matrix with its kurtosis.
    Samples whose weight is within `cutoff` standard deviations of zero are skipped: at 1, that
    saves two thirds of the work and loses a fifth of the information.
    """
    n = samples.rank - len(excluded)
    return samples.radial_moments(excluded, np.array([-(n + 2), 1]) / math.sqrt(2 * n), cutoff)


def third_order(samples: Samples, excluded: Float64, skew: Float64, cutoff: float) -> Float64:
    """E[(v'z) z z'], which parts the skewed sources that the vector v holds together."""
    direction = without(skew, excluded)
    return samples.directed_moments(direction / (np.linalg.norm(direction) or 1), cutoff)


def sixth_order(samples: Samples, excluded: Float64) -> Float64:
    """E[w z z'] for the Laguerre polynomial w of degree 2, which leaves only sixth cumulants."""
    n = samples.rank - len(excluded)
    polynomial = np.array([(n + 2) * (n + 4), -2 * (n + 4), 1]) / n
    return samples.radial_moments(excluded, polynomial, 0)[1]


def sixth_order_is_visible(samples: Samples) -> bool:
    """Sampling noise in that matrix is about sqrt(8 R^3 / T); few sixth cumulants exceed 10."""
    return 8 * samples.rank**3 < 100 * samples.n_samples


def lagged(samples: Samples, rows: Array) -> Float64 | None:
    """E[z(t) z(t+1)'], made symmetric, or None if it is no more than sampling noise.

    It sets apart a periodic source in white noise, and a white source in coloured noise.
    """
    rows = rows[rows < samples.n_samples - 1]
    if len(samples.breaks):
        rows = rows[~np.isin(rows + 1, samples.breaks)]
    if not len(rows):
        return None
    matrix = samples.lagged_moments(rows)
    matrix = (matrix + matrix.T) / 2
    # For independent samples, this sum is chi-squared with one degree a free entry.
    degrees = samples.rank * (samples.rank + 1) / 2
    return matrix if len(rows) * (matrix**2).sum() > degrees + 5 * (2 * degrees) ** 0.5 else None


def spectrum_ends(matrix: Float64, excluded: Float64, count: int) -> Float64:
    """The `count` eigenvectors at the two ends of the spectrum, outside `excluded`."""
    if len(excluded):
        rest = complement(excluded)
        return spectrum_ends(rest @ matrix @ rest.T, excluded[:0], count) @ rest
    vectors: Float64 = algebra.eigh(matrix)[1].T
    return np.vstack([vectors[len(vectors) - (count + 1) // 2 :], vectors[: count // 2]])


def random_directions(
    samples: Samples, excluded: Float64, count: int, generator: np.random.Generator
) -> Float64:
    """Random mixtures of samples, which turn with the data as plain random numbers do not."""
    rows = samples.peek(generator.integers(samples.n_samples, size=2 * count + 16))
    mixtures = generator.standard_normal((count, len(rows))) @ rows
    return nearest_orthonormal(without(mixtures, excluded))
