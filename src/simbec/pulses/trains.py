"""A train of pulses while it is being sought, and how two trains relate."""

from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64


class Train(NamedTuple):
    times: Array
    weights: Float64
    """How much each pulse counts towards the train's filter."""
    shifts: Float64
    """How far each pulse lies after its sample."""
    chances: Float64
    """The chance that each is a true pulse."""
    expected: float = 0.0
    """The expected number of true pulses, including those too doubtful to be among these."""
    evidence: float = 0.0
    """The log of the odds of this train against none. It is zero for a mere guess."""

    @classmethod
    def at(cls, times: Array, weights: Float64 | None = None) -> "Train":
        ones = np.ones(len(times))
        return cls(times, ones if weights is None else weights, 0 * ones, ones)

    def accuracy(self, missed: float = 0) -> float:
        """The expected F1, given that at least this many pulses were `missed`."""
        found = self.chances.sum()
        total = len(self.times) + max(self.expected, found + missed)
        return float(2 * found / total) if len(self.times) else np.nan

    def take(self, which: Array) -> "Train":
        times, weights, shifts, chances, expected, evidence = self
        return Train(
            times[which], weights[which], shifts[which], chances[which], expected, evidence
        )

    def moved(self, by: int, n_samples: int) -> "Train":
        times = self.times + by
        return self._replace(times=times).take((times >= 0) & (times < n_samples))

    def joined(self, other: "Train", apart: float) -> "Train":
        """With those of the other's pulses that lie this far from all of its own."""
        other = other.take(distances(other.times, self.times) > apart)
        times, weights, shifts, chances = map(np.append, self[:4], other[:4])
        sums = self.expected + other.chances.sum(), self.evidence + other.evidence
        return Train(times, weights, shifts, chances, *sums).take(times.argsort())

    @property
    def interval(self) -> float:
        return float(np.median(np.diff(self.times)))

    @property
    def unsteadiness(self) -> float:
        """The upper quartile of the change from one interval to the next, as a share."""
        return float(np.quantile(abs(np.diff(np.log(np.diff(self.times)))), 0.75))


NO_TRAIN = Train.at(np.empty(0, int))


def distances(times: Array, others: Array) -> Array:
    """From each time to the nearest of the others, which are in order."""
    after = others.searchsorted(times).clip(0, len(others) - 1)
    return np.minimum(abs(others[after] - times), abs(others[(after - 1).clip(0)] - times))


def shared_pulses(first: Array, second: Array, reach: int, tolerance: int) -> float:
    """The share of the first train that the second has too, at the best shift within `reach`."""
    low = second.searchsorted(first - reach)
    counts = second.searchsorted(first + reach, "right") - low
    owners = np.arange(len(first)).repeat(counts)
    partners = np.arange(len(owners)) - (counts.cumsum() - counts - low)[owners]
    lags = np.bincount(second[partners] - first[owners] + reach, minlength=1)
    return np.convolve(lags, np.ones(2 * tolerance + 1)).max() / len(first)


def missed_beats(train: Train, present: Array) -> float:
    """How many steady beats would fill the train's holes, where samples are `present`."""
    edges = np.r_[0, train.times, len(present)]
    spans = np.diff(np.append(0, present.cumsum())[edges]) / train.interval
    # The rate wanders, so an interval must be well over the usual one to have lost a beat.
    inner, ends = spans[1:-1], spans[[0, -1]]
    return float((inner[inner > 1.7] - 1).sum() + (ends[ends > 1.3] - 0.5).sum())
