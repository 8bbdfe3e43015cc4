import numpy as np
import pytest
from numpy.testing import assert_allclose

import simbec


@pytest.fixture
def voices(generator):
    """Three sources that swell and fade by themselves."""
    return np.exp(generator.normal(0, 0.7, (100, 3))).repeat(200, axis=0) * generator.laplace(
        size=(20_000, 3)
    )


@pytest.mark.parametrize("n_channels", [3, 7])
@pytest.mark.parametrize(("length", "noise"), [(5000, 1e-3), (60_000, 1e-3), (60_000, 0.03)])
def test_shared_silence_is_as_good_as_masked(n_channels, length, noise, voices, generator, true_db):
    sources = np.vstack([voices[:12_000], np.zeros((length, 3)), voices[12_000:]])
    data = sources @ (np.eye(3, n_channels) + generator.uniform(0, 0.5, (3, n_channels))) + 7
    data += generator.normal(0, noise, data.shape)
    result, masked = simbec.extract(data), simbec.extract(data, mask=sources.any(axis=1))
    assert_allclose(result.left_out.silence[[0, -1]], [12_000, 12_000 + length], atol=32)
    assert "in which all the sources are silent" in result.notes[0]
    assert true_db(sources, result.sources).mean() > true_db(sources, masked.sources).mean() - 2
    for quality in result.quality, simbec.assess(data, result):
        assert quality.verdict == ("good",) * 3
        assert_allclose(np.sort(quality.sampling), np.sort(masked.quality.sampling), rtol=0.6)
    assert not len(simbec.extract(data, time_structure=False).left_out.silence)


def test_zeros_at_the_end_do_not_move_the_quality(mixture):
    padded = simbec.extract(np.vstack([mixture.data, np.zeros((2000, 8))]))
    assert_allclose(
        padded.quality.sinr_db.clip(max=50),
        simbec.extract(mixture.data).quality.sinr_db.clip(max=50),
        atol=2,
    )


def test_sources_that_are_silent_by_themselves_keep_their_silences(generator, true_db):
    bursts = (generator.random((60, 2)) < 0.3).repeat(1000, axis=0) * generator.normal(
        size=(60_000, 2)
    )
    data = np.c_[bursts, generator.normal(size=(60_000, 3))] @ generator.normal(size=(5, 5))
    result = simbec.extract(data)
    assert not len(result.left_out.silence)
    assert true_db(bursts, result.sources).min() > 45


def test_sources_are_not_silence_beside_a_loud_passage(voices, generator):
    data = voices @ generator.normal(size=(3, 3))
    data[5000:7000] += generator.normal(0, 300, (2000, 3))
    assert not len(simbec.extract(data).left_out.silence)
