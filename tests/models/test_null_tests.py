"""What is noise, and what is not, where the samples have structure in time."""

import numpy as np
import pytest
from scipy import signal

import simbec
from simbec.metrics import match


def pink(white):
    return np.fft.irfft(np.fft.rfft(white.T) / np.arange(1, len(white) // 2 + 2) ** 0.5).T


NOISES = {
    "mild": lambda white: signal.lfilter([1], [1, -0.3], white, axis=0),
    "slow": lambda white: signal.lfilter([1], [1, -0.99], white, axis=0),
    "pink": pink,
    "narrow": lambda white: signal.sosfilt(
        signal.butter(4, [8, 12], "band", fs=250, output="sos"), white, axis=0
    ),
    "swelling": lambda white: white * np.linspace(-0.8, 1, len(white))[:, None],
}


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("shape", [(20_000, 3), (2500, 8), (10_000, 32), (2500, 64)], ids=str)
def test_noise_with_one_spectrum_and_one_gain_gives_no_source(kind, shape, generator):
    noise = NOISES[kind](generator.normal(size=(2 * shape[0], shape[1])))[shape[0] :]
    assert simbec.extract(noise @ generator.normal(size=(shape[1],) * 2)).n_sources == 0


@pytest.mark.parametrize("family", ["laplace", "uniform", "exponential"])
@pytest.mark.parametrize("gain", [np.linspace(0.1, 1, 20_000), np.repeat([0.1, 1, 1, 1], 5000)])
def test_a_changing_gain_hides_no_source(family, gain):
    planted = simbec.datasets.mixture([family] * 4)
    result = simbec.extract(planted.data * gain[:, None])
    assert result.quality.verdict == ("good",) * 4
    assert match(planted.sources * gain[:, None], result.sources).correlation.min() > 0.999


@pytest.mark.parametrize("seed", range(4))
def test_a_few_cycles_of_slow_waves_are_sources(seed):
    generator, t = np.random.default_rng(seed), np.linspace(0, 8, 2000)
    waves = np.c_[np.sin(2 * t), signal.square(3 * t), signal.sawtooth(2 * np.pi * t)]
    waves += generator.normal(0, 0.2, waves.shape)
    assert simbec.extract(waves @ generator.normal(size=(3, 3))).n_sources == 3


def test_clusters_that_are_sorted_by_class_are_all_found(generator):
    data = generator.normal(size=(20_000, 24)) + 3 * np.eye(24)[np.arange(20_000) // 5000]
    assert (
        simbec.extract(data).n_sources == simbec.extract(generator.permutation(data)).n_sources == 3
    )
