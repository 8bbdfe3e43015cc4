import re
from datetime import date, time
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec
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
)

pytestmark = pytest.mark.usefixtures("workplace")


def write(columns, kind="Edf", notes=None, limits=None, **header):
    signal = getattr(edfio, f"{kind}Signal")
    signals = [
        signal(each, 10, label=f"E{n}", physical_dimension="uV", **limits or {})
        for n, each in enumerate(columns)
    ]
    getattr(edfio, kind)(signals, annotations=notes, **header).write(name := f"in.{kind.lower()}")
    return name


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


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_sources_name_nobody_and_keep_the_events(generator, kind):
    notes = (edfio.EdfAnnotation(1.5, None, "tone"),)
    name = write(
        generator.normal(size=(2, 60)),
        kind,
        notes,
        patient=edfio.Patient(name="SECRET", birthdate=date(1961, 2, 3)),
        recording=edfio.Recording(startdate=date(2019, 4, 5), equipment_code="SECRET"),
        starttime=time(13, 14, 15),
    )
    found = sources_of(name)
    assert not re.search(rb"SECRET|1961|2019|05.04.19|13.14.15", contents(found.parent))
    assert getattr(edfio, f"read_{kind.lower()}")(found).annotations == notes
    assert rewritten(name)[0].read_bytes() == Path(name).read_bytes()
    assert opened(name).units == ["V", "V"]


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_pauses_and_marked_joins_are_breaks_that_the_sources_keep(generator, kind):
    notes = [
        (0.5, None, "EDGE boundary"),
        (1.25, 9, "boundary"),
        (2.2, 0.3, "BAD_ACQ_SKIP"),
        (3.3, None, "tone"),
    ]
    path = Path(
        write(generator.normal(size=(2, 60)), kind, [edfio.EdfAnnotation(*each) for each in notes])
    )
    assert opened(path).breaks == [5, 13, 22, 25]
    path.write_bytes(
        path.read_bytes().replace(b"DF+C", b"DF+D").replace(b"+5\x14\x14", b"+8\x14\x14")
    )
    assert opened(path).breaks == opened(sources_of(path)).breaks == [5, 13, 22, 25, 50]


@pytest.mark.parametrize("polarity", [1, -1])
@pytest.mark.parametrize(
    ("digital", "factor", "shift", "coarser"),
    [(2000, 3, 0, 1), (32767, 1, 150, 1), (32767, 4, 0, 1.8)],
    ids=["room in the bits", "room in the range", "no room"],
)
def test_a_range_is_widened_no_more_than_it_must_be(digital, factor, shift, coarser, polarity):
    levels = (np.linspace(-0.45, 0.45, 60)[np.arange(60) * 23 % 60] * digital).astype(np.int16)
    limits = {
        "physical_range": (-200 * polarity, 200 * polarity),
        "digital_range": (-digital, digital),
    }
    edfio.Edf([edfio.EdfSignal.from_digital(levels, 10, label="Fz", **limits)]).write("in.edf")
    path, notes = rewritten("in.edf", lambda values: factor * values + shift)
    new = edfio.read_edf(path).signals[0]
    step = np.ptp(new.physical_range) / np.ptp(new.digital_range)
    assert step == pytest.approx(coarser * 200 / digital, rel=1e-3)
    assert_allclose(samples(path), factor * samples("in.edf") + shift, atol=0.51 * step)
    assert "the range of Fz is widened" in notes
    assert ("1.8 times" in notes) == (coarser > 1)


def test_levels_beyond_the_stated_range_stay(generator):
    path = Path(write(generator.normal(size=(2, 60))))
    path.write_bytes(path.read_bytes().replace(b"32767   ", b"20000   "))
    assert rewritten(path)[0].read_bytes() == path.read_bytes()


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_a_file_cut_short_says_so(generator, kind):
    name = cut(write(generator.normal(size=(2, 600)), kind))
    assert re.search(r"cut short: it holds 2\d of the 60 records", rewritten(name)[1])
    with pytest.raises(ValueError, match="cut short within its header"):
        opened(cut(name, 0.2))
