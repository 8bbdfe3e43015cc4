"""Choosing the sensors that extract one source best, without the true source.

This is the question that Vrins, Archambeau and Verleysen leave open.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from simbec import options
from simbec.arrays import Array, Float64
from simbec.extraction import ConvergenceWarning, extract
from simbec.quality.estimation import CEILING_DB
from simbec.quality.figures import Quality
from simbec.result import Extraction

# It lets channels that repeat each other be dropped at no loss.
RIDGE = 1e-9
# A sensor must remove at least this much interference to be worth having.
SMALLEST_GAIN = 1e-7
MOST_ROUNDS = 4


class SensorChoice(NamedTuple):
    channels: Array
    """The chosen channels' numbers, in their original order."""
    names: tuple[str, ...] | None
    ranking: Array
    """All channels that vary, the most needed first."""
    sinr_db: Float64
    """At [n - 1], the quality to expect from the first n of the ranking."""


def choose_sensors(
    X: Any, result: Extraction, source: int, count: int | None = None
) -> SensorChoice:
    """The best `count` channels of X for one source of `result`; by default, the best number too.

    Leaving a sensor out costs what it told about the source, which the covariance gives. It gains
    the sampling error of one dimension, which the source's quality gives. The least useful sensor
    goes first, and the best number is where cost overtakes gain. The source is then extracted from
    those alone, which makes it a better guide, and the choice is made again.
    """
    if not isinstance(result, Extraction):
        raise TypeError(f"result must come from simbec.extract; got {type(result).__name__}.")
    if np.ndim(source):
        raise TypeError(f"source must be the number of one source; got {source!r}.")
    (source,) = result._numbers(source)
    with result._prepared(X) as prepared:
        covariance, rows = prepared.scatter.covariance, prepared.recording.rows
    ranking = np.flatnonzero(covariance.diagonal() > 0)
    if count is not None and options.positive_integer("count", count) > len(ranking):
        raise ValueError(f"count={count} is more than the {len(ranking)} channels that vary.")

    data = result._channels(X)
    data = data if rows is None else data[rows]
    weights, sinr_db = result.filters[source], np.empty(len(ranking))
    fit, size = _Fit(result.quality.take([source]), result.rank), len(ranking)
    for _ in range(MOST_ROUNDS):
        ranking[:size], sinr_db[:size], best = _rank(covariance, ranking[:size], weights, fit)
        size, before = max(best, count or 1), size
        if size == before:
            break
        kept = ranking[:size]
        start = _nearest_filter(covariance, kept, weights)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            refit = extract(data[:, kept], 1, init=[start])
        weights = np.zeros(len(weights))
        weights[kept], fit = refit.filters[0], _Fit(refit.quality, refit.rank)

    channels = np.sort(ranking[: count or size])
    names = result.channel_names and tuple(result.channel_names[number] for number in channels)
    return SensorChoice(channels, names, ranking, sinr_db)


class _Fit(NamedTuple):
    quality: Quality
    rank: int


def _standardised(covariance: Float64, channels: Array, weights: Float64) -> tuple[Float64, ...]:
    """The channels' correlations with each other and with the output, and their deviations."""
    deviations, cross = np.sqrt(covariance.diagonal()[channels]), covariance @ weights
    correlation = covariance[np.ix_(channels, channels)] / np.outer(deviations, deviations)
    target = cross[channels] / deviations / np.sqrt(cross @ weights)
    return correlation + RIDGE * np.eye(len(channels)), target, deviations


def _nearest_filter(covariance: Float64, channels: Array, weights: Float64) -> Float64:
    correlation, target, deviations = _standardised(covariance, channels, weights)
    return np.linalg.solve(correlation, target) / deviations


def _rank(
    covariance: Float64, channels: Array, weights: Float64, fit: _Fit
) -> tuple[Array, Float64, int]:
    """These channels by need, the quality to expect from each prefix, and the best length."""
    order, lost = _eliminate(*_standardised(covariance, channels, weights)[:2])
    each = fit.quality.sampling[0] / max(1, fit.rank - 1)
    sizes = np.arange(1, len(channels) + 1)
    # The fitted filter's own error looks like information, by `each` for every dimension.
    ratios = lost / np.maximum(1 - lost, 1e-9) - each * (fit.rank - sizes).clip(0)
    best = 1 + int(np.argmin(ratios + (each + SMALLEST_GAIN) * sizes))
    others = each * (sizes.clip(max=fit.rank) - 1) + np.nan_to_num(fit.quality.noise[0])
    expected = np.maximum(ratios.clip(0) + others, 10 ** (-CEILING_DB / 10))
    return channels[order], -10 * np.log10(expected), best


def _eliminate(correlation: Float64, target: Float64) -> tuple[Array, Float64]:
    """Backward elimination: the ranking, and the share of the target that each prefix misses."""
    precision = np.linalg.inv(correlation)
    weights, kept = precision @ target, np.ones(len(target), bool)
    order, costs = [], []
    for _ in target:
        cost = np.divide(weights**2, precision.diagonal(), np.full(len(kept), np.inf), where=kept)
        worst = int(cost.argmin())
        order.append(worst)
        costs.append(cost[worst])
        share = precision[worst] / precision[worst, worst]
        weights -= weights[worst] * share
        precision -= np.outer(precision[worst], share)
        kept[worst] = False
    return np.array(order[::-1]), np.cumsum([0, *costs[:-1]])[::-1]
