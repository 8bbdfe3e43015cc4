"""Matrices that stay on a device must behave as NumPy's do."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import simbec
from simbec.backends import algebra
from simbec.backends.torch import devices
from simbec.backends.torch.resident import Resident
from simbec.basics.arrays import to_numpy

FAMILIES = ["uniform", "bimodal", "binary"] * 2


@pytest.fixture
def on_device(device, monkeypatch):
    monkeypatch.setattr(algebra, "LARGE", 16)
    with devices.working_on(device):
        yield


def write_through_a_view(a, b):
    np.maximum(a[:, :2], 0.5, out=a[:, :2])
    np.fill_diagonal(a, 0)
    a[range(3), range(1, 4)] = 7
    a[np.ix_(np.arange(6) > 3, np.arange(6) > 4)] = 0
    a[1:] /= b[1:]
    b -= a
    return a + 2 * b


@pytest.mark.parametrize(
    "work",
    [
        write_through_a_view,
        lambda a, b: (a > 0) * 0.1 + np.where(~(a < b) & (a > -1), a, 1e-300) ** 2,
        lambda a, b: a.var(axis=0) + a.std(axis=1, ddof=1) + abs(a).max() + a.min(axis=0),
        lambda a, b: np.hstack([a.T, a[:, :1].repeat(3, axis=1)]).reshape(2, 3, 9).T.clip(max=1),
        lambda a, b: np.einsum("ij,ij->i", b, a) + a.diagonal() + np.vdot(a, b) + a[2, 3],
        lambda a, b: np.flip(abs(np.linalg.qr(np.flip(a, axis=1), mode="r"))),
        lambda a, b: np.median(a, axis=0) + np.add.outer(a[0], b[0]),
        lambda a, b: algebra.gram_schmidt(a) + algebra.duals(a) + algebra.log_volume(a @ a.T),
        lambda a, b: algebra.log_volume(-a @ a.T),
    ],
)
def test_numpy_code_gives_the_same_result(on_device, generator, work):
    a, b = generator.normal(size=(2, 6, 6))
    assert isinstance(algebra.placed(a), Resident)
    assert_allclose(work(algebra.placed(a), b.copy()), work(a, b), rtol=1e-9)


def test_a_matrix_stays_on_the_host_unless_its_copies_have_room(on_device, monkeypatch):
    monkeypatch.setattr(devices, "_total_bytes", lambda device: 1e5)
    matrix = np.eye(10)
    assert isinstance(algebra.placed(matrix), Resident)
    assert algebra.placed(matrix, 400) is matrix


def test_a_write_that_would_be_lost_is_refused(on_device):
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(algebra.placed(np.ones((4, 4))), 0)


@pytest.mark.parametrize("smallest", [1, 1e-3, 1e-7, 1e-12, 0])
def test_the_polar_factor_at_any_condition(on_device, generator, smallest):
    left, right = (np.linalg.qr(generator.normal(size=(n, 20))).Q for n in (20, 30))
    rows = 1e6 * left * np.r_[np.geomspace(1, smallest or 1, 19), smallest] @ right.T
    assert (algebra.placed(rows).polar_factor() is None) == (smallest < 1e-9)
    factor = algebra.polar(rows)
    assert_allclose(factor @ factor.T, np.eye(20), atol=1e-12)
    if smallest > 1e-9:
        assert_allclose(factor, scipy.linalg.polar(rows)[0], atol=1e-6)


@pytest.mark.parametrize("n_sources", [6, "all"])
@pytest.mark.parametrize("contrast", simbec.contrasts.NAMED)
def test_a_fit_is_the_same_wherever_its_matrices_are(device, monkeypatch, contrast, n_sources):
    families = ["exponential"] * 6 if contrast == "skewness" else FAMILIES
    X = simbec.datasets.mixture(families, 6 if n_sources == "all" else 12, 8000).data
    # Sources that rise and fall together bring in the figures for dependence.
    X[:4000] *= 1.3
    fits = []
    for large in 10**9, 16:
        monkeypatch.setattr(algebra, "LARGE", large)
        fits.append(simbec.extract(X, n_sources, contrast=contrast, breaks=[3000], device=device))
    truth, result = fits
    assert simbec.metrics.match(truth.sources, result.sources).correlation.min() > 0.9999
    assert_allclose(result.quality.interval_db, truth.quality.interval_db, atol=0.3)
    assert result.replicate(X, 2).lowest.min() > 0.9
    fields = vars(result) | vars(result.quality) | result.history._asdict()
    assert not [name for name, value in fields.items() if isinstance(value, Resident)]
    assert algebra.accelerator.get() is None


def test_a_users_contrast_gets_numpy_arrays(mixture, device, monkeypatch):
    monkeypatch.setattr(algebra, "LARGE", 16)
    kinds = set()

    class Own(simbec.contrasts.LogCosh):
        def evaluate(self, samples, filters, paired=False):
            evaluation = super().evaluate(samples, filters, paired)
            kinds.update(map(type, (filters, evaluation.gradient)))
            return evaluation

    sources = to_numpy(simbec.extract(mixture.data, 3, contrast=Own(), device=device).sources)
    assert simbec.metrics.match(mixture.sources, sources).correlation.min() > 0.99
    assert kinds == {np.ndarray}
