"""On real worker processes, over loopback."""

import os
import signal
import sys

import cloudpickle
import dask
import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import simbec
from simbec.quality.tuning import RUN_VALUES

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
CLUSTER = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


# The workers cannot import this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def block(number):
    """Made on a worker, so that the client never holds it."""
    generator = np.random.default_rng(number)
    hidden = np.c_[
        generator.laplace(size=(20_000, 2)) * [1, 0.1], generator.normal(size=(20_000, 14))
    ]
    hidden[:, 0] = generator.exponential(size=20_000)
    return hidden @ np.random.default_rng(99).normal(size=(16, 16))


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **CLUSTER) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def X(client):
    make = dask.delayed(block)
    with dask.config.set(scheduler=client):
        yield dask.array.vstack(
            [dask.array.from_delayed(make(n), (20_000, 16), float) for n in range(6)]
        )


@pytest.fixture(scope="module")
def truth():
    return simbec.extract(np.vstack([block(number) for number in range(6)]), 2)


def test_it_matches_one_process_and_only_sums_and_a_few_rows_come_back(X, truth, monkeypatch):
    fetched, compute = [], dask.compute

    def counted(*arguments, **settings):
        fetched.append(dask.sizeof.sizeof(results := compute(*arguments, **settings)))
        return results

    monkeypatch.setattr(dask, "compute", counted)
    result = simbec.extract(X, 2)
    # The most is the rows that the background is judged on, which do not grow with the data.
    assert 0 < max(fetched) < 1.01 * 8 * RUN_VALUES < X.nbytes / 7
    passes, cleaned = len(fetched), result.remove(X, 0)
    assert (type(cleaned), type(result.transform(X)), len(fetched)) == (type(X), type(X), passes)
    assert (result.sources - truth.sources).std(axis=0).compute().max() < 2e-3
    assert_allclose(cleaned[:20_000], result.remove(block(0), 0))


def test_a_worker_may_die_during_the_fit(X, truth, client):
    killed = []

    def kill_once(message):
        if "iteration" in message and not killed:
            busiest = max(client.has_what().items(), key=lambda pair: len(pair[1]))[0]
            killed.append(client.run(os.getpid)[busiest])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    result = simbec.extract(X, 2, progress=kill_once)
    assert killed[0] not in client.run(os.getpid).values()
    assert (result.sources - truth.sources).std(axis=0).compute().max() < 2e-3


@pytest.mark.parametrize("chunks", [(5000, 1), (7, 8), ((0, 1, 4999, 0), (3, 5))], ids=str)
def test_any_chunking_works(mixture, chunks):
    X = dask.array.from_array(mixture.data, chunks)
    with dask.config.set(scheduler="synchronous"):
        result = simbec.extract(X[X[:, 0] < 1e9], 1)
        assert_allclose(result.sources, simbec.extract(mixture.data, 1).sources, atol=1e-3)


def test_a_missing_scheduler_or_worker_is_an_error(mixture):
    X = dask.array.from_array(mixture.data)
    with dask.config.set(scheduler="distributed"), pytest.raises(ValueError, match=r"Client\(\)"):
        simbec.extract(X)
    with (
        LocalCluster(n_workers=0, **CLUSTER) as cluster,
        Client(cluster),
        pytest.raises(ValueError, match="no worker"),
    ):
        simbec.extract(X)
    with pytest.raises(ValueError, match="takes no device"):
        simbec.extract(X, device="cuda")


def test_a_dask_frame_is_matched_by_name(mixture):
    frame = pd.DataFrame(mixture.data, columns=list("abcdefgh"))
    lazy, truth = dask.dataframe.from_pandas(frame, 3), simbec.extract(frame, 2)
    with dask.config.set(scheduler="synchronous"):
        result = simbec.extract(lazy, 2)
        assert result.channel_names == truth.channel_names
        assert_allclose(result.transform(lazy[list("hgfedcba")]), truth.sources, atol=0.02)
        cleaned = result.remove(lazy[list("hgfedcba")].assign(note="kept"), 0).compute()
    expected = result.remove(frame, 0)[list("hgfedcba")]
    assert_allclose(cleaned.drop(columns="note"), expected)
    assert set(cleaned["note"]) == {"kept"}
