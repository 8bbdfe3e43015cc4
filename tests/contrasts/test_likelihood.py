import itertools

import numpy as np
import pytest
from scipy import stats

import simbec
from simbec.contrasts import EntropyLikelihood, MarginalLikelihood

DENSITIES = [
    stats.logistic(),
    stats.laplace(),
    stats.uniform(3, 10),
    stats.expon(),
    stats.bernoulli(0.5),
    stats.skewnorm(-8),
]
LEVELS = (np.arange(100_000) + 0.5) / 100_000
both = pytest.mark.parametrize("criterion", [EntropyLikelihood, MarginalLikelihood])


@pytest.fixture
def planted(generator):
    draws = [
        each.rvs(size=20_000, random_state=generator) for each in [*DENSITIES, *[stats.norm] * 6]
    ]
    sources = stats.zscore(np.transpose(draws))
    return sources, sources @ generator.normal(size=(12, 12))


@both
@pytest.mark.parametrize("wanted", [[0], [5, 2], [3, 0, 4, 1]], ids=str)
@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("refine", [False, True])
def test_output_i_is_the_source_with_density_i(
    criterion, wanted, sampled, refine, planted, generator
):
    """The logistic source is the weakest, and a Laplace one scores more under its own model."""
    sources, data = planted
    densities = [DENSITIES[number] for number in wanted]
    if sampled:
        densities = [each.rvs(size=5000, random_state=generator) for each in densities]
    result = simbec.extract(data, len(wanted), contrast=criterion(densities), refine=refine)
    correlations = (result.sources * sources[:, wanted]).mean(axis=0)
    assert result.converged
    assert {*itertools.chain(*result.quality.flags)} <= {"may be noisy"}
    # A skewed density also settles the sign, even when its skewness is negative.
    assert np.where(np.isin(wanted, [3, 5]), correlations, abs(correlations)).min() > 0.98


@both
@pytest.mark.parametrize("solver", ["lbfgs", "natural-gradient", "jade"])
def test_all_the_sources_come_in_the_order_given(criterion, solver, planted, generator):
    sources = planted[0][:, [2, 1, 3]]
    contrast = criterion([DENSITIES[number] for number in (2, 1, 3)])
    data = sources @ generator.normal(size=(3, 3))
    result = simbec.extract(data, "all", contrast=contrast, solver=solver)
    assert abs((result.sources * sources).mean(axis=0)).min() > 0.99


def test_a_wanted_source_is_found_below_many_stronger_ones(generator):
    wanted = generator.logistic(size=20_000)
    rivals = np.c_[generator.laplace(size=(20_000, 3)), generator.gamma(15, size=(20_000, 5))]
    hidden = np.c_[wanted, rivals, generator.normal(size=(20_000, 5))]
    contrast = EntropyLikelihood([stats.logistic()])
    result = simbec.extract(hidden @ generator.normal(size=(14, 14)), 1, contrast=contrast)
    assert abs(np.corrcoef(result.sources[:, 0], wanted)[0, 1]) > 0.97


def test_equation_45_itself_can_be_climbed(planted):
    sources, data = planted
    result = simbec.extract(
        data, 1, contrast=MarginalLikelihood([DENSITIES[3]], polish=False), refine=False
    )
    assert result.history.indices[-1] == pytest.approx(result.index)
    assert result.index > result.history.indices[0]
    assert (result.sources[:, 0] * sources[:, 3]).mean() > 0.99


@both
def test_a_density_that_no_source_has_is_noted(criterion, planted):
    with pytest.warns(simbec.NoMatchWarning):
        result = simbec.extract(
            planted[0][:, [0, 1, 6, 7]], 1, contrast=criterion([stats.arcsine()])
        )
    assert result.quality.verdict == ("no match",)


@pytest.mark.parametrize("source", DENSITIES[:2], ids=["logistic", "laplace"])
def test_indices_match_quadrature(source, as_samples):
    model = stats.logistic(scale=3**0.5 / np.pi)
    likelihood = source.expect(lambda x: model.logpdf(x / source.std()))
    divergence = -likelihood - source.entropy() + np.log(source.std())
    samples = as_samples(source.ppf(LEVELS)[:, None] / source.std())
    assert EntropyLikelihood([model]).indices(samples, np.eye(1)) == pytest.approx(
        stats.norm.entropy() + likelihood, abs=3e-4
    )
    # Smoothing can only lower a divergence.
    index = MarginalLikelihood([model]).indices(samples, np.eye(1))
    assert -divergence - 1e-4 < index < -0.7 * divergence + 1e-4


@pytest.mark.parametrize(
    ("densities", "cause"),
    [
        (stats.laplace(), "must be a list"),
        (np.ones((100, 2)), "must be a list"),
        ([stats.norm(3, 2)], "is Gaussian"),
        ([stats.cauchy()], "pass a sample"),
        ([stats.t], "needs its parameters"),
        (["laplace"], "SciPy distribution or"),
        ([[1, 2, 3]], "at least 20"),
        ([stats.laplace()] * 2, "2 densities for 3 sources"),
    ],
)
def test_bad_densities_are_named(densities, cause, mixture):
    with pytest.raises((TypeError, ValueError), match=cause):
        simbec.extract(mixture.data, 3, contrast=EntropyLikelihood(densities))
