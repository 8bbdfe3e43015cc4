import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simbec
from simbec.contrasts import CumulantContrast, Custom

extract = partial(simbec.extract, refine=False)


class JarqueBera(CumulantContrast):
    divisor = 12

    def of_cumulants(self, cumulants):
        skew, kurtosis = cumulants[3], cumulants[4]
        return skew**2 / 6 + kurtosis**2 / 24, {3: skew / 3, 4: kurtosis / self.divisor}


@pytest.mark.parametrize(
    ("function", "name", "n_sources"),
    [
        (lambda y: np.log(np.cosh(y)), "logcosh", 3),
        (lambda y: y**4, "kurtosis", 3),
        (lambda y: y**3, "skewness", 1),
    ],
)
@pytest.mark.parametrize("size", [1, 1e-9])
def test_a_function_gives_what_the_built_in_contrast_does(function, name, n_sources, size, mixture):
    own = extract(mixture.data, n_sources, contrast=Custom(lambda y: size * function(y)))
    built_in = extract(mixture.data, n_sources, contrast=name)
    assert_allclose(own.index, size * built_in.index, rtol=1e-4)
    assert_allclose(own.sources, built_in.sources, atol=0.02)


@pytest.mark.parametrize("function", [np.abs, lambda y: np.maximum(y - 1, 0) ** 2])
def test_kinks_and_lopsided_functions_work(function):
    planted = simbec.datasets.mixture(["laplace"] * 3, 16)
    contrast = pickle.loads(pickle.dumps(Custom(function)))
    result = extract(planted.data, 3, contrast=contrast)
    assert simbec.metrics.match(planted.sources, result.sources).correlation.min() > 0.98


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (np.log, "not finite at y = 0"),
        (np.sign, "jumps"),
        (lambda y: np.cos(200 * y), "wiggles"),
        (lambda y: 1 + y**2, "quadratic"),
        (np.mean, "for each entry"),
    ],
)
def test_an_unusable_function_is_refused(function, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Custom(function)


def test_an_overflow_is_refused_only_where_the_data_reach_it(mixture):
    contrast = Custom(lambda y: np.cosh(2 * y))
    result = extract(mixture.data, 1, contrast=contrast)
    assert result.converged
    # The longest tail wins. A few samples decide so steep a contrast, so it is not precise.
    assert np.mean(result.sources[:, 0] * mixture.sources[:, 1]) > 0.98
    mixture.data[:2] = 1e6
    with pytest.raises(ValueError, match="overflows"):
        extract(mixture.data, 1, contrast=contrast)


def test_a_subclass_runs_only_if_its_derivative_is_right(mixture):
    contrast = JarqueBera()
    result = extract(mixture.data, 3, contrast=contrast)
    assert simbec.metrics.match(mixture.sources, result.sources).correlation.min() > 0.99
    contrast.divisor = 11
    with pytest.raises(ValueError, match="derivative of the contrast JarqueBera is wrong"):
        extract(mixture.data, 3, contrast=contrast)
