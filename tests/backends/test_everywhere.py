"""Every back end gives the true sources, as NumPy's does, in the input's own type."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import simbec
from simbec.basics.arrays import to_numpy

PLANTED = simbec.datasets.mixture(["binary", "exponential", "uniform"], 8, 12_000, random_state=4)
EVERY_OUTPUT = {"n_sources": "all", "contrast": "logcosh", "refine": False}
SETTINGS = {
    "defaults": {},
    "kurtosis": {"n_sources": 2, "contrast": "kurtosis", "refine": False},
    "natural gradient": {"n_sources": 1, "contrast": "logcosh", "solver": "natural-gradient"},
    "jade": {"n_sources": 3, "solver": "jade", "refine": False},
    "density": {"contrast": simbec.contrasts.EntropyLikelihood([stats.uniform()])},
    "references": {
        "reference": [PLANTED.sources[:, 2] + PLANTED.data[:, 0] / 9, PLANTED.patterns[:, 1]]
    },
    "exclusion": {"n_sources": 1, "exclude": simbec.extract(PLANTED.data, 1)},
    "mask": {"n_sources": 3, "mask": np.arange(12_000) > 4500},
}


def fit(placed, data, **settings):
    X, (device, max_memory, _) = placed(data)
    return X, simbec.extract(X, device=device, max_memory=max_memory, **settings)


def assert_alike(result, expected):
    """A fit that starts from a pilot stops elsewhere within the tolerance, up to 7e-4 away."""
    errors = to_numpy(result.sources) - expected.sources
    assert errors.std(axis=0).max() < 2e-3
    assert_allclose(result.index, expected.index, rtol=3e-4)
    # Far above 50 dB, the figure is one of rounding.
    found, wanted = (each.quality.sinr_db.clip(max=50) for each in (result, expected))
    assert_allclose(found, wanted, atol=0.25)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_sources_and_their_quality_match(placed, name, true_db):
    expected = simbec.extract(PLANTED.data, **SETTINGS[name])
    X, result = fit(placed, PLANTED.data, **SETTINGS[name])
    assert (type(result.sources), result.n_sources) == (type(X), expected.n_sources)
    assert_alike(result, expected)
    least = 38 if SETTINGS[name].get("refine", True) else 23
    assert true_db(PLANTED.sources, to_numpy(result.sources)).min() > least


def test_a_full_separation_matches(placed, true_db):
    planted = simbec.datasets.mixture(["laplace", "uniform", "bimodal", "spikes"], 4, 12_000)
    result = fit(placed, planted.data, **EVERY_OUTPUT)[1]
    assert_alike(result, simbec.extract(planted.data, **EVERY_OUTPUT))
    assert true_db(planted.sources, to_numpy(result.sources)).min() > 30


def test_among_outputs_of_noise_the_sources_are_found_and_truly_rated(placed, true_db):
    """Outputs of noise settle where they like and move the rest, so no two fits need agree."""
    result = fit(placed, PLANTED.data, rank=8, **EVERY_OUTPUT)[1]
    real = result.quality.significant
    sources = to_numpy(result.sources)[:, real]
    truth = true_db(PLANTED.sources, sources)
    assert (result.n_sources, len(truth)) == (8, 3)
    assert truth.min() > 21
    # Over 90 seeds, the worst of the three figures is off by up to 2.3 dB.
    assert_allclose(result.quality.sinr_db[real], truth, atol=2.5)


def test_awkward_input_is_treated_alike(placed, generator):
    data = np.c_[
        PLANTED.data * np.geomspace(1e-12, 1e3, 8), PLANTED.data[:, 0], np.full(12_000, 0.1)
    ]
    data[[0, 4000, 4001], 3] = np.nan
    data[9000, :8] += generator.normal(0, 500, 8) * data[5:100, :8].std(axis=0)
    data[9000, 8] = data[9000, 0] * 1e12
    truth, (X, result) = simbec.extract(data), fit(placed, data)
    assert (result.rank, list(result.left_out.glitches)) == (8, [9000])
    assert tuple(note for note in result.notes if "search read" not in note) == truth.notes
    assert_allclose(to_numpy(result.sources)[:9000], truth.sources[:9000], atol=0.01)
    cleaned = result.remove(X, [1])
    assert type(cleaned) is type(X)
    assert_allclose(to_numpy(cleaned), result.remove(data, [1]), rtol=1e-6)
    data[7000, 2] = np.inf
    with pytest.raises(ValueError, match="infinite at sample 7000, channel 2"):
        fit(placed, data)


@pytest.mark.parametrize(("stored", "given"), [(np.float32, np.float32), (np.int16, np.float64)])
def test_other_types_work(placed, stored, given):
    sources = to_numpy(fit(placed, (1000 * PLANTED.data).astype(stored))[1].sources)
    assert sources.dtype == given
    assert simbec.metrics.match(PLANTED.sources, sources).correlation.min() > 0.999


def test_a_result_can_be_used_as_any_other(placed, tmp_path, true_db):
    X, result = fit(placed, PLANTED.data, n_sources=2)
    result.save(tmp_path / "model.npz")
    assert_array_equal(simbec.load(tmp_path / "model.npz").sources, to_numpy(result.sources))
    assert result.replicate(X, 3).lowest.min() > 0.99
    assert abs(np.mean(to_numpy(result.next(X, 1).sources)[:, 0] * PLANTED.sources[:, 2])) > 0.99
    spoilt = result.filters + 0.2 * result.filters[::-1]
    truth = true_db(PLANTED.sources, PLANTED.data @ spoilt.T)
    assert_allclose(simbec.assess(X, spoilt).sinr_db, truth, atol=0.5)
    result.report(tmp_path / "page.html", X, remove=0)
    assert "Removed source 0" in (tmp_path / "page.html").read_text()
