import numpy as np
import pytest

import simbec


@pytest.fixture
def f1():
    """Against the true pulses within some samples, after the best shift of up to `reach`."""

    def measure(found, truth, tolerance, reach=0):
        lags = np.subtract.outer(found, truth).ravel()
        hits = max(np.sum(abs(lags - shift) <= tolerance) for shift in range(-reach, reach + 1))
        return 2 * hits / (len(found) + len(truth))

    return measure


@pytest.fixture(scope="session")
def abdomen():
    return simbec.datasets.abdomen(30, random_state=3)


@pytest.fixture(scope="session")
def hearts(abdomen):
    return simbec.extract_pulses(abdomen.data, abdomen.rate, "fetal-ecg")
