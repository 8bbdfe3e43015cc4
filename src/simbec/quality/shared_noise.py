"""Sensor noise that no spare dimension reveals.

The filters carry each sensor's noise into all the outputs at once. So the correlations between the
outputs' scores measure it, though those of independent sources would be zero.
"""

from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.models.base import ScorePairs
from simbec.quality import tuning as t
from simbec.quality.draws import CHANCES, CHOICES, SCATTER, share_to_ratio


class SensorNoise(NamedTuple):
    """The share of each channel's variance that is noise, by one kind of score."""

    share: float
    error: float
    explained: float
    """The part of the pairs' sum of squared z-scores that it explains."""
    misfit: float
    """The mean of those squares once it is taken off, less a margin for chance."""

    @property
    def is_clear(self) -> bool:
        return self.share > t.CLEAR_NOISE * self.error and self.explained > t.EXPLAINED


def most_telling(fits: list[SensorNoise]) -> SensorNoise:
    """The one that shows most noise clearly, or else the one that best rules it out."""
    if clear := [fit for fit in fits if fit.is_clear]:
        return max(clear, key=lambda fit: fit.share)
    doubted = (fit._replace(error=fit.error * max(fit.misfit, 1)) for fit in fits)
    return min(doubted, key=lambda fit: fit.error)


def fit_sensor_noise(pairs: ScorePairs, carried: Float64) -> SensorNoise:
    """Weighted least squares. `carried` is the outputs' covariance for a share of 1."""
    if (count := len(pairs.chance)) < 2:
        return SensorNoise(0, np.inf, 0, 0)
    upper = np.less.outer(np.arange(count), np.arange(count))
    deviations = np.sqrt(pairs.chance[upper])
    seen, expected = pairs.correlations[upper], pairs.gains[upper] * carried[:count, :count][upper]
    seen, expected = seen / deviations, expected / deviations
    precision, squares = float(expected @ expected) + 1e-60, float(seen @ seen) + 1e-30
    share = float(seen @ expected) / precision
    explained = share**2 * precision / squares
    misfit = squares * (1 - explained) / len(seen) / (1 + t.MISFIT_MARGIN / len(seen) ** 0.5)
    return SensorNoise(share / t.SHARE_BIAS, precision**-0.5, explained, misfit)


def sensor_ratios(fit: SensorNoise, gains: Float64, floors: Float64, is_likely: Array) -> Float64:
    """Draws of the ratio, if all the background is the sensors' noise.

    Sensors differ, so a floor that is near the noise to be expected is the better measure of it.
    """
    own = floors / (1 + floors)
    # Few sources are so nearly Gaussian by themselves.
    at_floor = max(t.AT_FLOOR, t.GAUSSIAN_AT_FLOOR * own.min())
    shares = _likely_shares(fit, own / gains, is_likely, at_floor)
    expected = np.log(share_to_ratio(np.outer(gains, shares)) + 1e-300)
    gaps = (np.log(floors)[:, None] - expected).clip(0) / t.SENSOR_SPREAD
    odds = np.where(is_likely, t.LIKELY_ODDS, t.FLOOR_ODDS)[:, None] * np.exp(-(gaps**2) / 2)
    whole = floors[:, None] * np.exp(t.OWN_SPREAD * SCATTER)
    below = np.minimum(np.exp(expected + t.SENSOR_SPREAD * SCATTER), whole)
    return np.where(odds / (1 + odds) > CHOICES, whole, below)


def _likely_shares(fit: SensorNoise, most: Float64, is_likely: Array, at_floor: float) -> Float64:
    """Draws of the sensors' share. `most` is what each output's floor would allow.

    Beforehand, it may be nil, or just what the lowest floor shows, or anything between.
    """
    top = max(most.min(), fit.share * fit.is_clear)
    # Noise would set the floors of all such outputs alike.
    alike = np.mean(most[is_likely] < t.ALIKE * top) if is_likely.any() else 0
    at_floor = at_floor + (t.LIKELY_AT_FLOOR - at_floor) * alike**2
    peak = np.exp(-((t.LOG_SHARES / t.FLOOR_SPREAD) ** 2) / 2)
    # A smooth density's floor is loose, so that noise is often a little way below it.
    power = 0 if is_likely.any() else t.SHARE_SLOPE
    slope = np.exp(power * t.LOG_SHARES.clip(max=0)) * (t.LOG_SHARES < t.FLOOR_SPREAD)
    odds = at_floor * peak / peak.sum() + (1 - at_floor) * (1 - t.NIL) * slope / slope.sum()
    shares = np.r_[0, top * np.exp(t.LOG_SHARES)]
    odds = np.r_[(1 - at_floor) * t.NIL, odds]
    if fit.error < np.inf:
        seen = np.clip(fit.share, 0, shares[-1])
        errors = np.hypot(fit.error, t.SHARE_ERROR * np.sqrt(seen * shares))
        misses = (seen - shares) / errors
        odds *= (1 + misses**2 / t.FREEDOM) ** (-(t.FREEDOM + 1) / 2) * (errors[0] / errors)
    return np.interp(CHANCES * odds.sum(), odds.cumsum(), shares)
