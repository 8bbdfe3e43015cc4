"""Contrasts that read an output through its histogram. Their activations are tables."""

from abc import abstractmethod

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Axis, Samples, Table
from simbec.contrasts.base import Contrast, Evaluation

# The knots of a density estimate are this far apart times T^(-1/5), the usual rate for a kernel.
SPACING = 0.4
# Room for the splines of the outermost samples.
SPARE_KNOTS = 2
# Where functions that are known in advance are tabulated. It reaches past |y| = 10,000.
FINE_AXIS = Axis(0.02, 1001)


class HistogramContrast(Contrast):
    """Any function of the shares of an output's samples on the knots of an axis."""

    def axis(self, samples: Samples) -> Axis:
        return density_axis(samples)

    @abstractmethod
    def of_shares(self, shares: Float64, axis: Axis, samples: Samples) -> tuple[Float64, Float64]:
        """Each output's index, and its derivative with respect to each of the output's shares."""

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        axis = self.axis(samples)
        return self.of_shares(samples.histograms(filters, axis), axis, samples)[0]

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        axis = self.axis(samples)
        index, heights = self.of_shares(samples.histograms(filters, axis), axis, samples)
        return Evaluation.of(index, samples.averages(filters, Table(axis, heights), paired))


def density_axis(samples: Samples) -> Axis:
    return Axis.covering(samples.reach, SPACING * samples.n_samples**-0.2, SPARE_KNOTS)


def fine_axis(samples: Samples) -> Axis:
    """The middle of `FINE_AXIS`, as far as these samples can reach."""
    needed = Axis.covering(samples.reach, FINE_AXIS.spacing, SPARE_KNOTS)
    return needed if needed.size < FINE_AXIS.size else FINE_AXIS


def cropped(heights: Float64, axis: Axis) -> Float64:
    """The part of a table on `FINE_AXIS` that lies on `axis`."""
    margin = (FINE_AXIS.size - axis.size) // 2
    return heights[..., margin : margin + axis.size]


def spline_heights(values: Float64) -> Float64:
    """The heights whose spline passes through these values at the knots, to fourth order."""
    heights = values.copy()
    heights[..., 1:-1] -= np.diff(values, 2) / 8
    return heights
