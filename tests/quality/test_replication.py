import numpy as np
import pytest
from numpy.testing import assert_array_equal

import simbec
from simbec.quality.replication import halves


@pytest.mark.parametrize("settings", [{}, {"contrast": "logcosh", "refine": False}], ids=str)
def test_agreement_foretells_a_fit_on_new_samples(settings):
    planted = simbec.datasets.mixture(["laplace", "student", "uniform"] * 2, 16, 12_000)
    first, second = np.split(planted.data, 2)
    result = simbec.extract(first, 6, **settings)
    again = simbec.match_sources(result, simbec.extract(second, 6, **settings), planted.data)
    found = 1 - again.similarity
    assert 0.5 < np.median(found / (1 - result.quality.agreement)) < 2
    # Halves have twice the error of the whole.
    assert 1 / 3 < np.median(2 * found / (1 - result.replicate(first).agreement)) < 2


def test_outputs_of_noise_do_not_pass_for_replicated(generator):
    lowest, foretold = [], []
    for _ in range(5):
        sources = np.c_[generator.laplace(size=(4000, 3)), generator.normal(size=(4000, 3))]
        result = simbec.extract(data := sources @ generator.normal(size=(6, 6)), "all")
        lowest.append(result.replicate(data).lowest)
        foretold.append(result.quality.agreement)
    assert np.max(lowest, axis=0)[3:].max() < 0.95 < np.min(lowest, axis=0)[:3].min()
    assert np.median(foretold, axis=0)[3:].max() < 0.95 < np.min(foretold, axis=0)[:3].min()


def test_the_halves_share_out_the_usable_samples(generator):
    usable = generator.random(1000) < 0.8
    masks = halves(usable, np.array([300]), generator)
    for _ in range(3):
        first, second = next(masks), next(masks)
        assert_array_equal(first.astype(int) + second, usable)
        assert first.sum() == pytest.approx(second.sum(), rel=0.3)


def test_halves_that_are_too_short_are_refused(generator):
    data = generator.laplace(size=(30, 8))
    with pytest.raises(ValueError, match="Half of 30 samples is too few"):
        simbec.extract(data, 1, refine=False).replicate(data)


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


def test_a_source_that_changes_places_with_its_equals_still_replicates():
    data = simbec.datasets.mixture(["uniform"] * 4, 8).data
    assert simbec.extract(data, 2).replicate(data).lowest.min() > 0.99
