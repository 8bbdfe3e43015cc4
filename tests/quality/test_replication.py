import numpy as np
import pytest

import simbec


@pytest.mark.parametrize("settings", [{}, {"contrast": "logcosh", "refine": False}], ids=str)
def test_agreement_foretells_a_fit_on_new_samples(settings):
    planted = simbec.datasets.mixture(["laplace", "student", "uniform"] * 2, 16, 12_000)
    first, second = np.split(planted.data, 2)
    result = simbec.extract(first, 6, **settings)
    again = simbec.match_sources(result, simbec.extract(second, 6, **settings), planted.data)
    # Two fits differ from each other twice as much as one does from the truth.
    foretold = 2 * (1 - result.replicate(first).agreement)
    assert 0.5 < np.median((1 - again.similarity) / foretold) < 2


def test_noise_and_a_lone_event_do_not_replicate(generator):
    sources = generator.normal(size=(6000, 12))
    sources[:, 0] = generator.laplace(size=6000)
    sources[3000:3020, 1] += 30
    data = sources @ generator.normal(size=(12, 12))
    result = simbec.extract(data, 4)
    steady, event = simbec.metrics.match(sources[:, :2], result.sources).estimated
    lowest = result.replicate(data).lowest
    assert lowest[steady] > 0.99
    assert np.delete(lowest, steady).max() < 0.95
    assert lowest[event] < 0.95
