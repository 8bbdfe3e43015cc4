"""Sensor noise, where dimensions that hold no source reveal it."""

from typing import NamedTuple

import numpy as np

from simbec.backends import algebra
from simbec.basics.arrays import Array, Float64
from simbec.preparing.preparation import Prepared
from simbec.preparing.whitening import find_whitening, live_correlation
from simbec.quality.tuning import (
    FLOOR_ERRORS,
    GAP,
    NOISE_EXCESS,
    NOISE_ROUNDS,
    NOISE_SETTLED,
    NOISE_SPREAD,
)


class NoiseModel(NamedTuple):
    """What it takes to find a recording's sensor noise, and to carry it into a whitened space."""

    covariance: Float64
    n_samples: int
    rank: int | None
    whitening: Float64
    unpredicted: Float64
    """The part of each channel's variance that the other channels cannot predict."""
    on_grid: bool

    def sensors(self) -> "Sensors":
        sensors = Sensors(
            self.whitening, self.covariance.diagonal(), self.unpredicted, None, False, self.on_grid
        )
        if not (noise := sensor_noise(self.covariance, self.n_samples, self.rank)):
            return sensors
        floor = algebra.product(self.whitening * noise.variances, self.whitening.T)
        return sensors._replace(floor=floor, is_crowded=noise.is_crowded)


class Sensors(NamedTuple):
    """The channels behind a whitened space."""

    whitening: Float64
    variances: Float64
    unpredicted: Float64
    floor: Float64 | None
    """The whitened covariance of their noise, if spare dimensions reveal it."""
    is_crowded: bool
    on_grid: bool
    """Whether they are counts or coarsely rounded, so that their noise need not be Gaussian."""


class Floor(NamedTuple):
    variances: Float64
    """Of each channel's noise."""
    is_crowded: bool
    """Whether the sources run down into it with no gap, so that it is likely to hide more."""


def noise_model(prepared: Prepared, rank: int | None) -> NoiseModel:
    covariance, n_samples = prepared.scatter.covariance, prepared.usable.n_samples
    whole = prepared.whitening
    if rank:
        whole = find_whitening(prepared.scatter, prepared.rounding.errors, None)
    precision = np.vecdot(whole.matrix.T, whole.matrix.T)
    unpredicted = np.divide(1, precision, np.zeros(len(precision)), where=precision > 0)
    return NoiseModel(
        covariance, n_samples, rank, prepared.whitening.matrix, unpredicted, bool(prepared.dithered)
    )


def noise_ratios(
    filters: Float64, sensors: Sensors, information: Float64, real: Array, n_samples: int
) -> Float64:
    """Noise to signal in each output, or NaN where the floor cannot be Gaussian noise."""
    if (noise := sensors.floor) is not None:
        shares = np.einsum("ij,ij->i", filters @ noise, filters)
        in_floor = 1 - shares < FLOOR_ERRORS * (2 / n_samples) ** 0.5
        is_sharp = (shares * information > NOISE_EXCESS) & (not sensors.on_grid)
        impossible = real & (is_sharp | in_floor)
        if 2 * np.count_nonzero(impossible) <= np.count_nonzero(real):
            return np.where(impossible, np.nan, shares / np.maximum(1 - shares, 0.01))
    return np.full(len(real), np.nan)


def sensor_noise(covariance: Float64, n_samples: int, rank: int | None) -> Floor | None:
    """The channels' noise, or None if the covariance does not show it.

    `rank` is the user's word on the number of sources, if there is one.
    """
    variances = covariance.diagonal()
    live, _, correlation = live_correlation(covariance)
    shares, is_crowded = _factor_analysis(correlation, n_samples) or (None, False)
    if shares is None and rank is not None and rank < len(live):
        # With too few spare dimensions to tell the channels apart, all get the same share.
        eigenvalues = np.linalg.eigvalsh(correlation)
        spare = eigenvalues[: len(live) - rank]
        spare = spare[spare > algebra.EIGENVALUE_RESOLUTION * eigenvalues[-1]]
        shares = np.full(len(live), spare.mean()) if len(spare) else None
    if shares is None:
        return None
    noise = np.zeros(len(variances))
    noise[live] = shares * variances[live]
    return Floor(noise, is_crowded)


def _factor_analysis(correlation: Float64, n_samples: int) -> Floor | None:
    """Scale each channel by its noise, until the smallest eigenvalues form a floor at 1.

    The noise may differ between channels, so their units do not matter.
    """
    size, correlation = len(correlation), algebra.placed(correlation)
    try:
        precision = (np.linalg.inv(np.linalg.cholesky(correlation)) ** 2).sum(axis=0)
    except np.linalg.LinAlgError:
        return None
    scatter = NOISE_SPREAD * (1 + (size / n_samples) ** 0.5) ** 2
    # What the other channels cannot predict is an upper bound on the noise.
    shares, lowest, needed = 1 / precision, 0.0, 1 / (scatter * NOISE_SPREAD)
    for left in reversed(range(NOISE_ROUNDS)):
        roots = np.sqrt(shares)
        eigenvalues, eigenvectors = algebra.eigh(correlation / roots / roots[:, None])
        floor = np.count_nonzero(eigenvalues < scatter)
        # Ledermann's bound: with fewer spare dimensions, any covariance would fit.
        if floor == size or floor**2 <= 2 * size - floor:
            return None
        # The lowest eigenvalue rises ever more slowly, so its pace shows if it can reach the floor.
        pace, lowest = lowest / max(eigenvalues[0], 1e-30), eigenvalues[0]
        if lowest < needed * min(pace, 1) ** left:
            return None
        before = shares
        shares = eigenvectors**2 @ np.where(eigenvalues < scatter, 1, 1 / eigenvalues) / precision
        if abs(shares / before - 1).max() < NOISE_SETTLED:
            break
    near = np.count_nonzero(eigenvalues < GAP * scatter) - floor
    return Floor(shares, bool(near > 1)) if lowest > needed else None
