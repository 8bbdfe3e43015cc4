"""Sources with a known truth, for the accuracy and calibration benchmarks."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import soundfile
from scipy import signal, stats

from benchmarks import size
from benchmarks.arrays import Float64
from benchmarks.cases import FAMILIES, RECORDINGS, cropped, eeg
from benchmarks.scoreboard import planted, recordings
from simbec import datasets

Generator = np.random.Generator
TUNED_ON = "eeglab_data", "S001R03", "S001R04", "S001R05", "S001R06", "S003R02"
HELD_OUT = "S001R07", "S001R08", "S003R01"


class Case(NamedTuple):
    sources: Float64
    data: Float64
    rank: int | None = None
    """What a peer is told of the number of sources, if there are more channels."""
    events: tuple[int, ...] = ()
    """The sources that are bursts, beats or speech."""
    is_planted: bool = False
    """Whether a real recording's own sources stand beside these."""


def mixed(sources: Float64, generator: Generator, n_channels: int | None = None) -> Float64:
    return sources @ generator.normal(size=(sources.shape[1], n_channels or sources.shape[1]))


def _length(generator: Generator, least: int, span: int) -> int:
    """From `least` to `span` times that, evenly on a log scale."""
    return size.samples(int(least * span ** generator.random()))


def varied(generator: Generator, count: int = 16, n_samples: int | None = None) -> Float64:
    """Sources of eight families, by default at a random length from 2,000 to 50,000."""
    length = n_samples or _length(generator, 2000, 25)
    families = [FAMILIES[number % len(FAMILIES)] for number in range(count)]
    return datasets.mixture(families, n_samples=length, random_state=generator).sources


@functools.cache
def _voices() -> Float64:
    paths = sorted(RECORDINGS.glob("speech/*.ogg"))
    return np.concatenate([stats.zscore(soundfile.read(path)[0]) for path in paths])


