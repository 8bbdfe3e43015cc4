import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

from simbec.backends import open_recording
from simbec.backends.cpu import recording as module


@pytest.mark.parametrize("tiled", [True, False])
@pytest.mark.parametrize("n_channels", [1, 5, 49, 100])
@pytest.mark.parametrize("order", "CF")
def test_scatter_survives_a_large_offset(generator, monkeypatch, tiled, n_channels, order):
    monkeypatch.setattr(module, "has_quick_small_products", lambda: tiled)
    data = np.asarray(1e8 + generator.normal(size=(4500, n_channels)), order=order)
    with open_recording(data) as recording:
        mean, covariance = recording.scatter()
    assert_allclose(mean, data.mean(axis=0), rtol=1e-13)
    assert_allclose(covariance, np.cov(data - 1e8, rowvar=False, bias=True), atol=1e-10)


@pytest.mark.parametrize(("rank", "n_channels"), [(3, 3), (70, 150), (130, 130)])
@pytest.mark.parametrize("double", [True, False])
def test_whiten_applies_a_triangular_matrix_to_the_chosen_rows(generator, rank, n_channels, double):
    data = generator.normal(5, 1, size=(3000, n_channels))
    matrix = np.tril(generator.normal(size=(rank, n_channels)), n_channels - rank)
    mean, rows = data.mean(axis=0), np.arange(0, 3000, 2)
    with open_recording(data) as recording:
        samples = recording.without(rows + 1).whiten(mean, matrix, double)
        found = samples.peek(np.arange(len(rows)))
    truth = (data[rows] - mean) @ matrix.T
    assert_allclose(found, truth, atol=1e-4)
    assert samples.reach == pytest.approx(np.linalg.norm(truth, axis=1).max(), rel=1e-5)


def test_blas_threads_come_back_after_overlapping_and_failing_jobs():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def fail():
        with open_recording(np.ones((2, 2))):
            with open_recording(np.ones((2, 2))):
                pass
            assert threads() == {1}
            raise KeyboardInterrupt

    before = threads()
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert threads() == before
