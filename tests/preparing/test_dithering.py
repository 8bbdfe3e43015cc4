import dask.array
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import simbec
from simbec.preparing import dithering
from simbec.preparing.grids import grid_steps

T = 10_000


def planted(n_channels, seed=0):
    """Three sources, and channels of unit deviation."""
    generator = np.random.default_rng(seed)
    sources = np.c_[
        generator.laplace(size=T), generator.uniform(size=T), generator.exponential(size=T)
    ]
    data = sources / sources.std(axis=0) @ generator.normal(size=(3, n_channels))
    return sources, (data - data.mean(axis=0)) / data.std(axis=0)


def counts(dispersed=False):
    generator = np.random.default_rng(1)
    factors = generator.exponential(size=(T, 3))
    rates = 2 * factors @ generator.random((3, 30)) ** 4
    gains = generator.gamma(5, 0.2, rates.shape) if dispersed else 1
    return factors, generator.poisson(rates * gains)


def decibels(sources, outputs):
    """Each source's SINR in its best output."""
    count = sources.shape[1]
    shares = (np.corrcoef(sources.T, np.asarray(outputs).T)[:count, count:] ** 2).max(axis=1)
    return 10 * np.log10(shares / (1 + 1e-12 - shares))


def shortfall(sources, data, outputs):
    """Decibels below the least-squares filter that knows the source, for the worst source."""
    centred = data - data.mean(axis=0)
    best = centred @ np.linalg.lstsq(centred, sources - sources.mean(axis=0))[0]
    return (decibels(sources, best) - decibels(sources, outputs)).max()


def is_dithered(result):
    return any("exact values" in note for note in result.notes)


@pytest.mark.parametrize("n_sources", ["auto", "all", 3])
@pytest.mark.parametrize("step", [0.3, 1.0])
def test_a_rounded_mixture_gives_its_sources_first(step, n_sources):
    sources, data = planted(8)
    data = np.round(data / step).astype(int)
    result = simbec.extract(data, n_sources)
    assert shortfall(sources, data, result.sources[:, :3]) < (2 if n_sources == "all" else 1)
    assert result.quality.significant.sum() == 3
    assert is_dithered(result)


@pytest.mark.parametrize("kind", ["scaled", "decimal", "some", "repeated", "gaps"])
def test_any_coarse_grid_is_hidden(kind):
    sources, data = planted(8)
    rounded, noise = np.round(2 * data), np.random.default_rng(1).normal(0, 0.1, (T, 4))
    data = {
        "scaled": (rounded * np.geomspace(1e-6, 1e3, 8) + np.geomspace(1e-5, 1, 8)).astype("f4"),
        "decimal": np.round(data / 5, 1),
        "some": np.c_[rounded[:, :4], data[:, 4:] + noise],
        "repeated": np.c_[rounded, rounded[:, 0], np.zeros(T)],
        "gaps": np.where(np.arange(T)[:, None] % 500, rounded, np.nan),
    }[kind]
    result, held = simbec.extract(data), np.isfinite(data[:, 0])
    standard = data[held] / (data[held].std(axis=0, dtype=float) + 1e-30)
    assert result.n_sources == 3
    assert shortfall(sources[held], standard, result.sources[held]) < 1.5


@pytest.mark.parametrize("kind", ["poisson", "standardised", "dispersed"])
def test_counts_give_their_factors(kind):
    factors, data = counts(kind == "dispersed")
    data = (data - data.mean(axis=0)) / data.std(axis=0) if kind == "standardised" else data
    assert shortfall(factors, data, simbec.extract(data).sources[:, :3]) < 1


def test_dimensions_of_mere_rounding_are_left_out_unless_they_are_asked_for():
    sources, data = planted(40)
    data = np.round(2 * data)
    result = simbec.extract(data)
    assert result.rank < 8
    assert shortfall(sources, data, result.sources) < 2
    assert simbec.extract(data, 8).n_sources == 8


def test_rounded_noise_holds_no_source():
    assert not simbec.extract(np.random.default_rng(0).normal(size=(T, 5)).round()).n_sources


