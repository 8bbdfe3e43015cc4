"""Telling glitches from the large samples of sparse sources.

A source always points the same way, so each of its large samples has another on the same line. A
glitch is huge and has none. It is also huge for the passage that it lies in.
"""

import numpy as np
import scipy

from simbec.backends import RawSamples, WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import spread_rows

# Sizes are of |z|^2 over the rank, which is 1 for a typical sample.
SUSPECT_SIZE = 12.0
GLITCH_SIZE = 100.0
MOST_SUSPECTS = 512
PEER_RATIO = 10.0
# The smaller of two samples on one line is off it by the other sources' size, and by this share of
# its own, since the shape of a heartbeat or a blink varies a little.
OTHERS_SIZE = 2.5
WOBBLE = 0.02
# In few dimensions, lines often meet by chance. Company must be less likely than this.
COINCIDENCE = 0.12
# A passage fills most of a stretch this long, so it has more samples than could be left out.
PASSAGE, PASSAGE_PROBES = 2 * MOST_SUSPECTS, 15
# Silence is looked for in a few rows, and then measured in many.
LIVE_PROBES = 32, 8192


def find_glitches(raw: RawSamples, samples: WhitenedSamples) -> Array:
    """The rows of the glitches. It needs no pass, since whitening gave the samples' sizes."""
    rows = _suspects(samples)
    if not len(rows):
        return rows
    # Digital silence says nothing of the usual size, so all is measured as if it were cut out.
    live = _live_count(raw)
    z = samples.peek(rows) * (live / samples.n_samples) ** 0.5
    suspect = (z**2).sum(axis=1) > _suspect_size(samples.rank, live)
    rows, z = rows[suspect], z[suspect]
    alone = np.flatnonzero(~_has_company(z, z, itself=True))
    huge = _sizes_without_them(z[alone] @ z[alone].T, live) > GLITCH_SIZE * samples.rank
    rows = np.sort(rows[alone[huge]])
    return rows[~_in_loud_passage(samples, rows)] if len(rows) else rows


def belong_to_sources(samples: WhitenedSamples, glitches: Float64) -> Array:
    """Whether each suspected glitch lies on a source's line after all.

    This second look uses the whitening without the glitches, in which smaller samples stand out.
    """
    return _has_company(glitches, samples.peek(_suspects(samples)), itself=False)


def _suspects(samples: WhitenedSamples) -> Array:
    return samples.farthest(_suspect_size(samples.rank, samples.n_samples), MOST_SUSPECTS)[0]


def _suspect_size(rank: int, n_samples: float) -> float:
    if n_samples < 4 * rank or rank == 1:
        return np.inf
    # No sample can exceed T, which on a short recording is not many times the rank.
    return min(SUSPECT_SIZE * rank, (n_samples + 3 * rank) / 4)


def _live_count(raw: RawSamples) -> float:
    """About how many samples are left without the repeats of one value, if those are most.

    It reads the stored values, since beside a huge glitch all whitened samples look alike.
    """
    for count in LIVE_PROBES:
        values = raw.peek(spread_rows(np.array([0, raw.n_samples]), min(count, raw.n_samples))[0])
        repeats = np.count_nonzero((values == np.median(values, axis=0)).all(axis=1)) - 1
        if 2 * repeats < len(values):
            return raw.n_samples
    return raw.n_samples * (1 - repeats / len(values))


def _in_loud_passage(samples: WhitenedSamples, rows: Array) -> Array:
    """Whether each row is of an ordinary size for its own stretch, or for one beside it."""
    stretches, stretch = np.unique(rows // PASSAGE, return_inverse=True)
    starts = (stretches[:, None] + [-1, 0, 1]).reshape(-1, 1) * PASSAGE
    probes = (starts + spread_rows(np.array([0, PASSAGE]), PASSAGE_PROBES)) % samples.n_samples
    sizes = (samples.peek(probes.ravel()) ** 2).sum(axis=1).reshape(len(stretches), 3, -1)
    middle, upper = np.quantile(sizes, [0.5, 0.8], axis=2).max(axis=2)[:, stretch]
    # A glitch shrinks the whitened size of all else, so only a stretch above the mean is loud.
    return (middle > samples.rank) & ((samples.peek(rows) ** 2).sum(axis=1) < GLITCH_SIZE * upper)


def _has_company(z: Float64, others: Float64, itself: bool) -> Array:
    """Whether more of `others` lie on each sample's line than chance would put there."""
    rank, sizes, other_sizes = z.shape[1], (z**2).sum(axis=1), (others**2).sum(axis=1)
    squared_sines = 1 - (z @ others.T) ** 2 / np.outer(sizes, other_sizes)
    allowed = [(OTHERS_SIZE * rank / each + WOBBLE).clip(max=0.25) for each in (sizes, other_sizes)]
    # The ordinary tail of a source does not vouch for a sample that is far beyond it.
    peers = other_sizes >= np.minimum(sizes / PEER_RATIO, GLITCH_SIZE * rank)[:, None]
    counts = (peers & (squared_sines < np.maximum.outer(*allowed))).sum(axis=1) - itself
    chances = [scipy.special.betainc((rank - 1) / 2, 0.5, each) for each in allowed]
    expected = (peers * np.maximum.outer(*chances)).sum(axis=1) - itself * chances[0]
    return (counts > 0) & (scipy.special.gammainc(counts.clip(1), expected.clip(0)) < COINCIDENCE)


def _sizes_without_them(products: Float64, n_samples: float) -> Float64:
    """|z|^2 under the covariance of the other samples, since a glitch inflates its own."""
    shares, axes = np.linalg.eigh(products / n_samples)
    return n_samples * axes**2 @ (shares / np.maximum(1 - shares, 1e-9))
