import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec


@pytest.fixture(autouse=True)
def folder(mixture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", mixture.data)
    np.save("wide.npy", mixture.data.T)
    np.savetxt("data.csv", mixture.data, delimiter=",", header="a,b,c,d,e,f,g,h", comments="")
    (tmp_path / "empty.npy").touch()
    (tmp_path / "cut.npy").write_bytes((tmp_path / "data.npy").read_bytes()[:5000])
    return tmp_path


def test_the_demo_finds_what_it_hid(command):
    rows = [line.split() for line in command("demo").stdout.splitlines()[-6:-2]]
    assert {row[1] for row in rows} == {"eye", "rhythm", "muscle", "heart"}
    assert min(float(row[2]) for row in rows) > 0.85


def test_the_demo_writes_a_new_report_each_time(command, folder):
    (folder / "simbec-demo.html").write_text("precious")
    command("demo")
    assert (folder / "simbec-demo.html").read_text() == "precious"
    assert (folder / "simbec-demo-2.html").read_text().count("Scalp map") == 4


@pytest.mark.parametrize("words", [["data.npy"], ["wide.npy", "--transpose"]])
def test_an_array_gives_what_the_function_does(command, mixture, words):
    assert command("extract", *words, "-n", 3, "-o", "out", "--contrast", "logcosh").exit_code == 0
    truth = simbec.extract(mixture.data, 3, contrast="logcosh").sources
    assert_allclose(np.load("out/sources.npy"), truth, atol=2e-3)


def test_a_table_gives_a_table_and_a_model_with_its_names(command, mixture):
    command("extract", "data.csv", "-n", "all", "-o", "out", "--channels", "h, a,2")
    model = simbec.load("out/model.npz")
    assert model.channel_names == ("h", "a", "b")
    written = np.loadtxt("out/sources.csv", delimiter=",", skiprows=1)
    assert_allclose(written, model.transform(mixture.data[:, [7, 0, 1]]), atol=1e-7)


def test_the_count_is_automatic_and_the_quality_is_written(command):
    command("extract", "data.csv", "-o", "out")
    table = pd.read_csv("out/quality.csv")
    assert_allclose(table.sinr_db, simbec.load("out/model.npz").quality.sinr_db)
    assert list(table.verdict) == ["good"] * 3


def test_noise_gives_no_source(command, generator):
    np.savetxt("noise.csv", generator.normal(size=(500, 4)))
    run = command("extract", "noise.csv", "-o", "out")
    assert (run.exit_code, simbec.load("out/model.npz").n_sources) == (0, 0)
    assert "No source can be told from Gaussian noise" in run.stdout


def test_a_channel_can_be_the_reference(command, mixture):
    leads = np.c_[mixture.data, mixture.sources[:, 2] + mixture.data[:, 0] / 9]
    np.savetxt("leads.csv", leads[:, 1:], delimiter=",", header="b,c,d,e,f,g,h,lead", comments="")
    command("extract", "leads.csv", "-o", "out", "--reference", "lead")
    source = np.loadtxt("out/sources.csv", skiprows=1)
    assert np.mean(source * mixture.sources[:, 2]) > 0.99


def test_results_are_replaced_only_when_asked_and_the_input_never(command):
    command("extract", "data.npy", "-n", 3, "-o", "out")
    before = np.load("out/sources.npy")
    assert "--overwrite" in command("extract", "data.npy", "-n", 1, "-o", "out").stderr
    run = command("extract", "out/sources.npy", "-n", 1, "-o", "out", "--overwrite")
    assert "is the input" in run.stderr
    assert_array_equal(np.load("out/sources.npy"), before)
    command("extract", "data.npy", "-n", 1, "-o", "out", "--overwrite")
    assert np.load("out/sources.npy").shape == (5000, 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("absent.csv -n 1", "absent.csv: No such file"),
        ("empty.npy -n 1", "Cannot read empty.npy"),
        ("cut.npy -n 1", "Cannot read cut.npy"),
        ("wide.npy -n 1", "--transpose"),
        ("data.npy -n 9", "rank, which is 8"),
        ("data.npy -n few", "whole number"),
        ("data.npy -n 1 --contrast tanh", "contrast must be"),
        ("data.npy --highpass 1", "Give --rate"),
        ("data.npy --rate 100 --highpass 10 --lowpass 5", "below --lowpass"),
        ("data.npy --rate 100 --lowpass 50", "half the rate"),
        ("data.csv --skip *", "No channel"),
        ("data.csv --reference *", "matches 8 channels"),
        ("data.csv -n 1 --channels a,z", "no channel 'z'"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(command, folder, words, cause):
    run = command("extract", *words.split(), "-o", "out")
    assert run.exit_code == 1
    assert cause in run.stderr
    assert len(run.stderr.splitlines()) == 1
    assert not (folder / "out").exists()
