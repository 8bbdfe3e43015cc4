"""Telling a source that has few levels from a mixture that was rounded.

Both lie on a grid. But a source is independent of the rest of the recording, while a rounded
mixture still shares its sources with the other channels, and rounded noise keeps its bell.
"""

import numpy as np
import scipy

from simbec.backends import MOST_BLOCKS, algebra
from simbec.basics.arrays import Array, Float64

# An output is no rounded Gaussian if its cumulants give it this negentropy, beyond this many times
# 1 / T, which is what chance gives. The first is a kurtosis of 0.7.
CLEAR_NEGENTROPY, CHANCE_NEGENTROPY = 0.01, 3
# A source's cumulants with the rest are less than this share of its own, in the square. A mixture
# has as much with 0.5% of its power from another source.
SHARED = 0.02
# A mean counts beyond what chance gives this often.
CHANCE = 1e-3

# A lattice is looked for in at most this many dimensions, with this many differences of rows.
MOST_DIMENSIONS, DIFFERENCES = 32, 128
# A row lies on a lattice within this share of a step.
ON_LATTICE = 0.01
# A lattice with steps of fewer deviations than this is not of sources with few levels.
FINEST_LATTICE = 0.05


def are_sources(y: Float64, n_levels: Array, z: Float64, n_channels: int) -> Array:
    """Whether each of these channels is a source as it stands. z is the whitened recording."""
    # A few coarse channels may be the related parts of one code. Many are a way of measuring.
    are_many = 2 * y.shape[1] > n_channels
    found = _have_own_shape(y) & _are_independent(y, z, _are_uncorrelated(y) | (not are_many))
    if are_many and found.any():
        found[found] = _are_uncorrelated(y[:, found])
    switches = n_levels == 2
    return found | (switches & (2 * switches.sum() <= n_channels))


def _have_own_shape(y: Float64) -> Array:
    """Whether each column is far from a bell, however its steps are blurred."""
    return _negentropies(_standardised(y)) > CLEAR_NEGENTROPY + CHANCE_NEGENTROPY / len(y)


def _are_independent(y: Float64, z: Float64, trusted: Array | bool = True) -> Array:
    """Whether each column shares no cumulants with the part of z that it is uncorrelated with.

    The rows are in the order of time, and z is roughly white. Only the `trusted` columns may put
    what they share down to chance.
    """
    y, z = _standardised(y), z - z.mean(axis=0)
    z = z @ _whitening(z)
    squares = y**2 - 1 - y * (y**3).mean(axis=0)
    cubes = y**3 - (y**3).mean(axis=0) - y * (y**4).mean(axis=0)
    rest = (z**2).sum(axis=1, keepdims=True) - y**2
    # Outputs halfway between two like sources show only in how their sizes vary together.
    sizes = _in_blocks((y**2 - 1) * (rest - rest.mean(axis=0))).mean(axis=1)[..., None]
    # These are the terms of the joint negentropy that hold y at least twice.
    terms = _products(squares, z) / 4**0.5, _products(cubes, z) / 12**0.5, sizes / 8**0.5
    return sum(_excess(term, trusted) for term in terms) <= SHARED * _negentropies(y)


def _are_uncorrelated(y: Float64) -> Array:
    """Whether each column is uncorrelated with all the others."""
    y = _standardised(y)
    return _excess(_products(y, y) * (1 - np.eye(y.shape[1]))) == 0


def is_exact_mixture(x: Float64, steps: Float64) -> bool:
    """Whether the rows are sources of few levels that were mixed, and not rounded after that.

    They then lie on a lattice with an axis for each source. Rounding fills the channels' grid, so
    a lattice that leaves points of it out is proof. If it leaves none, its axes must be sources.
    """
    whitening = _whitening(_standardised(x))
    if not 0 < whitening.shape[1] <= MOST_DIMENSIONS:
        return False
    # Channels, unlike whitened samples, keep whole numbers exact.
    chosen = _spanning(whitening)
    if (basis := _lattice(x[:, chosen])) is None:
        return False
    spanned = steps[chosen]
    if not spanned.all() or abs(np.linalg.det(basis / spanned)) > 1.5:
        return True
    y = _standardised(x[:, chosen] @ np.linalg.inv(basis))
    return bool(_have_own_shape(y).any() and (_are_uncorrelated(y) & _are_independent(y, y)).all())


