import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import signal

import simbec
from simbec.datasets import mixture

FAMILIES = ["laplace", "uniform", "exponential", "binary", "bimodal", "sine", "spikes"] * 2


@pytest.mark.parametrize("background", ["gaussian", "coloured"])
@pytest.mark.parametrize(
    ("count", "n_channels", "n_samples"),
    [(0, 4, 1000), (0, 30, 4000), (2, 6, 2000), (3, 30, 10_000), (14, 40, 20_000)],
)
def test_auto_gives_the_planted_count(background, count, n_channels, n_samples):
    draws = (
        mixture(FAMILIES[:count], n_channels, n_samples, background=background, random_state=seed)
        for seed in range(4)
    )
    for planted in draws:
        assert simbec.extract(planted.data, time_structure=False).n_sources == count
        if background == "gaussian":
            assert simbec.extract(planted.data).n_sources == count


@pytest.mark.parametrize("solver", ["lbfgs", "natural-gradient", "jade"])
@pytest.mark.parametrize("count", [0, 2])
def test_every_solver_counts(solver, count):
    assert simbec.extract(mixture(FAMILIES[:count], 5).data, solver=solver).n_sources == count


@pytest.mark.parametrize("background", ["gaussian", "coloured"])
def test_outputs_of_noise_are_marked(background):
    result = simbec.extract(
        mixture(["laplace"] * 3, 23, 4000, background=background).data,
        "all",
        time_structure=background == "gaussian",
    )
    assert result.converged
    assert result.quality.significant.sum() == 3
    noise = ~result.quality.significant
    assert set(np.array(result.quality.verdict)[noise]) == {"not significant"}
    assert result.quality.sinr_db[noise].max() <= 0


def test_a_result_with_no_source_still_works(tmp_path):
    data = mixture([], 4, 1000).data
    simbec.extract(data).save(tmp_path / "model.npz")
    result = simbec.load(tmp_path / "model.npz")
    assert "No source can be told from Gaussian noise" in repr(result)
    assert result.sources.shape == result.transform(data).shape == (1000, 0)
    assert_array_equal(result.remove(data, []), data)
    assert result.quality.verdict == simbec.assess(data, result).verdict == ()
    assert not len(result.replicate(data).agreement)
    assert result.next(data, 2).n_sources == 2
    assert np.isfinite(simbec.PursuitDensity(data, result).log_density(data)).all()


def test_a_narrow_line_in_every_channel_seldom_holds_in_unseen_samples(generator):
    """It has fewer independent values than dimensions, so a search finds clear spectra in it."""
    counts = []
    for _ in range(4):
        white, driving = generator.normal(size=(2, 20_000, 32))
        line = signal.lfilter([0.15], [1, -1.998 * np.cos(1.2), 0.998], driving, axis=0)
        counts.append(simbec.extract((white + line)[10_000:]).n_sources)
    assert sum(counts) <= 8
