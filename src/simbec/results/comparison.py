"""Matching the sources of two results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simbec import metrics
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.pairing import pair_up
from simbec.results.result import Extraction

# Patterns with at least this cosine are of one kind.
ALIKE = 0.9


class Pairs(NamedTuple):
    """The pairs that `match_sources` found, in the order of the first result's sources.

    Attributes
    ----------
    first : ndarray
        The number of each pair's source in the first result.
    second : ndarray
        The number of its partner in the second result.
    similarity : ndarray
        The absolute correlation or cosine of each pair, from 0 to 1.
    sign : ndarray
        1 or -1: what to multiply the second source by so that it agrees with the first.
    """

    first: Array
    second: Array
    similarity: Float64
    sign: Float64


def match_sources(first: Extraction, second: Extraction, X: Any = None) -> Pairs:
    """Pair the sources of two results one to one, for the largest summed similarity.

    Parameters
    ----------
    first, second : Extraction
        The two results. If one has more sources, those left over get no pair.
    X : array, DataFrame, Raw or Epochs, optional
        With a recording, the similarity is the correlation of the sources in it. Without, it is the
        cosine of their patterns on the channels that they share, so the results may come from
        different recordings.

    Returns
    -------
    Pairs
        The numbers, the similarity and the relative sign of each pair.

    Raises
    ------
    ValueError
        If the channels of the two results cannot be matched.
    TypeError
        If either is not an Extraction.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> pairs = simbec.match_sources(simbec.extract(X[:9000], 2), simbec.extract(X[9000:], 2))
    >>> pairs.similarity > 0.99
    array([ True,  True])
    """
    if not (isinstance(first, Extraction) and isinstance(second, Extraction)):
        raise TypeError("Both results must come from simbec.extract.")
    if not (first.n_sources and second.n_sources):
        return Pairs(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))
    if X is not None:
        one, other = to_numpy(first.transform(X)), to_numpy(second.transform(X))
        complete = np.isfinite(one).all(axis=1) & np.isfinite(other).all(axis=1)
        return Pairs(*metrics.match(one[complete], other[complete]))

    return Pairs(*pair_up(_cosines(first, second)))


def kinds_of_sources(results: Sequence[Extraction]) -> list[Array]:
    """For each result, a number for each source, which sources with alike patterns share.

    A source is compared with the first of each kind, so likeness cannot creep along a chain.
    """
    kinds: list[Array] = []
    founders: list[tuple[Extraction, Array]] = []
    for result in results:
        rows = [np.empty((0, result.n_sources))]
        for earlier, numbers in founders:
            try:
                rows.append(_cosines(earlier, result)[numbers])
            except ValueError:
                # They have no channels in common.
                rows.append(np.zeros((len(numbers), result.n_sources)))
        cosines, own = np.vstack(rows), np.full(result.n_sources, -1)
        if cosines.size:
            pairs = pair_up(cosines * (abs(cosines) >= ALIKE))
            own[pairs.estimated[pairs.correlation > 0]] = pairs.true[pairs.correlation > 0]
        if len(new := np.flatnonzero(own < 0)):
            own[new] = len(cosines) + np.arange(len(new))
            founders.append((result, new))
        kinds.append(own)
    return kinds


def _cosines(first: Extraction, second: Extraction) -> Float64:
    here, there = _shared_channels(first, second)
    # One scale for both keeps the channels' units out, and leaves the patterns comparable.
    scale = np.sqrt(first.deviation[here] * second.deviation[there])[:, None]
    scale = np.where(scale > 0, scale, np.inf)
    one, other = first.patterns[here] / scale, second.patterns[there] / scale
    sizes = np.outer(np.linalg.norm(one, axis=0), np.linalg.norm(other, axis=0))
    return one.T @ other / sizes.clip(1e-300)


def _shared_channels(first: Extraction, second: Extraction) -> tuple[Array, Array]:
    names, others = first.channel_names, second.channel_names
    if names and others and names != others:
        _, here, there = np.intersect1d(names, others, return_indices=True)
        if len(here) < 2:
            raise ValueError("The two results have fewer than two channel names in common.")
        return here, there
    if len(first.mean) != len(second.mean):
        raise ValueError(
            f"The results have {len(first.mean)} and {len(second.mean)} channels, and no names to"
            " match them by."
        )
    return np.arange(len(first.mean)), np.arange(len(first.mean))
