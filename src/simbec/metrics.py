"""How well sources were recovered, when the true ones are known."""

from typing import Any

import numpy as np

from simbec.basics.arrays import Float64
from simbec.basics.pairing import Matching, pair_up
from simbec.inputs.matrices import as_outputs, finite_matrix


def match(true: Any, estimated: Any) -> Matching:
    """Pair the columns of two samples x sources arrays, for the largest summed |correlation|.

    If one array has more columns, those left over get no pair.
    """
    true, estimated = _standardised("true", true), _standardised("estimated", estimated)
    if len(true) != len(estimated):
        raise ValueError(
            f"true has shape {true.shape} and estimated has {estimated.shape};"
            " both must be (samples, sources), with the same samples."
        )
    return pair_up(true.T @ estimated)


def interference_ratio(true: Any, estimated: Any) -> Float64:
    """For each pair of `match`, the power of all else over that of the source: (1 - c^2) / c^2.

    -10 log10 of it is the signal-to-interference ratio in dB.
    """
    squared = match(true, estimated).correlation ** 2
    with np.errstate(divide="ignore"):
        return (1 - squared) / squared


def amari_index(filters: Any, patterns: Any) -> float:
    """How far G = filters @ patterns is from a scaled permutation: 0 if it is one, and at most 1.

    Each row and column of |G| scores (sum / largest - 1) / (length - 1), and the index is the mean
    score. With fewer filters than true sources, only the rows count. `patterns` is the true mixing
    matrix, channels x sources.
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
