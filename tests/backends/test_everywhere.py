"""Every back end gives the sources that NumPy's does, in the input's own type."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import simbec
from simbec.basics.arrays import to_numpy

PLANTED = simbec.datasets.mixture(["binary", "exponential", "uniform"], 8, 12_000, random_state=4)
SETTINGS = {
    "defaults": {},
    "all": {"n_sources": "all", "rank": 8, "contrast": "logcosh", "refine": False},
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


@pytest.mark.parametrize("name", SETTINGS)
def test_the_sources_and_their_quality_match(placed, name):
    truth = simbec.extract(PLANTED.data, **SETTINGS[name])
    X, result = fit(placed, PLANTED.data, **SETTINGS[name])
    assert (type(result.sources), result.n_sources) == (type(X), truth.n_sources)
    real = np.flatnonzero(truth.quality.significant)
    likeness = np.corrcoef(to_numpy(result.sources).T, truth.sources.T).diagonal(truth.n_sources)
    # Outputs of noise settle where they like, and the others must stay uncorrelated with them.
    assert likeness[real].min() > (0.998 if name == "all" else 0.9999)
    assert_allclose(
        result.quality.sinr_db[real].clip(max=50),
        truth.quality.sinr_db[real].clip(max=50),
        atol=6 if name == "all" else 1,
    )


def test_awkward_input_is_treated_alike(placed, generator):
    data = np.c_[
        PLANTED.data * np.geomspace(1e-12, 1e3, 8), PLANTED.data[:, 0], np.full(12_000, 0.1)
    ]
    data[[0, 4000, 4001], 3] = np.nan
    data[9000, :8] += generator.normal(0, 500, 8) * data[5:100, :8].std(axis=0)
    data[9000, 8] = data[9000, 0] * 1e12
    truth, (X, result) = simbec.extract(data), fit(placed, data)
    assert (result.rank, list(result.left_out.glitches)) == (8, [9000])
    assert result.notes == truth.notes
    assert_allclose(to_numpy(result.sources)[:9000], truth.sources[:9000], atol=0.02)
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


def test_a_result_can_be_used_as_any_other(placed, tmp_path):
    X, result = fit(placed, PLANTED.data, n_sources=2)
    result.save(tmp_path / "model.npz")
    assert_array_equal(simbec.load(tmp_path / "model.npz").sources, to_numpy(result.sources))
    assert result.replicate(X, 3).lowest.min() > 0.99
    assert abs(np.mean(to_numpy(result.next(X, 1).sources)[:, 0] * PLANTED.sources[:, 2])) > 0.99
    assert_allclose(simbec.assess(X, result).sinr_db[1], result.quality.sinr_db[1], atol=1)
    result.report(tmp_path / "page.html", X, remove=0)
    assert "Removed source 0" in (tmp_path / "page.html").read_text()
