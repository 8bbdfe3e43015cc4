import json
import shutil
import subprocess
import sys
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec

CLEAN = "clean", "study", "--remove", "eye,heart,muscle,line", "-o", "out"


def recording(seed, without=()):
    data, rate, names, parts = simbec.datasets.eeg(40, random_state=seed)
    data = data - sum(map(parts.get, without))
    raw = mne.io.RawArray(1e-6 * data.T, mne.create_info(list(names), rate, "eeg"), verbose="error")
    raw.info["line_freq"] = 50
    return raw.set_annotations(mne.Annotations(np.arange(2, 38, 3), 0, "tone"))


def read(path):
    return mne.io.read_raw(path, verbose="error").get_data()


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def study():
    """Two people with every artefact, one with none, and a table that is no recording."""
    for name, raw in {
        "a/rest": recording(1),
        "b/rest": recording(2),
        "=1+2": recording(3, ["eye", "heart", "muscle", "line"]),
    }.items():
        Path("study", name).parent.mkdir(parents=True, exist_ok=True)
        raw.export(f"study/{name}.edf", verbose="error")
    Path("study/people.csv").write_text("name,age\nA,30\n")


@pytest.mark.usefixtures("study")
def test_a_study_is_cleaned_and_recorded(command):
    Path("study/broken.edf").write_bytes(b"0       ")
    run = command(*CLEAN, "--seed", 7)
    assert (run.exit_code, "Cleaned 3 of 4" in run.stdout) == (3, True), run.output
    table = pd.read_csv("out/study.csv", index_col="recording")
    assert list(table.index) == ["'=1+2", "a-rest-edf", "b-rest-edf", "broken"]
    assert table.eye_sources.tolist()[:3] == [0, 1, 1]
    assert table.needs_a_look["broken"].startswith("It failed. Cannot read")

    assert_array_equal(read("out/=1+2/cleaned.edf"), read("study/=1+2.edf"))
    assert "nothing to remove" in " ".join(
        json.loads(Path("out/=1+2/record.json").read_text())["notes"]
    )
    wanted = recording(1, ["eye", "heart", "muscle", "line"]).get_data()
    errors = [
        (read(path) - wanted).std(axis=1).mean()
        for path in ("study/a/rest.edf", "out/a-rest-edf/cleaned.edf")
    ]
    assert errors[1] < 0.15 * errors[0]

    record = json.loads(Path("out/a-rest-edf/record.json").read_text())
    assert (record["simbec"], record["seed"], record["options"]["remove"]) == (
        simbec.__version__,
        7,
        CLEAN[3],
    )
    components = pd.read_csv("out/a-rest-edf/components.tsv", sep="\t")
    assert components.component[components.status == "removed"].tolist() == record["removed"]
    methods = " ".join(Path("out/methods.txt").read_text().split())
    assert all(part in methods for part in ("Each of 3 recordings", "seed 7", "doi:10.1109"))
    matches = pd.read_csv("out/sources.csv").groupby("label").match.nunique()
    assert matches[["eye", "heart", "muscle"]].tolist() == [1, 1, 1]


@pytest.mark.usefixtures("study")
def test_a_run_resumes_only_what_is_the_same(command):
    command(*CLEAN)
    shutil.rmtree("out/b-rest-edf")
    stamp = Path("out/a-rest-edf/cleaned.edf").stat().st_mtime_ns
    run = command(*CLEAN, "--resume")
    assert (run.exit_code, run.stdout.count("Done already")) == (0, 2)
    assert Path("out/a-rest-edf/cleaned.edf").stat().st_mtime_ns == stamp
    assert len(pd.read_csv("out/study.csv")) == 3
    assert command(*CLEAN, "--resume", "--seed", 1).exit_code == 1
    recording(9).export("study/a/rest.edf", overwrite=True, verbose="error")
    assert command(*CLEAN, "--resume", "--overwrite").stdout.count("Done already") == 2


