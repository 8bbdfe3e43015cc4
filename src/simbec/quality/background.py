"""How much of each output is steady background, which no filter removes.

An output cannot hold more than its own floor: what its density, its spectrum and its channels leave
room for. But that floor may belong to the source. Two kinds of recording are told apart.

- A real one has more sources than channels. Its outputs stay dependent, and each floor is
  background.
- In one with no more sources than channels, the background is the sensors' noise. The filters carry
  that into all the outputs at once, so the correlations between their scores measure it.

The answer is a set of equally likely values for each output.
"""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64
from simbec.models.base import ScorePairs, Steadiness
from simbec.quality import tuning as t
from simbec.quality.draws import CHANCES, CHOICES, KINDS, SCATTER
from simbec.quality.noise import Sensors


class Evidence(NamedTuple):
    steadiness: Steadiness
    correlations: ScorePairs
    """Of the outputs themselves. Noise has no set effect on them, so their gains are zero."""
    sampling: Float64
    """The ratio of sampling error, which is part of any floor."""
    in_bursts: Array
    """Whether the output's loudness changes."""
    revealed: Float64
    """The ratio of noise that spare dimensions reveal, or NaN."""


class Background(NamedTuple):
    ratios: Float64
    """P x draws: the ratio of background to source."""
    crowded: Float64
    """For each output, the chance that it stands among more sources than channels."""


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


def estimate_background(filters: Float64, sensors: Sensors, evidence: Evidence) -> Background:
    weights, steadiness = filters @ sensors.whitening, evidence.steadiness
    by_channel = weights**2 * sensors.unpredicted
    focus = by_channel.max(axis=1) / by_channel.sum(axis=1)
    revealed = evidence.revealed / (1 + evidence.revealed)
    let_in = np.where(np.isnan(revealed), by_channel.sum(axis=1), revealed)

    carried = (weights * sensors.variances) @ weights.T
    fits = [_sensor_noise(pairs, carried) for pairs in steadiness.pairs]
    if not (best := max(fits, key=lambda fit: fit.share * fit.is_clear)).is_clear:
        doubted = (fit._replace(error=fit.error * max(fit.misfit, 1)) for fit in fits)
        best = min(doubted, key=lambda fit: fit.error)
    lowest = _beyond_sampling(
        _ceilings(evidence, np.maximum(let_in, evidence.in_bursts)).min(axis=0), evidence
    )
    is_likely = evidence.in_bursts | (let_in < t.DENSE_ARRAY)
    ratios = _of_sensors(best, carried.diagonal(), lowest, is_likely)
    # The more of an output looks like its channels' own noise, the likelier that is the source.
    spare = evidence.revealed[:, None] * np.exp(np.outer(t.REVEALED_SPREAD + revealed, SCATTER))
    ratios = np.where(np.isnan(spare), ratios, spare)

    misfit = max(fit.misfit for fit in (*fits, _sensor_noise(evidence.correlations, carried)))
    # A real dense array has a floor of weak dimensions. With none, a milder sharpness will do.
    is_doubted = (let_in < t.DENSE_ARRAY) & (sensors.floor is None) & ~evidence.in_bursts
    possible = by_channel.sum(axis=1) * np.where(is_doubted, t.WITHOUT_FLOOR, 1)
    sharpest = _sharpest(steadiness.blur, possible, focus)
    blurred = np.maximum(_rising(sharpest, t.SHARP), evidence.in_bursts)
    shared = _shared_floors(steadiness.pairs[0], len(filters))
    crowded = np.maximum(_rising(misfit, t.REAL_MISFIT) * blurred, shared)
    # The densities see noise of any colour, and the spectra only that in their quiet bands.
    is_white = best.is_clear and (best.explained > t.WHOLLY_EXPLAINED or not is_likely.any())
    crowded *= ~(fits[0].is_clear | (is_white & ~evidence.in_bursts))
    crowded = np.where(np.isnan(revealed), crowded, sensors.is_crowded)
    if (is_whole := crowded[:, None] > KINDS).any():
        ratios = np.where(is_whole, _whole_floors(evidence, let_in, focus), ratios)
    return Background(ratios, is_whole.mean(axis=1))


