from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_sample_image

import simbec
from simbec.metrics import interference_ratio, match
from simbec.models import choose_model
from simbec.models.densities import fit_densities
from simbec.refinement.polishing import polish, refine, refinement_stopping
from simbec.solvers.climbing import Solution, Stopping
from simbec.solvers.lbfgs import Lbfgs
from simbec.solvers.oblique import Oblique

FAMILIES = ["laplace", "uniform", "exponential", "student", "bimodal", "sine", "spikes", "binary"]


@pytest.mark.parametrize("n_outputs", [1, 2, 4])
def test_the_gradient_matches_finite_differences(n_outputs, as_samples, whitened, generator):
    samples = as_samples(whitened(simbec.datasets.mixture(FAMILIES[:4], n_samples=5000).sources))
    filters = np.eye(n_outputs, 4) + generator.normal(0, 0.15, (n_outputs, 4))
    filters /= np.linalg.norm(filters, axis=1, keepdims=True)
    objective = Oblique(samples, fit_densities(samples, np.eye(n_outputs, 4)))
    point = objective.at(filters)
    step = generator.normal(0, 1e-3, point.gradient.shape)
    ahead, behind = (objective.at(objective.moved(point, sign * step)).value for sign in (1, -1))
    assert (ahead - behind) / 2 == pytest.approx(np.vdot(point.gradient, step), rel=0.02)


@pytest.mark.parametrize("distribution", [stats.logistic(), stats.t(5), stats.gamma(8)])
def test_the_fitted_score_has_the_true_fisher_information(distribution, as_samples, generator):
    samples = as_samples(stats.zscore(distribution.rvs(size=(200_000, 1), random_state=generator)))
    kappa = fit_densities(samples, np.eye(1)).evaluate(samples, np.eye(1)).kappa(np.eye(1))
    assert kappa == pytest.approx(simbec.stability.score_factor(distribution), rel=0.08)


@pytest.mark.parametrize("n_channels", [8, 24])
def test_it_gains_several_db_over_log_cosh(n_channels):
    planted = simbec.datasets.mixture(FAMILIES, n_channels)
    refined, plain = (
        np.median(interference_ratio(planted.sources, result.sources))
        for result in (
            simbec.extract(planted.data, 8),
            simbec.extract(planted.data, 8, contrast="logcosh", refine=False),
        )
    )
    assert 10 * np.log10(plain / refined) > 5


