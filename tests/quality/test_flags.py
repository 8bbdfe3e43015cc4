import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simbec

FAMILIES = ["laplace", "uniform", "exponential", "student", "bimodal", "sine", "spikes", "binary"]


def flags_of(result, sources):
    return [
        result.quality.flags[n] for n in simbec.metrics.match(sources, result.sources).estimated
    ]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("background", ["gaussian", "coloured"])
def test_sound_sources_raise_none(seed, background):
    planted = simbec.datasets.mixture(FAMILIES, 12, background=background, random_state=seed)
    assert flags_of(result := simbec.extract(planted.data), planted.sources) == [()] * 8
    assert result.quality.verdict[:8] == ("good",) * 8


def test_a_source_of_three_samples_is_flagged_and_one_of_forty_is_not(generator):
    sources = generator.normal(size=(10_000, 4))
    sources[generator.choice(10_000, 3), 0] += 100
    sources[generator.choice(10_000, 40), 1] += 30
    result = simbec.extract(sources @ generator.normal(size=(4, 4)), 2)
    assert flags_of(result, sources[:, :2]) == [("few samples",), ()]


@pytest.mark.parametrize("kind", ["shared bursts", "circle"])
@pytest.mark.parametrize("seed", range(3))
def test_a_pair_that_can_turn_freely_is_a_group(kind, seed):
    generator = np.random.default_rng(seed)
    angle = generator.uniform(0, 2 * np.pi, 20_000)
    radius = 1 if kind == "circle" else generator.exponential(size=20_000)
    sources = np.c_[
        radius * np.cos(angle), radius * np.sin(angle), generator.laplace(size=(20_000, 3))
    ]
    result = simbec.extract(sources @ generator.normal(size=(5, 5)), 5)
    quality = result.quality
    alone = simbec.metrics.match(sources[:, 2:], result.sources).estimated
    pair = np.setdiff1d(range(5), alone)
    assert [quality.verdict[n] for n in [*pair, *alone]] == ["dependent group"] * 2 + ["good"] * 3
    assert quality.group[pair[0]] == quality.group[pair[1]]
    assert quality.sinr_db[pair].max() < 12
    assert quality.group_sinr_db[pair].min() > 22


@pytest.mark.parametrize("n_sources", [1, 2])
def test_delays_lower_the_quality_and_are_noted(n_sources, generator, true_db):
    first, second = generator.laplace(size=(2, 4000))
    data = np.c_[first + 0.6 * np.roll(second, 5), second + 0.6 * np.roll(first, 7)]
    assert simbec.extract(data, n_sources).quality.verdict == ("delays",) * n_sources
    result = simbec.extract(data, n_sources, time_structure=False)
    assert result.quality.verdict == ("delays",) * n_sources
    # The true figure is that of an echo of 0.6, or 4.4 dB.
    assert_allclose(true_db(np.c_[first, second], result.sources), -20 * np.log10(0.6), atol=0.5)
    assert (result.quality.sinr_db < 8).all()
    assert "does not look instantaneous" in result.notes[0]


def sparse(kind, generator):
    if kind == "spikes":
        return generator.normal(size=20_000) * np.where(generator.random(20_000) < 0.03, 1, 0.01)
    onsets = np.bincount(generator.integers(20_000, size=40), minlength=20_000)
    return generator.normal(size=20_000) * np.convolve(onsets, np.hanning(100), "same")


@pytest.mark.parametrize("kind", ["spikes", "bursts"])
def test_a_mix_of_sparse_sources_is_not_good(kind, generator, true_db):
    verdicts, flags = [], []
    for _ in range(8):
        sources = np.column_stack([sparse(kind, generator) for _ in range(5)])
        result = simbec.extract(sources @ generator.normal(size=(5, 4)), "all")
        truth = true_db(sources, result.sources)
        verdicts += np.array(result.quality.verdict)[truth < 10].tolist()
        flags += (result.quality.mixing[truth < 10] > 0).tolist()
    assert len(verdicts) > 10
    assert verdicts.count("good") <= len(verdicts) / 8
    assert np.mean(flags) > 0.6


@pytest.mark.parametrize("kind", ["spikes", "bursts"])
def test_sparse_sources_that_are_apart_are_no_mix(kind, generator):
    sources = np.column_stack([sparse(kind, generator) for _ in range(5)])
    result = simbec.extract(sources @ generator.normal(size=(5, 5)), "all")
    assert result.quality.verdict == ("good",) * 5


def test_samples_that_are_loud_in_every_channel_are_no_mix(generator):
    sources = generator.laplace(size=(20_000, 30)) * np.exp(generator.normal(0, 0.5, (20_000, 1)))
    assert not simbec.extract(sources @ generator.normal(size=(30, 30)), "all").quality.mixing.any()


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "good"),
        ({"agreement": 0.8}, "may not repeat"),
        ({"most_noise": 0.05}, "may be noisy"),
        ({"interval_db": [14, 30]}, "fair"),
        ({"sinr_db": 5, "interval_db": [0, 9], "agreement": 0.5, "most_noise": 2}, "poor"),
    ],
)
def test_a_grade_promises_no_more_than_the_other_figures_do(changes, verdict, mixture):
    quality = simbec.extract(mixture.data, 1).quality
    quality = dataclasses.replace(quality, **{k: np.array([v], float) for k, v in changes.items()})
    assert quality.verdict == (verdict,)
    assert quality.advice[0].endswith(".")
