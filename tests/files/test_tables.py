import numpy as np
import pytest
from numpy.testing import assert_array_equal

from simbec.files.recordings import read_signals

VALUES = np.random.default_rng(0).laplace(size=(40, 3)).round(2)
NAMES = ["Fp1", "Cz", "Oz"]
HEADER = "Fp1,Cz,Oz\n"
BODY = "".join(",".join(map(str, row)) + "\n" for row in VALUES)
CLEAN = HEADER + BODY


@pytest.fixture
def read(tmp_path):
    def read(content, channels=None, decimal=None):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_signals(path, channels, decimal)

    return read


def with_column(name, cells):
    rows = zip([name, *cells], CLEAN.splitlines(), strict=True)
    return "".join(f"{cell},{line}\n" for cell, line in rows)


def with_cell(text):
    lines = CLEAN.splitlines()
    lines[21] = f"{VALUES[20, 0]},{text},{VALUES[20, 2]}"
    return "\n".join(lines)


SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "    "),
    "spaced": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "comments": "# exported\n% at 250 Hz\n" + CLEAN + "# end\n",
    "commented header": "# " + CLEAN,
    "title": "Resting state,,\n,,\n" + CLEAN,
    "units": HEADER + "uV,uV,uV\n" + BODY,
    "empty rows": CLEAN + ",,\n,,\n\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "time": with_column("t", np.arange(40) / 250),
    "counter": with_column("n", np.arange(40) % 32),
    "marker": with_column("Trigger", np.arange(40) % 3),
    "text": with_column("note", ["rest"] * 40),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(read, form):
    signals = read(SAVED[form])
    assert_array_equal(signals.data, VALUES)
    assert signals.names == NAMES


def test_no_header_costs_no_sample(read):
    assert_array_equal(read(BODY).data, VALUES)


def test_what_is_left_out_is_listed_and_can_be_asked_for(read):
    assert "t (a time or counter)" in read(SAVED["time"]).notes[0]
    assert read(SAVED["time"], ["Oz", "1"]).names == ["Oz", "t"]


@pytest.mark.parametrize("cell", ["", "-", "NaN", "#N/A"])
def test_a_missing_cell_is_a_gap(read, cell):
    assert_array_equal(np.argwhere(np.isnan(read(with_cell(cell)).data)), [[20, 1]])


def test_an_unclear_comma_asks_for_the_option(read):
    table = "a;b\n1,234;5,678\n9,012;3,456\n7,890;1,001\n2,500;8,250\n"
    with pytest.raises(ValueError, match="--decimal"):
        read(table)
    assert read(table, decimal=",").data[0, 0] == 1.234
    assert read(table, decimal=".").data[0, 0] == 1234


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_cell("1.2o"), "line 22, column 2 holds '1.2o'"),
        (with_cell("1,2"), "line 22"),
        ("", "no data"),
        (HEADER, "no column holds numbers"),
        (bytes(range(256)) * 9, "neither a text table"),
    ],
    ids=["typo", "extra cell", "empty", "header alone", "binary"],
)
def test_a_fault_is_placed(read, content, cause):
    with pytest.raises(ValueError, match=f"table.txt.*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("file", "shape"),
    [
        ("formats/foetal_ecg.dat", (2500, 8)),
        ("cinc2013/a01.csv", (60_000, 4)),
        ("eeg_eye_state/eeg-eye-state.csv", (14_980, 14)),
    ],
)
def test_real_tables_open_without_options(recordings, file, shape):
    assert read_signals(recordings / file, None, None).data.shape == shape
