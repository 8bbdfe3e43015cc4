import numpy as np
import pytest

import simbec


@pytest.fixture
def scene(generator):
    """Two sources reach the first six sensors. The other 34 have only noise of their own."""
    sources = generator.laplace(size=(3000, 2))
    data = generator.normal(0, 0.05, (3000, 40))
    data[:, :6] += sources @ generator.normal(size=(2, 6))
    return sources, data


def ratio(sources, data, source):
    result = simbec.extract(data, reference=sources[:, source])
    return simbec.metrics.interference_ratio(sources[:, source], result.sources)[0]


def test_dropping_idle_sensors_improves_the_source_as_foretold(scene):
    sources, data = scene
    result = simbec.extract(
        data, reference=sources[:, 0], channel_names=[f"s{n}" for n in range(40)]
    )
    choice = simbec.choose_sensors(data, result, 0)
    assert 2 <= len(choice.channels) <= 14
    assert choice.names == tuple(f"s{n}" for n in choice.channels)
    chosen, every = ratio(sources, data[:, choice.channels], 0), ratio(sources, data, 0)
    assert chosen < every / 1.5
    assert choice.sinr_db[-1] == pytest.approx(-10 * np.log10(every), abs=2)


def test_a_fixed_count_is_near_the_best_pair(scene):
    sources, data = scene
    choice = simbec.choose_sensors(data, simbec.extract(data, reference=sources[:, 1]), 0, count=2)
    pairs = [ratio(sources, data[:, [i, j]], 1) for i in range(6) for j in range(i)]
    assert ratio(sources, data[:, choice.channels], 1) < 2 * min(pairs)


def test_repeated_and_flat_channels_are_not_chosen(mixture):
    data = np.c_[mixture.data, mixture.data[:, :3], np.ones(5000)]
    choice = simbec.choose_sensors(data, simbec.extract(data, 3), 0)
    assert np.linalg.matrix_rank(data[:, choice.channels]) == len(choice.channels)
    assert 11 not in choice.ranking