@pytest.mark.usefixtures("study")
def test_several_processes_give_what_one_does(command):
    command(*CLEAN)
    words = [sys.executable, "-m", "simbec", *CLEAN[:-1], "two", "--jobs", "2", "--json"]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [Path(json.loads(line)["file"]).parent.name for line in lines] == ["study", "a", "b"]
    # The number of threads changes the rounding, and with it where a climb stops.
    one, two = (read(f"{folder}/b-rest-edf/cleaned.edf") for folder in ("out", "two"))
    assert (two - one).std() < 0.03 * (read("study/b/rest.edf") - one).std()


@pytest.mark.usefixtures("study")
def test_a_recording_with_no_blink_stays_in_a_study_by_reference(command):
    run = command("clean", "study/=1+2.edf", "study/a/rest.edf", "--reference", "Fp1", "-o", "out")
    assert run.exit_code == 0
    assert_array_equal(read("out/=1+2/cleaned.edf"), read("study/=1+2.edf"))
    assert pd.read_csv("out/study.csv").needs_a_look[0] == "no source is like the reference"


@pytest.mark.usefixtures("study")
def test_earlier_results_among_the_recordings_are_passed_over_and_hide_none(command):
    command("clean", "study/a/rest.edf", "--remove", "eye", "-o", "study/a/tried.edf")
    for _ in range(2):
        assert "Cleaned 3 of 3" in command(*CLEAN[:-1], "study/out", "--overwrite").stdout


def test_the_runs_of_a_sitting_share_one_fit(command):
    Path("study").mkdir()
    for number, (start, stop) in enumerate([(0, 19.996), (20, None)]):
        recording(1).crop(start, stop).save(f"study/run{number}_raw.fif", verbose="error")
    assert command(*CLEAN, "--together").exit_code == 0
    first, second = (simbec.load(f"out/run{number}_raw/model.npz") for number in range(2))
    assert_array_equal(first.filters, second.filters)
    assert first.n_samples == 10_000
    assert (
        abs(read("out/run1_raw/cleaned_raw.fif")[0]).max()
        < 0.3 * abs(read("study/run1_raw.fif")[0]).max()
    )


@pytest.fixture
def dataset():
    for subject, kind in ("01", "EDF"), ("02", "BrainVision"):
        raw = recording(int(subject)).set_montage("colin27_1020")
        raw.info["bads"] = ["Cz"]
        raw.set_channel_types({"AF3": "eog"})
        path = mne_bids.BIDSPath(subject, "1", "rest", datatype="eeg", root="study")
        with mne.use_log_level("error"):
            mne_bids.write_raw_bids(
                raw, path, event_id={"tone": 1}, allow_preload=True, format=kind
            )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("dataset")
def test_a_bids_dataset_gives_a_valid_derivative(command):
    output = Path("study/derivatives/simbec")
    assert command(*CLEAN[:-1], output).exit_code == 0
    for subject in "01", "02":
        path = mne_bids.BIDSPath(subject, "1", "rest", datatype="eeg", suffix="eeg", root="study")
        before = mne_bids.read_raw_bids(path, verbose="error")
        after = mne_bids.read_raw_bids(
            path.update(root=output, description="clean"), verbose="error"
        )
        assert (after.info["bads"], len(after.annotations)) == (["Cz"], 12)
        assert_allclose(after.get_data(["Cz", "AF3"]), before.get_data(["Cz", "AF3"]), atol=1e-10)
        assert after.get_data("Fp1").std() < 0.4 * before.get_data("Fp1").std()
        (table,) = path.directory.glob("*_components.tsv")
        assert "EOG lead" in table.read_text()
    assert command(*CLEAN[:-1], output, "--resume").stdout.count("Done already") == 2
    assert "dataset itself" in command(*CLEAN[:-1], "study").stderr

    validator = Path(sys.executable).with_name("bids-validator-deno")
    checked = subprocess.run(
        [validator, output, "--format", "json"], capture_output=True, text=True
    )
    issues = json.loads(checked.stdout)["issues"]["issues"]
    assert [each for each in issues if each["severity"] == "error"] == []
