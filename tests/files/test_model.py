import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

import simbec


@pytest.fixture
def result(mixture):
    return simbec.extract(np.c_[mixture.data, np.ones(5000)], 3, channel_names=list("abcdéfgh脳"))


@pytest.fixture
def path(result, tmp_path):
    result.save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    with path.open("wb") as file:
        np.savez(file, **arrays | changes)


def test_save_then_load_is_exact(result, path):
    loaded = simbec.load(path)
    assert_equal(
        vars(loaded) | {"_quality": vars(loaded.quality)},
        vars(result) | {"_quality": vars(result.quality)},
    )


def test_format_1_still_opens():
    model = simbec.load(Path(__file__).with_name("model-format-1.npz"))
    assert model.channel_names == ("left", "right", "flat")
    assert (model.contrast, model.rank, model.n_samples) == ("negentropy", 2, 1000)
    assert model.notes == ("Left out as constant: flat.", *model.quality.caveats)
    assert model.transform(model.keep(np.eye(3), [0, 1]) + model.mean) == pytest.approx(
        model.transform(np.eye(3))
    )
    assert model.sources.std(axis=0) == pytest.approx(1)
    assert model.quality.verdict == ("good", "good")


def test_a_model_without_sources_still_transforms(result, path):
    result.save(path, sources=False, overwrite=True)
    model = simbec.load(path)
    assert_array_equal(model.transform(np.eye(9)), result.transform(np.eye(9)))
    with pytest.raises(AttributeError, match="use transform"):
        _ = model.sources


def test_nothing_is_replaced_unasked(result, path):
    path.write_text("precious")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        result.save(path)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_old_file_alone(result, path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        result.save(path, sources=False, overwrite=True)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_named(path, share):
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="model is not a simbec model, or is damaged"):
        simbec.load(path)


def test_loading_never_unpickles(path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(path.with_name("sprung")),)

    rewrite(path, filters=np.array([Trap()]))
    with pytest.raises(ValueError, match="damaged"):
        simbec.load(path)
    assert not path.with_name("sprung").exists()


def test_arrays_that_disagree_are_refused(path):
    rewrite(path, mean=np.zeros(2))
    with pytest.raises(ValueError, match="shapes"):
        simbec.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, description=json.dumps({"format": "simbec model", "version": 99}))
    with pytest.raises(ValueError, match="Upgrade simbec"):
        simbec.load(path)


def test_format_2_still_opens_as_a_fit_that_knew_nothing_of_time():
    model = simbec.load(Path(__file__).with_name("model-format-2.npz"))
    assert (model.channel_names, model.rate, model.lowpass) == (("left", "right", "back"), 100, 45)
    assert model.quality.non_gaussian.tolist() == [True, True, False]
    data = simbec.datasets.mixture(["spikes", "uniform"], 3, 1000).data
    assert model.transform(data) == pytest.approx(model.sources, abs=1e-3)
    assert (model.settings["time_structure"], model.band_share) == (False, None)
    assert simbec.extract(data, **model.settings).index[:2] == pytest.approx(model.index[:2], 0.01)


def test_format_3_still_opens_and_says_that_its_figures_lack_the_background(tmp_path):
    model = simbec.load(Path(__file__).with_name("model-format-3.npz"))
    assert model.quality.verdict == ("good", "good", "not significant")
    assert np.isnan(model.quality.agreement).all()
    assert "without an estimate of the background" in model.notes[-1]
    assert "nan" not in repr(model).split()
    model.report(tmp_path / "report.html")
    data = simbec.datasets.mixture(["spikes", "uniform"], 3, 1000).data
    assert model.transform(data) == pytest.approx(model.sources, abs=1e-3)
    assert not simbec.assess(data, model).caveats


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_old_format_keeps_every_array_and_setting(tmp_path, version):
    old = Path(__file__).with_name(f"model-format-{version}.npz")
    simbec.load(old).save(tmp_path / "new.npz")
    with np.load(old) as before, np.load(tmp_path / "new.npz") as after:
        for name in set(before) - {"description"}:
            assert_array_equal(after[name], before[name])
        first, second = (json.loads(each["description"].item()) for each in (before, after))
    assert first.pop("settings").items() <= second["settings"].items()
    assert (first | {"version": 4}).items() < second.items()


def test_format_1_gets_its_filter_from_the_commands_note(tmp_path):
    shutil.copy(Path(__file__).with_name("model-format-1.npz"), path := tmp_path / "old.npz")
    with np.load(path) as archive:
        description = json.loads(archive["description"].item())
    note = "The sources are of what lies above 0.5 Hz and below 40 Hz, at 250 samples a second."
    rewrite(path, description=json.dumps(description | {"notes": [note]}))
    model = simbec.load(path)
    assert (model.highpass, model.lowpass, model.rate, model.version) == (0.5, 40, 250, None)


def test_a_model_holds_all_that_repeats_its_fit(mixture, tmp_path):
    references = ["c", mixture.sources[:, 1], mixture.patterns[:, 2]]
    data = pd.DataFrame(mixture.data, columns=list("abcdefgh")).assign(c=mixture.sources[:, 0])
    settings = {"rate": 100, "highpass": 0.2, "lowpass": 48, "breaks": [2000], "random_state": 7}
    result = simbec.extract(data, reference=references, mask=np.arange(5000) > 300, **settings)
    result.save(tmp_path / "model.npz")
    model = simbec.load(tmp_path / "model.npz")
    assert (model.version, model.settings["random_state"]) == (simbec.__version__, 7)
    assert_array_equal(simbec.extract(data, **model.settings).filters, result.filters)
    assert_array_equal(model.transform(data), result.sources)

    result.save(tmp_path / "small.npz", sources=False)
    name, signal, pattern = simbec.load(tmp_path / "small.npz").settings["reference"]
    assert (name, signal, list(pattern)) == ("c", None, list(references[2]))
