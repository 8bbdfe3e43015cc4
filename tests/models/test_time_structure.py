"""Sources with spectra and changing loudness, against their truth and the bound on its error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import simbec
from simbec.datasets import mixture
from simbec.metrics import interference_ratio, match
from simbec.models import choose_model
from simbec.preparing import framing

POLES = [1, -0.9], [1, 0.6], [1, -1.2, 0.8], [1, 0.5, 0.7]


def coloured(generator, n_samples=10_000, poles=POLES):
    columns = [signal.lfilter([1], each, generator.normal(size=n_samples)) for each in poles]
    return np.transpose(columns) / np.std(columns, axis=1)


def mixed(sources, generator):
    return sources @ generator.normal(size=(sources.shape[1],) * 2)


def decibels(sources, result):
    return -10 * np.log10(interference_ratio(sources, result.sources))


def test_gaussian_sources_come_near_the_cramer_rao_bound(generator):
    spectra = np.array([abs(signal.freqz([1], each, 4096)[1]) ** 2 for each in POLES])
    spectra /= spectra.mean(axis=1, keepdims=True)
    h = (1 / spectra) @ spectra.T / 4096
    bound = sum(
        h[j, i] / (h[i, j] * h[j, i] - 1) for i, j in zip(*np.where(1 - np.eye(4)), strict=True)
    )
    errors, claims = [], []
    for _ in range(30):
        result = simbec.extract(mixed(sources := coloured(generator), generator))
        assert result.quality.significant.tolist() == [True] * 4
        errors.append(interference_ratio(sources, result.sources).sum())
        claims.append((10 ** (-result.quality.sinr_db / 10)).sum())
    assert np.mean(errors) == pytest.approx(bound / 10_000, rel=0.35)
    assert 0.6 < np.median(claims) / np.median(errors) < 1.7


@pytest.mark.parametrize("n_modelled", [2, 4])
def test_the_gradient_matches_finite_differences(n_modelled, as_samples, whitened, generator):
    samples = as_samples(whitened(coloured(generator) * generator.gamma(9, size=(10_000, 4))))
    model, filters = choose_model(None, True).widened(
        samples, np.eye(n_modelled, 4), wanted=False, settled=True
    )
    objective = model.score(samples, filters).objective(samples)
    objective.idle = None
    point = objective.at(objective.moved(objective.at(filters), generator.normal(0, 0.1, (4, 4))))
    step = generator.normal(0, 2e-3, (4, 4)) * (1 - np.eye(4))
    ahead, behind = (objective.at(objective.moved(point, sign * step)).value for sign in (1, -1))
    assert (ahead - behind) / 2 == pytest.approx(np.vdot(point.gradient, step), rel=0.02)


def test_a_changing_loudness_sharpens_white_sources(generator):
    loudness = np.exp(0.4 * generator.normal(size=(40, 6))).repeat(500, axis=0)
    data = mixed(sources := loudness * generator.normal(size=loudness.shape), generator)
    timed, plain = (simbec.extract(data, "all", time_structure=each) for each in ("auto", False))
    assert decibels(sources, timed).mean() > decibels(sources, plain).mean() + 3


@pytest.mark.parametrize("count", ["auto", "all"])
def test_sources_that_only_time_reveals_come_after_the_others(count, generator):
    sources = np.c_[
        coloured(generator, 20_000, [[1, -0.995], POLES[2]]), generator.logistic(size=20_000)
    ]
    result = simbec.extract(
        mixed(np.c_[sources, generator.normal(size=(20_000, 5))], generator), count
    )
    assert match(sources, result.sources).estimated[2] == 0
    assert result.quality.non_gaussian[[0, 2]].tolist() == [True, False]
    assert result.quality.significant.tolist() == [True] * 3 + [False] * (result.n_sources - 3)


def test_a_number_of_sources_means_the_strongest_by_the_contrast_and_gains_too(generator):
    gains = []
    for seed in range(6):
        planted = mixture(["laplace", "student"], 12, background="coloured", random_state=seed)
        timed, plain = (simbec.extract(planted.data, 2, time_structure=t) for t in ("auto", False))
        gains.append(decibels(planted.sources, timed) - decibels(planted.sources, plain))
    assert np.mean(gains) > 1.5


def test_a_rhythm_in_more_sources_than_channels_comes_near_the_best_filter(generator, true_db):
    poles = [[1, -each] for each in generator.uniform(0, 0.9, 40)]
    sections = signal.butter(4, [0.12, 0.18], "band", output="sos")
    rhythm = signal.sosfilt(sections, generator.normal(size=20_000))[:, None]
    data = coloured(generator, 20_000, poles) @ generator.normal(size=(40, 12))
    data += 12 * rhythm * generator.normal(size=12)
    limit = true_db(rhythm, data @ np.linalg.lstsq(data, rhythm)[0])
    assert true_db(rhythm, simbec.extract(data).sources).max() > limit - 1


def test_gaussian_sources_with_one_spectrum_are_never_called_good(generator):
    sources = np.c_[
        coloured(generator, poles=POLES[:1] + POLES[2:3] * 2), generator.normal(size=(10_000, 4))
    ]
    result = simbec.extract(mixed(sources, generator))
    alone = match(sources[:, :1], result.sources).estimated[0]
    assert result.quality.verdict[alone] == "good"
    assert np.delete(result.quality.verdict, alone).tolist() == ["dependent group"] * 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("hertz", [(50, 100, 150), (3, 5, 7)])
def test_tones_are_separated_even_in_harmony(seed, hertz):
    generator = np.random.default_rng(seed)
    tones = np.sin(
        2 * np.pi * np.outer(np.arange(20_000) / 1000, hertz) + generator.uniform(0, 6, 3)
    )
    assert decibels(tones, simbec.extract(mixed(tones, generator), "all")).min() > 30


def test_independent_samples_give_the_papers_fit_to_the_bit(mixture):
    timed, plain = (simbec.extract(mixture.data, time_structure=each) for each in ("auto", False))
    assert_array_equal(timed.filters, plain.filters)
    assert_array_equal(timed.quality.sinr_db, plain.quality.sinr_db)


@pytest.mark.parametrize("key", ["a column", "two classes", "ten classes"])
def test_sorted_rows_lose_nothing(key, generator):
    planted = mixture(["laplace", "uniform", "exponential"], 6, 8000)
    column = planted.data[:, 0] / planted.data[:, 0].std()
    edges = {"two classes": [0], "ten classes": np.linspace(-2, 2, 9)}.get(key)
    keys = column if edges is None else np.digitize(column + generator.normal(size=8000), edges)
    order = np.argsort(keys, kind="stable")
    result, expected = simbec.extract(planted.data[order]), simbec.extract(planted.data)
    assert result.quality.verdict == ("good",) * 3
    assert_allclose(
        decibels(planted.sources[order], result), decibels(planted.sources, expected), atol=1
    )


def test_classes_with_their_own_sources_are_fitted_as_if_shuffled(generator):
    """As in a vocabulary, where each kind of token is in a block and is far from the rest."""
    data = generator.normal(size=(60_000, 12))
    for column, (start, length) in enumerate([(900, 700), (20_000, 9000), (41_000, 1500)]):
        data[start : start + length, column] += 5 + generator.exponential(size=length)
    result, expected = simbec.extract(data, 3), simbec.extract(generator.permutation(data), 3)
    assert_allclose(result.index, expected.index, rtol=0.01)
    assert result.quality.verdict == expected.quality.verdict


def test_a_quiet_class_is_no_gain(generator):
    """A vocabulary's unused tokens lie together, in a block of nearly equal rows."""
    data = generator.normal(size=(30_000, 24))
    data[:3000] *= 0.2
    data[10_000:14_000, 1] += 2
    result, expected = simbec.extract(data, 1), simbec.extract(generator.permutation(data), 1)
    assert_allclose(result.index, expected.index, rtol=0.01)


