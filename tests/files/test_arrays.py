import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pymatreader
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import simbec
from tests.files.helpers import (
    NAMES,
    assert_cleaned,
    assert_is_the_source,
    cut,
    opened,
    rewritten,
    samples,
    sources_of,
)

pytestmark = pytest.mark.usefixtures("workplace")


def cells(*parts):
    array = np.empty(len(parts), object)
    for place, part in enumerate(parts):
        array[place] = part
    return array


def save(name, **variables):
    np.savez(name, **variables) if name.endswith("npz") else scipy.io.savemat(name, variables)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_cube_takes_its_channel_axis_or_asks_for_it(command, both, mixture, truth, axis):
    np.save("in.npy", np.moveaxis(mixture.data.reshape(50, 100, 8), 2, axis))
    assert ("--channel-axis" in command("info", "in.npy").stderr) == (axis != 2)
    both("in.npy", "--channel-axis", axis)
    assert_cleaned(np.moveaxis(np.load("out/cleaned.npy"), axis, 2).reshape(-1, 8), truth)
    assert_is_the_source(np.load("found/sources.npy").take(0, axis), mixture)


def test_an_archive_keeps_its_other_arrays(command, both, mixture, truth):
    np.savez("in.npz", data=mixture.data, mixing=mixture.patterns, fs=250, ch_names=NAMES)
    assert "--variable: data (5000 x 8), mixing (8 x 3)" in command("info", "in.npz").stderr
    both("in.npz", "--variable", "data")
    with np.load("out/cleaned.npz") as cleaned, np.load("found/sources.npz") as found:
        assert_cleaned(cleaned["data"], truth)
        assert_array_equal(cleaned["mixing"], mixture.patterns)
        assert found["rate"] == 250
    assert simbec.load("out/model.npz").channel_names == tuple(NAMES)


@pytest.mark.parametrize("n_trials", [1, 4])
def test_a_matlab_struct_keeps_its_other_fields(both, mixture, truth, n_trials):
    trials = np.empty(n_trials, object)
    trials[:] = np.hsplit(mixture.data.T, n_trials)
    struct = {
        "trial": trials if n_trials > 1 else trials[0],
        "fsample": 250.0,
        "label": np.array(NAMES, object),
    }
    scipy.io.savemat("in.mat", {"study": {"data": struct}, "phase": 1j}, do_compression=True)
    both("in.mat")
    cleaned = pymatreader.read_mat("out/cleaned.mat")
    data = cleaned["study"]["data"]
    assert_cleaned((np.hstack(data["trial"]) if n_trials > 1 else data["trial"]).T, truth)
    assert (data["label"], data["fsample"], cleaned["phase"]) == (NAMES, 250, 1j)
    found = pymatreader.read_mat("found/sources.mat")["sources"]
    assert_is_the_source((np.hstack(found) if n_trials > 1 else found)[0], mixture)


def test_matlab_7_3_is_cleaned_in_place_of_a_copy(both, recordings):
    both(recordings / "formats/raw_v73.mat", "-n", 2)
    before, after = (
        pymatreader.read_mat(path)["data"]
        for path in (recordings / "formats/raw_v73.mat", "out/cleaned.mat")
    )
    assert_allclose(after["trial"].T, simbec.load("out/model.npz").remove(before["trial"].T, 0))
    assert after["label"] == before["label"]


def test_matlabs_layouts_of_trials_are_read_in_time_order(command, both, mixture, truth):
    cells = np.empty(4, object)
    cells[:] = np.split(mixture.data, 4)
    cube = mixture.data.reshape(5, 1000, 8).T
    scipy.io.savemat("in.mat", {"s": {"cells": cells, "cube": cube, "phase": 1 + 2j}})
    assert "--channel-axis" in command("info", "in.mat", "--variable", "s.cube").stderr
    both("in.mat", "--variable", "s.cells")
    cleaned = pymatreader.read_mat("out/cleaned.mat")["s"]
    assert_cleaned(np.vstack(cleaned["cells"]), truth)
    assert cleaned["phase"] == 1 + 2j
    both("in.mat", "--variable", "s.cube", "--channel-axis", 0, "--overwrite")
    assert_cleaned(pymatreader.read_mat("out/cleaned.mat")["s"]["cube"].T.reshape(-1, 8), truth)


