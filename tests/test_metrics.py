import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simbec.metrics import amari_index, interference_ratio, match


def test_match_undoes_order_sign_and_scale(generator):
    true = generator.normal(size=(100, 4))
    found = match(true, 7 + true[:, [2, 0, 3]] * [5, -0.1, 1])
    assert_array_equal(
        [found.true, found.estimated, found.sign], [[0, 2, 3], [1, 0, 2], [-1, 1, 1]]
    )
    assert_allclose(found.correlation, 1)


def test_interference_is_the_power_of_the_leak(generator, whitened):
    true = whitened(generator.normal(size=(100, 3)))
    assert_allclose(interference_ratio(true, true @ [1, 0.1, 0.2]), 0.05)


@pytest.mark.parametrize(
    ("gains", "index"),
    [([[0, -3], [2, 0]], 0), ([[1, 1], [1, -1]], 1), ([[1, 0.2], [0, 1]], 0.1), ([[1, 0.5]], 0.5)],
)
def test_amari_index_by_hand(gains, index):
    assert amari_index(gains, np.eye(2)) == pytest.approx(index)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="same samples"):
        match(np.eye(3), np.eye(4))
    with pytest.raises(ValueError, match="constant"):
        match(np.eye(3), np.ones(3))
    with pytest.raises(ValueError, match="expected"):
        amari_index(np.eye(3), np.eye(2))