def speech(generator: Generator, count: int) -> Float64:
    """Three readers' clips, joined and cut into `count` pieces that share no sample."""
    voices = np.roll(_voices(), generator.integers(len(_voices())))
    return stats.zscore(cropped(voices[: len(voices) // count * count].reshape(count, -1).T))


def independent(generator: Generator) -> Case:
    sources = varied(generator)
    return Case(sources, mixed(sources, generator))


def _with_marginals(gaussian: Float64, generator: Generator) -> Float64:
    """Give each column the values of a source of some family, in the column's own rank order."""
    values = np.sort(varied(generator, gaussian.shape[1], len(gaussian)), axis=0)
    return np.take_along_axis(values, gaussian.argsort(axis=0).argsort(axis=0), axis=0)


def autocorrelated(generator: Generator) -> Case:
    noise = generator.normal(size=(16, _length(generator, 10_000, 8)))
    slow = [signal.lfilter([1], [1, -generator.uniform(0.7, 0.97)], row) for row in noise]
    sources = _with_marginals(np.transpose(slow), generator)
    return Case(sources, mixed(sources, generator))


def dependent(generator: Generator) -> Case:
    """Correlations of about 0.05 through a Gaussian copula, and a shared change of loudness."""
    length = _length(generator, 5000, 10)
    loadings = generator.normal(0, 0.2, (2, 16))
    gaussian = generator.normal(size=(length, 16)) + generator.normal(size=(length, 2)) @ loadings
    sources = _with_marginals(gaussian, generator) * np.exp(generator.normal(0, 0.1, (length, 1)))
    return Case(sources, mixed(sources, generator))


def coupled(generator: Generator) -> Case:
    """Each source follows the rank of one of two drivers in a fifth of its samples."""
    length = _length(generator, 5000, 10)
    drivers = generator.normal(size=(length, 2))[:, generator.integers(2, size=16)]
    follows = generator.random((length, 16)) < 0.2
    gaussian = np.where(
        follows, drivers * generator.choice([-1, 1], 16), generator.normal(size=follows.shape)
    )
    sources = _with_marginals(gaussian, generator)
    return Case(sources, mixed(sources, generator))


def noisy(generator: Generator) -> Case:
    """8 sources in 20 sensors, each with its own noise, 10 to 40 dB down."""
    sources = varied(generator, 8)
    clean = mixed(sources, generator, 20)
    levels = 10 ** (-(generator.uniform(13, 37) + generator.uniform(-3, 3, 20)) / 20)
    return Case(sources, clean + levels * clean.std(axis=0) * generator.normal(size=clean.shape), 8)


def few_of_many(generator: Generator) -> Case:
    background = generator.choice(list(datasets.BACKGROUNDS))
    length = _length(generator, 10_000, 8)
    made = datasets.mixture(FAMILIES, 48, length, background=background, random_state=generator)
    return Case(made.sources, made.data)


def voices(generator: Generator) -> Case:
    sources = speech(generator, count := int(generator.integers(6, 13)))
    return Case(sources, mixed(sources, generator), events=tuple(range(count)))


def _with_noise(clean: Float64, generator: Generator, decibels: tuple[int, int]) -> Float64:
    """Each sensor's noise is within 5 dB of a level that is drawn from this range."""
    levels = generator.uniform(*decibels) + generator.uniform(-5, 5, clean.shape[1])
    return clean + 10 ** (-levels / 20) * clean.std(axis=0) * generator.normal(size=clean.shape)


def noisy_square(generator: Generator) -> Case:
    """3 to 12 sources in as many sensors, so that no spare dimension reveals the noise."""
    sources = varied(generator)[:, generator.permutation(16)[: generator.integers(3, 13)]]
    return Case(sources, _with_noise(mixed(sources, generator), generator, (12, 45)))


def smooth(generator: Generator) -> Case:
    """Densities with no sharp feature to show noise by. Half of the mixtures have some."""
    families = generator.choice(["laplace", "student"], generator.integers(4, 13)).tolist()
    made = datasets.mixture(families, None, _length(generator, 3000, 15), random_state=generator)
    decibels = (15, 35) if generator.random() < 0.5 else (200, 200)
    return Case(made.sources, _with_noise(made.data, generator, decibels))


def _bursts(generator: Generator, length: int) -> Float64:
    width = int(generator.integers(50, 400))
    onsets = np.zeros(length)
    onsets[
        generator.integers(length, size=2 + int(generator.uniform(0.1, 0.5) * length / width))
    ] = 1
    noise = signal.lfilter([1], [1, -generator.uniform(0, 0.9)], generator.normal(size=length))
    return noise * signal.fftconvolve(onsets, signal.windows.hann(width), "same")


def _beats(generator: Generator, length: int) -> Float64:
    period = int(generator.integers(80, 300))
    times = generator.normal(period, 0.08 * period, length).cumsum()
    onsets = np.bincount(times[times < length].astype(int), minlength=length)
    phase = np.linspace(-4, 4, period // 4)
    pulse = np.exp(-(phase**2) / 2) * np.cos(1.5 * phase + generator.uniform(0, np.pi))
    return np.convolve(onsets, pulse, "same")


def events(generator: Generator) -> Case:
    """3 to 8 bursts, beats and voices in as many noisy sensors."""
    length, count = _length(generator, 10_000, 5), int(generator.integers(3, 9))
    columns = [draw(generator, length) for draw in (_bursts, _beats) * 4]
    if RECORDINGS.exists():
        columns += [np.resize(voice, length) for voice in speech(generator, 4).T]
    sources = stats.zscore(np.transpose(columns)[:, generator.permutation(len(columns))[:count]])
    data = _with_noise(mixed(sources, generator), generator, (15, 60))
    return Case(sources, data, events=tuple(range(count)))


def too_few_sensors(generator: Generator) -> Case:
    """Bursts and beats that outnumber the sensors by one or two."""
    length, count = _length(generator, 10_000, 5), int(generator.integers(4, 9))
    draws = [(_bursts, _beats)[generator.integers(2)] for _ in range(count)]
    sources = stats.zscore(np.column_stack([draw(generator, length) for draw in draws]))
    n_channels = count - int(generator.integers(1, 3))
    return Case(sources, mixed(sources, generator, n_channels), events=tuple(range(count)))


def lifelike(generator: Generator, hosts: Sequence[str]) -> Case:
    """The scoreboard's five plants, each at its own size or up to 30 dB above it."""
    name = str(generator.choice(hosts))
    host = recordings.scalp(name).cropped()
    host = host._replace(data=host.data[: round(planted.SECONDS * host.rate)])
    sources = planted.waveforms(planted.donors(name), host, generator)
    patterns = np.array(
        [planted.pattern(each, host, generator) for each in planted.PLANTS.values()]
    )
    gains = 10 ** (generator.uniform(-15, 30, (len(patterns), 1)).clip(0) / 20)
    data = host.data + sources @ (gains * patterns)
    return Case(sources, data, events=(0, 2, 4), is_planted=True)


@functools.cache
def _scalp(name: str) -> Float64:
    return stats.zscore(eeg(RECORDINGS / name))


def in_eeg(generator: Generator, added: bool) -> Case:
    """Four sources planted in real EEG.

    If `added`, they go on top of it, so EEG that no filter can remove stays in each output.
    Otherwise, the EEG along their patterns is taken out first.
    """
    scalp = _scalp(generator.choice(["eeglab/eeglab_data.set", "eegmmidb/S001R03.edf"]))
    sources = varied(generator, 8, len(scalp))[:, generator.permutation(8)[:4]]
    if added:
        return Case(sources, scalp + mixed(sources, generator, scalp.shape[1]), is_planted=True)
    return Case(sources, mixed(np.c_[sources, scalp[:, 4:]], generator), is_planted=True)


SYNTHETIC: dict[str, Callable[[Generator], Case]] = {
    "independent": independent,
    "autocorrelated": autocorrelated,
    "noisy": noisy,
    "slightly dependent": dependent,
    "coupled now and then": coupled,
    "8 of 48": few_of_many,
    "noisy and square": noisy_square,
    "smooth densities": smooth,
    "bursts, beats and voices": events,
    "too few sensors": too_few_sensors,
}
RECORDED: dict[str, Callable[[Generator], Case]] = {
    "speech": voices,
    "planted in EEG": functools.partial(in_eeg, added=False),
    "added to EEG": functools.partial(in_eeg, added=True),
    "lifelike, in EEG": functools.partial(lifelike, hosts=TUNED_ON),
    "lifelike, in held-out EEG": functools.partial(lifelike, hosts=HELD_OUT),
}
