"""From one output to the times of its pulses, and how far those can be trusted."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from simbec.backends.cpu.elementary import compiled
from simbec.basics.arrays import Array, Float32, Float64
from simbec.pulses import tuning
from simbec.pulses.presets import Preset
from simbec.pulses.rhythm import Rhythm, pulse_chances
from simbec.pulses.trains import NO_TRAIN, Train


class Peaks(NamedTuple):
    times: Array
    heights: Float64
    noise: Float64
    """The variance of the output around each peak, without the peak or any known pulse."""
    shifts: Float64
    """How far each true maximum lies after its sample."""

    def take(self, which: Array) -> "Peaks":
        return Peaks(*(each[which] for each in self))


class Detector(NamedTuple):
    preset: Preset
    rate: float

    def peaks(self, output: Float32, pulses: Array = NO_TRAIN.times) -> Peaks:
        preset, rate = self
        apart, reach = max(1, round(preset.separation * rate)), round(preset.steady * rate / 2)
        half, most = round(tuning.PULSE_SHARE * preset.core * rate), len(output) // apart + 1
        times, figures = np.empty(most, int), np.empty((3, most))
        count = _find_peaks(output, pulses, half, apart, reach, times, figures)
        heights, noise, shifts = figures[:, :count]
        if count:
            noise += tuning.STEADY_SHARE * (np.median(noise[:: 1 + count // 500]) - noise) + 1e-30
        return Peaks(times[:count], heights, noise, shifts)

    def usual_count(self, n_samples: int, share: float = 1) -> int:
        return round(share * n_samples / self.rate / self.preset.intervals[1])

    def tallest(self, output: Float32, share: float) -> Train:
        """A fixed-point step on the skewness is w = E[y^2 z], which the tallest peaks dominate.

        Each peak is measured against the noise around it, so that a burst does not draw the filter.
        """
        times, heights, noise, _ = self.peaks(output)
        count = max(tuning.FEWEST_PULSES, self.usual_count(len(output), share))
        if len(times) < count:
            return NO_TRAIN
        scores = heights / noise**0.5
        chosen = np.sort(np.argpartition(-scores, count - 1)[:count])
        scores = scores[chosen].clip(0, np.sort(scores[chosen])[9 * (count - 1) // 10])
        return Train.at(times[chosen], scores**2 / noise[chosen] ** 0.5)

    def detect(self, output: Float32, last: Train, usual: float | None = None) -> Train:
        """The pulses in an output. The `last` guess gives their rhythm and their `usual` height."""
        if usual is None:
            near = (last.times[:, None] + np.arange(-1, 2)).clip(0, len(output) - 1)
            usual = float(np.median(output[near].max(axis=1)))
        peaks = self.peaks(output, last.times)
        if usual <= 0 or len(peaks.times) < tuning.FEWEST_PULSES:
            return NO_TRAIN
        rhythm, ratios = self._rhythm(last), _log_ratios(peaks, usual, output)
        least = math.log(tuning.LEAST_ODDS * rhythm.spread) + rhythm.centre
        if len(ratios) > (most := self.usual_count(len(output), tuning.CANDIDATES)):
            least = max(least, np.partition(ratios, -most)[-most])
        peaks, ratios = peaks.take(ratios > least), ratios[ratios > least]
        chances, evidence = pulse_chances(peaks.times, ratios, rhythm, len(output))

        # A peak is right if any peak within the tolerance is a pulse.
        times, totals = peaks.times, np.append(0, chances.cumsum())
        reach = self.preset.tolerance * self.rate
        pooled = totals[times.searchsorted(times + reach, "right")]
        pooled -= totals[times.searchsorted(times - reach)]
        likely = np.flatnonzero(pooled > tuning.LEAST_CHANCE)
        groups = np.cumsum(np.diff(times[likely], prepend=-np.inf) > rhythm.shortest / 2)
        chosen = likely[np.lexsort((-chances[likely], groups))[np.diff(groups, prepend=0) > 0]]
        if len(chosen) < tuning.FEWEST_PULSES:
            return NO_TRAIN
        times, heights, noise, shifts = peaks.take(chosen)
        if np.median(heights) < tuning.LEAST_HEIGHT * np.median(
            abs(output[:: 1 + len(output) // 1000])
        ):
            return NO_TRAIN
        weights = chances[chosen] / (noise + np.median(noise))
        return Train(times, weights, shifts, pooled[chosen].clip(0, 1), totals[-1], evidence)

    def _rhythm(self, last: Train) -> Rhythm:
        preset, rate = self
        shortest, usual, longest = np.multiply(preset.intervals, rate)
        centre, memory, spread = math.log(usual), 1.0, math.sqrt(math.prod(preset.spreads))
        if last.evidence:
            logs, memories = np.log(np.diff(last.times)), np.array([0, 0.5, 1])
            centre = min(float(np.median(logs)), math.log(longest))
            errors = abs(logs[1:] - centre - memories[:, None] * (logs[:-1] - centre))
            scatters = errors.clip(0, 3 * np.median(errors, axis=1, keepdims=True)).mean(axis=1)
            memory, spread = memories[scatters.argmin()], np.clip(scatters.min(), *preset.spreads)
            longest = min(longest, tuning.LONGEST_INTERVAL * math.exp(centre))
        chances = tuning.ODD_INTERVAL, preset.pause, 1 / (tuning.PAUSE_SECONDS * rate)
        return Rhythm(centre, memory, spread, shortest, longest, *chances)

    def field_measures(self, output: Float32, train: Train) -> tuple[float, float]:
        """The silhouette (Negro et al. 2016) and pulse-to-noise ratio (Holobar et al. 2014).

        Both are of y |y|, from the first pulse to the last. The field's filters aim at the bare
        pulses, so y is first sharpened to those by least squares.
        """
        half, last = round(self.preset.delays * self.rate), len(output) - 1
        lagged = [output[lag:] @ output[: len(output) - lag] for lag in range(2 * half + 1)]
        lagged[0] *= 1.0001
        around = output[(train.times[:, None] + np.arange(-half, half + 1)).clip(0, last)]
        weights = scipy.linalg.solve_toeplitz(np.array(lagged, float), around.sum(axis=0))
        output = np.correlate(output, weights.astype(np.float32), "same")
        trace = (output * abs(output)).astype(float)
        between, apart = np.zeros(len(trace), bool), round(self.preset.separation * self.rate)
        between[train.times[0] : train.times[-1]] = True
        between[(train.times[:, None] + np.arange(-apart, apart + 1)).clip(0, len(trace) - 1)] = (
            False
        )
        peaks = self.peaks(output).times
        pulses, others = trace[train.times], trace[peaks[between[peaks]]]
        within = pulses.var()
        across = np.mean((pulses - others.sum() / max(len(others), 1)) ** 2)
        ratio = np.mean(pulses**2) / (np.mean(trace[between] ** 2) + 1e-300)
        return (across - within) / max(across, within), 10 * math.log10(ratio)


def _log_ratios(peaks: Peaks, usual: float, output: Float32) -> Float64:
    """The density of each height among pulses, over the rate of such peaks in the noise.

    By Rice's formula, noise of density f has sqrt(2 pi) u f(u) peaks of height u in a mean period.
    """
    _, heights, noise, _ = peaks
    steps = np.diff(output)
    period = 2 * np.pi * math.sqrt(output @ output / (steps @ steps))
    varied = noise + (tuning.HEIGHT_SPREAD * usual) ** 2
    ratios = _log_student(heights - usual, varied, tuning.PULSE_FREEDOM)
    ratios -= _log_student(heights, noise, tuning.NOISE_FREEDOM)
    return ratios + np.log(period / np.sqrt(2 * np.pi * (heights**2 / noise).clip(1)))


def _log_student(errors: Float64, variance: Float64, freedom: float) -> Float64:
    constant = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)
    variance = freedom * variance
    return (
        constant - (np.log(np.pi * variance) + (freedom + 1) * np.log1p(errors**2 / variance)) / 2
    )


@compiled
def _find_peaks(
    output: Float32,
    pulses: Array,
    half: int,
    apart: int,
    reach: int,
    times: Array,
    figures: Float64,
) -> int:
    """Write the positive peaks that are highest within `apart`, and give their number.

    The noise is the mean square within `reach`, without the peak or `half` around any pulse.
    """
    n = len(output)
    energy, seen = np.empty(n + 1), np.ones(n + 1)
    for pulse in pulses:
        for t in range(max(pulse - half, 0), min(pulse + half + 1, n)):
            seen[t + 1] = 0
    energy[0] = total = counted = 0.0
    seen[0] = 0
    for t in range(n):
        total += seen[t + 1] * output[t] * output[t]
        counted += seen[t + 1]
        energy[t + 1], seen[t + 1] = total, counted
    count, t = 0, 1
    while t < n - 1:
        y, left, right, rival = output[t], max(t - apart, 0), min(t + apart + 1, n), t
        if y > 0 and y > output[t - 1] and y >= output[t + 1]:
            rival = left
            while rival < right and output[rival] <= y:
                rival += 1
        if rival < right:
            t += 1
            continue
        low, high = max(t - reach, 0), min(t + reach + 1, n)
        around = energy[high] - energy[right] + energy[left] - energy[low]
        figures[1, count] = abs(around) / max(seen[high] - seen[right] + seen[left] - seen[low], 1)
        # A parabola through three samples places the maximum between them.
        rise, fall = y - output[t - 1], y - output[t + 1]
        figures[2, count] = (rise - fall) / (2 * (rise + fall))
        times[count], figures[0, count] = t, y + (rise - fall) * figures[2, count] / 4
        count, t = count + 1, t + apart + 1
    return count