def test_a_slow_rhythm_in_white_noise_is_no_trend(generator):
    sections = signal.butter(2, [0.004, 0.008], "band", output="sos")
    rhythm = signal.sosfilt(sections, generator.normal(size=100_000))
    result = simbec.extract(mixed(np.c_[rhythm, generator.normal(size=(100_000, 5))], generator))
    assert result.quality.verdict == ("good",)
    assert match(rhythm, result.sources).correlation > 0.999


def test_no_frame_crosses_a_break(as_samples, generator):
    samples = as_samples(generator.normal(size=(20_000, 2)))
    samples.breaks = np.sort(generator.choice(20_000, 40, replace=False))
    length = framing.frame_length(samples, 20_000)
    for n_rows in 20_000, 3000:
        starts = framing.frame_starts(samples, length, n_rows)
        first, last = (
            samples.breaks.searchsorted(starts + at, "right") for at in (0, 2 * length - 1)
        )
        assert_array_equal(first, last)
        assert (np.diff(starts) >= length).all()
        assert 0.6 * n_rows < length * len(starts) <= n_rows


def test_short_epochs_in_any_order_are_separated(generator):
    sources = generator.permutation(coloured(generator, 20_000).reshape(-1, 100, 4)).reshape(-1, 4)
    result = simbec.extract(mixed(sources, generator), breaks=range(100, 20_000, 100))
    assert decibels(sources, result).min() > 25


