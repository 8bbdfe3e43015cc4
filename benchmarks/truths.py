"""Sources with a known truth, for the accuracy and calibration benchmarks."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import soundfile
from scipy import signal, stats

from benchmarks import size
from benchmarks.arrays import Float64
from benchmarks.cases import FAMILIES, RECORDINGS, cropped, eeg
from simbec import datasets

Generator = np.random.Generator


class Case(NamedTuple):
    sources: Float64
    data: Float64
    rank: int | None = None
    """What a peer is told of the number of sources, if there are more channels."""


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
    planted = datasets.mixture(FAMILIES, 48, length, background=background, random_state=generator)
    return Case(planted.sources, planted.data)


def voices(generator: Generator) -> Case:
    sources = speech(generator, int(generator.integers(6, 13)))
    return Case(sources, mixed(sources, generator))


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
        return Case(sources, scalp + mixed(sources, generator, scalp.shape[1]))
    return Case(sources, mixed(np.c_[sources, scalp[:, 4:]], generator))


SYNTHETIC: dict[str, Callable[[Generator], Case]] = {
    "independent": independent,
    "autocorrelated": autocorrelated,
    "noisy": noisy,
    "slightly dependent": dependent,
    "coupled now and then": coupled,
    "8 of 48": few_of_many,
}
RECORDED: dict[str, Callable[[Generator], Case]] = {
    "speech": voices,
    "planted in EEG": functools.partial(in_eeg, added=False),
    "added to EEG": functools.partial(in_eeg, added=True),
}
