"""Every benchmark runs at its toy size, and the scoreboard's measures are right."""

import json
import re

import numpy as np
import pytest

from benchmarks import __main__ as benchmarks
from benchmarks.scoreboard import __main__ as scoreboard
from benchmarks.scoreboard import fetal_beats, few_samples, motor_units, planted, tables
from benchmarks.scoreboard.board import Plan, Score, Trial, singly
from benchmarks.scoreboard.recordings import EEG, scalp, thigh

# The peers warn freely, and so does simbec of inputs this short.
pytestmark = pytest.mark.filterwarnings("ignore")


def printed_rows(text):
    """The rows of every table, once each is seen to be whole and to hold finite figures."""
    assert not re.search(r"\b(nan|inf)\b", text)
    found = re.findall(r"^### .+\n\n(\|.+\n)\|[-|]+\n((?:\|.+\n)+)", text, re.M)
    assert len(found) == text.count("### ") > 0
    for header, body in found:
        for row in body.splitlines():
            assert row.count("|") == header.count("|")
            assert re.search(r"\d", row.split("|", 2)[2])
    return [row for _, body in found for row in body.splitlines()]


@pytest.mark.parametrize("section", benchmarks.SECTIONS)
def test_a_section_prints_its_tables(section, capsys, request):
    if section in ("recordings", "study"):
        request.getfixturevalue("recordings")
    benchmarks.main(["--toy", "--only", section])
    assert printed_rows(capsys.readouterr().out)


@pytest.mark.parametrize("case", scoreboard.CASES)
def test_a_case_scores_simbec_and_its_peers(case, capsys, request):
    if case not in ("wide", "known_units"):
        request.getfixturevalue("recordings")
    scoreboard.main(["--toy", "--slow-peers", "--only", case])
    rows = "\n".join(printed_rows(capsys.readouterr().out))
    assert "simbec" in rows
    assert "FastICA" in rows
    assert "held out" not in rows


def test_cases_without_their_recordings_are_skipped(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("benchmarks.scoreboard.recordings.RECORDINGS", tmp_path)
    for loader in scalp, thigh:
        loader.cache_clear()
    scoreboard.main(["--toy", "--no-peers"])
    skipped = re.findall(r"Skipped (\w+), since", capsys.readouterr().out)
    assert set(skipped) == scoreboard.CASES.keys() - {"wide", "known_units"}


def test_a_run_repeats_its_saved_figures(tmp_path, capsys):
    path = tmp_path / "before.json"
    words = ["--toy", "--only", "wide", "--no-peers", "--variant", "refine=False"]
    scoreboard.main([*words, "--save", str(path)])
    tools = [entry["tool"] for entry in json.loads(path.read_text())]
    assert tools == ["simbec, 16", "simbec, 16, refine=False"]
    capsys.readouterr()
    scoreboard.main([*words, "--against", str(path)])
    assert "| Summed negentropy | +0.00 |  | 0 | 0 |" in printed_rows(capsys.readouterr().out)[-1]


@pytest.mark.parametrize(
    "words", [["--variant", "refine"], ["--against", "none.json"], ["--save", "none/out.json"]]
)
def test_a_wrong_option_stops_the_run_at_once(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        scoreboard.main(words)
    assert not capsys.readouterr().out


def test_only_like_trials_are_compared(capsys):
    def scores(*values):
        return [
            Score(Trial("a", ("a01",), seed), "simbec, all", {"F1": value, "Seconds": 1})
            for seed, value in enumerate(values)
        ]

    tables.print_case(fetal_beats.CASE, scores(0.5, 0.9), scores(0.25))
    assert "| 0.700 (+0.250) |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("quick", "expected"), [(True, set()), (False, {"S001R07", "S001R08", "S003R01"})]
)
def test_only_the_full_form_sees_what_is_held_out(quick, expected):
    trials = Plan(quick, True, False, {}, 0).trials(singly(EEG), quick=1, full=1)
    assert {trial.recordings[0] for trial in trials if trial.held_out} == expected


def test_a_planted_source_scores_its_noise_or_is_missed(generator):
    truth = generator.normal(size=(100_000, 5))
    figures = planted.figures(truth, truth[:, [2]] + 0.1 * generator.normal(size=(100_000, 1)))
    assert figures["Muscle"] == pytest.approx(20, abs=0.1)
    assert figures["Blink"] == planted.figures(truth, truth[:, :0])["Mean"] == planted.MISSED_DB


def test_a_regulators_f1_counts_both_signs():
    output = np.linspace(0, 1, 200)[:, None]
    output[:4, 0] = 9, -8, 7, -6
    controls = np.array([np.isin(np.arange(200), genes) for genes in ([0, 1, 2, 3], [0, 1, 9])])
    assert few_samples.best_f1(output, controls) == pytest.approx([1, 2 / 3])


def test_a_beat_counts_within_the_tolerance():
    beats, trace = np.array([500, 1000, 1500, 2000]), np.zeros(2500)
    trace[[550, 1051, 1500]] = 1
    assert fetal_beats.beat_f1(trace, beats, 1000) == pytest.approx(2 * 2 / 7)


def test_delayed_copies_of_a_unit_are_one_unit(generator):
    firings = np.cumsum(generator.integers(150, 250, 80))
    outputs = generator.normal(size=(20_000, 3))
    outputs[firings, 0] += 30
    outputs[firings + 7, 1] -= 30
    (unit,) = motor_units.distinct_units(outputs, 2048)
    jittered = firings[:60] + generator.integers(-1, 2, 60)
    assert motor_units.agreement(unit, jittered, 2048) == 0.75
