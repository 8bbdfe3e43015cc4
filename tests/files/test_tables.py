import csv
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simbec.files.base import Hints
from simbec.files.choosing import chosen_places
from simbec.files.opening import open_file

VALUES = np.random.default_rng(0).laplace(size=(40, 3)).round(2)
NAMES = ["Fp1", "Cz", "Oz"]
HEADER = "Fp1,Cz,Oz\n"
BODY = "".join(",".join(map(str, row)) + "\n" for row in VALUES)
CLEAN = HEADER + BODY


def read_signals(path, channels, decimal):
    file = open_file([path], Hints(decimal=decimal))
    places = chosen_places(file, channels, None)
    names = [file.names[place] for place in places]
    return SimpleNamespace(file=file, places=places, data=file.read(places), names=names)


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


def test_a_micro_sign_and_a_header_of_wavelengths_survive(read):
    assert read(CLEAN.replace("Cz", "Cz µV").encode("cp1252")).names[1] == "Cz µV"
    assert (
        read(with_column("400", VALUES[::-1, 0]).replace(HEADER, "410,420,430\n")).names[0] == "400"
    )


def test_no_header_costs_no_sample(read):
    assert_array_equal(read(BODY).data, VALUES)


def test_what_is_left_out_is_listed_and_can_be_asked_for(read):
    assert read(SAVED["time"]).file.reasons == ["a time or counter", None, None, None]
    assert read(SAVED["time"], "Oz,1").names == ["Oz", "t"]


@pytest.mark.parametrize("form", SAVED)
def test_a_cleaned_table_differs_only_in_its_signals(read, form, tmp_path):
    table, path = read(SAVED[form]), tmp_path / "cleaned.txt"
    table.file.write_cleaned(path, table.places, lambda values: values * [1, -1 / 3, 1])
    again = read_signals(path, None, None)
    assert_allclose(again.data, VALUES * [1, -1 / 3, 1], atol=1e-6)
    for name in "names", "layout", "encoding", "line_end":
        assert getattr(again.file, name) == getattr(table.file, name)
    for number, line in enumerate(table.file.lines):
        assert number in table.file.layout.rows or again.file.lines[number] == line


def test_other_cells_survive_cleaning_and_formulas_become_text(read, tmp_path):
    notes = ["=1+1", '"two\nlines, and a comma"', "007", "-", *["rest"] * 36]
    table = read(with_column("@SUM(A1)", notes).replace("Cz", "=Cz"))
    table.file.write_cleaned(tmp_path / "cleaned.csv", table.places, lambda values: 2 * values)
    with (tmp_path / "cleaned.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'@SUM(A1)", "Fp1", "'=Cz", "Oz"]
    assert [row[0] for row in rows[:5]] == ["'=1+1", "two\nlines, and a comma", "007", "-", "rest"]
    assert_allclose(np.array([row[1:] for row in rows], float), 2 * VALUES)
    assert read_signals(tmp_path / "cleaned.csv", None, None).names == table.names


@pytest.mark.parametrize(
    ("content", "rate"),
    [
        (SAVED["time"], 250),
        (with_column("Time (ms)", 4 * np.arange(40)), 250),
        (with_column("timestamp", (np.arange(40) // 2) / 64), pytest.approx(128, rel=0.05)),
        ("%Sample Rate = 0.5 kHz\n" + CLEAN, 500),
        (with_column("time", 4 * np.arange(40)), None),
        (SAVED["counter"], None),
    ],
    ids=["seconds", "milliseconds", "packets", "stated", "no unit", "counter"],
)
def test_the_rate_is_taken_only_where_it_is_clear(read, content, rate):
    assert read(content).file.rate == rate


def test_other_sensors_are_left_out_unless_they_are_all_there_is(read):
    assert read(with_column("Accel X", VALUES[::-1, 0])).names == NAMES
    assert read("acc_x,acc_y,acc_z\n" + BODY).data.shape == (40, 3)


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
        ("formats/OpenBCI_GUI-v6-blinks-jawClench-alpha.txt", (22_490, 8)),
    ],
)
def test_real_tables_open_without_options(recordings, file, shape):
    assert read_signals(recordings / file, None, None).data.shape == shape
