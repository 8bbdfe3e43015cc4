"""The result, its file, and the command."""

import json
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
import wfdb
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import simbec

STORED = Path(__file__).parent / "pulses-format-1.npz"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rate": None}, "need the sampling rate"),
        ({"rate": 0.002}, "too low"),
        ({"kind": "fetal"}, "must be one of"),
        ({"X": np.ones((4, 15_000))}, "must be samples x channels"),
        ({"X": np.ones((15_000, 4))}, "flat or missing"),
        ({"X": np.full((15_000, 4), np.nan)}, "flat or missing"),
        ({"X": np.zeros((2000, 1025))}, "at most 1,024"),
    ],
)
def test_bad_input_names_its_cause(abdomen, change, message):
    with pytest.raises(ValueError, match=message):
        simbec.extract_pulses(**{"X": abdomen.data, "rate": 500} | change)


@pytest.mark.parametrize("which", ["fetus 2", 2, -1, [0, 1.0]])
def test_a_train_that_is_not_there_is_refused(abdomen, hearts, which):
    with pytest.raises(ValueError, match="they are mother, fetus"):
        hearts.remove(abdomen.data, which)


def test_a_saved_result_is_whole_and_finds_its_trains_at_another_rate(abdomen, hearts, f1):
    hearts.save("a.npz")
    loaded = simbec.load("a.npz")
    np.testing.assert_equal(vars(loaded), vars(hearts))
    assert_array_equal(loaded.keep(abdomen.data, 1), hearts.keep(abdomen.data, 1))
    faster = loaded.find(signal.resample_poly(abdomen.data, 2, 1), 1000)
    assert f1(faster["fetus"], 2 * hearts["fetus"], 3) > 0.98


def test_the_first_format_opens():
    stored = simbec.load(STORED)
    assert (stored.labels, stored.rate, len(stored["fetus"])) == (("mother", "fetus"), 250, 23)
    later = simbec.datasets.abdomen(10, rate=250).data[300:]
    assert_allclose(stored.find(later)["fetus"][-15:], stored["fetus"][-15:] - 300, atol=1)


def test_another_recording_of_the_same_length_does_not_get_these_times(abdomen, hearts):
    moved = np.roll(abdomen.data, 100, axis=0)
    own = np.roll(hearts.keep(abdomen.data, "mother"), 100, axis=0)
    assert (hearts.keep(moved, "mother") - own)[500:-500].std() < 0.2 * own.std()


def test_frames_and_raws_come_back_as_they_came(abdomen, hearts):
    frame = pd.DataFrame(abdomen.data, columns=list("abcd"))
    wider = frame[list("dcba")].assign(note="text")
    cleaned = simbec.extract_pulses(frame, 500).remove(wider, "mother")
    assert list(cleaned) == list(wider)
    assert_allclose(cleaned[list("abcd")], hearts.remove(abdomen.data, "mother"))
    raw = mne.io.RawArray(abdomen.data.T, mne.create_info(4, 500, "ecg"), verbose="error")
    raw.set_annotations(mne.Annotations(10, 5, "BAD_moving"))
    result = simbec.extract_pulses(raw)
    assert not any((result["fetus"] > 5000) & (result["fetus"] < 7500))
    assert_array_equal(result.remove(raw, 0).get_data()[:, 5000:7500], raw.get_data()[:, 5000:7500])


@pytest.fixture
def record(abdomen):
    wfdb.write_signals(
        "mum",
        abdomen.data,
        fs=500,
        kind="physical",
        formats="16",
        units=["mV"] * 4,
        channel_names=list("abcd"),
    )


@pytest.mark.usefixtures("record")
def test_the_command_writes_times_annotations_and_a_cleaned_record(abdomen, command):
    run = command("pulses", "mum.hea", "-o", "out", "--remove", "mother", "--json")
    assert [each["label"] for each in json.loads(run.stdout)["trains"]] == ["mother", "fetus"]
    table, result = pd.read_csv("out/times.csv"), simbec.load("out/pulses.npz")
    fetal = table[table.label == "fetus"]
    assert_allclose(fetal["sample"], abdomen.times[1], atol=5)
    assert_allclose(fetal.seconds, fetal["sample"] / 500)
    assert_array_equal(wfdb.read_annotations("out/mum.fqrs").sample, fetal["sample"])
    cleaned = wfdb.read_record("out/cleaned", layout="uniform").signals.values
    stored = wfdb.read_record("mum", layout="uniform").signals.values
    assert_allclose(cleaned, result.remove(stored, "mother"), atol=1e-3)

    assert "--overwrite" in command("pulses", "mum.hea", "-o", "out").stderr
    run = command("pulses", "mum.hea", "-o", "again", "--model", "out/pulses.npz")
    assert_allclose(pd.read_csv("again/times.csv")["sample"], table["sample"], atol=1)
    run = command("apply", "out/pulses.npz", "mum.hea", "-o", "wrong")
    assert "holds trains of pulses, and this needs sources" in run.stderr


@pytest.mark.usefixtures("record")
def test_a_users_own_annotations_are_never_replaced(command):
    Path("mum.fqrs").write_text("precious")
    assert command("pulses", "mum.hea", "-o", ".", "--overwrite").exit_code == 1
    assert Path("mum.fqrs").read_text() == "precious"


def test_noise_gives_empty_tables_and_a_missing_rate_an_error(command, generator):
    np.save("noise.npy", generator.normal(size=(5000, 3)))
    assert "Give --rate" in command("pulses", "noise.npy", "-o", "out").stderr
    assert "No heartbeat" in command("pulses", "noise.npy", "--rate", 500, "-o", "out").stdout
    assert pd.read_csv("out/times.csv").empty
    assert simbec.load("out/pulses.npz").labels == ()
