"""The formats that only a library of their own reads: MNE's others, XDF, Parquet and sheets."""

import gzip
import struct
from pathlib import Path

import mne
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    data = simbec.datasets.mixture(["spikes", "sine"], 3, 1500).data
    frame = pd.DataFrame(np.rint(1000 * data).astype(int), columns=list("abc"))
    return frame.assign(time=np.arange(1500) / 100, note="rest")


def wanted(data):
    data = np.asarray(data, float)
    return simbec.extract(data, 1, highpass=0).remove(data, 0)


def clean(command, name, *more):
    run = command("clean", name, "-n", 1, "--remove", 0, "--highpass", 0, "-o", "out", *more)
    assert run.exit_code == 0, run.output
    return run.stdout


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "parquet", "xlsx", "ods"])
def test_a_table_comes_back_in_its_own_form(command, frame, ending):
    kind = {"parquet": "parquet", "xlsx": "excel", "ods": "excel"}.get(ending, "csv")
    getattr(frame, f"to_{kind}")(f"in.{ending}", index=False)
    assert ("is CSV" in clean(command, f"in.{ending}")) == (ending == "ods")
    kind, ending = ("csv", "csv") if ending == "ods" else (kind, ending)
    cleaned = getattr(pd, f"read_{kind}")(f"out/cleaned.{ending}")
    assert_allclose(cleaned[list("abc")], wanted(frame[list("abc")]), atol=0.5)
    pd.testing.assert_frame_equal(cleaned[["time", "note"]], frame[["time", "note"]])
    assert simbec.load("out/model.npz").rate == pytest.approx(100)


def test_a_parquet_index_of_times_gives_the_rate_and_nulls_stay(command, frame):
    frame = (
        frame[list("abc")]
        .astype("Int64")
        .set_index(pd.date_range("2020", periods=1500, freq="4ms"))
    )
    frame.iloc[7, 1] = pd.NA
    frame.to_parquet("in.parquet")
    clean(command, "in.parquet")
    cleaned = pd.read_parquet("out/cleaned.parquet")
    assert_array_equal(cleaned.isna(), frame.isna())
    assert cleaned.index.equals(frame.index)
    assert simbec.load("out/model.npz").rate == pytest.approx(250)


def test_a_workbook_keeps_its_other_sheets_and_the_place_of_its_table(command, frame):
    with pd.ExcelWriter("in.xlsx") as writer:
        pd.DataFrame({"sum": ["=1+2"]}).to_excel(writer, sheet_name="about", index=False)
        frame.to_excel(writer, sheet_name="data", index=False, startrow=2, startcol=1)
    assert "--variable: about, data" in command("info", "in.xlsx").stderr
    clean(command, "in.xlsx", "--variable", "data")
    book = openpyxl.load_workbook("out/cleaned.xlsx")
    assert (book["about"]["A2"].value, book["data"]["B3"].value) == ("=1+2", "a")
    assert book["data"]["B4"].value == pytest.approx(wanted(frame[list("abc")])[0, 0], abs=0.5)


def test_a_cut_compressed_table_is_refused(command, frame):
    Path("in.csv.gz").write_bytes(gzip.compress(frame.to_csv().encode())[:-500])
    assert "cut short" in command("info", "in.csv.gz").stderr


@pytest.mark.filterwarnings("ignore")
def test_egi_comes_back_as_fif(command, frame):
    data = frame[list("abc")].to_numpy()
    # Version 4 is continuous floats. Then come the time, rate, channels, gain, bits and range.
    head = struct.pack(">i6hi5hih", 4, 2020, 1, 2, 3, 4, 5, 0, 100, 3, 1, 0, 0, len(data), 0)
    Path("in.raw").write_bytes(head + data.astype(">f4").tobytes())
    assert "No library writes RAW files" in clean(command, "in.raw")
    cleaned = mne.io.read_raw("out/cleaned_raw.fif", verbose="error")
    assert_allclose(1e6 * cleaned.get_data().T, wanted(data), atol=0.5)


def chunk(tag, content):
    return struct.pack("<BIH", 4, len(content) + 2, tag) + content


def stream(number, name, kind, rate, channels, stamps, samples):
    labels = "".join(
        f"<channel><label>{each}</label><unit>microvolts</unit></channel>" for each in channels
    )
    fields = {"name": name, "type": kind, "channel_count": len(channels), "nominal_srate": rate}
    fields |= {
        "channel_format": "double64" if rate else "string",
        "desc": f"<channels>{labels}</channels>",
    }
    header = (
        "<info>" + "".join(f"<{key}>{value}</{key}>" for key, value in fields.items()) + "</info>"
    )
    rows = b"".join(
        struct.pack("<Bd", 8, stamp) + row for stamp, row in zip(stamps, samples, strict=True)
    )
    own = struct.pack("<I", number)
    return chunk(2, own + header.encode()) + chunk(
        3, own + struct.pack("<BI", 4, len(stamps)) + rows
    )


def test_xdf_gives_its_eeg_with_markers_and_pauses(command, frame):
    data = frame[list("abc")].to_numpy(float)
    stamps = 50 + np.arange(1500) / 100 + 20 * (np.arange(1500) >= 1000)
    streams = [
        stream(1, "cap", "EEG", 100, "abc", stamps, map(np.ndarray.tobytes, data)),
        stream(2, "belt", "Respiration", 1, "r", [50, 51], [bytes(8)] * 2),
        stream(3, "task", "Markers", 0, "m", [52, 82], [b"\x01\x02go"] * 2),
    ]
    Path("in.xdf").write_bytes(
        b"XDF:" + chunk(1, b"<info><version>1.0</version></info>") + b"".join(streams)
    )
    assert "neither read nor written: belt" in clean(command, "in.xdf")
    cleaned = mne.io.read_raw("out/cleaned_raw.fif", verbose="error")
    assert_allclose(1e6 * cleaned.get_data().T, wanted(data), atol=30)
    assert list(cleaned.annotations.description) == ["go", "EDGE", "go"]
    assert_allclose(cleaned.annotations.onset, [2, 10, 12], atol=1e-4)
