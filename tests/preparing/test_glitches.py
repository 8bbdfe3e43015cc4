"""Glitches go and sparse sources stay; lost dimensions go and faint sources stay."""

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import simbec
from simbec.metrics import match


@pytest.mark.parametrize("n_channels", [3, 6, 40])
@pytest.mark.parametrize(("count", "size"), [(1, 30), (4, 1e7), (4, 1e12), (30, 300)])
def test_glitches_of_any_size_are_left_out(n_channels, count, size, generator):
    planted = simbec.datasets.mixture(["laplace"] * n_channels, n_samples=10_000)
    rows = np.sort(generator.choice(10_000, count, replace=False))
    planted.data[rows] += size * planted.data.std() * generator.normal(size=(count, n_channels))
    result = simbec.extract(planted.data, "all")
    assert_array_equal(result.left_out.glitches, rows)
    found = match(*(np.delete(each, rows, axis=0) for each in (planted.sources, result.sources)))
    assert found.correlation.min() > 0.99


@pytest.mark.parametrize("n_channels", [3, 6, 40])
@pytest.mark.parametrize(("count", "size"), [(3, 1000), (8, 30), (50, 300)])
def test_rare_spikes_of_a_source_are_kept(n_channels, count, size, generator):
    sources = generator.laplace(size=(10_000, n_channels))
    sources[generator.choice(10_000, count), 0] += size * generator.uniform(0.5, 1.5, count)
    result = simbec.extract(sources @ generator.normal(size=(n_channels, n_channels)), 1)
    assert not len(result.left_out.glitches)
    assert match(sources[:, 0], result.sources).correlation > 0.99


@pytest.mark.parametrize("length", [3000, 12_000])
def test_a_loud_passage_is_kept_but_not_a_glitch_in_it(length, generator):
    data = 1e-4 * generator.normal(size=(400_000, 3))
    loudness = np.exp(np.sin(np.arange(length) / 90))[:, None]
    data[7000 : 7000 + length] += loudness * generator.laplace(size=(length, 3))
    assert not len(simbec.extract(data, 1).left_out.glitches)
    data[8000] += [900, -700, 800]
    assert_array_equal(simbec.extract(data, 1).left_out.glitches, [8000])


@pytest.mark.parametrize(("n_live", "n_channels"), [(80, 3), (300, 25), (900, 10)])
def test_digital_silence_makes_no_glitches_of_the_rest(n_live, n_channels, generator):
    data, rows = np.zeros((20_000, n_channels)), generator.choice(20_000, n_live, replace=False)
    data[rows] = generator.laplace(size=(n_live, n_channels))
    assert not len(simbec.extract(data, 1).left_out.glitches)
    data[rows[0]] = 1e4 * generator.normal(size=n_channels)
    assert_array_equal(simbec.extract(data, 1).left_out.glitches, rows[:1])


def test_the_glitches_of_a_real_headset(recordings):
    data = pd.read_csv(recordings / "eeg_eye_state" / "eeg-eye-state.csv").iloc[:, :14]
    result = simbec.extract(data, 3)
    assert_array_equal(result.left_out.glitches, [898, 10386, 11509, 13179])
    assert result.quality.support.min() > 100


@pytest.mark.parametrize("file", ["eeglab/eeglab_data.set", "eegmmidb/S003R01.edf"])
def test_real_blinks_lose_no_sample_and_real_eeg_no_dimension(recordings, file):
    data = mne.io.read_raw(recordings / file, verbose="error").get_data().T
    result = simbec.extract(data, 1)
    assert (result.n_samples, result.rank) == data.shape


def test_real_heartbeats_lose_no_sample(recordings):
    data = np.loadtxt(recordings / "daisy" / "FOETAL_ECG.dat")[:, 1:]
    assert simbec.extract(data, 5).n_samples == len(data)


def test_leads_that_are_sums_of_others_up_to_quantisation(recordings):
    record = recordings / "ptb_ecg" / "s0010_re"
    parts = [
        np.fromfile(record.with_suffix(end), "<i2").reshape(38_400, -1) for end in (".dat", ".xyz")
    ]
    for data in np.hstack(parts), np.hstack(parts) / 2000, np.float32(np.hstack(parts) / 2e6):
        result = simbec.extract(data, 3)
        assert (result.rank, result.n_samples) == (11, 38_400)
        assert_array_equal(result.left_out.redundant, range(6))


def test_flat_meg_channels(recordings):
    raw = mne.io.read_raw(recordings / "meg" / "neuromag122_test_file-raw.fif", verbose="error")
    result = simbec.extract(raw.get_data("meg").T, 3)
    assert (len(result.left_out.constant), result.rank) == (4, 118)


def test_channels_that_are_discrete_signals_are_not_taken_for_rounding(generator):
    sources = generator.integers(2, size=(4000, 3))
    assert simbec.extract(sources @ [[1, 1, 0], [0, 1, 1], [0, 0, 1]], "all").n_sources == 3
