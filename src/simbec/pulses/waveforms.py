"""What one train adds to each channel: a mean waveform, and each pulse's departure from it."""

from typing import NamedTuple

import numpy as np
import scipy

from simbec.backends.cpu.delayed import DelayedSamples, tempered
from simbec.basics.arrays import Array, Float32, Float64
from simbec.pulses import tuning
from simbec.pulses.presets import Preset

# A pulse's loadings this many times larger than usual are an artefact's, in part at least.
ARTEFACT = 8


class Departures(NamedTuple):
    offsets: range
    shapes: Float64
    """Shapes x offsets."""
    patterns: Float32
    """Patterns x channels."""
    loadings: Float64
    """Pulses x shapes x patterns."""

    def add_to(self, samples: DelayedSamples, times: Array, sign: int) -> None:
        courses = (self.shapes.T @ self.loadings).astype(np.float32).reshape(-1, len(self.patterns))
        added = courses @ (sign * self.patterns)
        samples.add(times, self.offsets.start, added.reshape(len(times), -1))


class Waveforms(NamedTuple):
    times: Array
    offsets: range
    mean: Float32
    """Offsets x channels."""
    core: Float32
    """The sharp part of the mean."""
    departures: list[Departures]

    def add_to(self, samples: DelayedSamples) -> None:
        samples.add(self.times, self.offsets.start, self.mean[None])
        for each in self.departures:
            each.add_to(samples, self.times, 1)


def margin_for(preset: Preset, rate: float) -> int:
    """The rows that any window may reach beyond a pulse."""
    return 2 + round(rate * max(*preset.extent, 3 * preset.core))


def take_out(
    samples: DelayedSamples, times: Array, preset: Preset, rate: float, whole: bool = False
) -> Waveforms:
    """Estimate the waveforms at these times, and subtract them from the samples.

    With `whole`, the mean is denoised and its slow waves may vary too, which a search can spare.
    """
    half, cycle = round(preset.core * rate), np.median(np.diff(times))
    reach = np.minimum(np.multiply(preset.extent, rate), np.multiply(tuning.CYCLE, cycle))
    before, after = reach.clip(half).round().astype(int)
    offsets, middle = range(-before, after + 1), slice(before - half, before + half + 1)
    mean, taper = samples.mean_window(times, offsets), _taper(len(offsets), 0.075)
    if whole:
        mean = _denoised(mean, samples, times, offsets)
    if preset.is_heart:
        # A high-pass moves the level between beats off zero, and the taper would make a bump of it.
        mean -= ((1 - taper) * mean).sum(axis=0) / (1 - taper).sum()
    mean = (mean * taper).astype(np.float32)
    samples.add(times, -before, -mean[None])

    core = (mean[middle] * _taper(2 * half + 1, 0.2)).astype(np.float32)
    departures = [_take_departures(samples, times, offsets[middle], core, len(core))]
    if whole:
        # The P and T waves move with the rate, and apart from the QRS complex.
        rest = mean.copy()
        rest[middle] -= core
        departures.append(_take_departures(samples, times, offsets, rest, len(offsets) // 4))
    return Waveforms(times, offsets, mean, core, departures)


def _denoised(mean: Float32, samples: DelayedSamples, times: Array, offsets: range) -> Float32:
    """The mean along only those patterns in which it stands above its own sampling error.

    A heart fills a few dimensions, and the rest of a mean of n beats is 1/n of the background. The
    patterns are judged by their slopes, where a beat stands out most.
    """
    scatter = samples.step_scatter()
    error = (
        samples.mean_window(times[::2], offsets) - samples.mean_window(times[1::2], offsets)
    ) / 2
    slopes, chance = np.diff(mean, axis=0).astype(float), np.diff(error, axis=0).astype(float)
    energies, axes = scipy.linalg.eigh(slopes.T @ slopes, scatter)
    floor = scipy.linalg.eigvalsh(chance.T @ chance, scatter)[-1]
    gains = 1 - (floor / energies.clip(1e-300)).clip(0, 1) ** 2
    return ((mean @ axes * gains) @ (scatter @ axes).T).astype(np.float32)


def _take_departures(
    samples: DelayedSamples, times: Array, offsets: range, waveform: Float32, step: int
) -> Departures:
    """Subtract how each pulse differs from this part of its mean, which is gone already.

    Breathing, movement and timing change a pulse by mixtures of its own shapes and their slopes.
    Of each mixture, only what pulses hold beyond the moments some `step` beside them is taken (a
    Wiener filter), so a rhythm or another train that passes through is left.
    """
    courses, _, patterns = np.linalg.svd(waveform, full_matrices=False)
    courses, patterns = courses[:, : tuning.SHAPES], patterns[: tuning.PATTERNS]
    slopes = np.gradient(courses, axis=0)
    shapes = np.linalg.qr(np.c_[courses, slopes, slopes[:, 0] * offsets])[0].T

    def loadings(at: Array) -> Float64:
        windows = samples.windows(at.clip(0, samples.n_samples - 1), offsets)
        rows = windows.reshape(-1, samples.n_channels) @ patterns.T
        return (shapes @ rows.reshape(len(at), len(offsets), -1)).reshape(len(at), -1)

    own = loadings(times)
    control = np.concatenate([loadings(times + n * step) for n in tuning.CONTROLS])
    noise = _scatter(control)
    noise += (1e-6 * noise.trace() + 1e-20) * np.eye(len(noise))
    ratios, axes = scipy.linalg.eigh(_scatter(own), noise)
    # Chance alone gives ratios up to this (Wachter 1980).
    few, more = len(noise) / len(own), min(len(noise) / len(control), 0.5)
    chance = ((1 + (few + more - few * more) ** 0.5) / (1 - more)) ** 2
    mixtures = (noise @ axes).T
    largest = tuning.LARGEST_DEPARTURE * (waveform**2).sum() / (mixtures**2).sum(axis=1)
    excess = (ratios - chance).clip(0, largest)
    taken = (own @ axes * (excess / (excess + chance))) @ mixtures
    departures = Departures(offsets, shapes, patterns, taken.reshape(len(times), len(shapes), -1))
    departures.add_to(samples, times, -1)
    return departures


def _scatter(rows: Float64) -> Float64:
    weights = (ARTEFACT * tempered(np.einsum("ij,ij->i", rows, rows))).clip(0, 1)
    return (rows.T * weights) @ rows / len(rows)


def _taper(length: int, share: float) -> Float64:
    """A column that rises over this share at each end."""
    edge = np.minimum(np.arange(length), np.arange(length)[::-1]) / (share * length)
    return np.sin(np.pi / 2 * edge.clip(0, 1))[:, None] ** 2


def centre_of(
    samples: DelayedSamples, times: Array, preset: Preset, rate: float
) -> tuple[int, float]:
    """How far after these times their waveform is at its strongest, and its energy there.

    The slope counts as much as the height, so a tall, slow wave is not taken for the pulse.
    """
    half = round(2 * preset.core * rate)
    mean = samples.mean_window(times, range(-half, half + 1))
    heights, slopes = (
        np.einsum("ij,ij->i", each, each) for each in (mean, np.gradient(mean, axis=0))
    )
    envelope = slopes + heights * slopes.max() / (heights.max() + 1e-30)
    envelope = scipy.ndimage.gaussian_filter1d(envelope, half / 20, mode="constant")
    return int(envelope.argmax()) - half, float(envelope.max())
