import itertools

import pytest

from simbec.backends.cpu import threads


@pytest.mark.parametrize("size", [1, 2, 7, 64])
@pytest.mark.parametrize(("n_rows", "work"), [(1, 10**12), (32, 10**7), (10**6, 300), (9, 10**11)])
def test_shares_cover_the_rows_once_and_none_is_empty(size, n_rows, work):
    with threads.ThreadPoolExecutor(3) as helpers:
        slices = list(threads.Team(None, size, helpers).share(lambda rows: rows, n_rows, work))
    assert (slices[0].start, slices[-1].stop) == (0, n_rows)
    assert all(one.stop == other.start for one, other in itertools.pairwise(slices))
    assert all(rows.stop > rows.start for rows in slices)
    assert len(slices) >= min(size, n_rows, 18)


def test_a_blas_that_cannot_be_seen_is_limited_as_the_environment_says(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: threads.ThreadpoolController().select(prefix=""))
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "7")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threads.team() as team:
        assert team.size == 7