def _lattice(x: Float64) -> Float64 | None:
    """A reduced basis of any lattice that the rows lie on, by Euclid's algorithm."""
    whitening, size = _whitening(_standardised(x)) / x.std(axis=0)[:, None], x.shape[1]
    differences = np.diff(np.random.default_rng(0).permutation(x), axis=0)
    basis = differences[_spanning(differences @ whitening)]
    # A few rows do nearly all the work, and the rest confirm it.
    for rows in (differences[:DIFFERENCES], differences):
        while True:
            if np.linalg.slogdet(basis @ whitening)[1] < size * np.log(FINEST_LATTICE):
                return None
            basis = _reduced(basis, whitening)
            coordinates = rows @ np.linalg.inv(basis)
            remainders = abs(coordinates - coordinates.round())
            if remainders.max() < ON_LATTICE:
                break
            # The least remainder shrinks the lattice's cell the most.
            least = np.where(remainders < ON_LATTICE, 1, remainders).argmin()
            row, axis = np.unravel_index(least, remainders.shape)
            basis[axis] = rows[row] - coordinates[row].round() @ basis
    return basis


def _spanning(rows: Float64) -> Array:
    """As many of the rows as they have columns, and far from dependent."""
    return scipy.linalg.qr(rows.T, mode="r", pivoting=True)[1][: rows.shape[1]]


def _reduced(basis: Float64, whitening: Float64) -> Float64:
    """Add rows to each other while that shortens them and their duals, as in Seysen's method."""
    white = basis @ whitening
    gram = white @ white.T
    dual: Array = np.linalg.inv(gram)
    basis = basis.copy()
    for _ in range(len(basis) ** 2 + DIFFERENCES):
        best = (dual / dual.diagonal()[:, None] - gram / gram.diagonal()) / 2
        times = best.round()
        gains = np.outer(dual.diagonal(), gram.diagonal()) * times * (2 * best - times)
        i, j = np.unravel_index(gains.argmax(), gains.shape)
        if gains[i, j] < 1e-6:
            break
        for rows in (basis, gram, gram.T):
            rows[i] += times[i, j] * rows[j]
        for rows in (dual, dual.T):
            rows[j] -= times[i, j] * rows[i]
    return basis


def _standardised(y: Float64) -> Float64:
    y = y - y.mean(axis=0)
    return y / np.where(deviation := y.std(axis=0), deviation, 1)


def _whitening(centred: Float64) -> Float64:
    """Columns x rank."""
    variances, axes = algebra.eigh(centred.T @ centred / len(centred))
    kept = variances > algebra.EIGENVALUE_RESOLUTION * variances[-1]
    return axes[:, kept] / np.sqrt(variances[kept])


def _negentropies(y: Float64) -> Float64:
    """The first terms of each column's negentropy, which are too smooth to see a grid."""
    squares = y**2
    return (squares * y).mean(axis=0) ** 2 / 12 + ((squares**2).mean(axis=0) - 3) ** 2 / 48


def _in_blocks(values: Float64) -> Float64:
    count = min(MOST_BLOCKS, len(values))
    return values[: len(values) // count * count].reshape(count, -1, values.shape[1])


def _products(left: Float64, right: Float64) -> Float64:
    """E[left_i right_j] at [block, i, j]."""
    left = _in_blocks(left)
    return left.transpose(0, 2, 1) @ _in_blocks(right) / left.shape[1]


def _excess(blocks: Float64, allows_chance: Array | bool = True) -> Float64:
    """How far each row of the blocks' mean exceeds chance, in its sum of squares.

    Chance is read from the blocks, since a source may hold its level for long.
    """
    count, _, degrees = blocks.shape
    chance = blocks.var(axis=0).sum(axis=1) / (count - 1)
    margin = allows_chance * scipy.special.fdtri(degrees, count - 1, 1 - CHANCE)
    return ((blocks.mean(axis=0) ** 2).sum(axis=1) - margin * chance).clip(0)
