import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, signal

import simbec
from simbec.metrics import match

RATE, TIMES = 250, np.arange(15_000) / 250


@pytest.fixture
def sources(generator):
    """Alpha, two tones within the band of theta, spikes, and coloured noise."""
    sections = signal.butter(3, [8, 13], "band", fs=RATE, output="sos")
    alpha = signal.sosfilt(sections, generator.normal(size=15_000))
    noise = signal.lfilter([1], [1, -0.6], generator.normal(size=(15_000, 4)), axis=0)
    tones = np.sin(2 * np.pi * np.outer(TIMES, [5.1, 6.3]))
    return np.c_[alpha / alpha.std(), tones, generator.standard_t(3, 15_000), noise]


@pytest.fixture
def data(sources, generator):
    return sources @ generator.normal(size=(8, 8)) + generator.normal(0, 0.05, sources.shape)


@pytest.mark.parametrize("settings", [{}, {"n_sources": 1}, {"refine": False}], ids=str)
def test_the_share_is_that_of_the_best_eigenvector(data, sources, settings):
    spectrum, hertz = (
        np.fft.rfft(data - data.mean(axis=0), axis=0),
        np.fft.rfftfreq(15_000, 1 / RATE),
    )
    inside, whole = (
        (each.conj().T @ each).real for each in (spectrum[(hertz >= 8) & (hertz <= 13)], spectrum)
    )
    result = simbec.extract(data, band=(8, 13), rate=RATE, **settings)
    (found,), best = result.filters, linalg.eigh(inside, whole)[0][-1]
    assert found @ inside @ found / (found @ whole @ found) == pytest.approx(best, abs=0.005)
    assert result.band_share == pytest.approx([best], abs=0.03)
    assert match(sources[:, 0], result.sources).correlation > 0.95
    assert result.quality.significant.all()


def test_two_sources_in_one_band_are_parted(sources, generator):
    data = sources @ generator.normal(size=(8, 8))
    result = simbec.extract(data, band=(4, 7.5), rate=RATE)
    assert result.n_sources == 2
    assert match(sources[:, 1:3], result.sources).correlation.min() > 0.999
    first = simbec.extract(data, 1, band=(4, 7.5), rate=RATE)
    both = np.c_[first.sources, first.next(data, 1).sources]
    assert match(sources[:, 1:3], both).correlation.min() > 0.99


def test_a_band_that_holds_nothing_says_so(data):
    result = simbec.extract(data, band=(49, 51), rate=RATE)
    assert (result.n_sources, result.notes[-1][:32]) == (0, "No source stands out in the band")


def test_a_slow_band_is_not_filtered_away(generator):
    wave = np.sin(2 * np.pi * 0.3 * TIMES)
    data = np.c_[wave, generator.normal(size=(15_000, 3))] @ generator.normal(size=(4, 4))
    assert match(wave, simbec.extract(data, band=(0.1, 0.5), rate=RATE).sources).correlation > 0.99


def test_the_command_and_its_model_repeat_the_function(data, command, tmp_path):
    np.save(tmp_path / "data.npy", data)
    words = "extract", tmp_path / "data.npy", "-o", tmp_path / "out", "--overwrite", "--band"
    facts = json.loads(command(*words, "8-13", "--rate", RATE, "--json").stdout)
    model = simbec.load(tmp_path / "out" / "model.npz")
    again = simbec.extract(data, **model.settings)
    assert model.settings["band"] == (8, 13)
    assert_allclose(
        [facts["sources"][0]["band_share"], *model.band_share], again.band_share[0], 1e-4
    )
    assert "in band" in repr(model)
    assert "--band needs the sampling rate. Give --rate" in command(*words, "8-13").output
    assert "such as 8-13" in command(*words, "alpha").output


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rate": None}, "needs the sampling rate"),
        ({"band": (13, 8)}, "a lower and a higher frequency"),
        ({"band": 10}, "a lower and a higher frequency"),
        ({"band": (100, 130)}, "below half the rate, 125 Hz"),
        ({"lowpass": 5}, "outside what highpass= and lowpass= let through"),
        ({"reference": np.ones(8)}, "cannot go with reference="),
        ({"time_structure": False}, "cannot go with time_structure=False"),
        ({"breaks": range(20, 15_000, 20)}, "too short"),
    ],
)
def test_a_band_that_cannot_be_used_is_named(data, settings, cause):
    with pytest.raises(ValueError, match=cause):
        simbec.extract(data, **{"band": (8, 13), "rate": RATE} | settings)
