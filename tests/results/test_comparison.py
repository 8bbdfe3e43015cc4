import numpy as np
import pytest
from numpy.testing import assert_array_equal

import simbec


def test_sources_are_paired_across_recordings_by_shared_channels():
    planted = simbec.datasets.mixture(["uniform"] * 4, 10)
    names = list("abcdefghij")
    first = simbec.extract(planted.data[:10_000], 4, channel_names=names)
    second = simbec.extract(planted.data[10_000:, ::-1], 3, channel_names=["x", *names[-2::-1]])
    pairs = simbec.match_sources(first, second)
    ones, others = first.transform(planted.data), second.transform(planted.data[:, ::-1])
    assert (pairs.sign * (ones[:, pairs.first] * others[:, pairs.second]).mean(axis=0) > 0.99).all()
    assert len(pairs.similarity) == 3
    assert pairs.similarity.min() > 0.99


def test_with_data_they_are_paired_by_correlation(mixture):
    everything, skewed = (
        simbec.extract(mixture.data),
        simbec.extract(mixture.data, 1, contrast="skewness"),
    )
    mixture.data[5, 0] = np.nan
    assert_array_equal(simbec.match_sources(everything, skewed, mixture.data).first, [1])
    with pytest.raises(ValueError, match="no names"):
        simbec.match_sources(everything, simbec.extract(mixture.data[:, :5], 1))
