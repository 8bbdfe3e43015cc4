"""Choosing the sensors that extract one source best, without the true source.

This is the question that Vrins, Archambeau and Verleysen leave open.
"""

from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.inputs import options
from simbec.preparing.whitening import live_correlation
from simbec.quality.noise import sensor_noise
from simbec.quality.tuning import CEILING_DB
from simbec.results.result import Extraction

# This ridge lets channels that repeat each other be dropped at no loss.
RIDGE = 1e-9
# A sensor must remove at least this much interference to be worth having.
SMALLEST_GAIN = 1e-7
# A floor is taken for noise up to this many times the most that the quality allows.
FLOOR_SLACK = 2


class SensorChoice(NamedTuple):
    """The channels that `choose_sensors` chose, and how it ranked them all.

    Attributes
    ----------
    channels : ndarray
        The numbers of the chosen channels, from 0 and in their original order.
    names : tuple of str or None
        The names of the chosen channels, if the channels have names.
    ranking : ndarray
        The numbers of all the channels that vary, the most needed first.
    sinr_db : ndarray
        Entry n - 1 is the SINR to expect, in dB, from the first n channels of the ranking.
    """

    channels: Array
    names: tuple[str, ...] | None
    ranking: Array
    sinr_db: Float64


def choose_sensors(
    X: Any, result: Extraction, source: int, count: int | None = None
) -> SensorChoice:
    """Choose the channels that would extract one source best, without the true source.

    Leaving a sensor out loses what it told about the source, which the covariance gives. It saves
    the sampling error of one dimension, which the source's quality gives. The least useful sensor
    goes first, and the best number is where the loss overtakes the saving.

    Parameters
    ----------
    X : array, DataFrame, Raw or Epochs
        The recording that was fitted, samples x channels.
    result : Extraction
        The fit that holds the source.
    source : int
        The number of the source, from 0.
    count : int, optional
        How many channels to choose. By default it is the best number.

    Returns
    -------
    SensorChoice
        The chosen channels, a ranking of all of them, and the quality to expect.

    Raises
    ------
    ValueError
        If there is no such source, or `count` exceeds the channels that vary.
    TypeError
        If `result` is not an Extraction, or `source` is not one integer.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> result = simbec.extract(X)
    >>> choice = simbec.choose_sensors(X, result, source=0, count=5)
    >>> X[:, choice.channels].shape
    (20000, 5)
    """
    if not isinstance(result, Extraction):
        raise TypeError(f"result must come from simbec.extract; got {type(result).__name__}.")
    if np.ndim(source):
        raise TypeError(f"source must be the number of one source; got {source!r}.")
    (source,) = result._numbers(source)
    with result._prepared(X) as prepared:
        covariance, n_samples = prepared.scatter.covariance, prepared.usable.n_samples
    live, deviations, correlation = live_correlation(covariance)
    if count is not None and options.positive_integer("count", count) > len(live):
        raise ValueError(f"count={count} is more than the {len(live)} channels that vary.")

    weights, sizes = result.filters[source], np.arange(1, len(live) + 1)
    each = result.quality.sampling[source] / max(1, result.rank - 1)
    cross, floor = covariance @ weights, sensor_noise(covariance, n_samples, result._method["rank"])
    # A floor that the source's own shape rules out is made of other sources.
    share = floor.variances @ weights**2 / (cross @ weights) if floor else np.inf
    noise = (
        floor.variances
        if floor and share < FLOOR_SLACK * result.quality.most_noise[source]
        else None
    )
    if noise is None or noise @ weights**2 >= cross @ weights:
        # The output's own error looks like information, by `each` for every dimension.
        illusion = each * (result.rank - sizes).clip(0)
    else:
        # Without the noise that it lets in, the output is a much better guide to its source.
        cross, illusion = cross - noise * weights, np.zeros(len(live))

    order, missed = _eliminate(correlation, cross[live] / deviations / np.sqrt(cross @ weights))
    ratios = missed / np.maximum(1 - missed, 1e-9) - illusion
    count = count or 1 + int(np.argmin(ratios + (each + SMALLEST_GAIN) * sizes))
    expected = ratios.clip(0) + each * (sizes.clip(max=result.rank) - 1) + 10 ** (-CEILING_DB / 10)

    channels = np.sort(live[order[:count]])
    names = result.channel_names and tuple(result.channel_names[number] for number in channels)
    return SensorChoice(channels, names, live[order], -10 * np.log10(expected))


def _eliminate(correlation: Float64, target: Float64) -> tuple[Array, Float64]:
    """Backward elimination: the ranking, and the share of the target that each prefix misses."""
    precision = np.linalg.inv(correlation + RIDGE * np.eye(len(target)))
    weights, kept = precision @ target, np.ones(len(target), bool)
    order, costs = [], [1 - weights @ target]
    for _ in target:
        cost = np.divide(weights**2, precision.diagonal(), np.full(len(kept), np.inf), where=kept)
        worst = int(cost.argmin())
        order.append(worst)
        costs.append(cost[worst])
        share = precision[worst] / precision[worst, worst]
        weights -= weights[worst] * share
        precision -= np.outer(precision[worst], share)
        kept[worst] = False
    return np.array(order[::-1]), np.cumsum(costs[:-1])[::-1]
