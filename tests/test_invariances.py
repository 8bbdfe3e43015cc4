"""The same sources come back, in the same order and sign, however the channels are written."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import simbec


def assert_same_sources(first, second):
    agreement = (first.sources * second.sources).mean(axis=0)
    assert agreement.min() > 0.9999


def read_only(data):
    data = data.copy()
    data.flags.writeable = False
    return data


CHANGES = {
    "permuted": lambda data: data[:, [3, 1, 7, 0, 2, 6, 5, 4]],
    "remixed": lambda data: data @ np.random.default_rng(0).normal(size=(8, 8)),
    "tiny": lambda data: data * 1e-13,
    "beyond float32": lambda data: data * 1e60,
    "mixed units": lambda data: data * np.geomspace(-1e-15, -1e6, 8),
    "offset": lambda data: data + 1e8,
    "float32": lambda data: data.astype(np.float32),
    "int16": lambda data: (data * 32000 / abs(data).max()).round().astype(np.int16),
    "unsigned": lambda data: (1e5 * (data + 100)).astype(np.uint32),
    "big-endian": lambda data: data.astype(">f8"),
    "column-major": np.asfortranarray,
    "strided": lambda data: np.repeat(data, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "DataFrame": pd.DataFrame,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("contrast", ["negentropy", "logcosh"])
def test_sources_ignore_how_the_data_are_held(mixture, change, contrast):
    changed = CHANGES[change](mixture.data)
    before = np.array(changed)
    result = simbec.extract(changed, 3, contrast=contrast)
    assert_same_sources(result, simbec.extract(mixture.data, 3, contrast=contrast))
    assert_array_equal(changed, before)


@pytest.mark.parametrize("seed", range(3))
def test_order_and_sign_ignore_the_seed(seed):
    data = simbec.datasets.mixture(["binary", "sine", "exponential", "laplace"], 30, 30_000).data
    assert_same_sources(simbec.extract(data, 4), simbec.extract(data, 4, random_state=seed + 1))


def test_the_default_run_repeats_exactly(mixture):
    first, second = (simbec.extract(mixture.data, 1) for _ in range(2))
    assert_array_equal(first.filters, second.filters)


def test_sources_are_white_sorted_and_skewed_upwards():
    data = -simbec.datasets.mixture(["exponential", "lopsided", "uniform"], 12).data
    result = simbec.extract(data, 3, refine=False)
    assert_allclose(np.cov(result.sources.T, bias=True), np.eye(3), atol=1e-9)
    assert (np.diff(result.index) < 0).all()
    assert (stats.skew(result.sources[:, :2]) > 0.5).all()
