import tracemalloc

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose

import simbec
from simbec.backends import opening
from simbec.cli import outputs


@pytest.fixture(scope="module")
def planted():
    return simbec.datasets.mixture(["laplace", "uniform", "spikes"], 48, 150_000)


@pytest.fixture(params=["npy", "hdf5", "zarr"])
def stored(request, planted, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "USUAL_MEMORY_FOR_FILES", 8e6)
    data = planted.data.astype(np.float32)
    if request.param == "npy":
        np.save(tmp_path / "data.npy", data)
        yield np.load(tmp_path / "data.npy", mmap_mode="r")
    elif request.param == "zarr":
        yield zarr.create_array(tmp_path / "data.zarr", data=data, chunks=(3000, 48))
    else:
        with h5py.File(tmp_path / "data.h5", "w") as file:
            yield file.create_dataset("data", data=data, chunks=(1000, 16))


def test_an_array_on_disk_is_never_held_whole(stored, planted, tmp_path):
    truth = simbec.extract(planted.data.astype(np.float32))
    simbec.extract(stored[:30_000], max_memory=1e6)
    tracemalloc.start()
    result = simbec.extract(stored, out=tmp_path / "sources.npy")
    cleaned = result.remove(stored, 0, out=tmp_path / "cleaned.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.65 * 4 * planted.data.size
    assert (np.load(tmp_path / "sources.npy") - truth.sources).std(axis=0).max() < 3e-3
    assert_allclose(cleaned, result.remove(stored[:], 0), atol=1e-5)


def test_the_top_sources_take_few_reads(planted, tmp_path):
    class Counted(h5py.Dataset):
        values = 0

        def __getitem__(self, key):
            Counted.values += (block := super().__getitem__(key)).size
            return block

    with h5py.File(tmp_path / "data.h5", "w") as file:
        simbec.extract(
            Counted(file.create_dataset("data", data=planted.data).id), 3, max_memory=8e6
        )
    assert 5 < Counted.values / planted.data.size < 11


def test_outputs_go_to_the_users_array_and_replace_no_file(mixture, tmp_path):
    result, out = simbec.extract(mixture.data), zarr.zeros((5000, 3))
    result.transform(mixture.data, out=out)
    assert_allclose(out[:], result.sources)
    with pytest.raises(ValueError, match=r"shape \(5000, 8\)"):
        result.keep(mixture.data, 0, out=out)
    (tmp_path / "taken.npy").write_text("precious")
    with pytest.raises(FileExistsError, match="another out"):
        simbec.extract(mixture.data, out=tmp_path / "taken.npy")
    with pytest.raises(ValueError, match="rank"):
        simbec.extract(mixture.data, 9, out=tmp_path / "new.npy")
    assert [path.name for path in tmp_path.iterdir()] == ["taken.npy"]


@pytest.mark.parametrize("words", [[], ["--skip", "3"], ["--transpose"]])
def test_the_command_streams_a_large_file(command, planted, tmp_path, monkeypatch, words):
    monkeypatch.setattr(outputs, "LARGE_VALUES", 1000)
    monkeypatch.chdir(tmp_path)
    turned = "--transpose" in words
    np.save("data.npy", planted.data.T.copy() if turned else planted.data)
    command("extract", "data.npy", *words, "--max-memory", 8e6, "-n", 3, "-o", "fit")
    command("clean", "data.npy", *words, "--model", "fit/model.npz", "--remove", 0, "-o", "out")
    used = [place for place in range(48) if place != 2 or "--skip" not in words]
    model, cleaned = simbec.load("fit/model.npz"), np.load("out/cleaned.npy")
    assert_allclose(np.load("fit/sources.npy"), model.transform(planted.data[:, used]), atol=1e-9)
    assert_allclose(
        (cleaned.T if turned else cleaned)[:, used], model.remove(planted.data[:, used], 0)
    )
    assert len(list((tmp_path / "fit").iterdir())) == 5


def test_a_source_that_the_pilot_misses_is_found_all_the_same(generator):
    hidden = generator.normal(size=(300_000, 16))
    hidden[:, 0] *= 0.01
    hidden[150_300:150_340, 0] = generator.normal(0, 10, 40)
    hidden[:, 1] = np.sin(np.arange(300_000) * 2 * np.pi / 5)
    for memory in 1e5, 2e6:
        result = simbec.extract(hidden @ generator.normal(size=(16, 16)), 2, max_memory=memory)
        assert simbec.metrics.match(hidden[:, :2], result.sources).correlation.min() > 0.999


def test_the_users_array_stays_theirs(mixture, true_db):
    out = np.empty((5000, 8))
    result = simbec.extract(mixture.data, "all", refine=False, out=out)
    truth = true_db(mixture.sources, out[:, :1])
    out[:] = 0
    assert_allclose(result.quality.sinr_db[:1], truth, atol=2.5)
