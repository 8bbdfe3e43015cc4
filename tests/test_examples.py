import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delitem(sys.modules, "simulated", raising=False)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"))

    return run


@pytest.fixture(params=["simulated", "real"])
def shared(request):
    return request.getfixturevalue("recordings") if request.param == "real" else None


def test_blinks_go_and_the_back_of_the_head_stays(run, shared):
    names = run("blink_removal", *([shared / "eeglab/eeglab_data.set"] if shared else []))
    front = "FPz" if shared else "Fp1"
    before, after = (
        names[each].filter(1, None, verbose="error").get_data([front, "O1"])
        for each in ("raw", "cleaned")
    )
    assert abs(after[0]).max() < 0.45 * abs(before[0]).max()
    assert np.corrcoef(before[1], after[1])[0, 1] > 0.98


def test_the_fetal_heart_is_found(run, shared):
    hearts = run("fetal_ecg", *([shared / "daisy/FOETAL_ECG.dat"] if shared else []))["hearts"]
    assert np.nanmedian(hearts.rates[1]) == pytest.approx(134 if shared else 140, abs=4)


def test_voices_come_apart(run, shared):
    truth = run("voices", *(sorted(shared.glob("speech/*.ogg")) if shared else []))["truth"]
    assert (len(truth), truth.min() > 40) == (3, True)


def test_each_axis_is_a_topic(run):
    assert sorted(each for items in run("embedding_axes")["leaders"] for each in set(items)) == [
        "food",
        "law",
        "music",
        "sport",
    ]
