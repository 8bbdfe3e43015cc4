"""Criteria for sources of known density (Cruces, Cichocki and Amari 2004, section VI)."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Axis, Samples
from simbec.contrasts.base import Contrast
from simbec.contrasts.histograms import (
    FINE_AXIS,
    HistogramContrast,
    cropped,
    fine_axis,
    spline_heights,
)
from simbec.contrasts.marginals import Marginal, logistic_kernel
from simbec.contrasts.negentropy import Negentropy

# In knots.
KERNEL_WIDTH = 1.5
# This share of the kernel is very wide, so that a few stray samples cannot decide a divergence.
WIDE_SHARE = 1e-3
SMALLEST_NEGENTROPY = 1e-4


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

    def smoothed_models(self, axis: Axis) -> Float64:
        return np.array([marginal.shares(axis) for marginal in self.marginals]) @ kernel(axis)


class EntropyLikelihood(KnownDensities):
    """log(2 pi e) / 2 + E[log p_i(y_i)], in nats (eq. 54). Its activation is the score of p_i."""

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

    def of_shares(self, shares: Float64, axis: Axis, samples: Samples) -> tuple[Float64, Float64]:
        heights = cropped(self.heights, axis)
        return np.einsum("ik,ik->i", shares, heights), heights


class MarginalLikelihood(KnownDensities):
    """-D(p(y_i) || p_i), in nats (eq. 45). It equals marginal infomax (eq. 50).

    Both densities are smoothed with one kernel, so the index is zero at a match and below zero
    elsewhere. That maximum is flat to fourth order, so by default the index only chooses the
    sources, and negentropy sets their filters. With `polish=False` the solver climbs eq. 45 itself.
    """

    name = "marginal-likelihood"

    def __init__(self, densities: Iterable[Any], *, polish: bool = True) -> None:
        super().__init__(densities)
        self.polish = polish

    @property
    def climbed(self) -> Contrast:
        return Negentropy() if self.polish else self

    def of_shares(self, shares: Float64, axis: Axis, samples: Samples) -> tuple[Float64, Float64]:
        density = shares @ kernel(axis)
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
    """Row k spreads the share of knot k over all the knots."""
    distances = axis.knots - axis.knots[:, None]
    narrow = logistic_kernel(distances, KERNEL_WIDTH * axis.spacing)
    return (1 - WIDE_SHARE) * narrow + WIDE_SHARE * logistic_kernel(distances, 1.0)
