import numpy as np
import pytest
from scipy import stats

from simbec.contrasts import LogCosh, Negentropy

LEVELS = (np.arange(200_000) + 0.5) / 200_000


def quantiles(distribution):
    return stats.zscore(distribution.ppf(LEVELS))[:, None]


@pytest.mark.parametrize(
    ("distribution", "share"),
    [
        (stats.norm(), 1),
        (stats.logistic(), 0.95),
        (stats.laplace(), 0.9),
        (stats.t(5), 0.95),
        (stats.gamma(4), 0.9),
        # Smoothing blurs a jump, which loses some of the index.
        (stats.uniform(), 0.65),
        (stats.expon(), 0.85),
    ],
    ids=lambda value: getattr(getattr(value, "dist", None), "name", None),
)
def test_estimate_is_near_the_closed_form(distribution, share, as_samples):
    truth = stats.norm(scale=distribution.std()).entropy() - distribution.entropy()
    (index,) = Negentropy().indices(as_samples(quantiles(distribution)), np.eye(1))
    assert share * truth - 1e-3 < index < truth + 2e-3


def test_estimate_ignores_scale_and_sign(as_samples):
    samples = as_samples(quantiles(stats.gamma(4)))
    index = Negentropy().indices(samples, np.array([[1.0], [-1.0], [0.8]]))
    assert index[1] == pytest.approx(index[0], rel=1e-5)
    assert index[2] == pytest.approx(index[0], rel=0.03)


def test_log_cosh_is_measured_from_the_gaussian(as_samples):
    y = np.hstack([quantiles(stats.norm()), np.sign(LEVELS - 0.5)[:, None]])
    truth = [0, np.log(np.cosh(1)) - stats.norm.expect(lambda x: np.logaddexp(x, -x) - np.log(2))]
    assert LogCosh().indices(as_samples(y), np.eye(2)) == pytest.approx(truth, abs=1e-5)
