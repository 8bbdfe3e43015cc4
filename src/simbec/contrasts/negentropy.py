"""Marginal negentropy (Cruces, Cichocki and Amari 2004, eq. 19-21 and 34)."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Axis, Samples, Table
from simbec.contrasts.base import Contrast, Evaluation

# The knots are this far apart times T^(-1/5), the usual rate for a kernel density.
SPACING = 0.4
# Room for the spline and for the smoothing, so that no output's density touches the next one's.
SPARE_KNOTS = 4
SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
GAUSSIAN_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)


@dataclass(frozen=True)
class Negentropy(Contrast):
    """J(y) = log(2 pi e E[y^2]) / 2 - h(y), in nats, with the density estimated from y itself.

    The estimate is made for u = asinh y, where one bandwidth suits both the bulk and the tails.
    With c the shares of the samples on the knots and p = K * c their smoothed density,

        h(y) = -sum(c log p) + E[log cosh u].

    The activation is the exact derivative of this estimate, which a line search needs. Since p
    moves with c, that is log p + K * (c / p), not log p alone.
    """

    @property
    def name(self) -> str:
        return "negentropy"

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return _index_and_activation(samples, filters)[0]

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        index, table = _index_and_activation(samples, filters)
        return Evaluation.of(index, samples.averages(filters, table, paired))


def _index_and_activation(samples: Samples, filters: Float64) -> tuple[Float64, Table]:
    axis = Axis.covering(samples.reach, SPACING * samples.n_samples**-0.2, SPARE_KNOTS)
    log_cosh, square = _knot_values(axis)
    shares = samples.histograms(filters, axis)
    # The floors matter only at knots that no sample touches, and for an output of all zeros.
    smoothed = np.maximum(_smooth(shares), 1e-30)
    variance = np.maximum(shares @ square, 1e-3 * axis.spacing**2)
    log_density = np.log(smoothed / axis.spacing) - log_cosh
    index = GAUSSIAN_ENTROPY + 0.5 * np.log(variance) + (shares * log_density).sum(axis=1)
    heights = log_density + _smooth(shares / smoothed) + square / (2 * variance[:, None])
    return index, Table(axis, heights)


def _smooth(rows: Float64) -> Float64:
    return np.convolve(rows.ravel(), SMOOTHING, "same").reshape(rows.shape)


@functools.lru_cache(maxsize=16)
def _knot_values(axis: Axis) -> tuple[Float64, Float64]:
    """Heights whose splines are log cosh u and y^2.

    A quadratic spline through heights f is f + f'' spacing^2 / 8, so that much is taken off.
    """
    u, blur = axis.knots, axis.spacing**2 / 8
    log_cosh = np.log(np.cosh(u)) - blur / np.cosh(u) ** 2
    return log_cosh, np.sinh(u) ** 2 - 2 * blur * np.cosh(2 * u)
