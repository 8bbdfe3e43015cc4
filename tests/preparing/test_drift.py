import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import simbec


@pytest.fixture
def drifting(eeg, generator):
    background, blink = eeg()
    walks = generator.normal(size=blink.shape).cumsum(axis=0).cumsum(axis=0)
    return background + blink + 800 * walks / walks.std(axis=0), blink[:, 0]


def likeness(result, blink):
    fast = signal.sosfiltfilt(signal.butter(4, 1, "high", fs=128, output="sos"), blink)
    sources = signal.sosfiltfilt(
        signal.butter(4, 1, "high", fs=128, output="sos"), result.sources.T
    )
    return abs(np.corrcoef(fast, sources)[0, 1:])


def test_with_a_rate_drift_is_filtered_out(drifting):
    data, blink = drifting
    result = simbec.extract(data, rate=128)
    assert (result.n_sources, result.highpass) == (1, 1)
    assert likeness(result, blink) > 0.97
    assert_allclose(result.transform(data), result.sources, atol=1e-9)
    assert_allclose(result.transform(data + 1e4), result.sources, atol=1e-6)


def test_with_no_rate_a_lead_still_gets_its_source(drifting):
    data, blink = drifting
    result = simbec.extract(data, reference=data[:, 0])
    assert (result.rate, result.highpass) == (None, 0.002)
    assert likeness(result, blink) > 0.97
    assert_allclose(result.next(data, 1).transform(data).std(), 1, atol=0.01)


def test_at_a_low_rate_a_lead_gets_the_same_filter(drifting):
    data, blink = drifting
    result = simbec.extract(data, reference=data[:, 0], rate=10)
    assert (result.highpass, likeness(result, blink) > 0.97) == (0.02, True)


def test_with_neither_a_drift_is_called_a_drift(drifting):
    result = simbec.extract(drifting[0], 4)
    assert result.highpass is None
    assert set(result.quality.verdict) <= {"drift", "not significant"}
    assert result.quality.drift.all()


def test_a_slow_wave_is_no_drift(generator):
    times = np.linspace(0, 1, 8000)
    waves = np.c_[np.sin(16 * times), np.sign(np.sin(25 * times)), generator.laplace(size=8000)]
    result = simbec.extract(waves @ generator.normal(size=(3, 3)), "all")
    assert not result.quality.drift.any()
    # The two waves correlate, which their sharp densities allow for and their spectra would not.
    assert simbec.metrics.match(waves, result.sources).correlation.min() > 0.999


@pytest.mark.parametrize("rate", [10, 128, 16_000])
def test_what_does_not_drift_is_not_filtered(mixture, rate):
    result = simbec.extract(mixture.data, rate=rate)
    assert (result.highpass, result.rate) == (None, rate)
    assert_allclose(result.sources, (mixture.data - result.mean) @ result.filters.T, atol=1e-9)


def test_a_glitch_does_not_hide_a_drift(drifting):
    drifting[0][256] = 1e8
    assert simbec.extract(drifting[0], 1, rate=128).highpass == 1


@pytest.mark.parametrize("off", [0, None])
def test_the_filter_can_be_turned_off(drifting, off):
    assert simbec.extract(drifting[0], 1, rate=128, highpass=off).highpass is None


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"highpass": 1}, "needs the sampling rate"),
        ({"rate": 100, "highpass": 20, "lowpass": 10}, "below lowpass"),
        ({"rate": 100, "lowpass": 50}, "half the rate"),
        ({"rate": 100, "highpass": "yes"}, "highpass must be a positive number"),
        ({"rate": -1}, "rate must be"),
        ({"breaks": [2.5]}, "breaks must list"),
        ({"breaks": [6000]}, "from 0 to 5,000"),
    ],
)
def test_a_bad_setting_is_named(mixture, settings, cause):
    with pytest.raises(ValueError, match=cause):
        simbec.extract(mixture.data, **settings)
