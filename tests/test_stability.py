import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from simbec import stability
from simbec.contrasts import Cumulants, EntropyLikelihood


@pytest.mark.parametrize(
    ("distribution", "kappa"),
    [
        (stats.norm(3, 2), 0),
        (stats.logistic(), math.pi**2 / 9 - 1),
        (stats.laplace(scale=1e-6), 1),
        (stats.t(5), 0.25),
        (stats.gamma(5), 2 / 3),
        (stats.uniform(), math.inf),
        (stats.expon(), math.inf),
        (stats.bernoulli(0.2), math.inf),
    ],
)
def test_corollary_1_gives_the_closed_forms(distribution, kappa):
    assert stability.score_factor(distribution) == pytest.approx(kappa, abs=1e-4)


@pytest.mark.parametrize("distribution", [stats.logistic(), stats.laplace(), stats.t(5)])
def test_equation_64_agrees_with_corollary_1_even_at_a_kink(distribution):
    source = distribution.ppf((np.arange(200_000) + 0.5) / 200_000)
    kappa = stability.factors(source, EntropyLikelihood([distribution]))
    assert kappa == pytest.approx(stability.score_factor(distribution), rel=0.03)


def test_equation_64_agrees_with_corollary_2(generator):
    sources = 5 + generator.gamma([1, 4], size=(5000, 2))
    contrast = Cumulants({3: 0.3, 4: 0.7}, exponents={3: 2, 4: 1})
    truth = 0.3 * 3 * 2 * stats.skew(sources) ** 2 + 0.7 * 4 * abs(stats.kurtosis(sources))
    cumulants = {3: stats.skew(sources), 4: stats.kurtosis(sources)}
    assert_allclose(stability.cumulant_factors(cumulants, contrast), truth)
    assert_allclose(stability.factors(sources, contrast), truth, rtol=1e-5)


@pytest.mark.parametrize(
    ("kappa", "rank", "weights", "bound"),
    [
        ([4], 3, None, 2 / 4),
        ([4, 1, 2], 5, None, 2 / 6),
        ([1, 4], 2, [10, 1], 2 / 14),
        # One Gaussian is allowed in a full separation, and none in an extraction.
        ([4, 0], 2, None, 2 / 4),
        ([4, 0], 3, None, 0),
        ([4, 0, 0], 3, None, 0),
        ([1], 1, None, math.inf),
    ],
)
def test_step_bounds_by_hand(kappa, rank, weights, bound):
    assert stability.step_bound(kappa, rank, weights) == pytest.approx(bound)


def test_the_adaptive_step_counts_the_weights():
    assert stability.adaptive_step([1, -4], [10, 1]) == 1 / 20


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="more than rank"):
        stability.step_bound([1, 1], 1)
    with pytest.raises(ValueError, match="kappa must"):
        stability.adaptive_step([np.nan])
    with pytest.raises(ValueError, match="lacks the orders"):
        stability.cumulant_factors({3: 1}, "kurtosis")
