import json
import sys
from pathlib import Path

import mne
import numpy as np
import pytest
import scipy
import soundfile
import tifffile
from numpy.testing import assert_array_equal

from tests.files.helpers import opened, samples, untouched

pytestmark = pytest.mark.usefixtures("workplace")
ENDINGS = ["edf", "bdf", "fif", "vhdr", "set", "hea", "mat", "npz", "wav", "png", "tif"]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("content", [b"", b"0 not what it says\n" * 40], ids=["empty", "foreign"])
def test_a_damaged_file_is_named_in_one_line(command, workplace, ending, content):
    (workplace / f"bad.{ending}").write_bytes(content)
    run = command("info", f"bad.{ending}")
    assert run.exit_code == 1
    assert run.stderr.startswith(f"Error: Cannot read bad.{ending}")
    assert len(run.stderr.splitlines()) == 1


def test_a_missing_library_gives_its_install_command(command, workplace, monkeypatch):
    monkeypatch.setitem(sys.modules, "edfio", None)
    (workplace / "in.edf").touch()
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
        ("formats/test-na-271.vhdr", 5015, 133, 132),
        ("formats/data_2017-09-13-15.55.05.csv", 30_732, 4, 4),
        ("hyperspectral/Samson.mat --variable Y --channels 1-20", 9025, 20, None),
    ],
)
def test_real_recordings_open(command, recordings, words, samples, channels, rank):
    name, *options = words.split()
    facts = json.loads(command("info", recordings / name, "--json", *options).stdout)
    assert (facts["n_samples"], len(facts["channels"])) == (samples, channels)
    assert rank in (None, facts["rank"])


def test_an_unknown_format_lists_the_known_ones(generator):
    Path("in.xyq").write_bytes(generator.bytes(4000))
    with pytest.raises(ValueError, match=r"formats are read: .*\.edf.*\.csv"):
        opened("in.xyq")


@pytest.mark.parametrize(
    "name",
    ["in.wav", "in.npy", "in.npz", "in.mat", "in.tif", "in.edf", "in_raw.fif", "in.vhdr", "in.set"],
)
@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_removing_nothing_gives_back_the_values(command, generator, name, dtype):
    values = (2**26 * generator.laplace(size=(1000, 5))).astype(dtype)
    if name == "in.wav":
        soundfile.write(name, values, 8000, "FLOAT" if dtype == "f4" else "PCM_32")
    elif name == "in.mat":
        scipy.io.savemat(name, {"x": values})
    elif name == "in.tif":
        tifffile.imwrite(name, values.T.reshape(5, 25, 40))
    elif ".np" in name:
        (np.save if name == "in.npy" else np.savez)(name, values)
    else:
        raw = mne.io.RawArray(1e-13 * values.T, mne.create_info(5, 100, "eeg"))
        (raw.save if "fif" in name else raw.export)(name)
    untouched(command, name, output := name.replace("in", "out"))
    assert_array_equal(samples(output), samples(name))
