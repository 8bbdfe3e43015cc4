"""Contrasts that read an output through its histogram. Their activations are tables."""

from abc import abstractmethod

import numpy as np

from simbec.backends import Axis, Samples, Table
from simbec.basics.arrays import Array, Float64
from simbec.contrasts.base import Contrast, Evaluation

# The knots of a density estimate are this far apart times T^(-1/5), the usual rate for a kernel.
SPACING = 0.4
# Room for the splines of the outermost samples.
SPARE_KNOTS = 2
GAUSSIAN_REACH = 5.5
# Where functions that are known in advance are tabulated. It reaches past |y| = 10,000.
FINE_AXIS = Axis(0.02, 1001)


class HistogramContrast(Contrast):
    """Any function of an output's histogram, which holds the share of its samples at each knot."""

    def axis(self, samples: Samples) -> Axis:
        return density_axis(samples)

    @abstractmethod
    def of_histograms(
        self, histogram: Float64, axis: Axis, samples: Samples
    ) -> tuple[Float64, Float64]:
        """Each output's index, and its derivative with respect to each bin of its histogram."""

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        axis = self.axis(samples)
        return self.of_histograms(samples.histograms(filters, axis), axis, samples)[0]

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        axis = self.axis(samples)
        index, heights = self.of_histograms(samples.histograms(filters, axis), axis, samples)
        return Evaluation.of(index, samples.averages(filters, Table(axis, heights), paired))


def reach(samples: Samples) -> float:
    """An axis must hold the outputs, and also the Gaussian that they are compared with."""
    return max(samples.reach, GAUSSIAN_REACH)


def density_axis(samples: Samples) -> Axis:
    return Axis.covering(reach(samples), SPACING * samples.n_samples**-0.2, SPARE_KNOTS)


def fine_axis(samples: Samples) -> Axis:
    """The middle of `FINE_AXIS`, as far as these samples can reach."""
    needed = Axis.covering(samples.reach, FINE_AXIS.spacing, SPARE_KNOTS)
    return needed if needed.size < FINE_AXIS.size else FINE_AXIS


def cropped(heights: Float64, axis: Axis) -> Float64:
    """The part of a table on `FINE_AXIS` that lies on `axis`."""
    margin = (FINE_AXIS.size - axis.size) // 2
    return heights[..., margin : margin + axis.size]


def spline_histograms(masses: Float64, asinh_values: Float64, axis: Axis) -> Float64:
    """What `Samples.histograms` would give for outputs with these masses at these asinh y."""
    last = axis.size // 2 - 1
    rows, columns = np.nonzero(masses)
    position = (asinh_values[rows, columns] / axis.spacing).clip(-last, last) + axis.size // 2
    offset = position - position.round()
    splines = np.array([(0.5 - offset) ** 2 / 2, 0.75 - offset**2, (0.5 + offset) ** 2 / 2])
    knots = np.add.outer([-1, 0, 1], rows * axis.size + position.round().astype(int))
    weights = (masses[rows, columns] * splines).ravel()
    histogram: Array = np.bincount(knots.ravel(), weights, len(masses) * axis.size)
    return histogram.reshape(len(masses), -1)


def gaussian_histogram(axis: Axis) -> Float64:
    """What `Samples.histograms` would give for one standard Gaussian output."""
    histogram = np.exp(-(np.sinh(axis.knots[None]) ** 2) / 2) * np.cosh(axis.knots)
    histogram[:, 1:-1] += np.diff(histogram, 2) / 8
    return histogram / histogram.sum()


def spline_heights(values: Float64) -> Float64:
    """The heights whose spline passes through these values at the knots, to fourth order."""
    heights = values.copy()
    heights[..., 1:-1] -= np.diff(values, 2) / 8
    return heights
