import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import polar

from simbec import datasets
from simbec.contrasts import NAMED
from simbec.solvers import stiefel


def tangent_vector(filters, generator):
    n_outputs, rank = filters.shape
    square = generator.normal(size=(n_outputs, n_outputs))
    rest = stiefel.without(generator.normal(size=filters.shape), filters)
    return np.hstack([square - square.T, rest][: 1 + (n_outputs < rank)])


@pytest.mark.parametrize("n_outputs", [1, 3, 5])
def test_retraction_stays_on_the_manifold(n_outputs, generator):
    filters = stiefel.nearest_orthonormal(generator.normal(size=(n_outputs, 5)))
    moved = stiefel.retraction(filters, 3 * tangent_vector(filters, generator))
    assert_allclose(moved @ moved.T, np.eye(n_outputs), atol=1e-12)


@pytest.mark.parametrize("smallest", [1, 1e-7])
def test_nearest_orthonormal_is_the_polar_factor(smallest, generator):
    matrix = generator.normal(size=(3, 6)) * np.array([[1], [1], [smallest]])
    assert_allclose(stiefel.nearest_orthonormal(matrix), polar(matrix)[0], atol=1e-8)


@pytest.mark.parametrize("n_outputs", [1, 2, 4])
def test_derivatives_give_the_taylor_series_at_a_solution(
    n_outputs, as_samples, whitened, generator
):
    families = ["uniform", "binary", "sine", "laplace"]
    samples = as_samples(whitened(datasets.mixture(families, n_samples=300_000).sources))
    contrast, filters = NAMED["kurtosis"], np.eye(n_outputs, 4)
    gradient, curvature = stiefel.derivatives(filters, contrast.evaluate(samples, filters), 0.0)
    step = 0.01 * tangent_vector(filters, generator)
    behind, here, ahead = (
        contrast.indices(samples, stiefel.retraction(filters, share * step)).sum()
        for share in (-1, 0, 1)
    )
    assert (ahead - behind) / 2 == pytest.approx(np.vdot(gradient, step), abs=1e-5)
    assert 2 * here - ahead - behind == pytest.approx(np.vdot(curvature, step**2), rel=0.05)
