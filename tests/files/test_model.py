import json
import os
from pathlib import Path

import numpy as np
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
    assert model.notes == ("Left out as constant: flat.",)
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
