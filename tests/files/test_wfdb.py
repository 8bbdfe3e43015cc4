import re
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import pytest
import wfdb
from numpy.testing import assert_allclose, assert_array_equal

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


def write(name, values, names, **options):
    usual = {"units": ["mV"] * len(names), "formats": "16"}
    wfdb.write_signals(
        name, values, fs=250, kind="physical", channel_names=names, **usual | options
    )


def read(name):
    return wfdb.read_record(name, layout="uniform").signals.values


@pytest.mark.parametrize("bits", ["16", "32"])
def test_wfdb_keeps_units_gaps_and_comments(both, mixture, truth, bits):
    values = np.c_[mixture.data, np.arange(5000)]
    values[7, 2] = np.nan
    names, units = [*NAMES, "counter"], ["mV"] * 8 + ["NU"]
    write("in", values, names, units=units, formats=bits, comments=["age: 30"])
    both("in.hea", "in.dat")
    assert_cleaned(read("out/cleaned")[8:, :8], truth[8:])
    assert np.isnan(read("out/cleaned")[7, 2])
    header = wfdb.read_header("out/cleaned")
    assert [(lead.name, lead.units) for lead in header.signals] == [*zip(names, units, strict=True)]
    assert header.comments == wfdb.read_header("in").comments != ()
    assert_is_the_source(np.nan_to_num(read("found/sources")[:, 0]), mixture)


def test_wfdb_leads_may_share_a_name(command, workplace, mixture):
    write("in", mixture.data, [f"ECG#{n}" for n in range(8)])
    (workplace / "in.hea").write_text(re.sub("#.", "", (workplace / "in.hea").read_text()))
    untouched(command, "in.hea", "out.hea")
    assert [lead.name for lead in wfdb.read_header("out").signals] == ["ECG"] * 8


def test_only_annotations_are_copied_and_sources_name_nobody(mixture):
    write(
        "in",
        mixture.data,
        NAMES,
        comments=["SECRET"],
        base_date=date(2019, 4, 5),
        base_time=time(13, 14, 15),
    )
    beats = wfdb.Annotation("in", "atr", np.array([10, 4000]), ["N", "+"], aux_note=["", "(AFIB"])
    wfdb.write_annotations("in.atr", beats)
    with zipfile.ZipFile("in.xlsx", "w") as book:
        book.writestr("sheet", "SECRET")
    Path("in.tar").write_bytes(b"SECRET" + bytes(10_234))
    Path("in.txt").write_text("SECRET")
    found, (cleaned, _) = sources_of("in.hea"), rewritten("in.hea")
    for path in found, cleaned:
        assert {each.suffix for each in path.parent.iterdir()} == {".hea", ".dat", ".atr"}
        assert wfdb.read_annotations(path.with_suffix(".atr")).symbol == ["N", "+"]
    assert not re.search(rb"SECRET|2019|13:14", contents(found.parent))
    assert wfdb.read_header(cleaned).base_datetime == datetime(2019, 4, 5, 13, 14, 15)


@pytest.mark.parametrize("variable", [False, True])
def test_segments_keep_their_gains_and_their_joins(generator, variable):
    first, second = generator.normal(size=(2, 100, 2))
    write("a", first, ["I", "II"], adc_gain=[200.0, 310.0], baseline=[0, 5])
    if variable:
        write("b", 1000 * second[:, :1], ["II"], units=["uV"], adc_gain=[0.7], baseline=[9])
        leads = "".join(f"~ 0 200/mV 16 0 0 0 0 {name}\n" for name in ("I", "II"))
        Path("lay.hea").write_text(f"lay 2 250 0\n{leads}")
        Path("in.hea").write_text("in/4 2 250 230 10:00:00\nlay 0\na 100\n~ 30\nb 100\n# note\n")
        second = np.r_[np.full((30, 2), np.nan), np.c_[np.full(100, np.nan), second[:, 0]]]
    else:
        write("b", second, ["I", "II"], adc_gain=[777.0, 1000.0], baseline=[-3, 0])
        Path("in.hea").write_text("in/2 2 250 200 10:00:00\na 100\nb 100\n# note\n")
    assert_allclose(samples("in.hea"), np.r_[first, second], atol=0.003)
    cleaned, _ = rewritten("in.hea")
    assert_array_equal(samples(cleaned), samples("in.hea"))
    for path in "in.hea", cleaned, sources_of("in.hea"):
        assert opened(path).breaks == ([100, 130] if variable else [100])
    header = wfdb.read_header(cleaned)
    assert (header.comments, header.base_time, opened(cleaned).units) == (
        (" note",),
        time(10),
        ["mV", "mV"],
    )
    assert group_paths([Path()]) == [[Path("in.hea")]]


def test_a_negative_gain_keeps_its_values(mixture):
    write("in", mixture.data[:, :2], ["I", "II"], adc_gain=[200.0, 300.0], baseline=[7, 7])
    Path("in.hea").write_text(Path("in.hea").read_text().replace(" 300", " -300"))
    assert_array_equal(samples(rewritten("in.hea")[0]), samples("in.hea"))


def test_coarser_steps_are_noted(mixture):
    write("in", mixture.data, NAMES, formats="32")
    path, notes = rewritten("in.hea", lambda values: 3 * values)
    assert_allclose(samples(path), 3 * samples("in.hea"), atol=1e-6)
    assert "coarser steps" in notes


def test_names_in_capitals(mixture):
    write("in", mixture.data, NAMES)
    values = read("in")
    for ending in "hea", "dat":
        Path(f"in.{ending}").rename(f"IN.{ending.upper()}")
    assert group_paths([Path("IN.DAT"), Path("IN.HEA")]) == [[Path("IN.HEA")]]
    assert_array_equal(samples(rewritten("IN.HEA")[0]), values)


def test_a_signal_file_that_is_cut_or_missing_is_named(mixture):
    write("in", mixture.data, NAMES)
    cut("in.dat")
    with pytest.raises(ValueError, match="cut short") as caught:
        opened("in.hea")
    assert "in.dat" in str(caught.value)
    Path("in.dat").unlink()
    with pytest.raises(ValueError, match=r"in\.dat: No such file"):
        opened("in.hea")
