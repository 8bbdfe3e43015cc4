"""Samples seen through a linear map, with no copy of them."""

from simbec.arrays import Array, Float64
from simbec.backends.base import Averages, Samples
from simbec.backends.forms import Activation, Axis


class Mapped:
    """The samples matrix @ x, for the passes that a climb makes: the map goes into the filters."""

    def __init__(self, inner: Samples, matrix: Float64, reach: float) -> None:
        self.inner, self.matrix, self.reach = inner, matrix, reach
        self.n_samples, self.rank, self.breaks = inner.n_samples, len(matrix), inner.breaks

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        return self._back(self.inner.averages(filters @ self.matrix, activation, paired))

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        averages, linear = self.inner.block_averages(filters @ self.matrix, activation, edges)
        return self._back(averages), linear @ self.matrix.T

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        return self.inner.block_regressions(signal, edges) @ self.matrix.T

    def moments(self, filters: Float64, order: int) -> Float64:
        return self.inner.moments(filters @ self.matrix, order)

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        return self.inner.histograms(filters @ self.matrix, axis)

    def _back(self, averages: Averages) -> Averages:
        return averages._replace(correlation=averages.correlation @ self.matrix.T)
