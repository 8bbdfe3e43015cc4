import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import simbec

FAMILIES = ["binary", "exponential", "laplace"]


def drifting(generator, turn):
    """Blocks of sources, and of a mixture whose directions and gains change steadily."""
    sources = simbec.datasets.mixture(FAMILIES, 3, 100_000).sources
    sources = np.c_[sources, generator.normal(size=(100_000, 3))]
    mixing, square = generator.normal(size=(6, 6)), generator.normal(size=(6, 6))
    drift = square - square.T + np.eye(6)
    drift *= turn / np.linalg.norm(drift, 2)
    for share, block in zip(np.linspace(0, 1, 500), np.split(sources, 500), strict=True):
        yield block[:, :3], (block + share) @ expm(share * drift) @ mixing


def follow(stream, online):
    """Each source's correlation with each output over the last tenth, before learning from it."""
    true, found = [], []
    for number, (sources, block) in enumerate(stream):
        if number == 20:
            order = simbec.metrics.match(sources, online.result.transform(block))
        if number >= 450:
            true.append(sources)
            found.append(online.result.transform(block)[:, order.estimated] * order.sign)
        online.update(block)
    return np.corrcoef(np.vstack(true).T, np.vstack(found).T).diagonal(3)


@pytest.mark.parametrize("contrast", ["negentropy", "logcosh", "kurtosis"])
def test_it_tracks_a_drift_and_keeps_order_and_sign(contrast, generator):
    online = simbec.Online(3, contrast=contrast, memory=3000)
    assert follow(drifting(generator, 2), online).min() > 0.98


def test_without_forgetting_it_falls_behind(generator):
    assert follow(drifting(generator, 2), simbec.Online(3, memory=math.inf)).min() < 0.9


def test_a_fixed_step_tracks_too(generator):
    online = simbec.Online(3, contrast="logcosh", memory=3000, step=0.7)
    assert follow(drifting(generator, 2), online).min() > 0.98


def test_on_a_steady_mixture_it_nears_the_batch_fit():
    planted = simbec.datasets.mixture(FAMILIES, 6, 100_000)
    online = simbec.Online(3, memory=math.inf)
    online.update(planted.data)
    result = online.result
    assert_allclose(result.mean, planted.data.mean(axis=0), atol=1e-12)
    assert_allclose(result.deviation, planted.data.std(axis=0))
    assert (
        simbec.metrics.match(planted.sources, result.transform(planted.data)).correlation.min()
        > 0.9998
    )


UPSETS = {
    "a silent start": lambda X, row, generator: X * (row > 3000),
    "a faint start": lambda X, row, generator: X * np.where(row > 1100, 1, 1e-3),
    "a fall in gain": lambda X, row, generator: X * np.where(row < 21_000, 1, 1e-3),
    "a rise in gain": lambda X, row, generator: X * np.where(row < 21_000, 1, 1e3),
    "railed samples": lambda X, row, generator: np.where(abs(row - 21_000) < 70, 1e5, X),
    "a pause": lambda X, row, generator: X * ((row < 6000) | (row > 21_000)),
    "a new mixing": lambda X, row, generator: np.where(
        row < 21_000, X, X @ generator.normal(size=(X.shape[1],) * 2)
    ),
}


@pytest.mark.parametrize("n_channels", [8, 32])
@pytest.mark.parametrize("upset", UPSETS)
def test_it_recovers_within_a_few_memories(upset, n_channels, generator):
    planted = simbec.datasets.mixture(["spikes", "uniform", "exponential"], n_channels, 47_000)
    X = UPSETS[upset](planted.data, np.arange(47_000)[:, None], generator)
    online = simbec.Online(3, memory=5000)
    for block in np.array_split(X, 19):
        online.update(block)
    found = simbec.metrics.match(planted.sources[-5000:], online.result.transform(X[-5000:]))
    assert found.correlation.min() > 0.98
    if upset in ("a fall in gain", "railed samples"):
        assert "fitted afresh" in str(online.result.notes)


def test_a_spare_output_is_no_upset():
    online = simbec.Online(4, memory=3000)
    online.update(simbec.datasets.mixture(FAMILIES, 8, 60_000).data)
    assert "afresh" not in str(online.result.notes)


def test_cuts_and_gaps_make_no_difference(mixture):
    whole, pieces = simbec.Online(2, memory=2500), simbec.Online(2, memory=2500)
    whole.update(mixture.data)
    for block in np.split(mixture.data, [100, 101, 102, 2600, 2601, 4000]):
        pieces.update(np.vstack([block, np.full(8, np.nan)]))
    assert_allclose(pieces.result.filters, whole.result.filters, rtol=1e-12)


def test_order_and_sign_hold_from_an_early_look():
    planted = simbec.datasets.mixture(["uniform"] * 4, n_samples=4000)
    online = simbec.Online(4)
    online.update(planted.data[:300])
    early = online.result.transform(planted.data)
    online.update(planted.data[300:])
    assert (early * online.result.transform(planted.data)).mean(axis=0).min() > 0.95


def test_a_refused_block_changes_nothing(mixture):
    online = simbec.Online(2)
    with pytest.raises(ValueError, match="no result until"):
        _ = online.result
    online.update(mixture.data)
    before = online.result.filters
    for block, cause in (mixture.data[:, :7], "expected"), (mixture.data + np.inf, "infinity"):
        with pytest.raises(ValueError, match=cause):
            online.update(block)
    assert_allclose(online.result.filters, before, rtol=0)
