import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import simbec
from simbec import stability
from simbec.contrasts import Cumulants, EntropyLikelihood

LEVELS = (np.arange(24) + 0.5) / 24


@pytest.fixture
def sources(independent):
    return independent(stats.t(2).ppf(LEVELS), stats.t(2.5).ppf(LEVELS), stats.t(3).ppf(LEVELS))


def run(data, start, **settings):
    return simbec.extract(
        data, len(start), solver="natural-gradient", init=start, refine=False, **settings
    )


@pytest.mark.parametrize("n_sources", [1, 2, 3])
@pytest.mark.filterwarnings("ignore::simbec.NoMatchWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["kurtosis", "two orders", "score"])
def test_theorem_2_is_sharp(n_sources, weighted, kind, sources, generator):
    contrast = {
        "kurtosis": "kurtosis",
        "two orders": Cumulants({4: 0.9, 6: 0.1}, exponents=2),
        "score": EntropyLikelihood([stats.logistic()] * n_sources),
    }[kind]
    weights = [3, 2, 1][:n_sources] if weighted else None
    bound = stability.step_bound(stability.factors(sources[:, :n_sources], contrast), 3, weights)
    start = np.eye(n_sources, 3) + generator.normal(0, 0.01, (n_sources, 3))
    settings = {"contrast": contrast, "weights": weights, "max_iter": 400}

    result = run(sources, start, step=0.98 * bound, **settings)
    assert result.converged
    assert simbec.metrics.amari_index(result.filters, np.eye(3)) < 1e-3

    with pytest.warns(simbec.ConvergenceWarning, match="beyond the stability bound") as caught:
        result = run(sources, start, step=1.02 * bound, **settings)
    assert not result.converged
    assert result.history.gradients[-1] > result.history.gradients[0]
    stated = str(caught[0].message).split("which is ")[1].split()[0]
    assert float(stated) == pytest.approx(bound, rel=2e-3)


@pytest.mark.parametrize("step", [0.02, None])
def test_each_iteration_is_equation_59(step, sources, generator):
    start = filters = linalg.polar(np.eye(2, 3) + generator.normal(0, 0.3, (2, 3)))[0]
    weights, steps, indices = np.diag([2.0, 1.0]), [], []
    for _ in range(3):
        y = sources @ filters.T
        kurtosis = stats.kurtosis(y)
        phi = -4 * np.sign(kurtosis) * (y**3 - 3 * y)
        steps.append(step or 1 / (2 * (weights @ abs(4 * kurtosis)).max()))
        indices.append(abs(kurtosis))
        update = weights @ phi.T @ sources - y.T @ phi @ weights @ filters
        filters = linalg.polar(filters - steps[-1] * update / len(y))[0]

    with pytest.warns(simbec.ConvergenceWarning, match="after 3 iterations"):
        result = run(sources, start, contrast="kurtosis", weights=[2, 1], step=step, max_iter=3)
    order = np.argsort(-abs(stats.kurtosis(sources @ filters.T)))
    assert_allclose(abs(result.filters), abs(filters[order]), atol=1e-5)
    assert_allclose(result.history.steps, steps, rtol=1e-5)
    assert_allclose(result.history.indices[:3], np.array(indices)[:, order], rtol=1e-5)


def test_a_start_is_not_searched_from_and_no_start_is(sources):
    assert abs(run(sources, [[0.1, 0.1, 1]], contrast="kurtosis").filters).argmax() == 2
    searched = simbec.extract(sources, 1, contrast="kurtosis", solver="natural-gradient")
    assert abs(searched.filters).argmax() == 0


def test_an_unstable_step_is_reported_even_if_the_start_is_the_solution(sources):
    with pytest.warns(simbec.ConvergenceWarning, match="beyond the stability bound"):
        assert run(sources, np.eye(2, 3), contrast="kurtosis", step=5).n_iter == 0


def test_a_start_with_no_curvature_stays_finite(sources):
    result = run(sources, np.eye(1, 3), contrast="skewness", tol=1e-3)
    assert np.isfinite(result.filters).all()
    assert np.isfinite(stability.adaptive_step([0.0]))
