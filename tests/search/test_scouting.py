"""The search of wide data with many strong sources."""

import numpy as np
import pytest

import simbec
from simbec.datasets import mixture
from simbec.metrics import match
from simbec.search import maximising


@pytest.fixture
def scouted(monkeypatch):
    """What each call of the scout gave."""
    results, scout = [], maximising.scout
    monkeypatch.setattr(maximising, "scout", lambda *a: results.append(scout(*a)) or results[-1])
    return results


def vocabulary(generator, n_rows=12_000, width=160, n_classes=40):
    """Rows in classes that overlap, of which the first have the most distinct centres."""
    topics = generator.normal(size=(n_rows, 3)) @ generator.normal(0, 0.5, (3, n_classes))
    scores = topics + generator.normal(size=topics.shape)
    members = (scores > np.quantile(scores, 0.96, axis=0)).astype(float)
    distances = np.r_[np.full(4, 22.0), np.linspace(13, 8, n_classes - 4)]
    centres = np.linalg.qr(generator.normal(size=(width, n_classes))).Q.T * distances[:, None]
    return members, members @ centres + generator.normal(size=(n_rows, width))


@pytest.mark.parametrize("refine", [True, False])
def test_the_most_distinct_classes_are_found(generator, scouted, refine):
    members, data = vocabulary(generator)
    result = simbec.extract(data, 4, refine=refine)
    assert scouted[0] is not None
    assert match(members[:, :4], result.sources).correlation.min() > 0.93
    assert result.converged
    if not refine:
        assert np.cov(result.sources.T, bias=True) == pytest.approx(np.eye(4), abs=1e-6)


def test_the_channels_units_and_order_do_not_matter(generator):
    _, data = vocabulary(generator)
    changed = (data * 10 ** generator.uniform(-3, 3, data.shape[1]))[:, ::-1]
    one, other = (simbec.extract(each, 4).sources for each in (data, changed))
    assert match(one, other).correlation.min() > 0.999


def test_a_true_mixture_is_searched_in_full(scouted):
    """Spikes hold filters on few samples, and would hide the far stronger binary sources."""
    planted = mixture(["binary", "spikes", "exponential", "laplace"] * 38, None, 20_000)
    result = simbec.extract(planted.data, 2)
    assert match(result.sources, planted.sources[:, ::4]).correlation.min() > 0.999
    assert scouted[0] is None
