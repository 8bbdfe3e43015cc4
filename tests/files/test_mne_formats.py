import os
import re
import warnings
from datetime import UTC, datetime
from pathlib import Path

import eeglabio.raw
import mne
import numpy as np
import pybv
import pymatreader
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import simbec
from simbec.files.opening import group_paths
from tests.files.helpers import (
    NAMES,
    assert_cleaned,
    assert_is_the_source,
    contents,
    cut,
    opened,
    rewritten,
    samples,
    sources_of,
    untouched,
)

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.fixture
def raw(mixture):
    return mne.io.RawArray(1e-6 * mixture.data.T, mne.create_info(NAMES, 250, "eeg"))


def save(raw, name, **options):
    (raw.save if "fif" in name else raw.export)(name, **options)


def write_brainvision(stored, more="", orientation="MULTIPLEXED"):
    kind = {"i2": "INT_16", "i4": "INT_32", "f4": "IEEE_FLOAT_32"}.get(stored.dtype.str[1:])
    order = "YES" if stored.dtype.byteorder == ">" else "NO"
    encoding = (
        f"[Binary Infos]\nBinaryFormat={kind}\nUseBigEndianOrder={order}"
        if kind
        else "[ASCII Infos]\nDecimalSymbol=.\nSkipLines=0"
    )
    Path("in.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=in.eeg\n"
        f"DataFormat={'BINARY' if kind else 'ASCII'}\nDataOrientation={orientation}\n{more}\n"
        f"NumberOfChannels=2\nSamplingInterval=4000\n{encoding}\n"
        "[Channel Infos]\nCh1=A,,0.1,uV\nCh2=B,,0.1,uV\n"
    )
    stored.tofile("in.eeg") if kind else np.savetxt("in.eeg", stored, "%.12g")


