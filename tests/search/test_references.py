import warnings

import numpy as np
import pandas as pd
import pytest

import simbec


@pytest.fixture
def planted():
    """The first source is weaker than twelve others."""
    families = ["student", *["binary", "spikes", "exponential", "sine"] * 3]
    return simbec.datasets.mixture(families, 30, 30_000)


def agreement(planted, result, wanted):
    return (result.sources * planted.sources[:, wanted]).mean(axis=0)


@pytest.mark.parametrize("noise", [0, 3, 10])
def test_a_signal_picks_a_weak_source_and_sets_its_sign(planted, generator, noise):
    lead = 5 - planted.sources[:, 0] + generator.normal(0, noise, 30_000)
    lead[:50] = np.nan
    result = simbec.extract(planted.data, reference=lead)
    assert agreement(planted, result, [0]) < -0.99
    assert result.closeness == pytest.approx((1 + noise**2) ** -0.5, abs=0.02)


def test_the_nearest_source_wins_over_a_stronger_one_beside_it(planted):
    lead = planted.sources[:, :3] @ [0.7, 0.6, 0.4]
    assert agreement(planted, simbec.extract(planted.data, reference=lead), [0]) > 0.99


@pytest.mark.parametrize("error", [0, 0.3])
def test_a_rough_pattern_picks_its_source(planted, generator, error):
    pattern = planted.patterns[:, 0] + generator.normal(0, error, 30)
    assert agreement(planted, simbec.extract(planted.data, reference=pattern), [0]) > 0.99


def test_several_references_keep_their_order_under_a_mask(planted):
    train = planted.sources[:, 3] > 3
    references = [planted.sources[:, 0], planted.patterns[:, 1], train]
    result = simbec.extract(planted.data, reference=references, mask=np.arange(30_000) % 3 > 0)
    assert agreement(planted, result, [0, 1, 3]).min() > 0.98
    columns = simbec.extract(planted.data, reference=planted.patterns[:, [4, 2]])
    assert agreement(planted, columns, [4, 2]).min() > 0.99


def test_a_channel_can_be_named(mixture):
    frame = pd.DataFrame(mixture.data, columns=list("abcdefgh")).assign(h=mixture.sources[:, 1])
    assert agreement(mixture, simbec.extract(frame, reference="h"), [1]) > 0.99


@pytest.mark.parametrize("kind", ["unrelated", "gaussian part", "pattern"])
def test_it_says_when_no_source_matches(planted, generator, kind):
    fitted = planted.sources @ np.linalg.lstsq(planted.sources, planted.data[:, 0])[0]
    reference = {
        "unrelated": generator.laplace(size=30_000),
        "gaussian part": planted.data[:, 0] - fitted,
        "pattern": generator.normal(size=30),
    }[kind]
    with pytest.warns(simbec.NoMatchWarning):
        result = simbec.extract(planted.data, reference=reference)
    assert result.quality.verdict == ("no match",)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_references_share_a_source_in_any_order(planted, generator, order):
    noise = generator.normal(size=(3, 30_000))
    first, second = planted.sources[:, [0, 3]].T
    leads = [first + noise[0], 0.3 * second - first + noise[1], second + noise[2]]
    result = simbec.extract(planted.data, reference=[leads[number] for number in order])
    wanted = [[0, 0, 3][number] for number in order]
    assert result.n_sources == 2
    likeness = (result.sources[:, result.nearest] * planted.sources[:, wanted]).mean(axis=0)
    assert abs(likeness).min() > 0.99


def test_there_may_be_more_references_than_channels(generator):
    planted = simbec.datasets.mixture(["laplace", "uniform"])
    leads = [planted.sources[:, n % 2] + generator.normal(size=20_000) for n in range(5)]
    assert list(simbec.extract(planted.data, reference=leads).nearest) == [0, 1, 0, 1, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_source_is_preferred_to_noise_that_is_closer_to_the_lead(seed):
    planted = simbec.datasets.mixture(["laplace", "uniform"], 12, 8000, random_state=seed)
    noise = planted.data @ np.random.default_rng(seed).normal(size=12)
    noise -= planted.sources @ np.linalg.lstsq(planted.sources, noise)[0]
    with warnings.catch_warnings(action="ignore", category=simbec.NoMatchWarning):
        result = simbec.extract(
            planted.data, reference=0.35 * planted.sources[:, 0] + noise / noise.std()
        )
    assert agreement(planted, result, [0]) > 0.99


def test_a_source_of_one_long_event_matches_its_lead(generator):
    sources = np.c_[generator.laplace(size=(8000, 4)), generator.normal(size=(8000, 8))]
    sources[:, 0] *= 0.05
    sources[4100:4160, 0] += 3 * np.hanning(60)
    lead = sources[:, 0] + generator.normal(0, 0.05, 8000)
    result = simbec.extract(sources @ generator.normal(size=(12, 12)), reference=lead)
    assert (result.closeness > 0.9, result.quality.unmatched[0]) == (True, False)


def test_a_lead_works_on_a_few_samples_with_many_breaks(generator):
    sources = np.c_[generator.choice([-1.0, 1], 40), generator.normal(size=40)]
    for first in range(1, 8):
        with warnings.catch_warnings(action="ignore", category=simbec.NoMatchWarning):
            result = simbec.extract(sources, reference=sources[:, 0], breaks=range(first, 40, 3))
        assert result.closeness[0] > 0.95
