"""Stretches of unbroken time. A break is the number of a sample that follows a join or a pause."""

import functools

import numpy as np

from simbec.basics.arrays import Array

NO_BREAKS: Array = np.empty(0, int)


def segment_edges(breaks: Array, n_samples: int) -> Array:
    """Each segment's first sample, and then `n_samples`. Breaks outside the samples are ignored."""
    inside = breaks[(breaks > 0) & (breaks < n_samples)]
    return np.concatenate([[0], np.unique(inside) if len(inside) else inside, [n_samples]])


def usual_length(breaks: Array, n_samples: int) -> int:
    """Three quarters of the samples lie in segments that are at least this long."""
    lengths = np.sort(np.diff(segment_edges(breaks, n_samples)))
    return int(lengths[lengths.cumsum().searchsorted(n_samples // 4)])


def cut_to_length(edges: Array, longest: int) -> Array:
    """Add edges that cut each segment longer than `longest` into equal parts."""
    lengths = np.diff(edges)
    counts = -(-lengths // longest)
    segment = np.arange(len(counts)).repeat(counts)
    part = np.arange(len(segment)) - (counts.cumsum() - counts)[segment]
    return np.r_[edges[segment] + part * lengths[segment] // counts[segment], edges[-1]]


def even_edges(n_samples: int, n_blocks: int) -> Array:
    return np.arange(n_blocks + 1) * n_samples // n_blocks


def block_edges(n_samples: int, n_blocks: int, breaks: Array) -> Array:
    """Nearly even blocks that end at the breaks. Segments shorter than a block share one."""
    edges = even_edges(n_samples, n_blocks)
    if len(breaks) and n_blocks > 1:
        nearest = np.rint(breaks * (n_blocks / n_samples)).astype(int).clip(1, n_blocks - 1)
        # Of the breaks that ask for one edge, the nearest comes last and so gets it.
        order = np.argsort(-abs(breaks - edges[nearest]))
        edges[nearest[order]] = breaks[order]
    return edges


def spread_rows(edges: Array, count: int) -> Array:
    """Choose `count` rows of each stretch, in order and at uneven steps that alias no period."""
    return edges[:-1, None] + ((edges[1:] - edges[:-1])[:, None] * _fractions(count)).astype(int)


@functools.lru_cache(maxsize=16)
def _fractions(count: int) -> Array:
    jitter = (np.arange(count) ** 2 * (5**0.5 - 1) / 2) % 1
    return (np.arange(count) + jitter) / count


def breaks_without(breaks: Array, dropped: Array, n_samples: int) -> Array:
    """The breaks among the samples that are left, where each dropped run makes one more."""
    if not (len(breaks) or len(dropped)):
        return NO_BREAKS
    rows = np.r_[breaks, dropped]
    return segment_edges(rows - np.searchsorted(dropped, rows), n_samples - len(dropped))[1:-1]


def unbroken_runs(most: int, length: int, breaks: Array, n_samples: int) -> Array:
    """Runs x `length` rows, for up to `most` runs that are evenly spread and cross no break."""
    wanted = even_edges(n_samples, max(1, min(most, n_samples // length)))[:-1]
    return np.add.outer(unbroken_starts(wanted, length, breaks, n_samples), np.arange(length))


def unbroken_starts(wanted: Array, length: int, breaks: Array, n_samples: int) -> Array:
    """Move each start back until its run of `length` crosses no break, or drop it if none fits."""
    edges = segment_edges(breaks, n_samples)
    segment = np.searchsorted(edges, wanted, "right") - 1
    starts = np.minimum(wanted, edges[segment + 1] - length)
    return np.unique(starts[starts >= edges[segment]])
