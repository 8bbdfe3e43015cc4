import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec

NAMES = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "O1", "O2"]


@pytest.fixture
def result(mixture):
    return simbec.extract(mixture.data, 3, channel_names=NAMES)


def test_sources_follow_from_the_filters(mixture, result):
    assert_allclose(result.sources, (mixture.data - result.mean) @ result.filters.T, atol=1e-10)
    assert_allclose(result.transform(mixture.data[:1]), result.sources[:1], atol=1e-10)


def test_patterns_are_the_regression_on_the_sources(mixture, result):
    truth = np.linalg.lstsq(result.sources, mixture.data - result.mean)[0].T
    assert_allclose(result.patterns, truth, atol=1e-9)


def test_remove_takes_out_the_true_source(mixture, result):
    artefact = np.outer(mixture.sources[:, 0], mixture.patterns[:, 0])
    error = result.remove(mixture.data, [0]) - (mixture.data - artefact)
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(artefact)


@pytest.mark.parametrize("which", [1, [0, 2], [1, 1], range(3), np.int8(2), []], ids=str)
def test_keep_and_remove_add_up(mixture, result, which):
    data = mixture.data + 5
    assert_allclose(result.keep(data, which) + result.remove(data, which), data, atol=1e-12)


def test_removing_nothing_or_twice_changes_nothing(mixture, result):
    assert_array_equal(result.remove(mixture.data, []), mixture.data)
    assert_array_equal(result.remove(mixture.data, [1, 1]), result.remove(mixture.data, 1))


@pytest.mark.parametrize("which", [3, -1, [0.5], "0", [True, False, True]], ids=str)
def test_a_bad_source_number_is_refused(mixture, result, which):
    with pytest.raises((TypeError, ValueError), match="source"):
        result.remove(mixture.data, which)


def test_named_channels_are_matched_by_name(mixture, result):
    frame = pd.DataFrame(mixture.data, columns=NAMES)[NAMES[::-1]].assign(note="kept")
    assert_allclose(result.transform(frame), result.sources, atol=1e-10)
    cleaned = result.remove(frame, 0)
    assert list(cleaned) == list(frame)
    assert_allclose(cleaned[NAMES], result.remove(mixture.data, 0), atol=1e-10)
    with pytest.raises(ValueError, match=r"lacks.*'C3'"):
        result.transform(frame.drop(columns="C3"))
    with pytest.raises(ValueError, match=r"expected \(samples, 8\)"):
        result.transform(mixture.data[:, :7])


def test_float32_stays_float32(mixture):
    data = mixture.data.astype(np.float32)
    result = simbec.extract(data, 2)
    assert result.sources.dtype == result.remove(data, 0).dtype == np.float32
    assert result.filters.dtype == np.float64


def test_it_cannot_be_changed(result):
    with pytest.raises(AttributeError):
        result.rank = 2
    with pytest.raises(ValueError, match="read-only"):
        result.filters[0] = 0


def test_names_stay_text_in_both_tables(mixture):
    result = simbec.extract(mixture.data, 3, channel_names=[f"<b>\x1b[2J{n}" for n in range(8)])
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert r"<b>\x1b[2J" in repr(result)


def test_a_report_of_another_recording_has_that_recordings_quality(mixture, generator, tmp_path):
    result = simbec.extract(mixture.data)
    result.report(tmp_path / "own.html", mixture.data)
    result.report(tmp_path / "other.html", generator.normal(0, 2, (5000, 8)))
    own, other = ((tmp_path / name).read_text("utf-8") for name in ("own.html", "other.html"))
    assert own.count('data-verdict="good">') == other.count('data-verdict="not significant">') == 3
    assert f"{result.quality.sinr_db[1]:.1f} dB" in own


class Doubled(simbec.contrasts.LogCosh):
    def evaluate(self, samples, filters, paired=False):
        return super().evaluate(samples, filters, paired).scaled(np.full(len(filters), 2.0))


def test_a_subclass_of_a_contrast_never_becomes_its_parent(mixture, tmp_path):
    own, parent = (
        simbec.extract(mixture.data, 1, contrast=each) for each in (Doubled(), "logcosh")
    )
    assert_allclose(own.next(mixture.data, 1).index, 2 * parent.next(mixture.data, 1).index, 1e-3)
    own.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="only the name of the contrast Doubled"):
        simbec.load(tmp_path / "model.npz").next(mixture.data, 1)


def test_the_next_group_keeps_the_place_the_seed_and_the_filter(mixture):
    settings = {"max_memory": 1e5, "device": "cpu", "random_state": 4, "rate": 100, "lowpass": 45}
    result = simbec.extract(mixture.data, 1, **settings).next(mixture.data, 1)
    assert (result.lowpass, result.rate, result.settings["random_state"]) == (45, 100, 4)
    assert result._placement[:2] == ("cpu", 1e5)
