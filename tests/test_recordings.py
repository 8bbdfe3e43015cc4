"""The main job on real recordings."""

import mne
import numpy as np
import pytest
import wfdb
from numpy.testing import assert_allclose
from scipy import signal, stats
from scipy.io import savemat

import simbec


def test_the_command_finds_the_fetal_heartbeat(recordings, command, tmp_path):
    run = command("extract", recordings / "daisy" / "FOETAL_ECG.dat", "-n", 5, "-o", tmp_path)
    assert run.exit_code == 0
    assert "8 channels and 2,500 samples" in run.stdout

    rhythms = set()
    for source in np.loadtxt(tmp_path / "sources.csv", delimiter=",", skiprows=1).T:
        beats = signal.find_peaks(abs(source), height=0.45 * abs(source).max(), distance=60)[0]
        if stats.variation(np.diff(beats)) < 0.1:
            rhythms.add(len(beats))
    # A second view of the fetus may count half a beat at one end.
    assert rhythms - {23} == {14, 22}


@pytest.mark.parametrize(
    ("file", "forehead"), [("eeglab/eeglab_data.set", "FPz"), ("eegmmidb/S003R01.edf", "Fpz.")]
)
def test_three_sources_of_eeg_include_the_blink(recordings, file, forehead):
    raw = mne.io.read_raw(recordings / file, preload=True, verbose="error")
    data = raw.filter(1, None, verbose="error").get_data().T
    result = simbec.extract(data, 3)
    channel = raw.ch_names.index(forehead)
    found = simbec.metrics.match(data[:, channel], result.sources)
    assert result.converged
    assert found.correlation > 0.75
    assert stats.kurtosis(result.sources[:, found.estimated[0]]) > 5
    cleaned = result.remove(data, found.estimated)
    assert stats.kurtosis(cleaned[:, channel]) < 0.5 * stats.kurtosis(data[:, channel])


@pytest.mark.parametrize("runs", [(3, 4, 5), (5, 7, 8)])
def test_joined_runs_lose_their_blinks_and_keep_their_alpha(
    recordings, command, tmp_path, generator, runs
):
    with mne.use_log_level("error"):
        raws = [mne.io.read_raw(recordings / f"eegmmidb/S001R0{n}.edf", preload=True) for n in runs]
        for raw in raws:
            raw.rename_channels(lambda name: name.rstrip("."))
            raw[:] = raw.get_data() + generator.normal(0, 1e-3, (64, 1))
        joined = mne.concatenate_raws(raws)
        joined.save(tmp_path / "joined_raw.fif")
        words = "--reference Fp1 --reference Fp2 --no-report -o".split()  # noqa: SIM905
        run = command("clean", tmp_path / "joined_raw.fif", *words, tmp_path / "clean_raw.fif")
        assert "Removed source 0." in run.stdout, run.output
        cleaned = mne.io.read_raw(tmp_path / "clean_raw.fif", preload=True)

        front = [each.copy().filter(1, 10).get_data(["Fp1", "Fp2"]) for each in (joined, cleaned)]
        blinks = front[0][0] > 4 * front[0][0].std()
        assert front[1][:, blinks].mean() < 0.25 * front[0][:, blinks].mean()
        back = [each.filter(8, 13).get_data(["O1", "Oz", "O2"]) for each in (joined, cleaned)]
        assert back[1].var(axis=1) / back[0].var(axis=1) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("record", ["a01", "a04", "a08"])
def test_a_record_gives_the_same_sources_from_every_format(recordings, command, tmp_path, record):
    stem = recordings / "cinc2013" / record
    data = wfdb.read_record(stem, layout="uniform").signals.values
    savemat(tmp_path / "copy.mat", {"ecg": data, "fs": 1000})
    truth = simbec.extract(data, rate=1000).sources
    for path in stem.with_suffix(".csv"), stem.with_suffix(".hea"), tmp_path / "copy.mat":
        command("extract", path, "--no-report", "-o", folder := tmp_path / path.suffix[1:])
        sources = simbec.load(folder / "model.npz").transform(data)
        assert_allclose(sources, truth, atol=1e-2)
    written = np.loadtxt(tmp_path / "csv/sources.csv", delimiter=",", skiprows=1)
    assert_allclose(written, truth, atol=1e-2)


@pytest.mark.parametrize("run", range(3, 9))
def test_a_lead_finds_the_blink_beside_stronger_sources(recordings, run):
    raw = mne.io.read_raw(recordings / f"eegmmidb/S001R0{run}.edf", verbose="error")
    result = simbec.extract(raw, reference="Fp1.")
    assert (result.closeness[0] > 0.7, result.quality.unmatched[0]) == (True, False)


def test_with_the_eyes_closed_there_is_no_blink_to_remove(recordings):
    raw = mne.io.read_raw(recordings / "eegmmidb/S003R02.edf", verbose="error")
    with pytest.warns(simbec.NoMatchWarning):
        result = simbec.extract(raw, reference="Fp1.")
    with pytest.raises(ValueError, match="No source is like Fp1"):
        result.remove(raw, [0])


def test_the_alpha_rhythm_of_closed_eyes_is_found_unasked(recordings):
    raw = mne.io.read_raw(recordings / "eegmmidb/S003R02.edf", preload=True, verbose="error")
    raw.crop(0, 59).filter(1, None, verbose="error")
    for settings in {}, {"band": (8, 13)}:
        hertz, power = signal.periodogram(simbec.extract(raw, **settings).sources.T, 160)
        assert (power[:, (hertz >= 8) & (hertz <= 13)].sum(axis=1) / power.sum(axis=1)).max() > 0.85
