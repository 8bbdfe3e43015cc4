"""How well sources were recovered, when the true ones are known."""

from typing import Any

import numpy as np

from simbec.basics.arrays import Float64
from simbec.basics.pairing import Matching, pair_up
from simbec.inputs.matrices import as_outputs, finite_matrix

__all__ = ["amari_index", "interference_ratio", "match"]


def match(true: Any, estimated: Any) -> Matching:
    """Pair true sources with estimates, one to one, for the largest summed absolute correlation.

    Parameters
    ----------
    true, estimated : array
        Samples x sources, at any scale. If one has more columns, those left over get no pair.

    Returns
    -------
    Matching
        The columns, the correlation and the relative sign of each pair.

    Raises
    ------
    ValueError
        If the arrays differ in length, or a column is constant or not finite.

    Examples
    --------
    >>> import simbec
    >>> true = simbec.datasets.mixture(["spikes", "sine"]).sources
    >>> pairs = simbec.metrics.match(true, -true[:, ::-1])
    >>> pairs.estimated, pairs.sign
    (array([1, 0]), array([-1., -1.]))
    """
    true, estimated = _standardised("true", true), _standardised("estimated", estimated)
    if len(true) != len(estimated):
        raise ValueError(
            f"true has shape {true.shape} and estimated has {estimated.shape};"
            " both must be (samples, sources), with the same samples."
        )
    return pair_up(true.T @ estimated)


def interference_ratio(true: Any, estimated: Any) -> Float64:
    """Give the power of all else in each estimate, over that of its true source.

    With c the correlation of a pair that `match` finds, it is (1 - c^2) / c^2.

    Parameters
    ----------
    true, estimated : array
        Samples x sources, as for `match`.

    Returns
    -------
    ndarray
        One ratio a pair, in the order of the true sources. -10 log10 of it is the
        signal-to-interference ratio in dB.

    Examples
    --------
    >>> import simbec
    >>> true = simbec.datasets.mixture(["spikes", "sine"]).sources
    >>> simbec.metrics.interference_ratio(true, true + 0.1 * true[:, ::-1]).round(2)
    array([0.01, 0.01])
    """
    squared = match(true, estimated).correlation ** 2
    with np.errstate(divide="ignore"):
        return (1 - squared) / squared


def amari_index(filters: Any, patterns: Any) -> float:
    """Measure how far `G = filters @ patterns` is from a scaled permutation.

    Each row and column of |G| scores (sum / largest - 1) / (length - 1), and the index is the mean
    score. With fewer filters than true sources, only the rows count.

    Parameters
    ----------
    filters : array
        The estimated filters, P x channels.
    patterns : array
        The true mixing matrix, channels x sources, with at least P sources.

    Returns
    -------
    float
        The index, from 0 for a perfect separation to at most 1.

    Raises
    ------
    ValueError
        If the shapes disagree, or a row or column that counts is all zeros.

    Examples
    --------
    >>> import numpy as np, simbec
    >>> simbec.metrics.amari_index([[1, 0.5], [0, 1]], np.eye(2))
    0.25
    """
    filters, patterns = finite_matrix("filters", filters), finite_matrix("patterns", patterns)
    if filters.shape[1] != len(patterns) or len(filters) > patterns.shape[1]:
        raise ValueError(
            f"filters has shape {filters.shape} and patterns has {patterns.shape};"
            " expected (P, channels) and (channels, at least P)."
        )
    gains = abs(filters @ patterns)
    lines = np.vstack([gains, gains.T]) if len(gains) == len(gains.T) else gains
    if not lines.any(axis=1).all():
        raise ValueError("filters @ patterns has a row or a column of zeros.")
    scores = lines.sum(axis=1) / lines.max(axis=1) - 1
    return float(scores.mean() / max(1, lines.shape[1] - 1))


def _standardised(name: str, value: Any) -> Float64:
    columns = as_outputs(name, value)
    centred = columns - columns.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)
