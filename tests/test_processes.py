"""Threads, workers, interruption, a read-only install and too little memory."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import simbec

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It needs fork and resource limits.")


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.fixture(scope="module")
def data():
    """Large enough that its passes are shared between threads."""
    return simbec.datasets.mixture(["binary", "exponential", "laplace"], 24, 60_000).data


@pytest.fixture(scope="module")
def alone(data):
    return simbec.extract(data, 3)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_number_of_threads_changes_only_rounding(data, alone, threads):
    with threadpool_limits(threads):
        before = blas_threads()
        assert_allclose(simbec.extract(data, 3).sources, alone.sources, atol=1e-3)
        assert blas_threads() == before


def test_calls_from_several_threads_agree_and_restore_blas(data, alone):
    before = blas_threads()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(simbec.extract, [data] * 8, [3] * 8):
            # Between one job's end and another's next pass, BLAS has its threads and its rounding.
            assert_allclose(result.sources, alone.sources, atol=1e-5)
    assert blas_threads() == before


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_joblib_workers_agree(data, alone, backend):
    jobs = [joblib.delayed(simbec.extract)(data, 3)] * 2
    for result in joblib.Parallel(2, backend=backend, timeout=120)(jobs):
        assert_allclose(result.sources, alone.sources, atol=1e-3)
        assert result.quality.verdict == alone.quality.verdict


@on_linux
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_fork_during_another_threads_fit_starts_clean(data, alone):
    before, inside, finish = blas_threads(), threading.Event(), threading.Event()

    def child():
        same = np.allclose(simbec.extract(data, 3).sources, alone.sources)
        os._exit(0 if same and blas_threads() == before else 1)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(simbec.extract, data, 3, progress=lambda _: (inside.set(), finish.wait(120)))
        inside.wait(120)
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(120)
        finish.set()
    assert process.exitcode == 0


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_fit_and_leaves_nothing_behind(data, interruptible):
    before, threads = blas_threads(), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        simbec.extract(data, 3, progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert (blas_threads(), threading.active_count()) == (before, threads)


def test_ctrl_c_inside_a_kernel_is_still_a_keyboard_interrupt(data, alone, interruptible):
    def fit_for_ever(timer):
        timer.start()
        while True:
            simbec.extract(data, "all")

    for delay in np.linspace(0.01, 0.1, 10):
        with pytest.raises(KeyboardInterrupt):
            fit_for_ever(threading.Timer(delay, signal.raise_signal, [signal.SIGINT]))


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_it_runs_with_nowhere_to_cache_kernels():
    code = """
import tempfile
import numba

def refuse(*arguments, **settings):
    raise PermissionError

# Numba tries each folder by making a temporary file in it, which root could do anywhere.
tempfile.TemporaryFile = refuse
from simbec.backends.cpu.elementary import tanh
print(round(tanh(numba.float32(1)), 4), tanh.stats.cache_path)
"""
    assert run_python(code).stdout.split() == ["0.7616", "None"]


@on_linux
@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("ones(10**6, 8193), 1", "the limit is 8,192"),
        ("ones(10**11, 64), 1", "Pass out="),
        ("ones(10**7, 64), 1", "GB is free. Pass max_memory="),
        ("ones(50_000, 8192), 'all'", "fewer channels or sources"),
        ("ones(10**7, 65), 1, mask=[True]", "mask must"),
    ],
)
def test_refusals_come_under_a_cap_on_memory_and_work(job, words):
    code = f"""
import resource
import numpy as np
import psutil
import simbec

simbec.extract(np.random.default_rng(0).random((100, 2)), 1)
size, used = psutil.Process().memory_info().vms, sum(psutil.Process().cpu_times()[:2])
resource.setrlimit(resource.RLIMIT_AS, (size + 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(used) + 20,) * 2)
ones = lambda *shape: np.broadcast_to(1.0, shape)
simbec.extract({job})
"""
    assert words in run_python(code).stderr.splitlines()[-1]
