import numpy as np
import pytest

import simbec
from simbec.metrics import match


@pytest.fixture
def planted():
    return simbec.datasets.mixture(["laplace"] * 6, n_samples=4000)


def assert_recovered(planted, result):
    assert result.rank == result.n_sources == 6
    assert match(planted.sources, result.sources).correlation.min() > 0.99


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 0), (np.float32, 1000)])
@pytest.mark.parametrize("units", [1, np.geomspace(1e-12, 1e3, 7)], ids=["one unit", "many"])
def test_an_average_reference_gives_no_ghost(planted, generator, dtype, offset, units):
    data = planted.sources @ generator.normal(size=(6, 7))
    data -= data.mean(axis=1, keepdims=True)
    result = simbec.extract(((data + offset) * units).astype(dtype), "all")
    assert_recovered(planted, result)
    assert "The rank is 6 with 7 channels" in result.notes[0]


@pytest.mark.parametrize("place", [0, 6])
@pytest.mark.parametrize("kind", ["flat", "repeated"])
def test_a_redundant_channel_is_named(planted, place, kind):
    data = np.insert(planted.data, place, 0.1 if kind == "flat" else planted.data[:, 2], axis=1)
    result = simbec.extract(data, "all")
    assert_recovered(planted, result)
    assert f"channel {place}" in result.notes[0]


def test_a_source_100_db_down_is_kept(planted):
    data = planted.sources * [1, 1, 1, 1, 1, 1e-5] @ planted.patterns.T
    assert_recovered(planted, simbec.extract(data, "all"))


def test_rank_cuts_the_weakest_components(planted, generator):
    data = planted.sources @ generator.normal(size=(6, 20)) + generator.normal(0, 0.01, (4000, 20))
    assert_recovered(planted, simbec.extract(data, "all", rank=6))


def test_more_sources_than_the_rank_is_an_error_with_the_cause(planted):
    with pytest.raises(ValueError, match=r"rank, which is 6.*constant: channel 6"):
        simbec.extract(np.c_[planted.data, np.ones(4000)], 7)
