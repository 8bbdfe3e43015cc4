"""Marginal negentropy (Cruces, Cichocki and Amari 2004, eq. 19-21 and 34)."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy

from simbec.backends import Axis, Samples
from simbec.basics.arrays import Float64
from simbec.contrasts.histograms import HistogramContrast, gaussian_histogram

# Standard deviations of the smoothing kernels, in knots, from coarse to fine.
BANDWIDTHS = np.array([4.0, 2.0, 1.0])
# Sampling noise can raise an index by about (bins + dimensions) / T. Detail must gain this many
# times as much to count.
DETAIL_THRESHOLD = 6.0
MOST_BIAS = 0.4
GAUSSIAN_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)


@dataclass(frozen=True)
class Negentropy(HistogramContrast):
    """An output's divergence from a Gaussian, in nats. It is the default, and suits any source.

    The index is J(y) = log(2 pi e E[y^2]) / 2 - h(y) (eq. 19), with the density estimated from y
    itself. The estimate is smoothed, so it reads low where the density jumps.

    Notes
    -----
    The estimate is made for u = asinh y, which draws in the tails. With c the histogram of u and p
    = K * c its smoothed density,

        h(y) = -sum(c log p) + E[log cosh u].

    No one kernel K serves: a wide one blurs a binary source, and a narrow one covers a smooth
    source's maximum with ripples. So J is taken with a wide kernel, and the gain g from each
    halving of it counts as g^3 / (g^2 + t^2), where t is what sampling noise could gain.

    The activation is the exact derivative of this estimate, which a line search needs. Since p
    moves with c, one kernel contributes log p + K * (c / p), not log p alone.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> simbec.extract(X, contrast=simbec.contrasts.Negentropy()).n_sources
    2
    """

    name = "negentropy"

    def of_histograms(
        self, histogram: Float64, axis: Axis, samples: Samples
    ) -> tuple[Float64, Float64]:
        estimator = _estimator(axis)
        estimates, derivatives = estimator.at_each_bandwidth(histogram)
        estimates -= estimator.bias[:, 0] @ histogram.T
        derivatives -= estimator.bias

        bins = 1 / (BANDWIDTHS[1:, None] * axis.spacing)
        noise = (DETAIL_THRESHOLD * (bins + samples.rank) / samples.n_samples) ** 2
        gains = estimates[1:] - estimates[:-1]
        trust = gains**2 / (gains**2 + noise)
        slopes = trust * (3 - 2 * trust)
        detail = np.einsum("bi,bik->ik", slopes, derivatives[1:] - derivatives[:-1])
        return estimates[0] + (gains * trust).sum(axis=0), derivatives[0] + detail


def _first_order_bias(gaussian: Float64, estimates: Float64, derivatives: Float64) -> Float64:
    """The correction at each knot that makes an estimate zero and flat at the Gaussian.

    Smoothing costs a flat density more than a peaked one, enough to hide a mildly flat source. The
    correction is bounded, since it says nothing about tails that a Gaussian lacks.
    """
    centred = derivatives - (gaussian * derivatives).sum(axis=-1, keepdims=True)
    bias = MOST_BIAS * np.tanh(centred / MOST_BIAS)
    return bias + (estimates - (gaussian * bias).sum(axis=-1))[..., None]


class _Estimator:
    """The kernels and tables of the estimate, which all outputs on one axis share."""

    def __init__(self, axis: Axis) -> None:
        u = axis.knots
        self.spacing = axis.spacing
        # A quadratic spline through heights f is f + f'' * blur, so that much is taken off.
        blur = axis.spacing**2 / 8
        self.log_cosh = np.log(np.cosh(u)) - blur / np.cosh(u) ** 2
        self.square = np.sinh(u) ** 2 - 2 * blur * np.cosh(2 * u)
        widths, gaps = BANDWIDTHS[:, None] * axis.spacing, u - u[0]
        # The cut keeps subnormal numbers, which are slow, out of the products.
        bells = _bell(gaps, widths) * (gaps < 6.1 * widths)
        self.kernels = np.array([scipy.linalg.toeplitz(bell) for bell in bells])
        gaussian = gaussian_histogram(axis)
        self.bias = _first_order_bias(gaussian, *self.at_each_bandwidth(gaussian))

    def at_each_bandwidth(self, histogram: Float64) -> tuple[Float64, Float64]:
        """J for each bandwidth and output, and its derivative with respect to each bin."""
        # The floors matter only at knots that no sample touches, and for an output of all zeros.
        density = np.maximum(histogram @ self.kernels, 1e-30)
        variance = np.maximum(histogram @ self.square, 1e-3 * self.spacing**2)
        log_density = np.log(density) - self.log_cosh
        entropy = -np.einsum("ik,bik->bi", histogram, log_density)
        derivatives = log_density + (histogram / density) @ self.kernels
        derivatives += self.square / (2 * variance[:, None])
        return GAUSSIAN_ENTROPY + 0.5 * np.log(variance) - entropy, derivatives


_estimator = functools.lru_cache(maxsize=8)(_Estimator)


def _bell(x: Float64, width: Float64 | float) -> Float64:
    return np.exp(-0.5 * (x / width) ** 2) / (width * math.sqrt(2 * math.pi))
