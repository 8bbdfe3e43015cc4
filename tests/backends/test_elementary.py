import numpy as np
from numpy.testing import assert_allclose

from simbec.backends.cpu import elementary


def test_tanh_is_right_to_float32_rounding():
    points = np.float32([*np.linspace(-12, 12, 2001), 1e-20, 1e20])
    assert_allclose([elementary.tanh(y) for y in points], np.tanh(points, dtype=float), rtol=5e-7)


def test_log_is_right_to_float32_rounding():
    points = np.float32([*np.geomspace(1, 1e30, 1001), *np.linspace(1, 2, 1001)])
    truth = np.log(points, dtype=float)
    assert_allclose([elementary.log(x) for x in points], truth, rtol=3e-7, atol=1e-7)
