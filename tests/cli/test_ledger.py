"""--overwrite replaces and removes only what simbec itself wrote."""

import numpy as np
import pytest
import soundfile


@pytest.fixture(autouse=True)
def sounds(mixture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    np.save("data.npy", mixture.data)
    for number, values in enumerate(mixture.data.T):
        soundfile.write(f"in/{number}.wav", values / 40, 8000)


def test_only_its_own_unchanged_leftovers_go(command, tmp_path):
    command("extract", "in", "-n", 3, "-o", "out")
    for name in "source-2.wav", "source-7.wav", "Source-2024.png":
        (tmp_path / "out" / name).write_text("precious")
    assert command("extract", "in", "-n", 1, "-o", "out", "--overwrite").exit_code == 0
    left = {path.name for path in (tmp_path / "out").glob("[Ss]ource*")}
    assert left == {"source-0.wav", "source-2.wav", "source-7.wav", "Source-2024.png"}


@pytest.mark.parametrize("name", ["report.html", "quality.csv", "model.npz", "source-1.wav"])
def test_a_users_file_of_the_same_name_is_never_replaced(command, tmp_path, name):
    (tmp_path / "out" / name).write_text("precious")
    run = command("extract", "in", "-o", "out", "--overwrite")
    assert (run.exit_code, name in run.stderr) == (1, True)
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {
        name: "precious"
    }


def test_a_users_report_survives_a_run_with_none(command, tmp_path):
    (tmp_path / "out/report.html").write_text("precious")
    assert command("extract", "data.npy", "-o", "out", "--overwrite", "--no-report").exit_code == 0
    assert (tmp_path / "out/report.html").read_text() == "precious"


def test_jobs_can_take_turns_in_one_folder(command, tmp_path):
    command("extract", "data.npy", "-o", "out")
    for _ in range(2):
        words = "clean data.npy --model out/model.npz --remove 0 -o out --overwrite"
        assert command(*words.split()).exit_code == 0
    assert command("extract", "data.npy", "-o", "out", "--overwrite").exit_code == 0
    assert {"cleaned.npy", "sources.npy"} < {path.name for path in (tmp_path / "out").iterdir()}
