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
    # The true figure is that of an echo of 0.6, or 4.4 dB. The estimate is known to be too kind.
    assert_allclose(true_db(np.c_[first, second], result.sources), -20 * np.log10(0.6), atol=0.5)
    assert_allclose(result.quality.sinr_db, 7.8, atol=0.5)
    assert "does not look instantaneous" in result.notes[0]
