from functools import partial

import numpy as np
import pytest
from scipy import stats

import simbec
from simbec.metrics import match
from simbec.solvers import lbfgs

extract = partial(simbec.extract, refine=False)
FAMILIES = ["binary", "sine", "uniform", "exponential", "laplace"]


@pytest.mark.parametrize("n_sources", [1, 2, 4, 5])
@pytest.mark.parametrize("contrast", ["negentropy", "logcosh", "kurtosis"])
def test_converges_for_any_number_of_sources(n_sources, contrast):
    mixture = simbec.datasets.mixture(FAMILIES, n_samples=10_000)
    result = extract(mixture.data, n_sources, contrast=contrast)
    assert result.converged
    assert result.gradient <= 1e-4
    assert match(mixture.sources, result.sources).correlation.min() > 0.99


@pytest.mark.parametrize("n_steps", [1, 4, 2 * lbfgs.MEMORY + 3])
def test_the_direction_is_that_of_dense_bfgs_updates(generator, n_steps):
    steps = generator.normal(size=(n_steps, 12)) * np.geomspace(1, 1e-8, n_steps)[:, None]
    falls = steps * generator.uniform(0.5, 4, steps.shape)
    gradient, curvature = generator.normal(size=(3, 4)), generator.uniform(1, 3, (3, 4))
    secants, inverse = lbfgs._Secants(steps[0]), np.diag(1 / curvature.ravel())
    for step, fall in zip(steps, falls, strict=True):
        secants.add(step, fall)
    for step, fall in zip(steps[-lbfgs.MEMORY :], falls[-lbfgs.MEMORY :], strict=True):
        turn = np.eye(12) - np.outer(step, fall) / (step @ fall)
        inverse = turn @ inverse @ turn.T + np.outer(step, step) / (step @ fall)
    found = secants.direction(gradient, lambda each: each / curvature)
    assert found.ravel() == pytest.approx(inverse @ gradient.ravel(), rel=1e-9)


def test_result_is_stationary_by_an_independent_gradient():
    data = simbec.datasets.mixture(["laplace"] * 6, n_samples=3000).data
    y = extract(data, "all", contrast="logcosh", tol=1e-5).sources
    products = np.tanh(y).T @ y / len(y)
    assert abs(products - products.T).max() / 2 < 1.1e-5


def test_result_is_the_top_of_a_scan_over_all_angles(whitened):
    z = whitened(simbec.datasets.mixture(["laplace", "uniform"], n_samples=2000).data)
    angles = np.linspace(0, np.pi, 2000)
    scan = abs(stats.kurtosis(z @ [np.cos(angles), np.sin(angles)]))
    assert extract(z, 1, contrast="kurtosis").index == pytest.approx(scan.max(), rel=1e-5)


def test_running_out_of_iterations_says_what_to_try(mixture, generator):
    with pytest.warns(simbec.ConvergenceWarning, match="Raise max_iter"):
        result = extract(mixture.data, 3, init=generator.normal(size=(3, 8)), max_iter=1)
    assert not result.converged
    assert "not converged" in repr(result)
    assert result.n_iter == 1


def test_a_tolerance_below_rounding_is_reported(mixture):
    with pytest.warns(simbec.ConvergenceWarning, match="Not converged"):
        assert not extract(mixture.data, 3, tol=1e-14, max_iter=100).converged


def test_a_start_is_climbed_from_without_a_search(mixture):
    weakest = extract(mixture.data, 3).filters[2:]
    result = extract(mixture.data, 1, init=1e6 * weakest)
    assert match(mixture.sources, result.sources).true == [2]


def test_a_warm_start_has_nothing_left_to_do(mixture):
    assert extract(mixture.data, 3, init=extract(mixture.data, 3)).n_iter <= 1