def test_it_recovers_correlated_sources_that_uncorrelated_outputs_cannot(generator):
    sources = stats.norm.cdf(generator.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 20_000))
    assert (
        match(sources, simbec.extract(sources @ [[1, 2], [3, 1]], 2).sources).correlation.min()
        > 0.998
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("contrast", ["negentropy", "kurtosis", "skewness"])
def test_it_neither_merges_nor_swaps_even_with_outputs_to_spare(seed, contrast):
    data = simbec.datasets.mixture(
        ["binary", "spikes", "exponential"], 10, 600, random_state=seed
    ).data
    plain = simbec.extract(data, 5, contrast=contrast, refine=False)
    refined = simbec.extract(data, 5, contrast=contrast)
    assert abs(np.corrcoef(refined.sources.T) - np.eye(5)).max() < 0.3
    kept = (refined.sources.T @ plain.sources / len(data)) ** 2
    assert kept[refined.quality.significant].sum(axis=1).min() > 0.5


def test_an_output_that_would_become_another_source_is_held(as_samples, whitened, generator):
    samples = as_samples(
        whitened(np.c_[generator.choice([-1, 1], 20_000), generator.normal(size=20_000)])
    )
    start = np.array([[0.65, (1 - 0.65**2) ** 0.5]])
    solution = replace(Solution.empty(2), filters=start)
    held = refine(
        samples, choose_model(None, False), solution, np.empty((0, 2)), Stopping(1e-3, 100)
    )
    assert abs(held.refined.filters[0, 0]) > 0.99
    assert_allclose(held.solution.filters, start)
    assert "left unrefined" in held.notes[0]


def test_short_recordings_are_not_overfitted(generator):
    """Log cosh is the best there is for logistic sources, so any detail could only do harm."""
    ratios = []
    for _ in range(60):
        sources = generator.logistic(size=(500, 3))
        fits = (
            simbec.extract(sources, 3),
            simbec.extract(sources, 3, contrast="logcosh", refine=False),
        )
        ratios.append([interference_ratio(sources, fit.sources) for fit in fits])
    refined, plain = np.median(ratios, axis=(0, 2))
    assert 10 * np.log10(refined / plain) < 0.5


def test_several_skewed_sources_do_not_settle_between_each_other():
    planted = simbec.datasets.mixture(["lopsided"] * 8, n_samples=2000)
    assert (
        match(planted.sources, simbec.extract(planted.data, "all").sources).correlation.min() > 0.99
    )


def test_refined_sources_keep_unit_variance_and_exact_patterns(mixture):
    result = simbec.extract(mixture.data, "all")
    assert_allclose(result.sources.std(axis=0), 1)
    assert_allclose(result.keep(mixture.data, range(8)) + result.mean, mixture.data, atol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_a_source_of_atoms_is_not_lost_on_the_way_in(seed, as_samples, whitened):
    generator = np.random.default_rng(seed)
    levels = generator.integers(2 + seed % 3, size=5000)
    samples = as_samples(whitened(np.c_[levels, generator.normal(size=(5000, 2))]))
    start = np.array([[0.8, 0.6, 0]])
    assert (
        polish(samples, choose_model(None, False), start, Stopping(1e-3, 100)).refined.filters[0, 0]
        > 0.999
    )


def test_strongly_dependent_sources_settle_without_merging(generator):
    """The edges in a photograph's patches come and go together."""
    grey = load_sample_image("china.jpg").mean(axis=2)
    patches = np.lib.stride_tricks.sliding_window_view(grey, (7, 7)).reshape(-1, 49)
    result = simbec.extract(generator.permutation(patches)[:20_000], "all", max_iter=300)
    assert result.converged
    # Other draws give 0.54 to 0.67. Two outputs on one feature would give 0.
    assert np.linalg.eigvalsh(np.corrcoef(result.sources.T))[0] > 0.35


def test_the_default_tolerance_leaves_a_small_share_of_the_sampling_error():
    planted = simbec.datasets.mixture(["laplace", "student", "bimodal"], 100, 60_000)
    usual, tight = (simbec.extract(planted.data, 3, tol=tol).sources for tol in (None, 1e-5))
    left, error = (np.sort(interference_ratio(other, usual)) for other in (tight, planted.sources))
    assert (left < 0.02 * error).all()


def test_a_creeping_climb_ends_only_under_the_default_tolerance(as_samples, whitened, generator):
    samples = as_samples(whitened(generator.normal(size=(3000, 20))))
    objective = Oblique(samples, fit_densities(samples, np.eye(20)))
    default, given = (
        Lbfgs(objective).climb(
            np.eye(20), refinement_stopping(samples, 20, tol, 200)._replace(tol=0)
        )
        for tol in (None, 1e-3)
    )
    assert refinement_stopping(samples, 20, None, 200).is_near(default.gradient)
    assert default.n_iter < given.n_iter
    gap = objective.at(given.filters).value - objective.at(default.filters).value
    assert gap < 0.3 * 20**2 / (2 * 3000)


def test_nearly_gaussian_sources_are_not_left_near_a_saddle(as_samples, whitened):
    cosines = []
    for seed in range(20):
        sources = whitened(np.random.default_rng(seed).beta(9, 9, (20_000, 2)))
        samples, turn = as_samples(sources), np.radians(40)
        start = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        filters = polish(
            samples, choose_model(None, False), start, refinement_stopping(samples, 2, None, 100)
        ).refined.filters
        cosines.append(abs(filters).max(axis=1).min())
    assert min(cosines) > 0.97


def test_a_long_turn_leaves_the_outputs_nearly_uncorrelated(as_samples, whitened, generator):
    samples = as_samples(whitened(generator.normal(size=(2000, 5))))
    objective = Oblique(samples, fit_densities(samples, np.eye(3, 5)))
    step = np.zeros((3, 8))
    step[0, 1:3], step[1:, 0], step[1:, -1] = 0.2, -0.2, 0.2
    moved = objective.moved(objective.at(np.eye(3, 5)), step)
    # A straight step would give 0.07.
    assert_allclose(moved @ moved.T, np.eye(3), atol=0.01)


def test_it_may_become_one_that_the_contrast_ranks_higher(as_samples, whitened, generator):
    samples = as_samples(
        whitened(np.c_[generator.choice([-1, 1], 9999), generator.normal(size=9999)])
    )
    solution = replace(Solution.empty(2), filters=np.array([[0.65, (1 - 0.65**2) ** 0.5]]))
    model, stopping = choose_model(None, False), Stopping(1e-3, 100)
    moved = refine(samples, model, solution, np.empty((0, 2)), stopping, ranking=model.contrast)
    assert abs(moved.solution.filters[0, 0]) > 0.99
    assert not moved.notes
