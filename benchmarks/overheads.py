"""The costs that do not grow with the job: a small input, memory, and starting up."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np

import simbec
from benchmarks import peers, size
from benchmarks.cases import FAMILIES, RECORDINGS, synthetic
from benchmarks.timing import print_header, print_row, race, shape_label

# Sources, channels, samples.
MEMORY_JOBS = (8, 256, 300_000), (8, 64, 10**6), (64, 64, 10**6)


def small_inputs(seed: int) -> None:
    inputs = {"synthetic": synthetic(8, 2500, seed)}
    if (fetal := RECORDINGS / "daisy" / "FOETAL_ECG.dat").exists():
        inputs["fetal ECG"] = np.loadtxt(fetal)[:, 1:]
    names = ("simbec, logcosh", "simbec, defaults", "FastICA")
    print_header("All of 8 x 2,500: milliseconds, log cosh contrast", "Input", *names)
    for name, values in inputs.items():
        data = peers.standardised(values)
        calls = (
            lambda data=data: simbec.extract(data, "all", contrast="logcosh", refine=False).sources,
            lambda data=data: simbec.extract(data, "all").sources,
            # Without the wrapper that sets threads, whose own cost would show here.
            partial(peers.FastICA(whiten_solver="eigh", random_state=0).fit_transform, data),
        )
        times = race(dict(zip(names, calls, strict=True)), rounds=5, calls=50).values()
        print_row(name, *(f"{1e3 * t:.2f}, {peers.judge(y).contrast:.4f}" for t, y in times))


def memory(seed: int) -> None:
    print_header("Peak extra memory, as a share of a float64 input", "Job", "Share")
    for n_sources, n_channels, n_samples in size.either(MEMORY_JOBS, [(8, 64, size.TOY_SAMPLES)]):
        data = simbec.datasets.mixture(FAMILIES * 8, n_channels, n_samples, random_state=seed).data
        tracemalloc.start()
        simbec.extract(data, n_sources)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(
            f"{n_sources} of {shape_label(n_channels, n_samples)}", f"{peak / data.nbytes:.3f}"
        )


def starting_up() -> None:
    print_header("A new process, Python's own start included", "Command", "Seconds")
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | size.either({"NUMBA_CACHE_DIR": cache}, {})
        for name, words, rounds in [
            ("`import simbec`", ["-c", "import simbec"], 5),
            ("`simbec demo`, compiling", ["-m", "simbec", "demo"], 1),
            ("`simbec demo`, compiled", ["-m", "simbec", "demo"], 3),
        ]:
            settings = {"env": environment, "check": True, "capture_output": True}
            call = partial(subprocess.run, [sys.executable, *words], **settings)
            print_row(name, f"{race({name: call}, rounds)[name].seconds:.2f}")


def run(seed: int) -> None:
    small_inputs(seed)
    memory(seed)
    starting_up()
