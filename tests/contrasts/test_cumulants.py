import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from simbec.contrasts import Cumulants
from simbec.contrasts.cumulants import cumulant_polynomials


def test_polynomials_are_those_of_the_papers_table():
    m2, m3, m4, m5 = 1.7, 0.9, 11.0, -3.0
    table = {
        3: [-m2, 0, 1],
        4: [-m3, -3 * m2, 0, 1],
        5: [None, -4 * m3, -6 * m2, 0, 1],
        6: [None, 30 * m2**2 - 5 * m4, -10 * m3, -10 * m2, 0, 1],
        7: [None, 120 * m2 * m3 - 6 * m5, 90 * m2**2 - 15 * m4, -20 * m3, -15 * m2, 0, 1],
    }
    moments = np.array([[1, 0, m2, m3, m4, m5, 100.0, 7.0]])
    for order, coefficients in table.items():
        # On centred samples the constant has no effect.
        assert_allclose(cumulant_polynomials(moments)[0, order - 1, 1:order], coefficients[1:])


@pytest.mark.parametrize("order", range(3, 8))
def test_cumulants_of_an_exponential_are_factorials(order):
    moments = np.array([[stats.expon(loc=-2, scale=2).moment(k) for k in range(8)]])
    cumulant = cumulant_polynomials(moments)[0, order - 1] @ moments[0, 1:]
    assert cumulant == pytest.approx(math.factorial(order - 1) * 2**order)


def test_index_weighs_and_raises_each_order(as_samples, generator):
    y = stats.zscore(generator.gamma(3, size=(5000, 1)))
    contrast = Cumulants({3: 2, 4: 0.5}, exponents={3: 2, 4: 1.5})
    truth = 2 * stats.skew(y) ** 2 + 0.5 * stats.kurtosis(y) ** 1.5
    assert_allclose(contrast.indices(as_samples(y), -np.eye(1)), truth, rtol=1e-5)


@pytest.mark.parametrize(
    ("weights", "exponents", "cause"),
    [
        ({}, 1, "must map orders"),
        ([3, 4], 1, "must map orders"),
        ({2: 1}, 1, "from 3 to 7"),
        ({8: 1}, 1, "from 3 to 7"),
        ({4: -1}, 1, "must be positive"),
        ({4: float("nan")}, 1, "must be positive"),
        ({4: 1}, 0.5, "at least 1"),
        ({4: 1}, {3: 1}, "has the orders"),
    ],
)
def test_bad_settings_are_named(weights, exponents, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Cumulants(weights, exponents)
