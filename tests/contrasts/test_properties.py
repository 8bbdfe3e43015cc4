"""Properties 1 and 2 and Theorem 1 of Cruces, Cichocki and Amari (2004)."""

import numpy as np
import pytest
from scipy import stats

import simbec
from simbec import contrasts
from simbec.contrasts import Cumulants, Negentropy
from simbec.solvers.stiefel import nearest_orthonormal

LEVELS = (np.arange(60) + 0.5) / 60
CONTRASTS = [
    Negentropy(),
    *(Cumulants({order: 1}) for order in range(3, 8)),
    Cumulants({3: 0.5, 4: 0.5}, exponents=2),
]
each_contrast = pytest.mark.parametrize("contrast", CONTRASTS, ids=lambda contrast: contrast.name)


@pytest.fixture
def sources(independent):
    """Every contrast here puts them in this order."""
    return independent(*(stats.lognorm(shape).ppf(LEVELS) for shape in (1.2, 0.8, 0.3)))


@each_contrast
def test_property_1_no_mixture_beats_the_weighted_mean(contrast, sources, as_samples, generator):
    samples = as_samples(sources)
    gains = generator.normal(size=(40, 3))
    gains /= np.linalg.norm(gains, axis=1, keepdims=True)
    bound = gains**2 @ contrast.indices(samples, np.eye(3))
    assert (contrast.indices(samples, gains) < bound).all()


@each_contrast
def test_property_2_a_gaussian_scores_zero_and_the_rest_more(contrast, sources, as_samples):
    gaussian = stats.zscore(stats.norm.ppf((np.arange(10**6) + 0.5) / 10**6))[:, None]
    assert contrast.indices(as_samples(gaussian), np.eye(1)) == pytest.approx(0, abs=0.02)
    assert contrast.indices(as_samples(sources), np.eye(3)).min() > 0.02


@each_contrast
@pytest.mark.parametrize("n_sources", [1, 2, 3])
def test_theorem_1_the_ordered_sources_are_the_global_maximum(
    contrast, n_sources, sources, as_samples, generator
):
    samples, weights = as_samples(sources), np.array([3.0, 2, 1])[:n_sources]
    own = contrast.indices(samples, np.eye(3))
    order = np.argsort(-own)[:n_sources]
    top = weights @ own[order]
    for _ in range(20):
        filters = nearest_orthonormal(generator.normal(size=(n_sources, 3)))
        assert weights @ contrast.indices(samples, filters) < top

    data = sources @ generator.normal(size=(3, 3))
    result = simbec.extract(data, n_sources, contrast=contrast, weights=weights, refine=False)
    assert (result.sources * sources[:, order]).mean(axis=0).min() > 0.9999
    assert weights @ result.history.indices[-1] == pytest.approx(top, rel=1e-3)


def test_weights_favour_the_first_output_where_sources_are_dependent():
    """Uncorrelated outputs cannot match both sources, so the weights decide which gives way."""
    sources = simbec.datasets.mixture(["exponential", "laplace"]).sources @ [[1, 0.2], [0, 1]]
    equal, ordered = (
        simbec.extract(sources**3, 2, contrast="kurtosis", weights=weights, refine=False).index
        for weights in ([1, 1], [100, 1])
    )
    assert ordered[0] > equal[0]
    assert ordered.sum() < equal.sum()


def test_criteria_that_are_equal_share_one_implementation():
    assert contrasts.MinimumEntropy is contrasts.DivergenceFromUniform is Negentropy
    assert contrasts.MarginalInfomax is contrasts.MarginalLikelihood


@pytest.mark.parametrize("name", contrasts.NAMED)
@pytest.mark.parametrize("solver", ["lbfgs", "natural-gradient"])
@pytest.mark.parametrize("n_sources", [1, 2, 3])
def test_every_named_contrast_extracts(name, solver, n_sources, generator):
    """These sources are skewed, flat, and near enough to the Gaussian for the two series."""
    sources = generator.beta([1, 1, 1.5], [2, 2.5, 3], size=(30_000, 3))
    result = simbec.extract(
        sources @ generator.normal(size=(3, 3)),
        n_sources,
        contrast=name,
        solver=solver,
        refine=False,
    )
    assert result.converged
    assert simbec.metrics.match(sources, result.sources).correlation.min() > 0.98
