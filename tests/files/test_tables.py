import csv
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simbec.files.base import Hints, chosen_picks
from simbec.files.opening import open_file

VALUES = np.random.default_rng(0).laplace(size=(40, 3)).round(2)
NAMES = ["Fp1", "Cz", "Oz"]
HEADER = "Fp1,Cz,Oz\n"
BODY = "".join(",".join(map(str, row)) + "\n" for row in VALUES)
CLEAN = HEADER + BODY
ROWS = BODY.splitlines()
SHUFFLED = np.random.default_rng(1).permutation(90)[:40]


def read_signals(path, channels, decimal):
    file = open_file([path], Hints(decimal=decimal))
    places = chosen_picks(file, channels, None)
    file.choose(places)
    names = [file.names[place] for place in places]
    return SimpleNamespace(file=file, places=places, data=file.read(places), names=names)


@pytest.fixture
def read(tmp_path):
    def read(content, channels=None, decimal=None):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_signals(path, channels, decimal)

    return read


def beside(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def with_column(name, cells):
    return beside([name, *cells], CLEAN.splitlines())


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
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted decimal commas": HEADER + re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', BODY),
    "settings": "Subject,Ann,,\nGain,24,,\n" + with_column("note", ["rest"] * 40),
    "pandas' index": with_column("", range(40)),
    "shuffled index": with_column("", SHUFFLED),
    "row names": HEADER + beside([f'"s{n}"' for n in range(40)], ROWS),
    "R's defaults": ('"Fp1","Cz","Oz"\n' + beside(range(1, 41), ROWS)).replace(",", " "),
    "shuffled row names": HEADER + beside(SHUFFLED, ROWS),
    "unnamed time": HEADER + beside(np.arange(40) / 250, ROWS),
    "unnamed at both ends": HEADER + beside(range(40), ROWS, ["rest"] * 40),
    "unnamed notes": HEADER + beside(ROWS, ["rest"] * 40),
    "commas after rows": HEADER + BODY.replace("\n", ",,\n"),
    "commas after names": "Fp1,Cz,Oz,,\n" + BODY,
    "comma before names": "," + CLEAN,
    "spare names": "Fp1,Cz,Oz,Elements,Notes\n" + BODY,
    "spare first name": "Time," + CLEAN,
    "remarks": HEADER
    + "".join(f"{row}{',go,left' * (n % 3 == 0)}\n" for n, row in enumerate(ROWS)),
    "listed names": "title:a, sampling:128, labels:Fp1 Cz Oz, chan:3\n" + BODY,
    "title as wide": "title:a, sampling rate:eeg_128;mot_32, samples:40\n" + CLEAN,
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


def test_names_that_are_also_units_stay_names(read):
    assert read("Station,day 1\nN,S,E\n" + BODY).names == ["N", "S", "E"]


def test_a_lead_with_a_long_gap_stays_beside_remarks(read):
    rows = [row.rpartition(",")[0] + "," if 5 < n < 25 else row for n, row in enumerate(ROWS)]
    rows[30] += ",back on"
    table = read(HEADER + "\n".join(rows))
    assert (table.names, np.isnan(table.data).sum()) == (NAMES, 19)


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
    for name in "names", "encoding", "line_end":
        assert getattr(again.file, name) == getattr(table.file, name)
    before, after = table.file.layout, again.file.layout
    assert before._replace(lines=[]) == after._replace(lines=[])
    for number, line in enumerate(before.lines):
        assert number in before.rows or after.lines[number] == line


@pytest.mark.parametrize("form", SAVED)
def test_removing_nothing_gives_back_the_same_bytes(read, form, tmp_path):
    table, path = read(SAVED[form]), tmp_path / "cleaned.txt"
    table.file.write_cleaned(path, table.places, lambda values: values)
    assert path.read_bytes() == table.file.path.read_bytes()
    assert not any("cleaned" in note for note in table.file.notes)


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
    assert "formula: 3 in all, the first '@SUM(A1)' in line 1" in table.file.notes[-1]


@pytest.mark.parametrize(
    ("cell", "runs"),
    [(cell, False) for cell in ("-30dB", "+5 V (left)", "-ve", "-5%", "@home", "==", "-- end --")]
    + [(cell, True) for cell in ("=A1", " =1", "+B2", "-2+3", "-SUM (A1)", "-1e3+cmd|x!A0")],
)
def test_only_what_a_spreadsheet_would_run_is_changed(read, tmp_path, cell, runs):
    table = read(with_column("note", [f'"{cell}"', *["rest"] * 39]))
    table.file.write_cleaned(tmp_path / "cleaned.csv", table.places, lambda values: 2 * values)
    first = (tmp_path / "cleaned.csv").read_text().splitlines()[1].split(",")[0]
    assert first == '"' + "'" * runs + cell + '"'
    assert len(table.file.notes) == runs


def test_names_that_could_be_any_columns_are_not_guessed(read):
    table = read("Fp1,Cz\n" + BODY)
    assert_array_equal(table.data, VALUES)
    assert table.names == ["column 1", "column 2", "column 3"]
    assert "2 names for 3 columns" in table.file.notes[0]
    assert read(",Cz,Oz\n" + BODY).names == ["column 1", "Cz", "Oz"]
    assert read("Fp1,Cz,\n" + BODY).names == ["Fp1", "Cz", "column 3"]
    timed = read("time,Fp1,Cz\n" + beside(np.arange(40) / 250, ROWS))
    assert timed.names == ["Fp1", "Cz", "column 4"]


@pytest.mark.parametrize("event", ["0.079,,,,/blink", "0.079,,,,7", "0.079,eyes shut", "PAUSE"])
def test_an_event_is_no_sample_and_survives_cleaning(read, tmp_path, event):
    lines = SAVED["time"].replace("Oz", "Oz,Elements").splitlines()
    lines[31] = "0.12,,,"
    lines.insert(21, event)
    table = read("\n".join(lines))
    assert_array_equal(table.data, np.where(np.arange(40)[:, None] == 30, np.nan, VALUES))
    assert (table.file.rate, table.file.breaks) == (250, [])
    assert "1 in all, the first in line 22" in table.file.notes[0]
    table.file.write_cleaned(tmp_path / "cleaned.csv", table.places, lambda values: 2 * values)
    assert (tmp_path / "cleaned.csv").read_text().splitlines()[21] == event
    assert_allclose(read_signals(tmp_path / "cleaned.csv", None, None).data, 2 * table.data)


@pytest.mark.parametrize("form", ["time", "text"])
@pytest.mark.parametrize("footer", ["Total,4,5,6", "Mean:,1,2,3\nMax,4,5,6\n,,,", "End of export"])
def test_a_footer_is_no_sample(read, form, footer):
    table = read(SAVED[form] + footer)
    assert_array_equal(table.data, VALUES)
    assert "line 42" in table.file.notes[0]


def test_spaces_that_do_not_break_group_thousands(read):
    cells = [f"{1000 * value:,.2f}".replace(",", "\xa0").replace(".", ",") for value in VALUES.flat]
    table = "\n".join(";".join(cells[start : start + 3]) for start in range(0, 120, 3))
    assert_allclose(read(table).data, 1000 * VALUES)


def test_text_among_a_markers_numbers_matters_only_if_it_is_read(read):
    table = with_column("Marker", [0] * 20 + ["go"] + [0] * 19)
    assert_array_equal(read(table).data, VALUES)
    with pytest.raises(ValueError, match=r"table.txt, line 22, column 1 holds 'go'"):
        read(table, "Marker")


def test_joined_files_have_a_break_at_the_second_header(read):
    table = read(2 * SAVED["units"])
    assert_array_equal(table.data, np.r_[VALUES, VALUES])
    assert table.file.breaks == [40]


@pytest.mark.parametrize(
    ("head", "units"),
    [
        ("Fp1,Cz,Oz\n[uV],mV,-\n", ["uV", "mV", ""]),
        ("Fp1 (µV),Cz [mV],Oz (left)\n", ["µV", "mV", ""]),
        ("Fp1_uV,Cz/mV,V\n", ["uV", "mV", ""]),
        ("uV,uV,uV\n", ["uV"] * 3),
        (HEADER, [""] * 3),
    ],
)
def test_units_come_from_their_row_or_the_names(read, head, units):
    assert read(head + BODY).file.units == units
    assert read((head + BODY).replace(",", "  ")).file.units == units


def test_labchart_blocks_with_comments(read):
    head = "Interval=\t2 ms\nChannelTitle=\tFp1\tCz\tOz\nUnitName=\tmV\t*\tV\nTopValue=\t1\t2\t3\n"
    rows = beside(np.arange(40) / 500, ROWS).replace(",", "\t").splitlines()
    rows[7] += "\t#* eyes shut"
    table = read(2 * (head + "\n".join(rows) + "\n"))
    assert_array_equal(table.data, np.r_[VALUES, VALUES])
    assert (table.names, table.file.rate, table.file.breaks) == (NAMES, 500, [40])
    assert table.file.units == ["", "mV", "", "V", ""]


def test_opensignals_names_and_rate_come_from_its_comment(read):
    device = '{"00:07": {"column": ["nSeq", "Fp1", "Cz", "Oz"], "sampling rate": 100, "mode": 0}}'
    rows = beside(np.arange(40) % 16, ROWS, [""] * 40).replace(",", "\t")
    table = read(f"# OpenSignals Text File Format\n# {device}\n# EndOfHeader\n{rows}")
    assert (table.names, table.file.rate) == (NAMES, 100)


def test_delsys_columns_keep_to_their_own_clocks(read):
    times, slow = np.arange(40) / 2000, [f"{n / 200},{VALUES[n, 0]}" for n in range(8)] + [","] * 32
    head = "Label: A Sampling frequency: 2.0e+002\nLabel: B Sampling frequency: 2.0e+003\n"
    head += "X [s],Load,X [s],EMG 1 [V],X [s],EMG 2 [V]\n"
    table = read(head + beside(slow, times, VALUES[:, 1], times, VALUES[:, 2]))
    assert_array_equal(table.data, VALUES[:, 1:])
    assert (table.file.rate, table.file.reasons[1]) == (2000, "at 200 Hz")
    table = read(HEADER + "1259.26 Hz,148.15 Hz,1259.26 Hz\n" + BODY)
    assert (table.names, table.file.rate) == (["Fp1", "Oz"], 1259.26)


@pytest.mark.parametrize(
    ("title", "rate"),
    [
        ("Sampling Rate (Hz),256", 256),
        ("# fs=512", 512),
        ("Sample rate: 1,000 Hz", 1000),
        ("# sampled at 62,5 Hz", 62.5),
        ("Sampling interval: 4 ms", 250),
        ("# 200 samples/s", 200),
        ("# Notch 50 Hz, heart rate 60, samples: 40", None),
    ],
)
def test_a_title_states_the_rate(read, title, rate):
    table = read(f"{title}\n{CLEAN}")
    assert (table.file.rate, table.names) == (rate, NAMES)


def test_stamps_that_contradict_the_title_are_noted(read):
    file = read("# fs=500\n" + SAVED["time"]).file
    assert file.rate == 500
    assert "--rate 250" in file.notes[0]


TICKS = np.arange(6000)
JITTER = np.random.default_rng(2).normal(size=6000)
CLOCKS = {
    "seconds": ("time", lambda t: t),
    "no name": ("", lambda t: t + 5),
    "rounded": ("Time (ms)", lambda t: (1000 * t).round()),
    "Unix": ("Timestamp", lambda t: (1.7e12 + 1000 * t).round()),
    "jitter": ("lsl_timestamp", lambda t: 900 + t + 0.006 * JITTER),
    "packets": ("time", lambda t: 900 + np.repeat(t[::12], 12)),
    "bursts": ("time", lambda t: np.repeat(t[::12] + 0.004 * JITTER[::12], 12) + TICKS % 12 / 1e5),
    "full integer": ("time_ms", lambda t: (1000 * t + 60_000).round() % 2**16),
    "spreadsheet days": ("Time", lambda t: 45_000 + t / 86_400),
    "dates": ("when", lambda t: stamps("2024-02-29 23:59:50", t, "%Y-%m-%dT%H:%M:%S.%fZ")),
    "noon": ("TimeStamp", lambda t: stamps("2024-02-01 12:59:50", t, "%d/%m/%Y %I:%M:%S.%f %p")),
    "minutes": ("Time", lambda t: stamps("2024-02-01 10:59:50", t, "%M:%S.%f")),
    "split": ("TIME_STAMP_s,TIME_STAMP_ms", lambda t: [f"{x // 1},{x % 1 * 1e3:.0f}" for x in t]),
}


def stamps(start, seconds, form):
    return (pd.Timestamp(start) + pd.to_timedelta(seconds, "s")).strftime(form)


def timed(name, cells):
    return f"{name},{HEADER}" + beside(cells, ROWS * 150)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("jump", [0, 3, -2])
def test_time_stamps_give_the_rate_and_only_true_breaks(read, clock, jump):
    name, written = CLOCKS[clock]
    table = read(timed(name, written(TICKS / 256 + jump * (TICKS >= 3600))))
    assert table.names == NAMES
    assert table.file.rate == pytest.approx(256, rel=2e-3)
    assert table.file.breaks == [3600] * bool(jump)


def test_stamps_in_whole_seconds_give_the_rate(read):
    file = read(timed("Time", stamps("2024-02-01 10:00:00.6", TICKS / 256, "%d.%m.%Y %X"))).file
    assert (file.rate, file.breaks) == (256, [])


def test_runs_of_a_minute_and_epochs_are_no_wraps(read):
    assert read(timed("time", TICKS % 3000 / 50)).file.breaks == [3000]
    file = read(timed("time", TICKS % 50 / 250 - 0.1)).file
    assert (file.rate, file.breaks) == (250, list(range(50, 6000, 50)))


def test_a_late_or_wild_stamp_and_a_lost_sample_are_no_breaks(read):
    late, wild = TICKS / 250, (TICKS + (TICKS > 4000)) / 250
    late[1000:1100], wild[2000] = late[1100] - np.arange(100, 0, -1) / 1e5, 0
    assert read(timed("time", late)).file.breaks == []
    assert read(timed("time", wild)).file.breaks == []


@pytest.mark.parametrize(
    ("content", "rate"),
    [
        (SAVED["time"], 250),
        (with_column("Time (ms)", 4 * np.arange(40)), 250),
        (with_column("timestamp", (np.arange(40) // 2) / 64), pytest.approx(128, rel=0.05)),
        ("%Sample Rate = 0.5 kHz\n" + CLEAN, 500),
        (with_column("time", 4 * np.arange(40)), None),
        (SAVED["counter"], None),
        (with_column("'sample interval'", range(40)).replace("Oz", "Oz\n'0.004 sec',V,V,V"), 250),
    ],
    ids=["seconds", "milliseconds", "packets", "stated", "no unit", "counter", "PhysioNet"],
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
    assert_array_equal(read(CLEAN.replace(",", " ").replace(".", ","), decimal=",").data, VALUES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_cell("1.2o"), "line 22, column 2 holds '1.2o'"),
        (with_cell("1,2"), "line 22 has 4 cells where most rows have 3"),
        (with_cell('"1.2'), "line 22 opens a quote"),
        (CLEAN.replace(ROWS[20], "#REF!,#REF!,#REF!"), "line 22, column 1 holds '#REF!'"),
        (CLEAN.replace(",", " ").replace(".", ","), "--decimal ,"),
        ("Notes\n" + "All went well\n" * 9 + "It lasted for 5\n" + "Bye\n" * 9, "no column holds"),
        ("", "no data"),
        (HEADER, "no column holds numbers"),
        (bytes(range(256)) * 9, "neither a text table"),
    ],
    ids=[
        "typo",
        "extra cell",
        "quote",
        "failed row",
        "spaces",
        "prose",
        "empty",
        "header alone",
        "binary",
    ],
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
        ("formats/data_2017-09-13-15.55.05.csv", (30_732, 4)),
    ],
)
def test_real_tables_open_without_options(recordings, file, shape):
    assert read_signals(recordings / file, None, None).data.shape == shape


def test_a_physionet_table_is_its_wfdb_twin(recordings):
    table, twin = (
        read_signals(recordings / f"cinc2013/a01.{end}", None, None) for end in ("csv", "hea")
    )
    assert_allclose(table.data, twin.data, rtol=1e-12)
    assert (table.names, table.file.rate, table.file.breaks) == (twin.names, 1000, [])
    assert table.file.units == ["seconds", *["uV"] * 4]