def test_frames_of_a_small_part_of_a_long_recording_serve(generator, monkeypatch):
    monkeypatch.setattr(framing, "MOST_VALUES", 20_000)
    sources = coloured(generator, 200_000)
    result = simbec.extract(mixed(sources, generator))
    assert (truth := decibels(sources, result)).min() > 23
    assert np.median(result.quality.sinr_db) == pytest.approx(np.median(truth), abs=6)


def test_the_sources_do_not_depend_on_the_channels_units_or_order(generator):
    data = mixed(coloured(generator), generator)
    first, second = simbec.extract(data), simbec.extract(data[:, ::-1] * [1e-6, 1, 50, 1e9])
    assert match(first.sources, second.sources).correlation.min() > 0.9999


def test_the_other_tools_know_a_rhythm_for_a_source(generator, tmp_path):
    data = mixed(
        np.c_[sources := coloured(generator, 20_000), generator.normal(size=(20_000, 2))], generator
    )
    result = simbec.extract(data[:10_000])
    assert simbec.assess(data[10_000:], result).verdict == ("good",) * 4
    assert not simbec.assess(data, result, time_structure=False).significant.any()
    assert result.replicate(data[:10_000], 5).lowest.min() > 0.99
    assert simbec.SIMBEC().fit(data).n_components_ == 4
    assert simbec.extract(data, exclude=result.filters[:3]).n_sources == 1
    near = simbec.extract(data, reference=sources[:, 2] + generator.normal(size=20_000))
    assert match(sources[:, 2], near.sources).correlation > 0.99
    assert near.quality.verdict == ("good",)
    result.save(tmp_path / "model.npz")
    assert not simbec.load(tmp_path / "model.npz").quality.non_gaussian.any()


def test_a_stream_follows_a_rhythm_as_its_mixing_changes(generator):
    sources = np.c_[coloured(generator, 40_000), generator.laplace(size=40_000)]
    data = sources + mixed(sources, generator) * np.linspace(0, 0.3, 40_000)[:, None]
    start = simbec.extract(data[:3000], 1, band=(0.1, 0.16), rate=1)
    likeness = {}
    for setting in "auto", False:
        online = simbec.Online(1, memory=3000, init=start, time_structure=setting)
        online.update(data)
        likeness[setting] = match(sources[-2000:, 2], online.result.transform(data[-2000:]))
    assert likeness["auto"].correlation > 0.98 > 0.9 > likeness[False].correlation


def test_a_bad_setting_is_named(mixture):
    with pytest.raises(ValueError, match="time_structure must be 'auto' or False"):
        simbec.extract(mixture.data, time_structure="yes")


@pytest.mark.parametrize("kind", ["blinks", "beats", "telegraph"])
def test_sources_with_one_spectrum_keep_what_their_densities_give(kind, generator):
    times, bump = np.arange(20_000), np.hanning(300)
    draw = {
        "blinks": lambda: np.convolve(generator.random(20_000) < 4e-4, bump, "same"),
        "beats": lambda: np.convolve(times % generator.integers(80, 200) == 0, bump[::25], "same"),
        "telegraph": lambda: (-1.0) ** np.cumsum(generator.random(20_000) < 0.01),
    }[kind]
    data = mixed(sources := np.c_[draw(), draw(), draw()], generator)
    timed, plain = (simbec.extract(data, "all", time_structure=each) for each in ("auto", False))
    assert (decibels(sources, timed) > decibels(sources, plain).clip(max=50) - 2).all()
