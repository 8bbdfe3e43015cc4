import numpy as np
from numpy.testing import assert_allclose

from simbec.contrasts import check_gradient
from simbec.models.independent import ThirdMoment, skew_is_shared


def test_the_third_moment_and_its_gradient(as_samples, generator):
    y = generator.exponential(size=(5000, 2)) * [1, -2]
    index = ThirdMoment().indices(as_samples(y), np.eye(2))
    assert_allclose(index, abs((y**3 - 3 * y).mean(axis=0)), rtol=1e-5)
    check_gradient(ThirdMoment())


def test_skew_is_shared_by_mixtures_but_not_by_sources(as_samples, whitened, generator):
    spiky = generator.normal(size=5000) * np.where(generator.random(5000) < 0.01, 15, 1)
    sources = np.c_[generator.gamma(16, size=(5000, 2)), spiky, generator.exponential(size=5000)]
    samples, filters = as_samples(whitened(sources)), np.eye(4)
    assert not skew_is_shared(samples, filters)
    filters[:2, :2] = np.array([[1, 1], [1, -1]]) / 2**0.5
    assert skew_is_shared(samples, filters)
