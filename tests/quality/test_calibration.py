import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from threadpoolctl import threadpool_limits

import simbec

FAMILIES = ["laplace", "uniform", "exponential", "student", "bimodal", "spikes"] * 2


def true_db(sources, outputs):
    return -10 * np.log10(simbec.metrics.interference_ratio(outputs, sources))


def independent(generator):
    planted = simbec.datasets.mixture(FAMILIES, n_samples=4000, random_state=generator)
    return planted.sources, planted.data


def few_of_many(generator):
    planted = simbec.datasets.mixture(
        FAMILIES[:6], 24, 8000, background="coloured", random_state=generator
    )
    return planted.sources, planted.data


def autocorrelated(generator):
    """Each source has some 15 times fewer independent samples than it seems to."""
    sources = signal.lfilter([1], [1, -0.95], generator.normal(size=(20_000, 10)), axis=0)
    sources = np.c_[sources[:, :5] ** 3, np.tanh(sources[:, 5:] / 3)]
    return sources, sources @ generator.normal(size=(10, 10))


def noisy(generator):
    sources = simbec.datasets.mixture(FAMILIES[:4], n_samples=8000, random_state=generator).sources
    noise = generator.uniform(0.05, 0.3, 12) * generator.normal(size=(8000, 12))
    return sources, (sources @ generator.normal(size=(4, 12)) + noise) * np.geomspace(1e-9, 1e3, 12)


def dependent(generator):
    """The ranks are correlated. Heavy tails hide most of that from the outputs' correlations."""
    values = np.sort(independent(generator)[0], axis=0)
    shared = generator.normal(size=(4000, 2)) @ generator.normal(0, 0.22, (2, 12))
    ranks = (generator.normal(size=(4000, 12)) + shared).argsort(axis=0).argsort(axis=0)
    sources = np.take_along_axis(values, ranks, axis=0)
    return sources, sources @ generator.normal(size=(12, 12))


SETTINGS = {"refined": {}, "log cosh": {"contrast": "logcosh", "refine": False}}
# A fit's sources hit or miss together. These give each coverage a standard error of about 0.014.
TRIALS = {independent: 60, few_of_many: 60, autocorrelated: 40, noisy: 200, dependent: 60}
AS_MODELLED = [independent, few_of_many, autocorrelated]


@cache
@threadpool_limits.wrap(1)
def figures(draw, settings):
    """The truth, the estimate and the two ends of the interval, for each source of many fits."""
    generator, rows = np.random.default_rng(1), []
    for _ in range(TRIALS[draw]):
        sources, data = draw(generator)
        result = simbec.extract(data, sources.shape[1], **SETTINGS[settings])
        quality = result.quality
        rows.append(np.c_[true_db(sources, result.sources), quality.sinr_db, quality.interval_db])
    return np.vstack(rows).T


def coverage(draw, settings):
    truth, _, low, high = figures(draw, settings)
    return np.mean((low < truth) & (truth < high))


@pytest.mark.parametrize("draw", AS_MODELLED)
@pytest.mark.parametrize("settings", SETTINGS)
def test_the_interval_holds_the_truth_nine_times_in_ten(draw, settings):
    assert coverage(draw, settings) == pytest.approx(0.9, abs=0.06)


def test_over_those_mixtures_the_misses_are_as_often_below_as_above():
    """The tails should be 5% each. These are the measured ones, to three standard errors."""
    truth, _, low, high = np.hstack([figures(d, s) for d in AS_MODELLED for s in SETTINGS])
    below, above = np.mean(truth < low), np.mean(truth > high)
    assert_allclose([below, above], 0.036, atol=0.012)


@pytest.mark.parametrize(
    ("draw", "settings", "measured"),
    [
        (noisy, "refined", 0.89),
        (noisy, "log cosh", 0.9),
        (dependent, "refined", 0.89),
        (dependent, "log cosh", 0.88),
    ],
)
def test_noise_and_dependence_move_the_coverage_a_known_way_off_nine_in_ten(
    draw, settings, measured
):
    assert coverage(draw, settings) == pytest.approx(measured, abs=0.04)


@pytest.mark.parametrize(
    ("draw", "settings", "bias", "error"),
    [
        (independent, "refined", -0.3, 1.5),
        (independent, "log cosh", 0, 0.9),
        (few_of_many, "refined", -0.15, 1.1),
        (few_of_many, "log cosh", 0.3, 0.9),
        (autocorrelated, "refined", -0.1, 1.55),
        (autocorrelated, "log cosh", 0.03, 0.08),
        (noisy, "refined", -0.09, 0.15),
        (noisy, "log cosh", 0.15, 0.3),
        (dependent, "refined", 0.5, 1.7),
        (dependent, "log cosh", 0.3, 0.95),
    ],
)
def test_the_estimate_is_as_near_the_truth_as_was_measured(draw, settings, bias, error):
    """Medians in dB. Fits of dependent sources are rated a little too high."""
    truth, estimate, *_ = figures(draw, settings)
    assert np.median(estimate - truth) == pytest.approx(bias, abs=0.25 * error + 0.02)
    assert np.median(abs(estimate - truth)) < 1.2 * error + 0.02