def _ceilings(evidence: Evidence, let_in: Float64) -> Float64:
    """The logarithms of three ratios that an output's background is unlikely to exceed."""
    blur, spectral = evidence.steadiness.blur, t.SPECTRAL_FACTOR * evidence.steadiness.spectral
    ceilings = np.clip([blur, spectral, let_in], t.LOWEST_SHARE, t.HIGHEST_SHARE)
    # The level between bursts is direct evidence. The other two rest on guesses at the background's
    # spectrum and pattern, so it takes all that there are to put a floor far below it.
    guesses = ceilings[1:].max(axis=0) if len(evidence.steadiness.pairs) > 1 else let_in
    heard = np.minimum(blur, guesses) / t.BELOW_HEARD
    heard = evidence.in_bursts * np.maximum(heard, ceilings[0] - t.OWN_FLOOR)
    return np.log(_ratio(np.maximum(ceilings, heard)))


def _beyond_sampling(logs: Float64, evidence: Evidence) -> Float64:
    return np.maximum(np.exp(logs) - evidence.sampling, t.LEAST_OF_FLOOR * np.exp(logs))


def _whole_floors(evidence: Evidence, let_in: Float64, focus: Float64) -> Float64:
    """Draws of the ratio, if each floor is background.

    `focus` is the share of `let_in` that one channel gives. What the other channels cannot predict
    of that one may be the source itself, so it counts for no more than they do.
    """
    discount = (2 * (1 - focus)).clip(t.LEAST_DISCOUNT, 1)
    logs = _ceilings(evidence, discount * let_in)
    blend = scipy.special.softmax(-logs / t.BLEND, axis=0)
    floors = _beyond_sampling((blend * logs).sum(axis=0), evidence)
    spread = t.FLOOR_SPREAD + t.WEAK_SPREAD * floors / (1 + floors) - blend[2] * np.log(discount)
    # A background with the source's own pattern and spectrum shows only between the bursts.
    heard = _beyond_sampling(logs[0], evidence)
    is_heard = np.outer(
        evidence.in_bursts & (heard < t.MOST_HEARD * floors), CHOICES < t.ONLY_HEARD
    )
    return np.where(is_heard, heard[:, None], floors[:, None]) * np.exp(np.outer(spread, SCATTER))


def _of_sensors(fit: SensorNoise, gains: Float64, floors: Float64, is_likely: Array) -> Float64:
    """Draws of the ratio, if all the background is the sensors' noise.

    Sensors differ, so a floor that is near the noise to be expected is the better measure of it.
    """
    own = floors / (1 + floors)
    # Few sources are so nearly Gaussian by themselves.
    at_floor = max(t.AT_FLOOR, t.GAUSSIAN_AT_FLOOR * own.min())
    shares = _likely_shares(fit, own / gains, is_likely, at_floor)
    expected = np.log(_ratio(np.outer(gains, shares)) + 1e-300)
    gaps = (np.log(floors)[:, None] - expected).clip(0) / t.SENSOR_SPREAD
    odds = np.where(is_likely, t.LIKELY_ODDS, t.FLOOR_ODDS)[:, None] * np.exp(-(gaps**2) / 2)
    whole = floors[:, None] * np.exp(t.OWN_SPREAD * SCATTER)
    below = np.minimum(np.exp(expected + t.SENSOR_SPREAD * SCATTER), whole)
    return np.where(odds / (1 + odds) > CHOICES, whole, below)


def _sensor_noise(pairs: ScorePairs, carried: Float64) -> SensorNoise:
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


def _sharpest(blur: Float64, let_in: Float64, focus: Float64) -> float:
    """The blur of the sharper outputs, against what their channels would let in.

    A real background would blur them all. An output of one channel says nothing of the others.
    """
    ratios = np.sort((blur / let_in.clip(max=1))[(blur < 1) & (focus < t.ONE_CHANNEL)])
    return ratios[int(t.SHARPER_PART * len(ratios))] if len(ratios) else 1.0


def _shared_floors(pairs: ScorePairs, n_outputs: int) -> Float64:
    """The chance that each output's floor is background, since other outputs have it too."""
    excess = pairs.correlations**2 - t.CLEAR_NOISE**2 * pairs.chance
    np.fill_diagonal(excess, 0)
    shared = np.zeros(n_outputs)
    shared[: len(excess)] = excess.clip(0).sum(axis=1)
    return _rising(shared, t.SHARED)


def _rising(value: Float64 | float, middle: float) -> Float64:
    return scipy.special.expit(t.STEEPNESS * np.log(np.maximum(value / middle, 1e-30)))


def _ratio(share: Float64) -> Float64:
    return share / np.maximum(1 - share, t.LEAST_SOURCE)
