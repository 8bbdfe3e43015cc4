"""How much of each output is steady background, which no filter removes.

An output cannot hold more than its own floor: what its density, its spectrum and its channels leave
room for. But that floor may belong to the source. Two kinds of recording are told apart.

- A real one has more sources than channels. Its outputs stay dependent, and each floor is
  background.
- In one with no more sources than channels, the background is the sensors' noise.

The answer is a set of equally likely values for each output.
"""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64
from simbec.models.base import ScorePairs, Steadiness
from simbec.quality import tuning as t
from simbec.quality.draws import CHOICES, KINDS, SCATTER, share_to_ratio
from simbec.quality.noise import Sensors
from simbec.quality.shared_noise import fit_sensor_noise, most_telling, sensor_ratios


class Evidence(NamedTuple):
    steadiness: Steadiness
    correlations: ScorePairs
    """Of the outputs themselves. Noise has no set effect on them, so their gains are zero."""
    sampling: Float64
    """The ratio of sampling error, which is part of any floor."""
    in_bursts: Array
    """Whether the output is sparse, and its loudness changes."""
    revealed: Float64
    """The ratio of noise that spare dimensions reveal, or NaN."""
    n_coloured: int
    """How many outputs only their spectra tell from white Gaussian noise."""


class Background(NamedTuple):
    ratios: Float64
    """P x draws: the ratio of background to source."""
    crowded: Float64
    """For each output, the chance that it stands among more sources than channels."""


class _Channels(NamedTuple):
    """What each filter takes of the part of every channel that the others cannot predict."""

    total: Float64
    focus: Float64
    """The largest share of that which one channel gives."""
    let_in: Float64
    """The same total, or the share of noise that spare dimensions reveal if they do."""


def estimate_background(filters: Float64, sensors: Sensors, evidence: Evidence) -> Background:
    weights, revealed = filters @ sensors.whitening, evidence.revealed / (1 + evidence.revealed)
    by_channel = weights**2 * sensors.unpredicted
    total = by_channel.sum(axis=1)
    let_in = np.where(np.isnan(revealed), total, revealed)
    channels = _Channels(total, by_channel.max(axis=1) / total, let_in)

    carried = (weights * sensors.variances) @ weights.T
    fits = [fit_sensor_noise(pairs, carried) for pairs in evidence.steadiness.pairs]
    best, is_likely = most_telling(fits), evidence.in_bursts | (let_in < t.DENSE_ARRAY)
    # Between bursts, the level counts whatever the channels would let in.
    lowest = _ceilings(evidence, np.maximum(let_in, evidence.in_bursts)).min(axis=0)
    ratios = sensor_ratios(best, carried.diagonal(), _beyond_sampling(lowest, evidence), is_likely)
    # The more of an output looks like its channels' own noise, the likelier that is the source.
    spare = evidence.revealed[:, None] * np.exp(np.outer(t.REVEALED_SPREAD + revealed, SCATTER))
    ratios = np.where(np.isnan(spare), ratios, spare)

    misfit = max(fit.misfit for fit in (*fits, fit_sensor_noise(evidence.correlations, carried)))
    blurred = _blurred(evidence, channels, sensors.floor is not None)
    shared = _shared_floors(evidence.steadiness.pairs[0], len(filters))
    crowded = np.maximum(_rising(misfit, t.REAL_MISFIT) * blurred, shared)
    # The densities see noise of any colour, and the spectra only that in their quiet bands.
    is_white = best.is_clear and (best.explained > t.WHOLLY_EXPLAINED or not is_likely.any())
    crowded *= ~(fits[0].is_clear | (is_white & ~evidence.in_bursts))
    crowded = np.where(np.isnan(revealed), crowded, sensors.is_crowded)
    # Bursts among steady Gaussian noises that each have a colour are a body's, over its background.
    # Such noise leaves no dependence to see, since any mixture of it is as good a set of sources.
    if evidence.in_bursts.any() and evidence.n_coloured >= t.FEWEST_COLOURED:
        crowded = np.maximum(crowded, t.AMONG_COLOURED)
    if (is_whole := crowded[:, None] > KINDS).any():
        ratios = np.where(is_whole, _whole_floors(evidence, channels), ratios)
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
    return np.log(share_to_ratio(np.maximum(ceilings, heard)))


def _beyond_sampling(logs: Float64, evidence: Evidence) -> Float64:
    return np.maximum(np.exp(logs) - evidence.sampling, t.LEAST_OF_FLOOR * np.exp(logs))


def _whole_floors(evidence: Evidence, channels: _Channels) -> Float64:
    """Draws of the ratio, if each floor is background.

    What cannot be predicted of a filter's chief channel may be the source itself, so it counts for
    no more than all the other channels do.
    """
    discount = (2 * (1 - channels.focus)).clip(t.LEAST_DISCOUNT, 1)
    logs = _ceilings(evidence, discount * channels.let_in)
    blend = scipy.special.softmax(-logs / t.BLEND, axis=0)
    floors = _beyond_sampling((blend * logs).sum(axis=0), evidence)
    spread = t.FLOOR_SPREAD + t.WEAK_SPREAD * floors / (1 + floors) - blend[2] * np.log(discount)
    # A background with the source's own pattern and spectrum shows only between the bursts.
    heard = _beyond_sampling(logs[0], evidence)
    is_heard = np.outer(
        evidence.in_bursts & (heard < t.MOST_HEARD * floors), CHOICES < t.ONLY_HEARD
    )
    return np.where(is_heard, heard[:, None], floors[:, None]) * np.exp(np.outer(spread, SCATTER))


def _blurred(evidence: Evidence, channels: _Channels, has_floor: bool) -> Float64:
    """The chance that the sharper outputs are as blurred as a real background would make them.

    An output of one channel says nothing of the others, and bursts speak for themselves.
    """
    # A real dense array has a floor of weak dimensions. With none, a milder sharpness will do.
    is_doubted = (channels.let_in < t.DENSE_ARRAY) & ~evidence.in_bursts & (not has_floor)
    expected = (channels.total * np.where(is_doubted, t.WITHOUT_FLOOR, 1)).clip(max=1)
    blur = evidence.steadiness.blur
    ratios = np.sort((blur / expected)[(blur < 1) & (channels.focus < t.ONE_CHANNEL)])
    sharper = ratios[int(t.SHARPER_PART * len(ratios))] if len(ratios) else 1.0
    return np.maximum(_rising(sharper, t.SHARP), evidence.in_bursts)


def _shared_floors(pairs: ScorePairs, n_outputs: int) -> Float64:
    """The chance that each output's floor is background, since other outputs have it too."""
    excess = pairs.correlations**2 - t.CLEAR_NOISE**2 * pairs.chance
    np.fill_diagonal(excess, 0)
    shared = np.zeros(n_outputs)
    shared[: len(excess)] = excess.clip(0).sum(axis=1)
    return _rising(shared, t.SHARED)


def _rising(value: Float64 | float, middle: float) -> Float64:
    return scipy.special.expit(t.STEEPNESS * np.log(np.maximum(value / middle, 1e-30)))
