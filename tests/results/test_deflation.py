import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec
from simbec.contrasts import Cumulants

FAMILIES = ["binary", "exponential", "uniform", "laplace", "laplace"]


@pytest.fixture
def planted():
    return simbec.datasets.mixture(FAMILIES, 9)


@pytest.mark.parametrize("units", [1, np.geomspace(1e-12, 1e6, 10)], ids=["one unit", "many"])
def test_groups_continue_down_the_ranking_and_fill_the_space(planted, units):
    data = np.c_[planted.data[:, :4], np.ones(20_000), planted.data[:, 4:]] * units
    first = simbec.extract(data, 2, refine=False)
    second = first.next(data, 3)
    rest = second.next(data, "all", contrast="kurtosis")
    sources = np.hstack([first.sources, second.sources, rest.sources])
    assert_allclose(np.cov(sources.T, bias=True), np.eye(9), atol=1e-7)
    found = simbec.metrics.match(planted.sources, sources)
    assert_array_equal(np.sort(found.estimated[:2]), [0, 1])
    assert_array_equal(np.sort(found.estimated[2:]), [2, 3, 4])
    assert found.correlation.min() > 0.99
    with pytest.raises(ValueError, match="Only 0 sources are left"):
        rest.next(data, 1)


def test_refined_groups_are_judged_with_the_earlier_ones_in_view(true_db):
    """One figure is off by 2.4 dB or so, and the mean of sixty by 0.3."""
    errors = []
    for seed in range(20):
        planted = simbec.datasets.mixture(FAMILIES, 9, random_state=seed)
        second = simbec.extract(planted.data, 2).next(planted.data)
        assert second.n_sources == 3
        errors.append(second.quality.sinr_db - true_db(planted.sources[:, 2:], second.sources))
    assert np.mean(errors) == pytest.approx(0, abs=1)
    assert np.std(errors) < 3.2


def test_the_next_group_keeps_the_settings_also_through_a_file(planted, tmp_path):
    mask = np.arange(20_000) >= 500
    planted.data[~mask] *= 1000
    frame = pd.DataFrame(planted.data, columns=list("abcdefghi"))
    first = simbec.extract(frame, 1, contrast="kurtosis", mask=mask, rank=8, tol=1e-5)
    first.save(tmp_path / "model.npz", sources=False)
    second = simbec.load(tmp_path / "model.npz").next(frame.iloc[:, ::-1], 2)
    assert (second.contrast, second.n_samples, second.rank) == ("kurtosis", 19_500, 8)
    assert second.gradient <= 1e-5
    assert_allclose(second.sources, first.next(frame, 2).sources, atol=1e-2)


def test_a_contrast_that_a_file_cannot_hold_is_asked_for(planted, tmp_path):
    first = simbec.extract(planted.data, 1, contrast=Cumulants({3: 1, 4: 1}))
    assert first.next(planted.data, 1).contrast == first.contrast
    first.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="pass contrast="):
        simbec.load(tmp_path / "model.npz").next(planted.data, 1)


def test_a_result_from_other_channels_is_refused(planted):
    frame = pd.DataFrame(planted.data, columns=list("abcdefghi"))
    with pytest.raises(ValueError, match="other channels"):
        simbec.extract(frame.iloc[:, ::-1], 1, exclude=simbec.extract(frame, 1))