@pytest.mark.parametrize("lengths", [(5, 5, 5), (8, 8), (5, 7, 30), (6,)])
def test_fieldtrips_trials_follow_their_labels_and_times(generator, lengths):
    trials = [generator.normal(size=(8, length)) for length in lengths]
    times = cells(*(np.arange(length) / 250 for length in lengths))
    save(
        "in.mat",
        data={
            "trial": cells(*trials),
            "time": times,
            "label": cells(*NAMES),
            "sampleinfo": np.ones((3, 2)),
        },
    )
    file, equal = opened("in.mat"), len(set(lengths)) == 1
    assert (file.names, file.rate) == (NAMES, 250)
    assert_array_equal(samples("in.mat"), np.hstack(trials).T)
    assert file.epoch_length == (lengths[0] if equal and lengths[1:] else None)
    assert list(file.breaks) == ([] if equal else [5, 12])
    assert_array_equal(samples(rewritten("in.mat", np.negative)[0]), -np.hstack(trials).T)
    found = np.atleast_1d(scipy.io.loadmat(sources_of("in.mat"))["sources"])
    assert [each.shape[1] for each in (found[0] if lengths[1:] else [found])] == list(lengths)


def test_a_real_fieldtrip_file_has_a_channel_a_label(recordings):
    file = opened(recordings / "formats/fieldtrip_short_trials.mat")
    assert (len(file.names), file.names[0], file.epoch_length) == (373, "MEG 0113", 6)


def test_an_array_of_structs_is_a_list_of_trials(generator):
    runs = np.empty(2, [("x", object)])
    runs["x"] = cells(generator.normal(size=(50, 3)), generator.normal(size=(70, 3)))
    save("in.mat", runs=runs)
    assert list(opened("in.mat").breaks) == [50]
    assert_array_equal(samples(rewritten("in.mat", np.negative)[0]), -np.vstack(runs["x"]))


@pytest.mark.parametrize("shape", [(8, 6), (8, 6, 9)])
def test_an_eeglab_struct_is_channels_by_times_by_trials(generator, shape):
    places = np.array([(name,) for name in NAMES], [("labels", object)])
    events = np.array([("tone", 2), ("boundary", 3.5)], [("type", object), ("latency", object)])
    data = generator.normal(size=shape)
    save(
        "in.mat",
        EEG={
            "data": data,
            "nbchan": 8,
            "srate": 250,
            "chanlocs": places,
            "event": events,
            "icaweights": np.eye(8),
        },
    )
    file = opened("in.mat")
    assert_array_equal(samples("in.mat"), data.T.reshape(-1, 8))
    assert (file.names, file.epoch_length, list(file.breaks)) == (
        (NAMES, 6, []) if shape[2:] else (NAMES, None, [3])
    )


@pytest.mark.parametrize("name", ["in.mat", "in.npz"])
def test_labels_decide_the_axis_and_name_the_triggers(generator, name):
    values = generator.normal(size=(4, 300))
    save(name, x=values, label=["a", "b", "Trigger", "c"], units="uV")
    file = opened(name)
    assert [bool(reason) for reason in file.reasons] == [False, False, True, False]
    assert file.units == ["uV"] * 4
    assert_array_equal(samples(name), values[[0, 1, 3]].T)


@pytest.mark.parametrize("key", ["label", "labels"])
def test_the_samples_classes_are_no_channels(generator, key):
    save("in.npz", x=generator.normal(size=(300, 4)), **{key: ["cat", "dog"] * 150})
    assert samples("in.npz").shape == (300, 4)


@pytest.mark.parametrize("name", ["in.mat", "in.npz"])
def test_a_fill_value_is_a_gap_and_is_restored(generator, name):
    values = generator.normal(size=(300, 4))
    values[7, 1] = -9999
    save(name, x=values, fill_value=-9999)
    assert np.argwhere(np.isnan(samples(name))).tolist() == [[7, 1]]
    assert_array_equal(
        opened(rewritten(name, np.negative)[0]).array, np.where(values > -9999, -values, -9999)
    )