def test_a_poor_filter_scores_low_and_its_leak_is_named():
    planted = simbec.datasets.mixture(FAMILIES[:4])
    gains = np.eye(4)
    gains[0, 2], gains[1, 3] = 0.5, -0.1
    quality = simbec.assess(planted.data, 1e6 * gains @ np.linalg.inv(planted.patterns))
    assert_allclose(quality.sinr_db[:2], [6, 20], atol=1)
    assert_allclose(quality.correlation[0], 1.25**-0.5, atol=0.01)
    assert_allclose(quality.leakage[[0, 1], [2, 3]], [0.25, 0.01], rtol=0.2)
    assert quality.verdict[0] == "poor"
    assert quality.sinr_db[2:].min() > 28


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_filters", [1, 4, 12])
def test_random_and_repeated_filters_are_never_good(seed, n_filters):
    generator = np.random.default_rng(seed)
    _, data = independent(generator)
    filters = generator.normal(size=(n_filters, 12))
    filters[-1] = filters[0]
    assert simbec.assess(data, filters).sinr_db.max() < 10


def test_an_unconverged_fit_scores_low(generator):
    sources, data = independent(generator)
    with pytest.warns(simbec.ConvergenceWarning):
        result = simbec.extract(data, 4, init="random", refine=False, max_iter=1)
    assert result.quality.sinr_db.max() < true_db(sources, result.sources).max() + 2 < 12


def test_a_flat_spectrum_is_not_always_noise(generator):
    sources, _ = noisy(generator)
    # Sources that were never mixed have a flat spectrum too, and that is no noise floor.
    assert (
        simbec.extract(np.c_[sources, generator.laplace(size=(8000, 8))], 12).quality.sinr_db.min()
        > 20
    )


@pytest.mark.parametrize("amplitude", [0.3, 0.45])
def test_a_faint_source_is_rated_by_the_noise_that_covers_it(amplitude, generator):
    families = ["exponential", "exponential", "spikes"]
    sources = simbec.datasets.mixture(families, n_samples=50_000, random_state=generator).sources
    patterns = stats.ortho_group.rvs(10, random_state=generator)[:3]
    data = sources * [10, 10, amplitude] @ patterns + generator.normal(size=(50_000, 10))
    result = simbec.extract(data, 3)
    assert result.quality.p_value[2] < 1e-6
    assert result.quality.sinr_db[2] == pytest.approx(20 * np.log10(amplitude), abs=4)


def test_a_source_as_faint_as_the_floor_is_not_taken_for_noise(generator):
    sources = np.c_[generator.exponential(size=(50_000, 2)), generator.logistic(size=50_000)]
    hidden = np.c_[stats.zscore(sources) * [10, 10, 1], generator.normal(size=(50_000, 7))]
    result = simbec.extract(hidden @ stats.ortho_group.rvs(10, random_state=generator), 3)
    assert 20 < result.quality.sinr_db[2] < true_db(sources, result.sources)[2] + 4


def test_one_spare_dimension_shows_the_noise_if_the_rank_is_given(generator):
    sources = generator.uniform(size=(20_000, 3))
    data = stats.zscore(sources @ generator.normal(size=(3, 4))) + generator.normal(
        0, 0.05, (20_000, 4)
    )
    result = simbec.extract(data, 3, rank=3)
    assert_allclose(result.quality.sinr_db, true_db(sources, result.sources), atol=1)
    assert_allclose(simbec.assess(data, result, rank=3).sinr_db, result.quality.sinr_db, atol=0.3)


def test_a_deferred_quality_is_the_same_and_survives_a_changed_input(generator):
    _, data = noisy(generator)
    result = simbec.extract(data, "all", contrast="logcosh", refine=False, rank=4)
    direct = simbec.assess(data, result.filters, rank=4)
    data[:] = 0
    assert_allclose(pickle.loads(pickle.dumps(result)).quality.sinr_db, direct.sinr_db, atol=0.05)


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        (np.ones((2, 7)), "expected"),
        (np.zeros((1, 8)), "constant"),
        (np.ones((9, 8)), "rank of X is 8"),
    ],
)
def test_bad_filters_are_named(mixture, filters, cause):
    with pytest.raises(ValueError, match=cause):
        simbec.assess(mixture.data, filters)
