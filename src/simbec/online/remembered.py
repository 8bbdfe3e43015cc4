"""A block of samples that a contrast sees together with the blocks before it."""

from collections.abc import Hashable
from typing import Any

from simbec.arrays import Float64
from simbec.backends import Activation, Averages, Axis, Samples

# Histograms can be averaged only on one axis, so what sets the axis must not follow the block.
REACH = 100.0


class Remembered:
    """What shapes an activation is a running average; the gradient comes from the new block alone.

    One short block says little about a density, or even about the sign of a cumulant.
    """

    def __init__(
        self, block: Samples, past: dict[Hashable, Float64], share: float, n_samples: int
    ) -> None:
        self.block = block
        self.past = past
        self.present: dict[Hashable, Float64] = {}
        self.share = share
        self.n_samples = n_samples
        self.reach = REACH

    def __getattr__(self, name: str) -> Any:
        return getattr(self.block, name)

    def moments(self, filters: Float64, order: int) -> Float64:
        return self._blend(order, self.block.moments(filters, order))

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        return self._blend(axis, self.block.histograms(filters, axis))

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        averages = self.block.averages(filters, activation, paired)
        return averages._replace(value=self._blend("value", averages.value))

    def _blend(self, key: Hashable, new: Float64) -> Float64:
        old = self.past.get(key, new)
        self.present[key] = old + self.share * (new - old)
        return self.present[key]
