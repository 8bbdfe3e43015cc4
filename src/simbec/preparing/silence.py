"""Finding stretches in which all the sources are silent at once.

A likelihood counts a quiet sample as much as a loud one, so a long silence would have the filters
unmix the noise of the sensors. It holds nothing of the sources, and is left out. Sources that are
each silent by themselves are another matter: that is the best evidence there is of them.
"""

import numpy as np

from simbec.backends import WhitenedSamples, algebra
from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import NO_BREAKS, even_edges, spread_rows
from simbec.solvers.stiefel import nearest_orthonormal, without

# Silence, and the sound around it, last at least this many samples. Its ends are found to a step.
SHORTEST, STEP = 256, 16
PROBES, PROBE_ROWS = 96, 12
# An output is quiet below this share of the power that it has where it sounds.
QUIET = 0.01
# Less silence than this share of the recording does no harm.
LEAST_SHARE = 0.03
# From 0 if the outputs fall quiet independently, to 1 if they always do together.
SHARED = 0.5
# The ends are found from at most this many outputs, since all their samples are held.
MOST_OUTPUTS = 4
# |z|^2 has a variance of 2R in Gaussian noise. With this many times as much, it holds sources.
NOISE_EXCESS = 1.5
# So it does if its directions' correlations with the next sample spread this far beyond chance.
COLOUR_SPREAD, CLEAR_COLOUR = 0.1, 10
# Those tests read this share of the silence, since the rest may be the ends of sounds.
DEEPEST = 0.7


def find_silence(samples: WhitenedSamples, filters: Float64) -> Array:
    """The rows of the silence that the outputs of these filters share, if they share any."""
    if samples.n_samples < 4 * SHORTEST or samples.rank == 1:
        return NO_BREAKS
    starts = even_edges(samples.n_samples - SHORTEST, PROBES - 1)
    probes = starts[:, None] + spread_rows(np.array([0, SHORTEST - 1]), PROBE_ROWS)
    z = samples.peek(probes.ravel())
    # Two more outputs stand for all the rest.
    spare = min(2, samples.rank - len(filters))
    rest = np.random.default_rng(0).standard_normal((spare, len(z))) @ z
    if spare:
        rest = without(rest, nearest_orthonormal(filters)) if len(filters) else rest
        filters = np.vstack([filters, nearest_orthonormal(rest)])
    y = algebra.product(z, filters.T).reshape(PROBES, PROBE_ROWS, -1)

    # Silence lies at the level of the stillest stretch, which an offset may put far from the mean.
    spreads = y.var(axis=1)
    level = y[np.log(spreads + 1e-30).sum(axis=1).argmin()].mean(axis=0)
    powers = ((y - level) ** 2).mean(axis=1)
    limits = QUIET * (powers * spreads).sum(axis=0) / (powers.sum(axis=0) + 1e-30)
    quiet = powers < limits
    shares = quiet.mean(axis=0)
    members = np.flatnonzero(shares >= LEAST_SHARE)
    if len(members) < 2:
        return NO_BREAKS
    silent, chance = quiet[:, members].all(axis=1), shares[members].prod()
    if silent.mean() < max(LEAST_SHARE, chance + SHARED * (shares[members].min() - chance)):
        return NO_BREAKS
    # Beside a loud enough passage, all the rest of a recording is quiet.
    is_plain = len(members) == len(filters) and silent.mean() < 0.5
    depths = (powers / (limits + 1e-30))[silent][:, members].max(axis=1)
    deepest = probes[silent][depths <= np.quantile(depths, DEEPEST)]
    if not (is_plain or _is_noise(samples, deepest.ravel())):
        return NO_BREAKS

    members = members[np.argsort(shares[members])[:MOST_OUTPUTS]]
    outputs = samples.outputs(filters[members])
    outputs -= level[members]
    edges = np.r_[0 : len(outputs) : STEP, len(outputs)]
    sums = np.add.reduceat(np.square(outputs, out=outputs), edges[:-1])
    return _long_runs((sums < 2 * STEP * limits[members]).all(axis=1), edges)


def _is_noise(samples: WhitenedSamples, rows: Array) -> bool:
    """Whether the rows hold little but one value, or are Gaussian with one colour throughout.

    The first test is Mardia's kurtosis. The second asks that E[z(t) z(t + 1)'] be a multiple of I.
    """
    z, following = samples.peek(rows), samples.peek(rows + 1)
    if (z == np.median(z, axis=0)).all(axis=1).mean() > 0.25:
        return True
    left, sizes, right = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)
    if 4 * (rank := np.count_nonzero(sizes > 1e-6 * sizes[0])) > len(z):
        return False
    norms = len(z) * (left[:, :rank] ** 2).sum(axis=1)
    lagged = left[:, :rank].T @ following @ right[:rank].T / sizes[:rank]
    chance = (rank + 1 + CLEAR_COLOUR) / (2 * len(z))
    colours = np.linalg.eigvalsh((lagged + lagged.T) / 2)
    return bool(norms.var() < NOISE_EXCESS * 2 * rank and colours.var() < chance + COLOUR_SPREAD**2)


def _long_runs(silent: Array, edges: Array) -> Array:
    """The rows in long runs of silent steps, unless only brief events lie between those."""
    runs = edges[np.flatnonzero(np.diff(silent, prepend=False, append=False))].reshape(-1, 2)
    runs = runs[runs[:, 1] - runs[:, 0] >= SHORTEST]
    sounds = np.diff(np.r_[0, runs.ravel(), edges[-1]])[::2]
    if not len(runs) or 2 * sounds[sounds >= SHORTEST].sum() <= sounds.sum():
        return NO_BREAKS
    return np.concatenate([np.arange(*run) for run in runs])
