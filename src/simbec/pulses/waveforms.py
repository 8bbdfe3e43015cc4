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


class Waveforms(NamedTuple):
    times: Array
    offsets: range
    mean: Float32
    """Offsets x channels."""
    core: range
    shapes: Float64
    """Shapes x the core's offsets."""
    patterns: Float64
    """Patterns x channels."""
    departures: Float64
    """Pulses x shapes x patterns."""

    def add_to(self, samples: DelayedSamples) -> None:
        samples.add(self.times, self.offsets.start, self.mean[None])
        self.add_departures(samples, 1)

    def add_departures(self, samples: DelayedSamples, sign: int) -> None:
        courses = np.float32(self.shapes.T @ self.departures).reshape(-1, len(self.patterns))
        added = courses @ np.float32(sign * self.patterns)
        samples.add(self.times, self.core.start, added.reshape(len(self.times), -1))


def margin_for(preset: Preset, rate: float) -> int:
    """The rows that any window may reach beyond a pulse."""
    core = 2 * round(preset.core * rate) + 1
    return 1 + max(round(rate * max(preset.extent)), (max(tuning.CONTROLS) + 1) * core)


def take_out(samples: DelayedSamples, times: Array, preset: Preset, rate: float) -> Waveforms:
    """Estimate the waveforms at these times, and subtract them from the samples.

    Breathing, movement and timing change each pulse by mixtures of its own shapes and their slopes.
    Of each such mixture, only what pulses hold beyond the moments beside them is taken (a Wiener
    filter), so a rhythm or another train that passes through is left.
    """
    half, cycle = round(preset.core * rate), np.median(np.diff(times))
    reach = np.minimum(np.multiply(preset.extent, rate), np.multiply(tuning.CYCLE, cycle))
    before, after = reach.clip(half).round().astype(int)
    offsets, core = range(-before, after + 1), range(-half, half + 1)
    mean = (samples.mean_window(times, offsets) * _taper(len(offsets), 0.075)).astype(np.float32)
    samples.add(times, -before, -mean[None])

    sharp = mean[before - half : before + half + 1] * _taper(len(core), 0.2)
    courses, _, patterns = np.linalg.svd(sharp, full_matrices=False)
    courses, patterns = courses[:, : tuning.SHAPES], patterns[: tuning.PATTERNS]
    slopes = np.gradient(courses, axis=0)
    shapes = np.linalg.qr(np.c_[courses, slopes, slopes[:, 0] * core])[0].T

    def loadings(at: Array) -> Float64:
        rows = samples.windows(at, core).reshape(-1, samples.n_channels) @ np.float32(patterns.T)
        return (shapes @ rows.reshape(len(at), len(core), -1)).reshape(len(at), -1)

    own = loadings(times)
    noise = _scatter(np.concatenate([loadings(times + n * len(core)) for n in tuning.CONTROLS]))
    noise += (1e-6 * noise.trace() + 1e-20) * np.eye(len(noise))
    ratios, axes = scipy.linalg.eigh(_scatter(own), noise)
    # Chance alone gives ratios up to this (Marchenko and Pastur).
    chance = (1 + (own.shape[1] / len(own)) ** 0.5) ** 2
    gains = 1 - chance / ratios.clip(chance)
    departures = ((own @ axes * gains) @ (noise @ axes).T).reshape(len(times), len(shapes), -1)
    waveforms = Waveforms(times, offsets, mean, core, shapes, patterns, departures)
    waveforms.add_departures(samples, -1)
    return waveforms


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
