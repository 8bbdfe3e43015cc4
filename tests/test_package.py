import subprocess
import sys
import tracemalloc

import simbec


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_importing_loads_no_heavy_library():
    loaded = run_python("import sys, simbec, simbec.cli; print(*sys.modules)").stdout.split()
    heavy = {"numba", "pandas", "sklearn", "mne", "matplotlib", "scipy.stats", "scipy.linalg"}
    heavy |= {"torch", "dask", "jinja2", "rich", "h5py", "soundfile"}
    assert not heavy.intersection(loaded)


def test_a_second_process_compiles_nothing():
    code = """
import simbec
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    simbec.extract(simbec.datasets.mixture(["sine"], 3, 500).data, 1)
print(len(recorder.buffer))
"""
    run_python(code)
    assert run_python(code).stdout.strip() == "0"


def test_peak_memory_stays_under_the_size_of_the_input():
    data = simbec.datasets.mixture(["laplace", "uniform"], 96, 150_000).data
    simbec.extract(data[:2000], 2)
    tracemalloc.start()
    simbec.extract(data, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * data.nbytes
