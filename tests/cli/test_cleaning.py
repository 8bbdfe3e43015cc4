import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import simbec
from simbec.preparing import preparation


@pytest.fixture(autouse=True)
def table(mixture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(mixture.data + 50, columns=[f"E{number}" for number in range(8)])
    table.insert(0, "time", np.arange(5000) / 250)
    table["trigger"] = (mixture.sources[:, 0] > 0).astype(int)
    table.to_csv("data.csv", index=False)
    return table


def signals(path):
    return pd.read_csv(path).filter(like="E").to_numpy()


def part(mixture, number):
    return np.outer(mixture.sources[:, number], mixture.patterns[:, number])


@pytest.mark.parametrize("choice", ["--remove 0", "--reference trigger", "-n 3 --remove 0-0"])
def test_one_command_removes_a_source_and_keeps_the_rest(command, mixture, table, choice):
    run = command("clean", "data.csv", *choice.split(), "-o", "out")
    assert "Removed source 0." in run.stdout
    assert_allclose(signals("out/cleaned.csv"), mixture.data + 50 - part(mixture, 0), atol=0.15)
    others = ["time", "trigger"]
    pd.testing.assert_frame_equal(pd.read_csv("out/cleaned.csv")[others], table[others])


def test_keeping_leaves_the_source_and_the_offset(command, mixture):
    command("clean", "data.csv", "--reference", "trigger", "--keep", "all", "-o", "kept.csv")
    assert_allclose(signals("kept.csv"), 50 + part(mixture, 0), atol=0.2)
    assert simbec.load("kept-model.npz").n_sources == 1


def test_the_filter_serves_the_fit_and_the_original_is_cleaned(command, mixture, table, generator):
    drift = np.cos(np.outer(table.time, generator.uniform(0.1, 0.5, 8)))
    table.iloc[:, 1:9] += 30 * drift
    table.iloc[100, 3], table.iloc[2000, 1:9] = np.nan, generator.normal(0, 1e5, 8)
    table.to_csv("data.csv", index=False)
    run = command("clean", "data.csv", "--highpass", 1, "--remove", 0, "-o", "out")
    assert "glitches, in rows 2000." in run.stdout
    model = simbec.load("out/model.npz")
    assert abs(np.corrcoef(mixture.data @ model.filters[0], mixture.sources[:, 0])[0, 1]) > 0.999
    assert_allclose(signals("out/cleaned.csv"), model.remove(signals("data.csv"), 0), rtol=1e-6)


@pytest.mark.parametrize(
    "words",
    [
        "apply fit/model.npz later.csv --remove 0",
        "clean later.csv --model fit/model.npz --remove 0",
        "clean later.csv --model fit/model.npz --reference trigger",
    ],
)
def test_a_saved_model_finds_its_channels_by_name(command, table, words):
    command("extract", "data.csv", "-o", "fit")
    later = table.iloc[1000:, ::-1]
    later.to_csv("later.csv", index=False)
    assert command(*words.split(), "-o", "out").exit_code == 0
    truth = simbec.load("fit/model.npz").remove(later, 0)
    assert_allclose(pd.read_csv("out/cleaned.csv"), truth, rtol=1e-6)
    assert list(pd.read_csv("out/quality.csv").verdict) == ["good"] * 3


def test_a_model_applies_to_a_few_samples_and_to_unnamed_channels(command, table):
    command("extract", "data.csv", "-o", "fit")
    np.save("few.npy", signals("data.csv")[:5])
    assert "could not be judged" in command("apply", "fit/model.npz", "few.npy", "-o", "out").stdout
    truth = np.loadtxt("fit/sources.csv", delimiter=",", skiprows=1)[:5]
    assert_allclose(np.load("out/sources.npy"), truth, atol=1e-6)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("clean data.csv -o out", "Say which sources"),
        ("clean data.csv --remove 0 --keep 1 -o out", "not both"),
        ("clean data.csv --remove E1 -o out", "use --reference"),
        ("clean data.csv --remove 1-99999999999 -o out", "from 0 to 2"),
        ("clean data.csv --remove 0 -o out.edf", "must end in .csv"),
        ("clean data.csv --remove 0 -o data.csv --overwrite", "is the input"),
        ("clean data.csv --remove 0 -n 2 --model fit/model.npz -o out", "nothing is fitted"),
        ("clean noise.csv --reference noise --skip noise -o out", "No source is like noise"),
        ("apply fit/model.npz fewer.csv -o out", "lacks these channels of the fit: ['E3']"),
        ("apply fit/model.npz volts.csv -o out", "units must differ"),
        ("apply data.csv data.csv -o out", "not a simbec model"),
        ("assess data.csv", "--filters"),
    ],
)
def test_a_refusal_names_its_cause(command, table, generator, tmp_path, words, cause):
    command("extract", "data.csv", "-o", "fit", "--no-report")
    table.drop(columns="E3").to_csv("fewer.csv", index=False)
    (table / 1e6).to_csv("volts.csv", index=False)
    table.assign(noise=generator.normal(size=5000)).to_csv("noise.csv", index=False)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}
    run = command(*words.split())
    assert (run.exit_code, cause in run.stderr) == (1, True), run.stderr
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")} == before
    assert not (tmp_path / "out").exists()


