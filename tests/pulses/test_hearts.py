import mne
import numpy as np
import pytest
import wfdb
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import simbec


def test_both_hearts_are_found_at_their_r_peaks(abdomen, hearts, f1):
    assert hearts.labels == ("mother", "fetus")
    for found, truth in zip(hearts.times, abdomen.times, strict=True):
        assert f1(found, truth, 5) > 0.99
    assert [*map(np.nanmedian, hearts.rates)] == pytest.approx([78, 140], rel=0.04)


@pytest.mark.parametrize("factors", [-1, 1e-9, [1e6, -3, 0.01, 1]])
def test_signs_and_units_do_not_matter(abdomen, hearts, factors):
    other = simbec.extract_pulses(abdomen.data * factors + 5 * np.abs(factors), abdomen.rate)
    assert_allclose(other["fetus"], hearts["fetus"], atol=1)
    assert_allclose(other.waveforms[0] / factors, hearts.waveforms[0], atol=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_twins_are_told_apart(f1, seed):
    data, rate, truth = simbec.datasets.abdomen(per_minute=(80, 138, 149), random_state=seed)
    result = simbec.extract_pulses(data, rate)
    assert result.labels == ("mother", "fetus", "fetus 2")
    assert min(max(f1(each, beats, 25) for each in result.times[1:]) for beats in truth[1:]) > 0.97


@pytest.mark.parametrize(("paces", "size"), [((125, 100), 0.15), ((70, 140), 1.5)])
def test_a_slower_or_larger_fetus_is_still_the_fetus(f1, paces, size):
    data, rate, truth = simbec.datasets.abdomen(per_minute=paces, fetal_size=size)
    assert f1(simbec.extract_pulses(data, rate)["fetus"], truth[1], 25) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_a_fetus_at_twice_the_mothers_rate_is_no_copy_of_her(f1, seed):
    data, rate, truth = simbec.datasets.abdomen(15, per_minute=(70, 141), random_state=seed)
    assert f1(simbec.extract_pulses(data, rate)["fetus"], truth[1], 25) > 0.97


@pytest.mark.parametrize("pace", [50, 80, 130])
def test_a_lone_heart_is_never_called_a_fetus(pace):
    result = simbec.extract_pulses(*simbec.datasets.abdomen(per_minute=[pace])[:2])
    assert result.labels == ("mother",)
    assert "No fetal beat was found" in repr(result)
    assert ("fast enough" in repr(result)) == (pace > 110)


@pytest.mark.parametrize(("kind", "rate"), [("fetal-ecg", 500), ("motor-units", 2048)])
@pytest.mark.parametrize("n_channels", [1, 4, 24])
def test_noise_gives_no_train(generator, kind, rate, n_channels):
    white = generator.standard_t(4, (10_000, n_channels))
    hum = 30 * np.sin(2 * np.pi * 50 / rate * np.arange(10_000))[:, None]
    for noise in white, signal.lfilter([1], [1, -0.97], white, axis=0) + hum:
        result = simbec.extract_pulses(noise, rate, kind)
        assert (result.labels, result.times) == ((), ())
        assert result.notes[-1].startswith("No ")


def test_a_slow_tone_is_no_heart(generator):
    tone = np.outer(np.sin(np.arange(10_000) / 25), [1, 2]) + generator.normal(
        0, 0.001, (10_000, 2)
    )
    assert simbec.extract_pulses(tone, 500).labels == ()


def test_gaps_bad_leads_and_glitches_lose_only_what_is_missing(generator, f1):
    data, rate, (_, truth) = simbec.datasets.abdomen(40, 7, random_state=1)
    data[:, 0], data[:, 1], data[:, 2] = 3, np.nan, 50 * generator.normal(size=len(data))
    data[2000:5000, 3], data[15_000:16_000, 4] = np.nan, 9
    data[9000:11_000], data[13_000, 5], data[300, 6] = np.nan, 1e4, np.inf
    result = simbec.extract_pulses(data, rate)
    assert f1(result["fetus"], truth[(truth < 9000) | (truth >= 11_000)], 25) > 0.97
    assert "channel 0, channel 1 (flat or empty)" in result.notes[0]
    assert np.isnan(result.rates[1][result["fetus"].searchsorted(11_000)])
    cleaned = result.remove(data, "mother")
    assert_array_equal(np.isfinite(cleaned), np.isfinite(data))
    assert_array_equal(cleaned[:, :2], data[:, :2])


def test_a_fetus_that_turns_stays_one_train(f1):
    data, rate, _ = simbec.datasets.abdomen(180, per_minute=[80])
    parts = [simbec.datasets.abdomen(90, per_minute=[140], random_state=seed) for seed in (5, 6)]
    result = simbec.extract_pulses(data + 0.15 * np.vstack([part.data for part in parts]), rate)
    assert result.labels == ("mother", "fetus")
    assert f1(result["fetus"], np.r_[parts[0].times[0], parts[1].times[0] + 45_000], 25) > 0.98


def test_the_accuracy_counts_the_beats_that_noise_hides(abdomen, generator, f1):
    data = abdomen.data.copy()
    data[6000:10_000] += generator.normal(0, 3, (4000, 4))
    result = simbec.extract_pulses(data, abdomen.rate)
    true = f1(result["fetus"], abdomen.times[1], 25)
    assert true < 0.96
    assert result.accuracy[1] == pytest.approx(true, abs=0.05)


def test_remove_and_keep_part_the_hearts():
    background, mother, data = (
        simbec.datasets.abdomen(60, per_minute=paces, noise=0.005).data
        for paces in ([], [75], [75, 140])
    )
    result = simbec.extract_pulses(data, 500)
    # A waveform's level cannot be told from the drift.
    sections = signal.butter(2, 2, "high", fs=500, output="sos")
    for label, truth, share in (
        ("mother", mother - background, 0.06),
        ("fetus", data - mother, 0.25),
    ):
        error, truth = signal.sosfiltfilt(sections, [result.keep(data, label) - truth, truth], 1)
        assert error.std() < share * truth.std()
    assert_allclose(result.remove(data, ["mother"]) + result.keep(data, "mother"), data, atol=1e-12)


@pytest.mark.parametrize("name", ["a01", "a02", "a04", "a08", "a09", "a11"])
def test_a_challenge_record(recordings, f1, name):
    data = wfdb.read_record(recordings / "cinc2013" / name, layout="uniform").signals.values
    truth = np.loadtxt(recordings / f"cinc2013/{name}.fqrs.txt")
    result = simbec.extract_pulses(data, 1000)
    assert result.labels == ("mother", "fetus")
    assert f1(result["fetus"], truth, 50) > 0.98
    later = simbec.extract_pulses(data[:30_000], 1000).find(data[30_000:])
    assert f1(later["fetus"], truth[truth >= 30_000] - 30_000, 50) > 0.95
    assert f1(later["mother"], result["mother"][result["mother"] >= 30_000] - 30_000, 50) > 0.95


def test_an_adults_leads_hold_no_fetus(recordings):
    (path,) = (recordings / "ptb_ecg").glob("*.hea")
    data = wfdb.read_record(path.with_suffix(""), layout="uniform").signals.values
    assert simbec.extract_pulses(data, 1000).labels == ("mother",)


def test_a_heartbeat_leaves_eeg_and_the_alpha_stays(recordings):
    raw = mne.io.read_raw(recordings / "eeglab/eeglab_data.set", preload=True, verbose="error")
    eeg = raw.filter(1, None, verbose="error").get_data().T
    beat = simbec.datasets.abdomen(len(eeg) / 128, 32, per_minute=[70], noise=1e-9, rate=128).data
    beat = 3e-5 * mne.filter.filter_data(beat.T, 128, 2, 40, verbose="error").T
    raw[:] = (eeg + beat).T
    cleaned = simbec.extract_pulses(raw, kind="heart").remove(raw, "heart").get_data().T
    assert np.sum((cleaned - eeg) * beat) < 0.1 * np.sum(beat**2)
    before, after = (
        mne.filter.filter_data(each[:, raw.ch_names.index("Oz")], 128, 8, 13, verbose="error").var()
        for each in (eeg, cleaned)
    )
    assert after == pytest.approx(before, rel=0.02)
