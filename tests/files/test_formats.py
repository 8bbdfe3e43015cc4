"""Each format is written by its own library, cleaned by the command, and read back by it."""

import json
import re
import sys
import warnings

import edfio
import imagecodecs
import imageio.v3 as imageio
import mne
import numpy as np
import pybv
import pymatreader
import pytest
import scipy
import soundfile
import tifffile
import wfdb
from numpy.testing import assert_allclose, assert_array_equal

import simbec

ENDINGS = ["edf", "bdf", "fif", "vhdr", "set", "hea", "mat", "npz", "wav", "png", "tif"]
NAMES = ["Fp1", "Fp2", "C3", "C4", "O1", "O2", "Fz", "Cz"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield tmp_path


@pytest.fixture
def truth(mixture):
    """The data without their strongest source."""
    return mixture.data - np.outer(mixture.sources[:, 0], mixture.patterns[:, 0])


@pytest.fixture
def both(command):
    def run(*words):
        for job in ["extract", "-o", "found"], ["clean", "--remove", 0, "-o", "out"]:
            outcome = command(*job, *words, "--no-report")
            assert outcome.exit_code == 0, outcome.stderr
        return outcome

    return run


def assert_cleaned(values, truth):
    assert np.std(values - truth) < 0.04 * np.std(truth)


def assert_is_the_source(values, mixture):
    assert abs(np.corrcoef(values.ravel(), mixture.sources[:, 0])[0, 1]) > 0.98


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_edf_keeps_its_header_and_other_channels(both, mixture, truth, generator, kind):
    signal, ending = getattr(edfio, f"{kind}Signal"), kind.lower()
    signals = [
        signal(values, 250, label=name, physical_dimension="uV")
        for name, values in zip(NAMES, mixture.data.T, strict=True)
    ]
    signals.insert(2, signal(generator.normal(size=200), 10, label="Chest"))
    notes = [edfio.EdfAnnotation(1, 2, "BAD_move"), edfio.EdfAnnotation(5, None, "tone")]
    original = getattr(edfio, kind)(signals, patient=edfio.Patient(code="7"), annotations=notes)
    original.write(f"in.{ending}")
    assert "Chest (at 10 Hz)" in both(f"in.{ending}").stdout

    cleaned, found = map(
        getattr(edfio, f"read_{ending}"), [f"out/cleaned.{ending}", f"found/sources.{ending}"]
    )
    assert_cleaned(np.transpose([cleaned.get_signal(name).data for name in NAMES]), truth)
    assert_array_equal(cleaned.get_signal("Chest").digital, signals[2].digital)
    assert (cleaned.labels, cleaned.patient.code) == (original.labels, "7")
    assert cleaned.annotations == found.annotations == tuple(notes)
    assert cleaned.get_signal("Cz").physical_dimension == "uV"
    assert_is_the_source(found.get_signal("source 0").data, mixture)

    # A model from the command suits what MNE reads from the same file.
    model = simbec.load("out/model.npz")
    assert model.n_samples == 4500
    assert_cleaned(1e6 * model.remove(mne.io.read_raw(f"in.{ending}"), 0).get_data(NAMES).T, truth)


@pytest.mark.parametrize("name", ["in_raw.fif", "in_raw.fif.gz", "in.vhdr", "in.set"])
def test_mnes_formats_keep_names_rate_and_annotations(both, folder, mixture, truth, name):
    info = mne.create_info([*NAMES, "Trigger"], 250, ["eeg"] * 8 + ["stim"])
    raw = mne.io.RawArray(1e-6 * np.c_[mixture.data, np.arange(5000) // 900].T, info, 70)
    raw.set_annotations(mne.Annotations([2], [1], ["Comment/tone"]))
    (raw.save if "fif" in name else raw.export)(name)
    both(name)
    paths = (
        next(folder.glob(f"out/cleaned*{name[-3:]}")),
        next(folder.glob(f"found/sources*{name[-3:]}")),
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


@pytest.mark.parametrize("bits", ["16", "32"])
def test_wfdb_keeps_units_gaps_and_beat_annotations(both, mixture, truth, bits):
    values = np.c_[mixture.data, np.arange(5000)]
    values[7, 2] = np.nan
    names, units = [*NAMES, "counter"], ["mV"] * 8 + ["NU"]
    wfdb.wrsamp("in", 250, units, names, values, fmt=[bits] * 9, comments=["age: 30"])
    wfdb.wrann("in", "atr", np.array([10, 400]), ["N", "V"])
    both("in.hea", "in.dat")
    cleaned = wfdb.rdrecord("out/cleaned")
    assert_cleaned(cleaned.p_signal[8:, :8], truth[8:])
    assert_allclose(cleaned.p_signal[7], wfdb.rdrecord("in").p_signal[7], atol=1e-7)
    assert (cleaned.sig_name, cleaned.units, cleaned.comments) == (names, units, ["age: 30"])
    assert wfdb.rdann("out/cleaned", "atr").symbol == ["N", "V"]
    assert_is_the_source(np.nan_to_num(wfdb.rdrecord("found/sources").p_signal[:, 0]), mixture)


@pytest.mark.parametrize("ending", ["wav", "flac"])
def test_a_sound_keeps_its_format(both, mixture, truth, ending):
    soundfile.write(f"in.{ending}", mixture.data / 40, 8000, "PCM_24")
    both(f"in.{ending}")
    assert_cleaned(40 * soundfile.read(f"out/cleaned.{ending}")[0], truth)
    sources, rate = soundfile.read(f"found/sources.{ending}")
    assert (rate, soundfile.info(f"out/cleaned.{ending}").subtype) == (8000, "PCM_24")
    assert abs(sources).max() < 1
    assert_is_the_source(sources[:, 0], mixture)


def test_mono_files_of_different_lengths_are_one_recording(both, mixture, truth):
    for number, values in enumerate(mixture.data.T):
        soundfile.write(f"m{number}.wav", values[: 5000 - number] / 40, 8000)
    both(*(f"m{number}.wav" for number in range(8)))
    cleaned = soundfile.read("out/cleaned-m7.wav")[0]
    assert_cleaned(40 * cleaned, truth[:4993, 7])
    assert_is_the_source(soundfile.read("found/source-0.wav")[0], mixture)


def test_a_cleaned_sound_that_would_clip_is_turned_down(command, generator):
    loud = generator.choice([-0.9, 0.9], 4000)
    soundfile.write("in.wav", np.c_[loud, np.roll(loud, 1)], 8000)
    soundfile.write("fit.wav", np.c_[loud / 9, loud / 3 + generator.uniform(-0.1, 0.1, 4000)], 8000)
    command("extract", "fit.wav", "-n", 1, "-o", "fit")
    run = command("clean", "in.wav", "--model", "fit/model.npz", "--remove", 0, "-o", "out.wav")
    wanted = simbec.load("fit/model.npz").remove(soundfile.read("in.wav")[0], 0)
    assert "so as not to clip" in run.stdout
    assert_allclose(soundfile.read("out.wav")[0], wanted / abs(wanted).max(), atol=1e-4)


@pytest.mark.parametrize("shape", [(50, 100), (50, 25, 4)], ids=["grey", "colour"])
def test_a_set_of_images_is_one_recording(both, folder, mixture, shape):
    count = 3750 if len(shape) == 3 else 5000
    (folder / "set").mkdir()
    for number, values in enumerate(128 + 6 * mixture.data[:count].T):
        picture = np.full(shape, 200, np.uint8)
        picture[..., : 3 if len(shape) == 3 else None].flat = values.round().clip(0, 255)
        imageio.imwrite(f"set/{number}.png", picture)
    both("set")
    cleaned = imageio.imread("out/cleaned-3.png")
    if len(shape) == 3:
        assert (cleaned[..., 3] == 200).all()
        cleaned = cleaned[..., :3]
    stored = (128 + 6 * mixture.data[:count]).round().clip(0, 255)
    assert_allclose(cleaned.ravel(), simbec.load("out/model.npz").remove(stored, 0)[:, 3], atol=0.5)
    source = imageio.imread("found/source-0.png").ravel()
    assert abs(np.corrcoef(source, mixture.sources[:count, 0])[0, 1]) > 0.9


@pytest.mark.parametrize("bands_first", [True, False])
def test_a_tiff_cube_keeps_its_axes(both, mixture, truth, bands_first):
    cube = mixture.data.reshape(50, 100, 8).astype(np.float32)
    layout = {} if bands_first else {"planarconfig": "contig"}
    tifffile.imwrite(
        "in.tif",
        np.moveaxis(cube, 2, 0) if bands_first else cube,
        photometric="minisblack",
        **layout,
    )
    both("in.tif")
    cleaned = tifffile.imread("out/cleaned.tif")
    assert_cleaned((np.moveaxis(cleaned, 0, 2) if bands_first else cleaned).reshape(-1, 8), truth)
    assert_is_the_source(tifffile.imread("found/sources.tif")[0], mixture)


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
    assert_is_the_source(scipy.io.loadmat("found/sources.mat")["sources"][0], mixture)


def test_matlab_7_3_is_cleaned_in_place_of_a_copy(both, recordings):
    both(recordings / "formats/raw_v73.mat", "-n", 2)
    before, after = (
        pymatreader.read_mat(path)["data"]
        for path in (recordings / "formats/raw_v73.mat", "out/cleaned.mat")
    )
    assert_allclose(after["trial"].T, simbec.load("out/model.npz").remove(before["trial"].T, 0))
    assert after["label"] == before["label"]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("content", [b"", b"0 not what it says\n" * 40], ids=["empty", "foreign"])
def test_a_damaged_file_is_named_in_one_line(command, folder, ending, content):
    (folder / f"bad.{ending}").write_bytes(content)
    run = command("info", f"bad.{ending}")
    assert run.exit_code == 1
    assert run.stderr.startswith(f"Error: Cannot read bad.{ending}")
    assert len(run.stderr.splitlines()) == 1


def test_a_missing_library_gives_its_install_command(command, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "edfio", None)
    (folder / "in.edf").touch()
    assert 'pip install "edfio"' in command("info", "in.edf").stderr


@pytest.mark.parametrize(
    ("words", "samples", "channels", "rank"),
    [
        ("eeglab/eeglab_data.set", 30_504, 32, 32),
        ("eeglab/eeglab_data_epochs_ica.set", 30_720, 30, 30),
        ("eegmmidb/S001R03.edf", 20_000, 64, 64),
        ("ninfea/12.hea", 15_351, 31, 27),
        ("ptb_ecg/s0010_re.hea", 38_400, 15, 11),
        ("speech", 267_920, 3, 3),
        ("mic_array/egs.wav", 53_278, 4, 4),
        ("meg/neuromag122_test_file-raw.fif", 1001, 122, 118),
        ("formats/multiple_annotation_chans.bdf", 30_875, 15, 14),
        ("formats/test-na-271.vhdr", 5015, 134, 133),
        ("formats/data_2017-09-13-15.55.05.csv", 30_732, 5, 5),
        ("hyperspectral/Samson.mat --variable Y --channels 1-20", 9025, 20, None),
    ],
)
def test_real_recordings_open(command, recordings, words, samples, channels, rank):
    name, *options = words.split()
    facts = json.loads(command("info", recordings / name, "--json", *options).stdout)
    assert (facts["n_samples"], len(facts["channels"])) == (samples, channels)
    assert rank in (None, facts["rank"])


def test_eeglabs_own_decomposition_is_judged(command, recordings):
    path = recordings / "eeglab/eeglab_data_epochs_ica.set"
    command("assess", path, "-o", "out", "--no-report")
    stored = pymatreader.read_mat(path)["EEG"]
    ours, theirs = simbec.load("out/model.npz").filters, stored["icaweights"] @ stored["icasphere"]
    assert np.diagonal(np.corrcoef(ours, theirs), 32).min() > 0.9999


def untouched(command, name, output):
    run = command("clean", name, "-n", 1, "--remove", "none", "-o", output, "--no-report")
    assert run.exit_code == 0, run.stderr


def test_brainvision_markers_and_units_stay_exact(command, folder, mixture):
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
        before, after = ((folder / f"{stem}.{ending}").read_text("utf-8") for stem in ("in", "out"))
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


def test_an_edf_in_volts_widens_its_range_rather_than_clip(command, generator):
    def write(name, columns):
        limits = {"physical_range": (-1e-4, 1e-4)}
        edfio.Edf(
            [
                edfio.EdfSignal(1e-4 * each, 100, label=f"E{n}", **limits)
                for n, each in enumerate(columns)
            ]
        ).write(name)

    loud = generator.choice([-0.9, 0.9], 900)
    write("in.edf", [loud, np.roll(loud, 1)])
    write("fit.edf", [loud / 9, loud / 3 + generator.uniform(-0.1, 0.1, 900)])
    command("extract", "fit.edf", "-n", 1, "-o", "fit")
    command("clean", "in.edf", "--model", "fit/model.npz", "--remove", 0, "-o", "out.edf")
    before, after = (
        np.transpose([each.data for each in edfio.read_edf(name).signals])
        for name in ("in.edf", "out.edf")
    )
    assert abs(after).max() > 2e-4
    assert_allclose(after, simbec.load("fit/model.npz").remove(before, 0), atol=1e-8)


def test_wfdb_leads_may_share_a_name(command, folder, mixture):
    wfdb.wrsamp("in", 250, ["mV"] * 8, [f"ECG#{n}" for n in range(8)], mixture.data, fmt=["16"] * 8)
    (folder / "in.hea").write_text(re.sub("#.", "", (folder / "in.hea").read_text()))
    untouched(command, "in.hea", "out.hea")
    assert wfdb.rdrecord("out").sig_name == ["ECG"] * 8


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


def test_sixteen_bit_colour_keeps_its_depth(command, folder, generator):
    pixels = generator.integers(2**16, size=(20, 30, 3), dtype=np.uint16)
    (folder / "in.png").write_bytes(imagecodecs.png_encode(pixels))
    untouched(command, "in.png", "out.png")
    assert_array_equal(imagecodecs.png_decode((folder / "out.png").read_bytes()), pixels)


def test_mono_files_are_matched_by_name_and_old_sources_go(command, folder, mixture):
    names = [f"m{number}.wav" for number in range(8)]
    for name, values in zip(names, mixture.data.T, strict=True):
        soundfile.write(name, values / 40, 8000)
    command("extract", *names, "-o", "fit")
    command("apply", "fit/model.npz", *names[::-1], "-o", "out")
    assert_is_the_source(soundfile.read("out/source-0.wav")[0], mixture)
    command("extract", *names, "-n", 1, "-o", "fit", "--overwrite", "--no-report")
    assert {path.name for path in (folder / "fit").iterdir()} == {
        "model.npz",
        "quality.csv",
        "source-0.wav",
    }
