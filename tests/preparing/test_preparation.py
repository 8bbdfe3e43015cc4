import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec


def test_a_mask_fits_on_its_samples_and_applies_to_all(mixture):
    mask = np.arange(5000) >= 1000
    data = np.where(mask[:, None], mixture.data, 1e6)
    result = simbec.extract(data, 3, mask=mask)
    assert_allclose(result.sources[mask], simbec.extract(data[mask], 3).sources, atol=1e-3)
    assert result.n_samples == 4000
    assert len(result.sources) == 5000


@pytest.mark.parametrize("held_as", [np.asarray, np.ma.masked_invalid])
def test_gaps_are_left_out_and_cost_no_other_cell(mixture, held_as):
    data, gaps = mixture.data.copy(), [0, 77, 4999]
    data[gaps, [1, 2, 7]] = np.nan
    result = simbec.extract(held_as(data), 3)
    assert "3 of 5,000 samples with a missing value" in result.notes[0]
    assert_array_equal(np.flatnonzero(np.isnan(result.sources).any(axis=1)), gaps)
    assert_array_equal(result.remove(data, 0)[gaps], data[gaps])


def test_an_empty_channel_is_named(mixture):
    mixture.data[:, 4] = np.nan
    with pytest.raises(ValueError, match="channel 4 looks empty"):
        simbec.extract(mixture.data, 3)


def test_an_infinity_is_placed(mixture):
    mixture.data[12, 4] = -np.inf
    with pytest.raises(ValueError, match="infinite at sample 12, channel 4"):
        simbec.extract(mixture.data, 3)