@pytest.mark.parametrize("name", ["in_raw.fif", "in_raw.fif.gz", "in.vhdr", "in.set"])
def test_mnes_formats_keep_names_rate_and_annotations(both, workplace, mixture, truth, name):
    info = mne.create_info([*NAMES, "Trigger"], 250, ["eeg"] * 8 + ["stim"])
    raw = mne.io.RawArray(1e-6 * np.c_[mixture.data, np.arange(5000) // 900].T, info, 70)
    raw.set_annotations(mne.Annotations([2], [1], ["Comment/tone"]))
    (raw.save if "fif" in name else raw.export)(name)
    both(name)
    paths = (
        next(workplace.glob(f"out/cleaned*{name[-3:]}")),
        next(workplace.glob(f"found/sources*{name[-3:]}")),
    )
    original, cleaned, found = map(mne.io.read_raw, (name, *paths))
    assert_cleaned(1e6 * cleaned.get_data(NAMES).T, truth)
    assert_allclose(cleaned.get_data("Trigger"), original.get_data("Trigger"), rtol=1e-6)
    assert_is_the_source(found.get_data([0]), mixture)
    assert cleaned.ch_names == raw.ch_names
    for each in cleaned, found:
        assert (each.info["sfreq"], list(each.annotations.description)) == (250, ["Comment/tone"])
        assert_allclose(each.annotations.onset - each.first_time, 2, atol=0.005)


@pytest.mark.parametrize(
    ("name", "read"), [("_epo.fif", mne.read_epochs), (".set", mne.read_epochs_eeglab)]
)
def test_epochs_stay_epochs(both, mixture, truth, name, read):
    cube = 1e-6 * mixture.data.reshape(10, 500, 8).swapaxes(1, 2)
    events = np.c_[500 * np.arange(10) + 50, np.zeros(10, int), np.arange(10) % 2 + 1]
    epochs = mne.EpochsArray(
        cube, mne.create_info(NAMES, 250, "eeg"), events, -0.2, {"a": 1, "b": 2}
    )
    (epochs.save if "fif" in name else epochs.export)(f"in{name}")
    both(f"in{name}")
    cleaned = read(f"out/cleaned{name}")
    assert_cleaned(1e6 * np.hstack(cleaned.get_data()).T, truth)
    assert (len(cleaned["a"]), cleaned.tmin) == (5, pytest.approx(-0.2))
    assert_is_the_source(read(f"found/sources{name}").get_data([0]), mixture)


def test_eeglabs_own_decomposition_is_judged(command, recordings):
    path = recordings / "eeglab/eeglab_data_epochs_ica.set"
    command("assess", path, "-o", "out", "--no-report")
    stored = pymatreader.read_mat(path)["EEG"]
    ours, theirs = simbec.load("out/model.npz").filters, stored["icaweights"] @ stored["icasphere"]
    assert np.diagonal(np.corrcoef(ours, theirs), 32).min() > 0.9999


def test_brainvision_markers_and_units_stay_exact(command, workplace, mixture):
    units, events = ["µV"] * 7 + ["°C"], np.c_[np.arange(3, 5000, 25), np.ones(200, int)]
    with warnings.catch_warnings(action="ignore"):
        pybv.write_brainvision(
            data=1e-6 * mixture.data.T,
            sfreq=512,
            ch_names=NAMES,
            fname_base="in",
            folder_out=".",
            events=events,
            unit=units,
        )
    untouched(command, "in.vhdr", "out.vhdr")
    for ending in "vhdr", "vmrk":
        before, after = (
            (workplace / f"{stem}.{ending}").read_text("utf-8") for stem in ("in", "out")
        )
        assert after == before.replace("=in.", "=out.")
    assert_allclose(np.fromfile("out.eeg", "<f4"), np.fromfile("in.eeg", "<f4"), rtol=1e-6)


def test_eeglab_keeps_every_event_and_field(command, recordings):
    path = recordings / "eeglab/eeglab_data_epochs_ica.set"
    untouched(command, path, "out.set")
    before, after = (pymatreader.read_mat(each)["EEG"] for each in (path, "out.set"))
    for field in "event", "chanlocs", "icaweights", "history":
        np.testing.assert_equal(after[field], before[field])
    assert_allclose(
        np.fromfile("out.fdt", "<f4"), np.fromfile(path.with_suffix(".fdt"), "<f4"), rtol=1e-6
    )


@pytest.mark.parametrize("name", ["in_raw.fif", "in.vhdr", "in.set"])
def test_sources_name_nobody_and_keep_the_joins(raw, name):
    raw.set_meas_date(datetime(2019, 4, 5, tzinfo=UTC))
    raw.info["subject_info"], raw.info["experimenter"] = {"last_name": "SECRET"}, "SECRET"
    raw.set_annotations(mne.Annotations([4], [0], ["boundary"]))
    save(raw, name)
    if name == "in.vhdr":
        with Path("in.vmrk").open("a") as file:
            file.write("; SECRET\n[Marker User Infos]\nProp1=Mk1,string,who,SECRET\n")
    found = sources_of(name)
    assert not re.search(
        rb"SECRET|20190405|" + re.escape(os.fsencode(Path.cwd())), contents(found.parent)
    )
    new = mne.io.read_raw(found)
    assert new.info["meas_date"] is None
    assert (list(new.annotations.onset), new.annotations.description[0][-8:]) == ([4], "boundary")
    assert opened(name).units == ["V"] * 8


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<i4", ">i4", "<f4", "f8"])
def test_brainvision_keeps_every_bit_in_either_byte_order(generator, dtype):
    limit = 2**15 if dtype.endswith("2") else 2**31
    stored = generator.integers(-limit, limit, (300, 2)).astype(dtype)
    write_brainvision(stored)
    assert_allclose(samples("in.vhdr"), 1e-7 * stored.astype(float), rtol=1e-7)
    assert_array_equal(samples(rewritten("in.vhdr")[0]), samples("in.vhdr"))


def test_brainvision_that_outgrows_32_bits_says_so(generator):
    write_brainvision(generator.integers(-(2**31), 2**31, (300, 2), np.int32))
    path, notes = rewritten("in.vhdr", lambda values: 2 * values)
    assert_allclose(samples(path), 2 * samples("in.vhdr"), rtol=1e-6)
    assert "holds floats" in notes


def test_brainvision_cut_short_says_so(generator):
    stored = generator.normal(size=(301, 2)).astype("<f4")
    for more, said in ("DataPoints=301", "150 of the 301 samples"), ("", "ends within a sample"):
        write_brainvision(stored, more)
        cut("in.eeg")
        assert said in opened("in.vhdr").notes[0]
    write_brainvision(stored, "DataPoints=301", "VECTORIZED")
    cut("in.eeg")
    with pytest.raises(ValueError, match=r"in\.eeg is cut short"):
        opened("in.vhdr")


def write_eeglab(raw, storage):
    version = "v7.3" if storage == "7.3" else "v5"
    eeglabio.raw.export_set("in.set", raw.get_data(), 250, NAMES, precision="double", fmt=version)
    if storage in ("fdt", "FDT"):
        fields = {
            name: value for name, value in scipy.io.loadmat("in.set").items() if name[0] != "_"
        }
        fields["data"].T.astype("<f4").tofile(f"in.{storage}")
        scipy.io.savemat("in.set", fields | {"data": f"in.{storage}", "datfile": f"in.{storage}"})


@pytest.mark.parametrize("storage", ["inside", "7.3", "fdt", "FDT"])
def test_eeglab_keeps_its_values_wherever_they_are_stored(raw, storage):
    write_eeglab(raw, storage)
    assert_allclose(samples("in.set"), raw.get_data().T, rtol=1e-6)
    assert_array_equal(samples(rewritten("in.set")[0]), samples("in.set"))
    assert_allclose(samples(rewritten("in.set", np.negative)[0]), -samples("in.set"), rtol=1e-12)


def test_an_fdt_cut_short_says_so(raw):
    write_eeglab(raw, "fdt")
    cut("in.fdt")
    with pytest.raises(ValueError, match="fdt file is cut short"):
        opened("in.set")


@pytest.mark.parametrize("fmt", ["short", "int", "single", "double"])
def test_fif_keeps_its_values(raw, fmt):
    for channel in raw.info["chs"]:
        channel["cal"], channel["range"] = 1e-7, 0.03 if fmt == "short" else 1e-6
    raw.save("in_raw.fif", fmt=fmt)
    old = samples("in_raw.fif")
    assert_array_equal(samples(rewritten("in_raw.fif")[0]), old)
    assert_allclose(
        samples(rewritten("in_raw.fif", np.negative)[0]),
        -old,
        rtol=1e-7 if fmt == "short" else 1e-14,
    )


@pytest.mark.parametrize("name", ["in_raw.fif", "in_raw.fif.gz", "in.vhdr", "in.set"])
def test_names_in_capitals(raw, name):
    write_eeglab(raw, "fdt") if name == "in.set" else save(
        raw.set_annotations(mne.Annotations([4], [0], ["tone"])), name
    )
    values, events = samples(name), len(opened(name).recording.annotations)
    for path in list(Path().iterdir()):
        path.rename(path.name.upper())
    assert group_paths(sorted(Path().iterdir())) == [[Path(name.upper())]]
    path, _ = rewritten(name.upper(), np.negative)
    assert_allclose(samples(path), -values, rtol=1e-6)
    assert len(opened(path).recording.annotations) == events


@pytest.mark.parametrize("naming", ["neuromag", "bids"])
def test_the_parts_of_a_split_fif_are_one_recording(generator, naming):
    long = mne.io.RawArray(generator.normal(size=(8, 40_000)), mne.create_info(NAMES, 250, "eeg"))
    first, *later = (
        Path(path.name) for path in long.save("a_eeg.fif", split_size="1.5MB", split_naming=naming)
    )
    long.copy().crop(0, 1).save("b-1.fif")
    assert later
    assert group_paths([Path()]) == [[first], [Path("b-1.fif")]]
    assert len(samples(first)) == 40_000
    later[-1].unlink()
    with pytest.raises(ValueError, match=f"{later[-1]}: No such file"):
        opened(first)


def test_a_fif_cut_short_says_so(raw):
    raw.save("in_raw.fif")
    with pytest.raises(ValueError, match=r"in_raw\.fif is cut short"):
        opened(cut("in_raw.fif"))


def test_a_fif_with_active_shielding_opens_with_a_note(raw):
    with raw.info._unlock():
        raw.info["maxshield"] = True
    raw.save("in_raw.fif")
    path, notes = rewritten("in_raw.fif", np.negative)
    assert_allclose(samples(path), -raw.get_data().T, rtol=1e-6)
    assert "MaxFilter" in notes
