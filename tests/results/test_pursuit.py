import numpy as np
import pytest
from scipy import stats

import simbec

TRUTH = [stats.laplace(), stats.logistic(), stats.norm(), stats.norm()]


@pytest.fixture
def model(generator):
    """Samples to fit on, new samples, and the true log density of the new ones."""
    sources = np.transpose([each.rvs(60_000, random_state=generator) for each in TRUTH])
    mixing = generator.normal(size=(4, 4))
    truth = sum(each.logpdf(source) for each, source in zip(TRUTH, sources.T, strict=True))
    data = 7 + sources @ mixing
    return data[:40_000], data[40_000:], truth[40_000:] - np.linalg.slogdet(mixing).logabsdet


@pytest.mark.parametrize("densities", [None, TRUTH[:2]], ids=["estimated", "known"])
def test_new_samples_get_their_true_density(model, densities):
    data, new, truth = model
    found = simbec.PursuitDensity(data, simbec.extract(data, 2), densities).log_density(new)
    assert np.mean(truth - found) == pytest.approx(0, abs=0.004)
    assert np.median(abs(truth - found)) < 0.05


def test_it_integrates_to_one():
    data = simbec.datasets.mixture(["bimodal"], 2, 2000).data
    density = simbec.PursuitDensity(data, simbec.extract(data, 1))
    axes = [np.linspace(-7, 7, 600) * deviation for deviation in data.std(axis=0)]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    cell = np.prod([axis[1] - axis[0] for axis in axes])
    assert np.exp(density.log_density(grid)).sum() * cell == pytest.approx(1, abs=0.003)


def test_units_and_repeated_channels_change_only_the_volume(model):
    data, new, _ = model

    def log_density(matrix):
        fitted = data @ matrix
        return simbec.PursuitDensity(fitted, simbec.extract(fitted, 1)).log_density(new @ matrix)

    plain = log_density(np.eye(4))
    assert np.median(log_density(np.diag([1e-12, 1, 1e5, 1])) - plain) == pytest.approx(
        np.log(1e7), abs=1e-3
    )
    assert np.median(log_density(np.eye(4)[:, [0, 1, 2, 3, 3]]) - plain) == pytest.approx(
        -np.log(2) / 2, abs=1e-3
    )


def test_a_far_sample_is_finite_and_a_gap_is_nan(model):
    data = model[0]
    found = simbec.PursuitDensity(data, simbec.extract(data, 2)).log_density(
        [[1e9] * 4, [np.nan] * 4]
    )
    assert np.isfinite(found[0])
    assert np.isnan(found[1])
