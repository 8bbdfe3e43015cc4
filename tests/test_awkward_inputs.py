"""Inputs that users really bring, under default settings, for every contrast."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

import simbec
from simbec import contrasts
from simbec.metrics import match

GLITCHES = [0, 1234, 2500, 3999]
CONTRASTS = {
    **{
        name: name
        for name in ("negentropy", "logcosh", "kurtosis", "skewness", "edgeworth", "gram-charlier")
    },
    "cumulants": contrasts.Cumulants({3: 0.5, 4: 0.5}, exponents=2),
    "custom": contrasts.Custom(lambda y: np.exp(-(y**2) / 2)),
    "entropy-likelihood": contrasts.EntropyLikelihood([stats.laplace()] * 6),
    "marginal-likelihood": contrasts.MarginalLikelihood([stats.laplace()] * 6),
}
GENERAL = [name for name in CONTRASTS if "likelihood" not in name]


def average_reference(data, generator):
    wide = data @ generator.normal(size=(6, 7))
    return wide - wide.mean(axis=1, keepdims=True)


def inserted(place, make):
    return lambda data, generator: np.insert(data, place, make(data, generator), axis=1)


def interpolated(data, generator):
    return data[:, 1:3].mean(axis=1) + generator.normal(0, 1e-7, len(data))


def with_gaps(data, generator):
    data[1000:1200] = np.nan
    data[[5, 50, 3000], [0, 3, 5]] = np.nan
    return data


def with_glitches(data, generator):
    data[GLITCHES] += 300 * data.std() * generator.normal(size=(4, data.shape[1]))
    return data


def with_everything(data, generator):
    data = with_gaps(with_glitches(average_reference(data, generator), generator), generator)
    return (np.c_[data, np.ones(len(data))] + 100) * np.geomspace(1e-13, 1e3, 8)


# Each change, and words that the result must print.
AWKWARD = {
    "average reference": (average_reference, "rank is 6 with 7"),
    "the same in float32": (
        lambda *given: np.float32(average_reference(*given) + 5000),
        "rank is 6",
    ),
    "the same to 3 decimals": (lambda *given: average_reference(*given).round(3), "rank is 6"),
    "the same in int16": (
        lambda *given: np.int16((100 * average_reference(*given)).round()),
        "rank is 6",
    ),
    "duplicate first": (inserted(0, lambda data, _: data[:, 4]), "channel 0, channel 5"),
    "duplicate last": (inserted(6, lambda data, _: data[:, 4]), "channel 4, channel 6"),
    "interpolated first": (inserted(0, interpolated), "rounding: channel 0"),
    "interpolated last": (inserted(6, interpolated), "channel 2, channel 6"),
    "flat first": (inserted(0, lambda *_: 0.1), "constant: channel 0"),
    "flat last": (inserted(6, lambda *_: 0.0), "constant: channel 6"),
    "tiny": (lambda data, _: data * 1e-13, ""),
    "mixed units": (lambda data, _: data * [1e-13, 1e-13, 1e-5, 1e-5, 1e3, 1e3], ""),
    "offset": (lambda data, _: data + 1e8, ""),
    "int16 at full scale": (lambda data, _: np.int16(data * 32767 / abs(data).max()), ""),
    "gaps": (with_gaps, "203 of 4,000 samples with a missing value"),
    "glitches": (
        with_glitches,
        "4 of 4,000 samples that are glitches, in rows 0, 1234, 2500, 3999",
    ),
    "everything at once": (with_everything, "glitches"),
}


@pytest.fixture
def base():
    return simbec.datasets.mixture(["laplace"] * 6, n_samples=4000)


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("kind", AWKWARD)
def test_the_sources_are_recovered_and_the_fault_is_told(kind, contrast, base, generator):
    change, words = AWKWARD[kind]
    data = change(base.data, generator)
    before = data.copy()
    result = simbec.extract(data, "all", contrast=CONTRASTS[contrast])
    used = np.delete(np.arange(4000), [*result.left_out.gaps, *result.left_out.glitches])
    assert result.n_sources == 6
    assert match(base.sources[used], result.sources[used]).correlation.min() > 0.99
    # So few Laplace samples cannot rule out noise in the output that lies in the weakest dimension.
    assert set(result.quality.verdict) <= {"good", "may be noisy"}
    assert result.quality.sinr_db.min() > 20
    assert words in repr(result)
    assert (result.notes != result.quality.notes) == bool(words)
    assert_array_equal(data, before)


@pytest.mark.parametrize("kind", AWKWARD)
def test_assess_and_the_methods_cope_too(kind, base, generator, true_db):
    data = AWKWARD[kind][0](base.data, generator)
    result = simbec.extract(data)
    assert result.n_sources == 6
    used = np.delete(np.arange(4000), [*result.left_out.gaps, *result.left_out.glitches])
    # A leak this large outweighs the sampling error, so the true figure can be told closely.
    leaks = np.eye(6) + 0.3 * np.roll(np.eye(6), 1, axis=0)
    truth = true_db(base.sources[used], result.sources[used] @ leaks.T)
    assert_allclose(simbec.assess(data, leaks @ result.filters).sinr_db, truth, atol=1)
    assert_allclose(simbec.assess(data, result.filters).sinr_db, result.quality.sinr_db, atol=0.5)
    plain = simbec.extract(data, "all", refine=False)
    assert true_db(base.sources[used], plain.sources[used]).min() > 24
    assert plain.quality.sinr_db.min() > 20
    assert result.replicate(data, 3).lowest.min() > 0.98
    assert simbec.extract(data, 2).next(data).n_sources == 4
    assert_array_equal(result.transform(data), result.sources)
    assert_array_equal(np.flatnonzero(np.isnan(result.sources).any(axis=1)), result.left_out.gaps)

    assert_array_equal(result.remove(data, []), data)
    cleaned, constant = result.remove(data, [0, 3]), result.left_out.constant
    assert_array_equal(np.isnan(cleaned), np.isnan(data))
    assert_array_equal(cleaned[:, constant], data[:, constant])
    total = cleaned + np.nan_to_num(result.keep(data, [0, 3]))
    assert np.nanmax(abs(total - data) / (abs(data) + result.deviation + 1e-300)) < 1e-6

    online = simbec.Online(6, memory=2000)
    online.update(data)
    assert match(base.sources[used], online.result.transform(data[used])).correlation.min() > 0.98


@pytest.mark.parametrize("contrast", GENERAL)
def test_a_weak_source_under_strong_noise_is_found(contrast, generator):
    # Both series and the skewness need a source that is skewed and not too spiky.
    weak = (
        generator.laplace(size=4000)
        if contrast not in ("skewness", "gram-charlier")
        else generator.beta(1, 2, 4000)
    )
    data = np.c_[0.1 * weak, generator.normal(size=(4000, 5))] @ generator.normal(size=(6, 6))
    result = simbec.extract(data, 1, contrast=CONTRASTS[contrast])
    assert match(weak, result.sources).correlation > 0.99


@pytest.mark.parametrize("contrast", GENERAL)
@pytest.mark.parametrize("memory", [0, 0.9])
def test_noise_gives_no_source_or_marked_ones(contrast, memory):
    data = signal.lfilter([1], [1, -memory], simbec.datasets.mixture([], 6, 4000).data, axis=0)
    assert simbec.extract(data, contrast=CONTRASTS[contrast]).n_sources == 0
    assert (
        simbec.extract(data, 2, contrast=CONTRASTS[contrast]).quality.verdict
        == ("not significant",) * 2
    )


@pytest.mark.parametrize("contrast", GENERAL)
def test_three_sources_among_twenty_gaussians(contrast):
    planted = simbec.datasets.mixture(["laplace"] * 3, 23, 4000)
    result = simbec.extract(planted.data, "all", contrast=CONTRASTS[contrast])
    found = match(planted.sources, result.sources)
    assert result.converged
    assert result.n_iter < 150
    assert found.correlation.min() > 0.99
    assert_array_equal(np.sort(found.estimated), np.flatnonzero(result.quality.significant))


@pytest.mark.parametrize("contrast", GENERAL)
def test_a_square_wave_and_a_cauchy_source_in_float32(contrast):
    for seed in range(25):
        generator = np.random.default_rng(seed)
        sources = np.c_[
            np.sign(np.sin(np.arange(4000) / 17 + 0.1)), generator.standard_cauchy(4000)
        ]
        result = simbec.extract(
            np.float32(sources @ generator.normal(size=(2, 2))), "all", contrast=CONTRASTS[contrast]
        )
        assert match(sources, result.sources).correlation.min() > 0.99
        assert np.isfinite([result.index, *result.quality.interval_db.T]).all()


@pytest.mark.parametrize("contrast", GENERAL)
@pytest.mark.parametrize("kind", ["binary", "quantised"])
def test_discrete_sources(contrast, kind, base):
    sources = np.sign(base.sources) if kind == "binary" else base.sources.round()
    result = simbec.extract(sources @ base.patterns, "all", contrast=CONTRASTS[contrast])
    assert match(sources, result.sources).correlation.min() > 0.99
    assert np.isfinite([result.index, *result.quality.interval_db.T]).all()


@pytest.mark.parametrize("contrast", GENERAL)
def test_few_samples_and_delays_are_flagged(contrast, base, generator):
    sources = np.c_[base.sources[:, :5], generator.normal(0, 0.01, 4000)]
    sources[[10, 700, 3000], 5] = [1, 0.8, -0.5]
    result = simbec.extract(sources @ base.patterns, "all", contrast=CONTRASTS[contrast])
    assert (
        result.quality.verdict[match(sources[:, 5], result.sources).estimated[0]] == "few samples"
    )

    first, second = base.sources.T[:2]
    delayed = np.c_[first + 0.6 * np.roll(second, 5), second + 0.6 * np.roll(first, 7)]
    assert (
        simbec.extract(delayed, "all", contrast=CONTRASTS[contrast]).quality.verdict
        == ("delays",) * 2
    )


@pytest.mark.parametrize("contrast", [name for name in GENERAL if name != "skewness"])
def test_order_and_sign_survive_a_seed_a_permutation_and_rounding(contrast, generator):
    data = simbec.datasets.mixture(
        ["binary", "exponential", "uniform", "laplace"], n_samples=4000
    ).data
    first = simbec.extract(data, "all", contrast=CONTRASTS[contrast]).sources
    for changed, seed in (
        (data, 5),
        (data[:, ::-1], 0),
        (data + generator.normal(0, 1e-15, data.shape), 0),
    ):
        again = simbec.extract(changed, "all", contrast=CONTRASTS[contrast], random_state=seed)
        assert (first * again.sources).mean(axis=0).min() > 0.999