def test_one_bad_file_does_not_stop_the_rest(command, table, tmp_path):
    (tmp_path / "again").mkdir()
    table.to_csv("again/data.csv", index=False)
    (tmp_path / "bad.edf").write_text("not a recording")
    run = command("extract", "bad.edf", "data.csv", "again/data.csv", "-o", "out", "--json")
    bad, *good = map(json.loads, run.stdout.splitlines())
    assert (run.exit_code, list(bad)) == (3, ["file", "error"])
    assert [each["sources"][0]["verdict"] for each in good] == ["good", "good"]
    assert "NaN" not in run.stdout
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "again-data-csv",
        "data-csv",
    ]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_while_writing_leaves_nothing(command, tmp_path, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr("simbec.cli.outputs.write_report", fail)
    assert command("clean", "data.csv", "--remove", 0, "-o", "new/out").exit_code in (1, 130)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


@pytest.mark.parametrize(
    ("words", "channels"),
    [
        ("--channels e[1-3]", "E1 E2 E3"),
        ("--channels 4-5,E0", "E2 E3 E0"),
        ("--skip E[2-9]", "E0 E1"),
    ],
)
def test_info_says_what_would_be_used(command, words, channels):
    facts = json.loads(command("info", "data.csv", "--json", *words.split()).stdout)
    assert (facts["channels"], facts["rank"], facts["rate"]) == (
        channels.split(),
        len(channels.split()),
        250,
    )
    assert {"time", "trigger"} < set(facts["other_channels"])


@pytest.mark.parametrize("name", ["filters.npy", "filters.csv", "labelled.csv"])
def test_another_tools_filters_are_judged_and_can_then_clean(command, mixture, table, name):
    filters = simbec.extract(mixture.data).filters
    filters = 40 * np.array([filters[0], filters[1] + filters[2] / 2])
    np.save("filters.npy", filters)
    np.savetxt("filters.csv", filters, delimiter=",")
    pd.DataFrame(filters, columns=table.columns[1:9]).iloc[:, ::-1].to_csv("labelled.csv")
    run = command("assess", "data.csv", "--filters", name, "--json", "-o", "out")
    good, mixed = json.loads(run.stdout)["sources"]
    assert (good["verdict"], mixed["sinr_db"]) == ("good", pytest.approx(6, abs=1))
    sources = simbec.load("out/model.npz").transform(table.iloc[:, 1:9])
    assert np.mean(sources[:, 0] * mixture.sources[:, 0]) ** 2 == pytest.approx(1)


def test_a_transposed_table_loses_no_sample(command, mixture):
    rows = pd.DataFrame(mixture.data[:600, :4].T, index=list("abcd"))
    rows.to_csv("rows.csv", header=False)
    command("clean", "rows.csv", "--transpose", "-n", 2, "--remove", 1, "-o", "out")
    model = simbec.load("out/model.npz")
    cleaned = pd.read_csv("out/cleaned.csv", header=None, index_col=0)
    assert (model.n_samples, list(cleaned.index)) == (600, list("abcd"))
    assert_allclose(cleaned.T, model.remove(mixture.data[:600, :4], 1), atol=1e-5)


def test_a_model_brings_its_filter(command):
    command("extract", "data.csv", "-n", 2, "--highpass", 3, "--lowpass", 40, "-o", "fit")
    command("apply", "fit/model.npz", "data.csv", "-o", "out")
    assert_allclose(pd.read_csv("out/sources.csv"), pd.read_csv("fit/sources.csv"), atol=1e-6)


def test_every_figure_of_an_applied_model_is_of_the_recording_in_hand(
    command, table, mixture, generator
):
    table.iloc[:7, 2] = np.nan
    table.to_csv("data.csv", index=False)
    command("extract", "data.csv", "-o", "fit")
    # The binary source has turned Gaussian, and three times as large.
    other = 3 * generator.normal(size=5000) - mixture.sources[:, 0]
    table.iloc[:, 1:9] = mixture.data + 50 + np.outer(other, mixture.patterns[:, 0])
    table.iloc[100:130, 2] = np.nan
    table.to_csv("later.csv", index=False)
    words = "apply fit/model.npz later.csv --remove 1 --no-report -o"
    facts = json.loads(command(*words.split(), "out", "--json").stdout)
    assert (facts["sources"][0]["index"] < 0.01, facts["n_samples"]) == (True, 4970)
    assert "the 30 samples with a gap are left" in " ".join(facts["notes"])
    assert "7 of" not in " ".join(facts["notes"])
    row = command(*words.split(), "again").stdout.splitlines()[2].split()
    share = np.mean(9 * mixture.patterns[:, 0] ** 2 / table.iloc[:, 1:9].var())
    assert float(row[2].rstrip("%")) == pytest.approx(100 * share, abs=3)


def test_stated_units_are_converted(command, table):
    for name, unit, factor in ("micro", "uV", 1), ("milli", "mV", 1e-3):
        (factor * table.filter(like="E")).to_csv(f"{name}.csv", index=False)
        header, *rows = Path(f"{name}.csv").read_text().splitlines()
        Path(f"{name}.csv").write_text("\n".join([header, ",".join([unit] * 8), *rows]))
    command("extract", "micro.csv", "-o", "fit")
    command("apply", "fit/model.npz", "milli.csv", "-o", "out")
    assert_allclose(pd.read_csv("out/sources.csv"), pd.read_csv("fit/sources.csv"), atol=1e-6)


def test_force_overrides_a_refusal(command, table, generator):
    table.assign(noise=generator.normal(size=5000)).to_csv("noise.csv", index=False)
    words = "clean noise.csv --reference noise --skip noise -o out".split()  # noqa: SIM905
    assert command(*words).stderr.endswith("pass --force.\n")
    assert "Removed source 0." in command(*words, "--force").stdout


def test_a_models_source_is_removed_once_for_two_references(command, table, mixture, generator):
    table["marker"] = table.trigger + generator.normal(0, 0.2, 5000)
    table.to_csv("data.csv", index=False)
    command("extract", "data.csv", "-n", 1, "-o", "fit")
    words = "--model fit/model.npz --reference trigger --reference marker -o out"
    assert "Removed source 0." in command("clean", "data.csv", *words.split()).stdout
    assert_allclose(signals("out/cleaned.csv"), mixture.data + 50 - part(mixture, 0), atol=0.15)


def test_a_job_prepares_its_recording_once(command, monkeypatch):
    command("extract", "data.csv", "-o", "fit")
    calls, survey = [], preparation._survey
    monkeypatch.setattr(preparation, "_survey", lambda *given: calls.append(1) or survey(*given))
    for number, words in enumerate(["--reference trigger", "--model fit/model.npz --reference E1"]):
        command("clean", "data.csv", *words.split(), "--force", "-o", f"out{number}")
        assert len(calls) == number + 1
