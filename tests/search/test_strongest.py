import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import simbec
from simbec.datasets import mixture
from simbec.metrics import match


@pytest.mark.parametrize("background", ["gaussian", "coloured", "weak"])
@pytest.mark.parametrize(
    "family", ["laplace", "spikes", "uniform", "bimodal", "sine", "exponential", "lopsided"]
)
def test_one_call_finds_every_planted_source(family, background):
    planted = mixture([family] * 3, 32, 20_000, background=background, random_state=7)
    assert match(planted.sources, simbec.extract(planted.data, 3).sources).correlation.min() > 0.95


@pytest.mark.parametrize(
    ("contrast", "strongest"),
    [("negentropy", "binary"), ("kurtosis", "spikes"), ("skewness", "exponential")],
)
def test_the_contrast_decides_which_source_is_strongest(contrast, strongest):
    planted = mixture(["uniform", "binary", "spikes", "exponential", "laplace"], 24, 100_000)
    found = match(planted.sources, simbec.extract(planted.data, 1, contrast=contrast).sources)
    assert planted.families[found.true[0]] == strongest
    assert found.correlation > 0.99


def test_sources_of_low_kurtosis_beat_many_rivals_of_high_kurtosis():
    planted = mixture(["lopsided", "uniform", *["laplace"] * 14], 40, 30_000)
    assert list(match(planted.sources, simbec.extract(planted.data, 2).sources).true) == [0, 1]


def test_a_source_with_neither_skew_nor_kurtosis_is_found():
    planted = mixture(["trimodal"], 20, 30_000)
    assert match(planted.sources, simbec.extract(planted.data, 1).sources).correlation > 0.99


def test_a_weak_source_under_strong_noise_is_not_cut(generator):
    sources = np.c_[0.1 * generator.laplace(size=4000), generator.normal(size=(4000, 5))]
    result = simbec.extract(sources @ generator.normal(size=(6, 6)), 1)
    assert match(sources[:, 0], result.sources).correlation > 0.98


def test_a_rare_event_is_not_lost_to_subsampling(generator):
    sources = generator.normal(size=(200_000, 16))
    sources[generator.choice(200_000, 12), 0] += 150
    sources[:, 1] = generator.laplace(size=200_000)
    result = simbec.extract(sources @ generator.normal(size=(16, 16)), 1)
    assert match(sources[:, 0], result.sources).correlation > 0.99


@pytest.mark.parametrize("n_sources", [30, "all"])
@pytest.mark.parametrize("seed", [11, 12])
@pytest.mark.parametrize(
    ("families", "shape"),
    [(["laplace", "uniform", "exponential"], (64, 20_000)), (["trimodal", "spikes"], (32, 30_000))],
)
def test_asking_for_more_sources_loses_none(families, shape, seed, n_sources):
    planted = mixture(families, *shape, random_state=seed)
    sources = simbec.extract(planted.data, n_sources).sources
    assert match(planted.sources, sources).correlation.min() > 0.98


def test_light_tails_that_the_first_subsample_hides_are_found(monkeypatch):
    """The subsample is cut until it is as short for 128 channels as the usual one is for 960."""
    monkeypatch.setattr("simbec.preparing.subsamples.SAMPLES_PER_DIMENSION", 8)
    planted = mixture(["student", "uniform", "bimodal", "uniform"] * 32, n_samples=25_000)
    sources = simbec.extract(planted.data, "all").sources
    assert match(planted.sources, sources).correlation.min() > 0.98


@pytest.mark.parametrize("hertz", [(3, 5, 7), (4, 7, 10, 23), (11, 13, 15)], ids=str)
def test_tones_that_share_a_moment_are_separated(hertz, generator):
    """With f + h = 2 g, the fourth moments point at the sum and the difference of two tones."""
    phases = 2 * np.pi * np.outer(np.arange(20_000) / 1000, hertz)
    tones = np.sin(phases + generator.uniform(0, 6, len(hertz)))
    result = simbec.extract(tones @ generator.normal(size=(len(hertz),) * 2), "all")
    assert match(tones, result.sources).correlation.min() > 0.99


def test_a_short_wide_recording_is_separated_in_full():
    families = ["laplace", "uniform", "exponential", "student", "bimodal", "spikes", "binary"] * 18
    planted = simbec.datasets.mixture(families, n_samples=5000)
    sources = simbec.extract(planted.data, "all", contrast="logcosh", refine=False).sources
    assert simbec.metrics.match(planted.sources, sources).correlation.min() > 0.9


def test_many_rhythms_are_the_strongest_of_a_full_separation(generator):
    poles = np.linspace(-0.9, 0.9, 8)
    noise = generator.laplace(size=(8, 10_000))
    sources = np.transpose(
        [signal.lfilter([1], [1, a], x) for a, x in zip(poles, noise, strict=True)]
    )
    data = sources @ generator.normal(size=(8, 8))
    some, every = simbec.extract(data, 3), simbec.extract(data, "all")
    strongest = np.argsort(-every.index)[:3]
    assert_allclose(some.filters, every.filters[strongest], atol=1e-9)
    assert_allclose(some.quality.sinr_db, every.quality.sinr_db[strongest], atol=0.01)


def test_auto_makes_no_more_steps_than_all_if_every_output_is_a_source():
    data = simbec.datasets.mixture(["laplace", "exponential", "uniform"] * 10, None, 20_000).data
    found, every = simbec.extract(data), simbec.extract(data, "all")
    assert found.n_iter == every.n_iter
    assert_allclose(found.filters, every.filters, atol=1e-9)
