import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simbec.inputs.recording import Recording
from simbec.preparing.filtering import filtered


@pytest.mark.parametrize(("hertz", "gain"), [(0.5, 0), (4, 0.5), (15, 1), (50, 0.5), (200, 0)])
def test_a_tone_gets_butterworths_gain_and_no_delay(hertz, gain):
    tone = np.sin(2 * np.pi * hertz * np.arange(20_000) / 1000 + 1)
    out = filtered(Recording(np.c_[tone + 7, np.full(20_000, 0.1)]), 1000, 4, 50, None).data
    assert_allclose(out[2000:-2000, 0], 7 + gain * tone[2000:-2000], atol=2e-3)
    assert_array_equal(out[:, 1], 0.1)


def test_a_masked_span_does_not_ring_into_the_rest(mixture):
    mask, spoilt = np.arange(5000) // 100 != 20, mixture.data.copy()
    spoilt[~mask] += 1e4
    clean, bridged = (
        filtered(Recording(each, mask=mask), 100, 1, None, None).data
        for each in (mixture.data, spoilt)
    )
    assert_allclose(bridged[mask], clean[mask], atol=1e-8)


def test_epochs_are_filtered_one_by_one(mixture, generator):
    steps = generator.normal(0, 3, (10, 8)).repeat(500, axis=0)
    one, other = (
        filtered(Recording(mixture.data + each), 100, 1, None, 500).data for each in (0, steps)
    )
    assert_allclose(other - steps.mean(axis=0), one, atol=1e-8)
