import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simbec.datasets import mixture


def test_the_truth_explains_the_data():
    planted = mixture(["sine", "laplace"], 5, 1000)
    assert_allclose(planted.sources.std(axis=0), 1)
    assert np.linalg.matrix_rank(planted.data - planted.sources @ planted.patterns.T) == 3


def test_the_seed_decides():
    first, again, other = (mixture(["sine"], 3, random_state=seed).data for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).all()


@pytest.mark.parametrize(
    ("family", "skewness", "kurtosis"),
    [("uniform", 0, -1.2), ("sine", 0, -1.5), ("lopsided", 1.17, 0), ("trimodal", 0, 0)],
)
def test_families_have_their_moments(family, skewness, kurtosis):
    source = mixture([family], n_samples=200_000).sources
    assert stats.skew(source) == pytest.approx(skewness, abs=0.04)
    assert stats.kurtosis(source) == pytest.approx(kurtosis, abs=0.04)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"families": "sine"}, "families"),
        ({"n_channels": 1}, "as many channels"),
        ({"n_samples": 2}, "n_samples"),
        ({"background": "pink"}, "background"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        mixture(**{"families": ["sine", "binary"], **settings})
