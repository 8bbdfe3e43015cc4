"""Criteria for sources of known density (Cruces, Cichocki and Amari 2004, section VI)."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from simbec.backends import Axis, Samples
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.contrasts.base import Contrast
from simbec.contrasts.histograms import (
    FINE_AXIS,
    HistogramContrast,
    cropped,
    fine_axis,
    spline_heights,
    spline_histograms,
)
from simbec.contrasts.negentropy import GAUSSIAN_ENTROPY, Negentropy

# The width of the kernel that smooths histograms, in knots.
KERNEL_WIDTH = 1.5
# This share of the kernel is very wide, so that a few stray samples cannot decide a divergence.
WIDE_SHARE = 1e-3
SMALLEST_NEGENTROPY = 1e-4

KNOTS = FINE_AXIS.knots
EDGES = np.sinh((KNOTS[1:] + KNOTS[:-1]) / 2)
FEWEST_VALUES = 20
# Widths are in asinh y. An edge or an atom is blurred this much, so that it has a slope to climb.
EDGE_WIDTH = 0.04
# For a sample of n values, the kernel is this wide times n^(-1/5) where the density is typical.
SAMPLE_WIDTH = 0.5
MOST_WIDENING = 6
# This share of a distribution is spread as a Cauchy, so that no value is impossible.
STRAY_SHARE = 1e-9


class Marginal:
    """A density with zero mean and unit variance, held as masses on a fine axis of asinh y."""

    def __init__(self, source: Any) -> None:
        """`source` is a SciPy distribution or a one-dimensional sample, at any scale."""
        if hasattr(source, "cdf"):
            self.masses, smooth = _distribution_masses(source)
            self.smoothed = self.masses if smooth else _blur(self.masses, EDGE_WIDTH)
            self.stray, self.size = STRAY_SHARE, math.inf
        else:
            values = _standardised_sample(source)
            self.masses = np.bincount(EDGES.searchsorted(values), minlength=len(KNOTS)) / len(
                values
            )
            self.smoothed = _adaptive_blur(self.masses, SAMPLE_WIDTH * len(values) ** -0.2)
            self.stray, self.size = 1 / len(values), len(values)
        self._histograms: dict[Axis, Array] = {}

    def log_density(self, y: Float64) -> Float64:
        mass = np.interp(np.arcsinh(y), KNOTS, self.smoothed, left=0, right=0)
        stretch = np.hypot(1, y)
        stray = self.stray / (math.pi * stretch)
        return np.log((1 - self.stray) * mass / FINE_AXIS.spacing + stray) - np.log(stretch)

    @property
    def negentropy(self) -> float:
        y = np.sinh(KNOTS)
        return float(self.masses @ self.log_density(y)) + GAUSSIAN_ENTROPY

    def histogram(self, axis: Axis) -> Float64:
        """What `Samples.histograms` would give for this density."""
        if axis not in self._histograms:
            self._histograms[axis] = spline_histograms(self.masses[None], KNOTS[None], axis)[0]
        return self._histograms[axis]


def mean_and_deviation(distribution: Any) -> tuple[float, float]:
    """The mean and standard deviation of a SciPy distribution, in its old or its new interface."""
    deviation = getattr(distribution, "std", None) or distribution.standard_deviation
    try:
        mean, spread = distribution.mean(), deviation()
    except TypeError as error:
        raise TypeError("A distribution needs its parameters, as in scipy.stats.t(5).") from error
    if np.ndim(mean) or not (np.isfinite(mean) and 0 < spread < math.inf):
        raise ValueError(
            "A distribution must be of one variable, with a finite, positive variance."
            " For one with infinite variance, pass a sample of it."
        )
    return float(mean), float(spread)


def _distribution_masses(distribution: Any) -> tuple[Float64, bool]:
    """The probability at each knot, and whether the density is free of edges and atoms."""
    mean, deviation = mean_and_deviation(distribution)
    above = getattr(distribution, "sf", None) or distribution.ccdf
    edges, middle = mean + deviation * EDGES, len(EDGES) // 2
    with np.errstate(all="ignore"):
        # Each tail is taken from its own side, where it does not round to 1.
        left = np.diff(np.nan_to_num(distribution.cdf(edges[: middle + 1])), prepend=0)
        right = -np.diff(np.nan_to_num(above(edges[middle:])), append=0)
    masses = np.concatenate([left, right]).clip(0)
    # Smooth masses are close to the geometric mean of their neighbours.
    expected = np.sqrt(masses[2:] * masses[:-2])
    return masses, bool(abs(masses[1:-1] - expected).max() < 0.05 * masses.max())


def _standardised_sample(source: Any) -> Float64:
    values = to_numpy(source).squeeze()
    if values.dtype.kind not in "biuf" or values.ndim != 1:
        raise TypeError(
            "A density must be a SciPy distribution or a one-dimensional sample of numbers;"
            f" got a {type(source).__name__} of shape {np.shape(source)}."
        )
    values = values[np.isfinite(values)].astype(np.float64)
    if len(values) < FEWEST_VALUES or not np.ptp(values):
        raise ValueError(
            f"A sample needs at least {FEWEST_VALUES} finite values, not all equal, to stand for"
            f" a density; got {len(values)}."
        )
    return (values - values.mean()) / values.std()


def logistic_kernel(distances: Float64, deviation: Float64 | float) -> Float64:
    """A smoothing kernel whose rows sum to 1.

    Its tails are exponential, so that log densities keep a bounded slope.
    """
    scaled = distances * (math.pi / math.sqrt(12) / deviation)
    kernel = np.cosh(scaled.clip(-40, 40)) ** -2
    return kernel / kernel.sum(axis=1, keepdims=True)


def _blur(masses: Float64, width: Float64 | float) -> Float64:
    held = masses > 0
    widths = np.broadcast_to(width, masses.shape)[held, None]
    return masses[held] @ logistic_kernel(KNOTS - KNOTS[held, None], widths)


def _adaptive_blur(masses: Float64, width: float) -> Float64:
    """Widen the kernel as 1 / sqrt(density), so that lone values in the tails leave no bumps."""
    pilot = _blur(masses, width)
    typical = math.exp(masses @ np.log(pilot))
    return _blur(masses, width * np.sqrt(typical / pilot).clip(max=MOST_WIDENING))


class KnownDensities(HistogramContrast):
    """A contrast under which output i is the source that has density i.

    Each density is a SciPy distribution or a sample of the wanted source. Only its shape counts,
    since it is shifted and scaled to zero mean and unit variance.
    """

    def __init__(self, densities: Iterable[Any]) -> None:
        self.marginals = checked_marginals(densities)
        for number, marginal in enumerate(self.marginals):
            if marginal.size == math.inf and abs(marginal.negentropy) < SMALLEST_NEGENTROPY:
                raise ValueError(
                    f"Density {number} is Gaussian, or nearly so, and such a source cannot be told"
                    " from a mixture."
                )

    @property
    def n_outputs(self) -> int:
        return len(self.marginals)

    def smoothed_models(self, axis: Axis) -> Float64:
        return np.array([marginal.histogram(axis) for marginal in self.marginals]) @ kernel(axis)


class EntropyLikelihood(KnownDensities):
    """The likelihood of sources whose densities p_i you know (eq. 54).

    The index of output i is log(2 pi e) / 2 + E[log p_i(y_i)], in nats, and its activation is the
    score of p_i. Output i is the source that matches density i, even if stronger ones are present.

    Parameters
    ----------
    densities : list
        A SciPy distribution or a one-dimensional sample for each wanted source. Only its shape
        counts, since it is standardised.

    Raises
    ------
    ValueError
        If a distribution is Gaussian or has infinite variance, or a sample has under 20 values.
    TypeError
        If `densities` is not a list or a tuple of distributions and samples.

    Examples
    --------
    >>> from scipy import stats
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> flat = simbec.contrasts.EntropyLikelihood([stats.uniform()])
    >>> simbec.measures.kurtosis(simbec.extract(X, contrast=flat).sources).round(1)
    array([-1.2])
    """

    name = "entropy-likelihood"

    def __init__(self, densities: Iterable[Any]) -> None:
        super().__init__(densities)
        y = np.sinh(FINE_AXIS.knots)
        # y^2 stands in for its mean, 1, so that the variance of a block of samples drops out.
        gaussian = -(y**2 + math.log(2 * math.pi)) / 2
        ratios = [marginal.log_density(y) - gaussian for marginal in self.marginals]
        self.heights = spline_heights(np.array(ratios))

    def axis(self, samples: Samples) -> Axis:
        return fine_axis(samples)

    def of_histograms(
        self, histogram: Float64, axis: Axis, samples: Samples
    ) -> tuple[Float64, Float64]:
        heights = cropped(self.heights, axis)
        return np.einsum("ik,ik->i", histogram, heights), heights


class MarginalLikelihood(KnownDensities):
    """Minus the divergence of each output from a density p_i that you know (eq. 45).

    The index of output i is -D(p(y_i) || p_i), in nats, which equals marginal infomax (eq. 50).
    Both densities are smoothed with one kernel, so it is zero at a match and below zero elsewhere.

    Parameters
    ----------
    densities : list
        A SciPy distribution or a one-dimensional sample for each wanted source. Only its shape
        counts, since it is standardised.
    polish : bool
        The index's maximum is flat to fourth order, so by default it only chooses the sources, and
        negentropy sets their filters. With False, the solver climbs eq. 45 itself.

    Raises
    ------
    ValueError or TypeError
        If a density cannot be used, as for `EntropyLikelihood`.

    Examples
    --------
    >>> from scipy import stats
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> flat = simbec.contrasts.MarginalLikelihood([stats.uniform()])
    >>> simbec.measures.kurtosis(simbec.extract(X, contrast=flat).sources).round(1)
    array([-1.2])
    """

    name = "marginal-likelihood"

    def __init__(self, densities: Iterable[Any], *, polish: bool = True) -> None:
        super().__init__(densities)
        self.polish = polish

    @property
    def climbed(self) -> Contrast:
        return Negentropy() if self.polish else self

    def of_histograms(
        self, histogram: Float64, axis: Axis, samples: Samples
    ) -> tuple[Float64, Float64]:
        density = histogram @ kernel(axis)
        log_ratio = np.log(self.smoothed_models(axis) / density)
        return np.einsum("ik,ik->i", density, log_ratio), log_ratio @ kernel(axis).T


def checked_marginals(densities: Iterable[Any]) -> list[Marginal]:
    # A matrix is refused, since its rows and its columns could both be meant.
    if not isinstance(densities, list | tuple) or not densities:
        raise TypeError(
            "densities must be a list with a SciPy distribution or a sample for each source;"
            f" got a {type(densities).__name__}."
        )
    return [Marginal(density) for density in densities]


@functools.lru_cache(maxsize=8)
def kernel(axis: Axis) -> Float64:
    """The smoothing matrix, whose row k spreads bin k of a histogram over all the knots."""
    distances = axis.knots - axis.knots[:, None]
    narrow = logistic_kernel(distances, KERNEL_WIDTH * axis.spacing)
    return (1 - WIDE_SHARE) * narrow + WIDE_SHARE * logistic_kernel(distances, 1.0)
