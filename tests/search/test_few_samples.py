"""With few samples a dimension, noisy samples must not take the places of sparse factors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import simbec
from simbec.contrasts import Negentropy
from simbec.models import SIGNIFICANCE_LEVEL, choose_model
from simbec.solvers.climbing import Stopping
from simbec.solvers.damped import Damped, settle


def sparse_factors(spread=0.5, n_samples=600, n_channels=150, count=20):
    """Each factor moves a few samples. The log of a sample's noise level has this spread."""
    generator = np.random.default_rng(0)
    shape = n_samples, count
    sources = stats.zscore(generator.gamma(4, size=shape) * (generator.random(shape) < 0.025))
    patterns = generator.normal(size=(count, n_channels)) * np.geomspace(2, 0.2, count)[:, None]
    levels = generator.lognormal(0, spread, (n_samples, 1))
    return sources @ patterns + levels * generator.normal(size=(n_samples, n_channels)), sources


DATA, SOURCES = sparse_factors()


def recovery(sources, result):
    """Each true source's best correlation with any output."""
    outputs = stats.zscore(np.asarray(result.sources, float))
    return abs(stats.zscore(sources).T @ outputs).max(axis=1) / len(sources)


def is_damped(result):
    return any("ridge" in note for note in result.notes)


@pytest.mark.parametrize("n_sources", ["auto", 24])
def test_the_ridge_recovers_factors_that_a_plain_fit_misses(n_sources):
    result, plain = (simbec.extract(DATA, n_sources, rank=rank) for rank in (None, 150))
    assert (is_damped(result), is_damped(plain), result.converged) == (True, False, True)
    assert recovery(SOURCES, result).min() > 0.8
    assert recovery(SOURCES, result).min() > recovery(SOURCES, plain).min()
    assert_allclose(result.sources.std(axis=0), 1, rtol=1e-3)


def test_the_units_of_the_channels_do_not_matter(generator):
    scaled = DATA * generator.lognormal(0, 5, 150)
    first, second = (simbec.extract(each, 20) for each in (DATA, scaled))
    assert is_damped(second)
    assert recovery(first.sources, second).min() > 0.999


@pytest.mark.parametrize("placement", [{"max_memory": 1e5}, {"device": "cpu"}], ids=str)
def test_other_back_ends_recover_the_factors(placement):
    if "device" in placement:
        pytest.importorskip("torch")
    result = simbec.extract(DATA, **placement)
    assert is_damped(result)
    assert recovery(SOURCES, result).min() > 0.8


@pytest.mark.parametrize("n_sources", ["auto", 24])
def test_a_source_in_the_weakest_dimension_is_spared(generator, n_sources):
    hidden = generator.normal(size=(600, 1)) * (generator.random((600, 1)) < 0.05)
    result = simbec.extract(np.c_[DATA, DATA[:, :1] + 0.1 * hidden], n_sources)
    assert is_damped(result)
    assert recovery(hidden, result) > 0.95


@pytest.mark.parametrize("condition", [1, 1000])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_a_short_square_mixture_gets_no_ridge(generator, condition, spread):
    sources = generator.exponential(size=(1500, 40)) - 1
    sources *= generator.lognormal(0, spread, (1500, 1))
    left, right = stats.ortho_group.rvs(40, 2, generator)
    result = simbec.extract(sources @ (left * np.geomspace(1, condition, 40)) @ right)
    assert not is_damped(result)
    assert recovery(sources, result).min() > 0.95


def test_factors_in_even_noise_get_no_ridge():
    assert not is_damped(simbec.extract(sparse_factors(spread=0)[0]))


@pytest.mark.parametrize(
    "settings",
    [{"n_sources": "all"}, {"n_sources": 3}, {"refine": False}, {"contrast": "logcosh"}],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::simbec.ConvergenceWarning")
def test_a_chosen_method_or_a_short_list_gets_no_ridge(settings):
    assert not is_damped(simbec.extract(DATA, max_iter=3, **settings))


def test_max_iter_bounds_the_climb():
    with pytest.warns(simbec.ConvergenceWarning, match="max_iter"):
        result = simbec.extract(DATA, max_iter=2)
    assert (is_damped(result), result.n_iter) == (True, 2)


@pytest.mark.parametrize("n_samples", [200, 2000])
def test_a_damped_search_of_gaussian_noise_finds_nothing(
    generator, as_samples, whitened, n_samples
):
    samples = as_samples(whitened(generator.normal(size=(n_samples, 40))))
    damped = Damped(np.eye(40), np.diag(np.geomspace(0.05, 20, 40)))
    filters, shares = damped.undone(settle(samples, damped, np.eye(40), Stopping(0, 60)).filters)
    model = choose_model(Negentropy(), False)
    score = model.damped_score(samples, filters, shares, damped.dimensions)
    p_values = score.p_values(samples, filters, score.by_block(samples, filters))
    assert p_values.overall.min() > SIGNIFICANCE_LEVEL
