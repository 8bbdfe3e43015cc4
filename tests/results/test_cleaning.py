"""Cleaning does no harm, and Python refuses what the command does."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import simbec


@pytest.mark.parametrize("size", [100, 1e4, 1e9])
@pytest.mark.parametrize("rows", [slice(50, 51), slice(700, 730)], ids=["sample", "pop"])
@pytest.mark.parametrize("channel", range(4))
def test_a_glitch_in_a_later_recording_stays_in_its_channel(mixture, channel, rows, size):
    result, later = simbec.extract(mixture.data), mixture.data.copy()
    later[rows, channel] += size
    cleaned, truth = result.remove(later, [0, 1]), result.remove(mixture.data, [0, 1])
    assert (abs(np.delete(cleaned[rows], channel, axis=1)) < 6 * mixture.data.std()).all()
    assert_array_equal(np.delete(cleaned, rows, axis=0), np.delete(truth, rows, axis=0))
    assert_allclose(cleaned + result.keep(later, [0, 1]), later, atol=1e-6)


def test_a_glitch_is_seen_on_top_of_a_drift(eeg):
    data = sum(eeg()) + np.outer(np.linspace(-2000, 2000, 12_800), [1, -1, 0, 2, 0, 1, 1, -2])
    data[5000, 0] += 1500
    assert_array_equal(simbec.extract(data, 1, rate=128).remove(data, 0)[5000], data[5000])


def test_the_loudest_samples_of_real_voices_are_cleaned(recordings):
    paths = sorted(recordings.glob("speech/*.ogg"))
    voices = np.column_stack([soundfile.read(path)[0][:200_000] for path in paths])
    data = voices @ [[1, 0.7, -0.4], [-0.5, 1, 0.6], [0.3, -0.5, 1]]
    result = simbec.extract(data, 3)
    for number in range(3):
        part = np.outer(result.sources[:, number], result.patterns[:, number])
        assert_allclose(result.remove(data, number), data - part, atol=1e-9)


def test_keeping_blanks_no_cell(mixture):
    mixture.data[100:600, 0] = np.nan
    kept = simbec.extract(mixture.data).keep(mixture.data, [0])
    assert_array_equal(np.isnan(kept), np.isnan(mixture.data))


def test_each_run_keeps_its_offsets(eeg, generator):
    background, blink = eeg()
    wanted = background + generator.normal(0, 500, (4, 8)).repeat(3200, axis=0)
    result = simbec.extract(wanted + blink, rate=128, breaks=[3200, 6400, 9600])
    assert result.n_sources == 1
    error = result.remove(wanted + blink, 0) - wanted
    assert np.sqrt((error**2).mean()) < 0.25 * blink.std()


def test_a_source_that_is_no_match_is_not_removed_unless_forced(mixture, generator):
    with pytest.warns(simbec.NoMatchWarning):
        result = simbec.extract(mixture.data, reference=generator.normal(size=5000))
    for method in result.remove, result.keep:
        with pytest.raises(ValueError, match=r"No source is like.*force=True"):
            method(mixture.data, [0])
    part = result.sources @ result.patterns.T
    assert_allclose(result.remove(mixture.data, 0, force=True), mixture.data - part, atol=1e-9)


@pytest.mark.parametrize("gains", [[1], [1, -2]], ids=["one channel", "a copy of it"])
def test_one_dimension_is_neither_good_nor_cleaned_flat(generator, gains):
    data = np.outer(generator.laplace(size=3000), gains)
    result = simbec.extract(data)
    assert result.quality.verdict == ("one channel",)
    with pytest.raises(ValueError, match="flat line"):
        result.remove(data, 0)
    assert result.remove(data, 0, force=True).std(axis=0).max() < 1e-9


@pytest.mark.parametrize("factor", [1e-6, 0.01, 100, 1000])
def test_a_slip_of_units_is_refused(mixture, factor):
    result = simbec.extract(mixture.data)
    for call in result.transform, lambda X: result.remove(X, 0):
        with pytest.raises(ValueError, match="units must differ"):
            call(factor * mixture.data)
    assert result.transform(factor * mixture.data, force=True).std() == pytest.approx(factor, 0.01)


def test_a_louder_sitting_and_a_quiet_passage_are_no_slip(mixture):
    result = simbec.extract(mixture.data)
    assert result.transform(8 * mixture.data).std() == pytest.approx(8, 0.01)
    assert result.transform(mixture.data[:400] / 1000).std() < 0.01


@pytest.mark.parametrize("order", ["abcdt", "tabcd", "datbc"])
def test_a_frames_other_columns_keep_their_places_and_types(order):
    values = simbec.datasets.mixture(["spikes", "sine"], 4, 3000).data
    fitted = pd.DataFrame(values, np.arange(3000) // 2, [*"abcd"])
    frame = fitted.assign(t=pd.Categorical(["rest", "task"] * 1500))[[*order]]
    frame.attrs["subject"], frame.columns.name, before = 7, "lead", frame.copy()
    result = simbec.extract(fitted, 1)
    cleaned, expected = result.remove(frame, 0), frame.copy()
    expected[[*"abcd"]] = result.remove(values, 0)
    pd.testing.assert_frame_equal(cleaned, expected)
    assert cleaned.attrs == {"subject": 7}
    cleaned.iloc[0] = cleaned.iloc[1]
    pd.testing.assert_frame_equal(frame, before, check_names=False)
