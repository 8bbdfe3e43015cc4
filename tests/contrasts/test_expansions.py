import numpy as np
import pytest
from scipy import stats

from simbec.contrasts import Edgeworth, GramCharlier


def test_both_series_follow_their_formulas_at_any_scale(as_samples, generator):
    y = stats.zscore(generator.gamma(5, size=(5000, 1)))
    k3, k4 = stats.skew(y), stats.kurtosis(y)
    shared = k3**2 / 12 + k4**2 / 48 - k3**2 * k4 / 8
    for contrast, last in (Edgeworth(), 7 * k3**4 / 48), (GramCharlier(), -(k4**3) / 48):
        index = contrast.indices(as_samples(y), np.array([[-1.5]]))
        assert index == pytest.approx(shared + last, abs=1e-5)


def test_edgeworth_is_right_near_the_gaussian():
    gamma = stats.gamma(30)
    skew, kurtosis = (np.array([moment]) for moment in gamma.stats("sk"))
    index, _ = Edgeworth().of_cumulants({2: np.ones(1), 3: skew, 4: kurtosis})
    truth = stats.norm(scale=gamma.std()).entropy() - gamma.entropy()
    assert index == pytest.approx(truth, rel=0.003)