def test_sources_patterns_and_cleaning_are_of_the_exact_values():
    data = np.round(2 * planted(8)[1])
    result, centred = simbec.extract(data), data - data.mean(axis=0)
    assert_allclose(result.sources, centred @ result.filters.T, atol=1e-9)
    assert_allclose(result.sources.std(axis=0), 1, atol=1e-3)
    regression = np.linalg.lstsq(result.sources, centred)[0]
    assert_allclose(result.patterns, regression.T, atol=1e-6)
    assert_allclose(result.remove(data, [0, 1, 2]), data - result.sources @ regression, atol=1e-5)


def test_the_next_group_is_another_source():
    sources, data = planted(8)
    data = np.round(2 * data)
    first = simbec.extract(data, 1)
    assert shortfall(sources, data, np.c_[first.sources, first.next(data).sources]) < 1


def test_one_channel_is_not_assessed_as_a_good_source():
    sources, data = planted(8)
    data = np.round(2 * data)
    for channel in np.eye(8)[:, None]:
        truth = decibels(sources, data @ channel.T).max()
        assert simbec.assess(data, channel).sinr_db[0] < truth + 3


@pytest.mark.parametrize("highpass", [None, 1])
@pytest.mark.parametrize("kind", ["disk", "dask", "torch"])
def test_every_kind_of_array_gets_the_same_dither(kind, highpass, tmp_path, monkeypatch):
    monkeypatch.setattr(dithering, "SPAN_VALUES", 20_000)
    data = np.round(2 * planted(8)[1]).astype(np.int8)
    np.save(tmp_path / "data.npy", data)
    given = {
        "disk": np.load(tmp_path / "data.npy", mmap_mode="r"),
        "dask": dask.array.from_array(data, chunks=(3000, 8)),
        "torch": torch.from_numpy(data),
    }[kind]
    settings = {"rate": 500, "highpass": highpass}
    result = simbec.extract(given, 3, max_memory=3e5 if kind == "disk" else None, **settings)
    assert is_dithered(result)
    assert decibels(simbec.extract(data, 3, **settings).sources, result.sources).min() > 30


@pytest.mark.parametrize(
    "mixing",
    [
        np.eye(3),
        [[1, 1, 0], [0, 1, 1], [0, 0, 1]],
        [[2, 1, -1], [1, 3, 1], [-1, 1, 2]],
        [[1, 1, 0, 2, 1], [0, 1, 1, -1, 3], [1, 0, 1, 1, 0]],
        [[1, 0.6, 0.4], [0.5, 1, 0.6], [0.3, 0.5, 1]],
        np.random.default_rng(0).normal(size=(3, 3)),
    ],
)
@pytest.mark.parametrize("n_levels", [2, 4])
def test_sources_of_few_levels_are_still_exact(mixing, n_levels):
    sources = np.random.default_rng(0).integers(n_levels, size=(T, 3))
    result = simbec.extract(sources @ mixing)
    assert not is_dithered(result)
    assert decibels(sources, result.sources).min() > 50


@pytest.mark.parametrize("codes", [[1], [1, 2, 4]])
def test_a_trigger_among_analog_channels_is_a_source(codes):
    generator = np.random.default_rng(2)
    trigger = (generator.choice(codes, T // 20) * (generator.random(T // 20) < 0.2)).repeat(20)
    result = simbec.extract(np.c_[planted(3)[1] + trigger[:, None] / 3, trigger])
    assert not is_dithered(result)
    assert decibels(trigger[:, None], result.sources) > 50


def test_a_fine_grid_is_not_even_examined(monkeypatch):
    monkeypatch.delattr(dithering, "grid_steps")
    assert not is_dithered(simbec.extract(np.round(50 * planted(8)[1]).astype(np.int16)))


def test_a_few_values_are_on_a_grid_only_if_they_fit_it_closely():
    steps, n_levels = grid_steps(np.array([[0, 0, 7], [0.3, 1, 7], [0.9, 3.05, 7], [0.3, 0, 7]]))
    assert_allclose(steps, [0.3, 0, 0])
    assert n_levels.tolist() == [3, 3, 1]
