import numpy as np
import pytest
from scipy.io import loadmat

import simbec


@pytest.mark.parametrize(("snr_db", "fewest"), [(30, 14), (10, 7)])
def test_every_unit_is_true_and_its_accuracy_is_right(f1, snr_db, fewest):
    data, rate, truth = simbec.datasets.emg_grid(8, 20, snr_db=snr_db, random_state=7)
    result = simbec.extract_pulses(data, rate, "motor-units")
    scores = np.array([[f1(found, each, 1, 40) for each in truth] for found in result.times])
    assert len(set(scores.argmax(axis=1))) == len(scores) >= fewest
    assert scores.max(axis=1) == pytest.approx(result.accuracy, abs=0.06)
    assert result.labels[:2] == ("unit 1", "unit 2")
    assert (result.silhouette[0] > 0.9, result.pnr_db[0] > 25) == (True, True)
    assert result.remove(data, result.labels).var() < 0.03 + 1.5 * 10 ** (-snr_db / 10)


def test_units_are_known_again_only_in_their_own_muscle(f1):
    data, rate, truth = simbec.datasets.emg_grid(10, 8, random_state=1)
    first = simbec.extract_pulses(data[:10_000], rate, "motor-units")
    later = first.find(data[10_000:])
    assert len(first.labels) >= 6
    for before, after in zip(first.times, later.times, strict=True):
        assert max(f1(np.r_[before, after + 10_000], each, 1, 40) for each in truth) > 0.95
    other = simbec.datasets.emg_grid(5, 8, random_state=2).data
    assert not any(map(len, first.find(other).times))
    with pytest.raises(ValueError, match="does not show the waveforms of: unit 1"):
        first.remove(other, "unit 1")


def test_a_thigh_gives_the_reference_units(recordings, command, tmp_path, f1):
    path = recordings / "emg/vastus_lateralis.mat"
    assert command("pulses", path, "--channels", "1-64", "-o", tmp_path).exit_code == 0
    result = simbec.load(tmp_path / "pulses.npz")
    assert len(result.labels) >= 25
    references = [np.flatnonzero(each) for each in loadmat(path)["Data"].item()[:, 64:69].T]
    scores = [max(f1(found, each, 2, 40) for found in result.times) for each in references]
    # A sixth of the first reference's firings do not hold its waveform.
    assert (scores[0] > 0.85, min(scores[1:]) > 0.96) == (True, True), scores
