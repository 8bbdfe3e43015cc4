"""The main job on real recordings."""

import mne
import numpy as np
import pytest
from scipy import signal, stats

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
    assert rhythms == {14, 22}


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