@pytest.mark.parametrize("name", ["in.mat", "in.npz", "in.npy"])
def test_a_clock_among_the_columns_is_treated_as_in_a_table(mixture, name):
    times = np.arange(5000) / 250 + 60 * (np.arange(5000) >= 3000)
    values = np.c_[times, mixture.data[:, :4], np.arange(5000) % 256, mixture.data[:, 4:]]
    np.savetxt("in.csv", values, delimiter=",")
    np.save(name, values) if name.endswith("npy") else save(name, x=values)
    file, table = opened(name), opened("in.csv")
    assert_array_equal(samples(name), mixture.data)
    assert (file.reasons, file.rate, list(file.breaks)) == (table.reasons, 250, [3000])


def test_a_large_array_is_judged_by_a_few_stretches(generator, monkeypatch):
    monkeypatch.setattr("simbec.files.formats.matrices.MOST_JUDGED", 20_000)
    values = np.c_[np.arange(50_000) / 250, generator.integers(-99, 99, (50_000, 3))]
    values[:9000, 2] = 0
    np.save("in.npy", values)
    assert [bool(reason) for reason in opened("in.npy").reasons] == [True, False, False, False]
    assert opened("in.npy").rate == 250


@pytest.mark.parametrize("name", ["in.mat", "in.npz", "in.npy"])
def test_nanosecond_stamps_stay_exact_or_their_rounding_is_noted(generator, name):
    values = np.c_[2**60 + 1001 * np.arange(300), generator.integers(-99, 99, (300, 3))]
    np.save(name, values) if name.endswith("npy") else save(name, x=values)
    assert opened(rewritten(name)[0]).array.tolist() == values.tolist()
    assert "beyond 2^53" in rewritten(name, np.negative)[1]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_objects_in_an_archive_are_copied_and_never_loaded(mixture):
    np.savez_compressed("in.npz", x=mixture.data, names=cells("a", Trap()))
    with zipfile.ZipFile("in.npz", "a") as archive:
        archive.writestr("notes.txt", "kept")
    path, notes = rewritten("in.npz", np.negative)
    assert_array_equal(samples(path), -mixture.data)
    with zipfile.ZipFile("in.npz") as old, zipfile.ZipFile(path) as new:
        assert all(old.read(name) == new.read(name) for name in ("names.npy", "notes.txt"))
    assert "names" in notes
    assert not Path("unpickled").exists()


def big_endian_matlab(**variables):
    def element(kind, body):
        return struct.pack(">II", kind, len(body)) + body + bytes(-len(body) % 8)

    content = b"MATLAB 5.0 MAT-file".ljust(116) + bytes(8) + b"\x01\x00MI"
    for name, matrix in variables.items():
        flags, shape = struct.pack(">II", 6, 0), struct.pack(">ii", *matrix.shape)
        parts = [(6, flags), (5, shape), (1, name.encode()), (9, matrix.astype(">f8").tobytes("F"))]
        content += element(14, b"".join(element(*part) for part in parts))
    return content


@pytest.mark.parametrize("name", ["big.mat", "four.mat", "big.npy", "big.npz"])
def test_other_byte_orders_and_old_versions_are_cleaned(both, mixture, truth, name):
    if name == "big.mat":
        Path(name).write_bytes(big_endian_matlab(x=mixture.data, other=np.array([[7.0]])))
    elif name == "four.mat":
        scipy.io.savemat(name, {"x": mixture.data, "other": 7.0}, format="4")
    else:
        (np.save if name.endswith("npy") else np.savez)(name, mixture.data.astype(">f8"))
    both(name)
    assert_cleaned(samples(f"out/cleaned{name[-4:]}"), truth)
    assert name[-3:] != "mat" or pymatreader.read_mat("out/cleaned.mat")["other"] == 7


@pytest.mark.parametrize("name", ["in.mat", "in.npz", "in.npy"])
def test_an_array_cut_short_says_so(mixture, name):
    np.save(name, mixture.data) if name.endswith("npy") else save(name, x=mixture.data)
    with pytest.raises(ValueError, match="cut short"):
        opened(cut(name))
