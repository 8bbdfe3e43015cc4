import dask.array
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import simbec
from simbec.inputs.recording import Band, Recording
from simbec.preparing import filtering
from simbec.preparing.preparation import filtered


def high_passed(data, **known):
    return filtered(Recording(data, band=Band(1, None, 100), **known), np.zeros(data.shape[1]))


@pytest.mark.parametrize(("hertz", "gain"), [(0.5, 0), (4, 0.5), (15, 1), (50, 0.5), (200, 0)])
def test_a_tone_gets_butterworths_gain_and_no_delay(hertz, gain):
    tone = np.sin(2 * np.pi * hertz * np.arange(200_000) / 1000 + 1)
    recording = Recording(np.c_[tone + 7, np.full(200_000, 0.1)], band=Band(4, 50, 1000))
    out = filtered(recording, np.array([7, 0.1]))
    assert_allclose(out[2000:-2000, 0], 7 + gain * tone[2000:-2000], atol=2e-3)
    assert_array_equal(out[:, 1], 0.1)


def test_a_long_recording_is_filtered_as_if_in_one_piece(mixture, monkeypatch):
    data = np.tile(mixture.data, (8, 1)).cumsum(axis=0)
    whole = high_passed(data)
    monkeypatch.setattr(filtering, "SPAN_ROWS", 1000)
    assert_allclose(high_passed(data)[1000:-1000], whole[1000:-1000], atol=1e-5)


@pytest.mark.parametrize("kind", ["break", "gap", "one missing cell", "masked span"])
def test_nothing_on_one_side_of_a_break_reaches_the_other(mixture, generator, kind):
    data, known, later = mixture.data.copy(), {}, np.arange(5000) >= 2000
    if kind == "break":
        known["breaks"] = np.array([2000])
    elif kind == "masked span":
        known["mask"] = np.arange(5000) // 100 != 20
    else:
        data[2000 : 2100 if kind == "gap" else 2001, 3] = np.nan
    other = np.where(later[:, None], 2 * data + generator.normal(0, 1e4, 8), data)
    one, other = high_passed(data, **known), high_passed(other, **known)
    assert_array_equal(one[:2000], other[:2000])
    assert_allclose(other[2100:], 2 * one[2100:], atol=1e-8)
    assert_array_equal(np.isnan(one), np.isnan(data))


def test_a_glitch_and_scattered_holes_do_not_ring(mixture):
    smooth = np.sin(np.arange(5000)[:, None] * np.linspace(0.2, 0.3, 8)) + mixture.data / 100
    spoilt = smooth.copy()
    spoilt[1234, 2], spoilt[3000:4000:20, 5] = 1e5, np.nan
    fine = np.isfinite(spoilt).all(axis=1) & (np.arange(5000) != 1234)
    assert_allclose(high_passed(spoilt)[fine], high_passed(smooth)[fine], atol=0.05)


@pytest.mark.parametrize("kind", ["disk", "dask", "torch", "float32"])
def test_every_kind_of_array_is_filtered_and_cleaned_alike(eeg, generator, tmp_path, kind):
    data = sum(eeg()) + generator.normal(0, 300, (4, 8)).repeat(3200, axis=0)
    settings = {"rate": 128, "breaks": [3200, 6400, 9600]}
    truth = simbec.extract(data, 1, **settings)
    np.save(tmp_path / "data.npy", data)
    held = {
        "disk": np.load(tmp_path / "data.npy", mmap_mode="r"),
        "dask": dask.array.from_array(data, chunks=(3000, 8)),
        "torch": torch.from_numpy(data),
        "float32": np.float32(data),
    }[kind]
    result = simbec.extract(held, 1, max_memory=4e5 if kind == "disk" else None, **settings)
    assert result.highpass == 1
    assert isinstance(result.sources, np.ndarray if kind == "disk" else type(held))
    assert np.corrcoef(np.asarray(result.sources)[:, 0], truth.sources[:, 0])[0, 1] > 0.999
    assert_allclose(np.asarray(truth.remove(held, 0)), truth.remove(data, 0), atol=1e-2)
