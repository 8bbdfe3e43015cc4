"""Noise that no spare channel reveals, against the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import simbec
from simbec.backends import Axis, Table, open_standardised
from simbec.models.densities import fit_densities
from simbec.quality.draws import CHANCES, CHOICES, SCATTER, gamma_draws, quantiles

LENGTH = 20_000


def bursts(generator):
    onsets = np.bincount(generator.integers(LENGTH, size=25), minlength=LENGTH)
    return generator.normal(size=LENGTH) * np.convolve(onsets, np.hanning(200), "same")


def noisy(sources, level, generator):
    clean = sources @ generator.normal(size=(sources.shape[1],) * 2)
    return clean + level * clean.std(axis=0) * generator.normal(size=clean.shape)


def blur_of(values):
    with open_standardised(values[:, None]) as samples:
        densities = fit_densities(samples, filters := np.ones((1, 1)))
    outputs = stats.zscore(values).astype(np.float32).reshape(1, -1, 32)
    return densities.steadiness(filters, outputs).blur[0]


@pytest.mark.parametrize("share", [1e-3, 1e-2, 0.1])
@pytest.mark.parametrize(("kind", "slack"), [("bursts", 1.4), ("binary", 1.4), ("uniform", 5)])
def test_the_blur_of_a_sharp_density_is_its_noise(kind, slack, share, generator):
    draws = simbec.datasets.FAMILIES | {"bursts": lambda generator, _: bursts(generator)}
    source = stats.zscore(draws[kind](generator, LENGTH))
    values = source * (1 - share) ** 0.5 + generator.normal(0, share**0.5, LENGTH)
    assert 0.7 * share < blur_of(values) < slack * share


@pytest.mark.parametrize("memory", [0, 0.9, 0.97])
def test_a_gaussian_may_be_all_noise_however_slow(memory, generator):
    noise = signal.lfilter([1], [1, -memory], generator.normal(size=(30, LENGTH)))
    assert np.quantile([*map(blur_of, noise)], 0.1) > 0.8


def test_a_table_gives_its_activation_and_slope_at_single_values():
    axis, y = Axis(0.01, 601), np.linspace(-4, 4, 50, dtype=np.float32)[None]
    _, values, slopes = Table(axis, np.cos(np.sinh(axis.knots))[None]).at(y)
    assert_allclose(values, -np.sin(y), atol=2e-3)
    assert_allclose(slopes, -np.cos(y), atol=0.03)


def test_the_draws_have_the_quantiles_of_their_distribution_and_are_uncorrelated():
    draws = gamma_draws(np.array([2.0]), np.array([1.0]))
    assert_allclose(quantiles(draws)[:, 0], stats.gamma(4, scale=0.5).ppf([0.05, 0.5, 0.95]), 0.01)
    assert_allclose(np.corrcoef([CHANCES, CHOICES, SCATTER, draws[0]]), np.eye(4), atol=0.12)


def resonance(generator):
    angle = generator.uniform(0, 3)
    return signal.lfilter([1], [1, -1.7 * np.cos(angle), 0.72], generator.normal(size=LENGTH))


KINDS = {
    "sharp": lambda generator: generator.choice([generator.random, generator.exponential])(
        size=LENGTH
    ),
    "smooth": lambda generator: generator.laplace(size=LENGTH),
    "bursts": bursts,
    "rhythms": resonance,
}


@pytest.mark.parametrize("level", [0, 0.05])
@pytest.mark.parametrize("kind", KINDS)
def test_a_square_mixture_is_rated_by_its_noise(kind, level, generator, true_db):
    rows = []
    for _ in range(10):
        sources = stats.zscore(np.column_stack([KINDS[kind](generator) for _ in range(6)]))
        result = simbec.extract(noisy(sources, level, generator), 6)
        quality, truth = result.quality, true_db(sources, result.sources)
        rows.append(
            np.c_[truth, quality.sinr_db, quality.interval_db, np.equal(quality.verdict, "good")]
        )
    truth, estimate, low, high, is_good = np.vstack(rows).T
    if level:
        assert np.median(abs(estimate - truth)) < 4
        assert np.mean((low < truth) & (truth < high)) > 0.65
        assert np.mean(is_good * (truth < 15)) < 0.05
    else:
        assert is_good.mean() > 0.8


def test_the_background_is_told_from_the_filters_error(generator):
    source = stats.zscore(bursts(generator))
    others = generator.normal(size=(LENGTH, 3))
    data = np.c_[source + generator.normal(size=LENGTH), others] @ generator.normal(size=(4, 4))
    quality = simbec.extract(data, 1).quality
    assert quality.background[0] == pytest.approx(0.5, abs=0.1)
    assert quality.agreement[0] > 0.99
    assert quality.verdict == ("poor",)
    assert "steady background" in quality.advice[0]


@pytest.mark.parametrize("n_still", [40, 150, 500])
@pytest.mark.parametrize("time_structure", ["auto", False])
def test_a_short_still_stretch_does_not_hide_the_background(n_still, time_structure, generator):
    sources = stats.zscore(np.column_stack([bursts(generator) for _ in range(4)]))
    data = np.c_[
        sources + 0.5 * generator.normal(size=sources.shape), generator.normal(size=(LENGTH, 4))
    ]
    data = data @ stats.ortho_group.rvs(8, random_state=generator)
    result = simbec.extract(np.r_[data, np.zeros((n_still, 8))], 4, time_structure=time_structure)
    assert_allclose(result.quality.sinr_db, 6, atol=2.5)


def test_where_noise_cannot_be_ruled_out_the_interval_and_the_verdict_say_so():
    quality = simbec.extract(simbec.datasets.mixture(["laplace"], 6).data).quality
    assert quality.verdict == ("may be noisy",)
    assert quality.interval_db[0, 0] < 12 < 30 < quality.interval_db[0, 1]
    assert quality.columns()["advice"] == quality.advice
    assert any(note.startswith("May be noisy") for note in quality.notes)


def test_good_does_not_read_as_keep(mixture):
    result = simbec.extract(mixture.data)
    assert result.quality.verdict == ("good",) * 3
    assert "Sources 0, 1, 2: Cleanly separated, which does not say whether to keep" in repr(result)


def test_the_channels_units_and_order_do_not_move_the_figures(generator):
    sources = np.column_stack([bursts(generator) for _ in range(4)])
    data = noisy(sources, 0.05, generator)
    result, scales = simbec.extract(data, 4), np.geomspace(1e-6, 1e3, 4)
    first = simbec.assess(data, result.filters)
    second = simbec.assess((data * scales)[:, ::-1], (result.filters / scales)[:, ::-1])
    assert_allclose(second.interval_db, first.interval_db, atol=0.3)


@pytest.mark.parametrize("gain", [1, 3, 9])
def test_bursts_in_real_eeg_are_rated_by_the_background(gain, recordings, generator, true_db):
    mne = pytest.importorskip("mne")
    raw = mne.io.read_raw(recordings / "eeglab/eeglab_data.set", preload=True, verbose="error")
    scalp = raw.filter(1, None, verbose="error").get_data(stop=LENGTH).T
    source = stats.zscore(bursts(generator))[:, None]
    data = scalp + gain * source * np.cov(scalp.T)[12] / scalp[:, 12].std()
    result = simbec.extract(data, reference=source[:, 0])
    (low, high), truth = result.quality.interval_db[0], true_db(source, result.sources)[0]
    assert low < truth < high < low + 14


def test_a_heartbeat_that_is_mostly_background_is_not_good(recordings):
    mne = pytest.importorskip("mne")
    raw = mne.io.read_raw(recordings / "eegmmidb/S003R01.edf", preload=True, verbose="error")
    result = simbec.extract(raw)

    def locked_share(output):
        """Of its power, in the mean waveform about its peaks, if those come as beats do."""
        peaks = signal.find_peaks(output, 2, distance=80)[0]
        peaks = peaks[(peaks > 60) & (peaks < len(output) - 60)]
        if len(peaks) < 40 or stats.iqr(np.diff(peaks)) > 0.2 * np.median(np.diff(peaks)):
            return 0
        waveform = output[peaks[:, None] + np.arange(-60, 60)].mean(axis=0)
        return len(peaks) * (waveform**2).sum() / len(output)

    shares = [*map(locked_share, result.sources.T)]
    heart = np.argmax(shares)
    assert shares[heart] > 0.2
    assert result.quality.verdict[heart] != "good"
    assert result.quality.background[heart] == pytest.approx(1 - shares[heart], abs=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_bursts_over_a_gaussian_background_are_not_taken_for_clean(seed):
    data, rate, _, parts = simbec.datasets.eeg(40, random_state=seed)
    result = simbec.extract(data - parts.pop("line"), 4, rate=rate, highpass=0)
    truth = np.transpose([part.sum(axis=1) for part in parts.values()])
    pairs = simbec.metrics.match(truth, result.sources)
    true_db = -10 * np.log10(pairs.correlation**-2 - 1)
    errors = result.quality.sinr_db[pairs.estimated] - true_db
    assert (errors.max() < 4, abs(np.median(errors)) < 2) == (True, True), errors
