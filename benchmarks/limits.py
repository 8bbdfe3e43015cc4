"""How cost grows with the samples, what the input checks add, and how soon Ctrl-C stops a fit."""

import contextlib
import signal
import threading
import time
import tracemalloc
from functools import partial

import numpy as np

import simbec
from benchmarks.cases import FAMILIES, RECORDINGS, eeg, patches, synthetic
from benchmarks.timing import print_header, print_row, race
from simbec.arrays import Array
from simbec.backends import open_recording, rounding_errors
from simbec.inputs.recording import Recording
from simbec.preparing.glitches import find_glitches
from simbec.preparing.preparation import prepare


def peak_bytes(data: Array, count: int | str) -> int:
    tracemalloc.start()
    simbec.extract(data, count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(seed: int) -> None:
    print_header("From 200,000 to 2,000,000 samples", "Job", "Time grows by", "Memory grows by")
    for n_channels, count in (64, 8), (64, "auto"), (16, "all"):
        long = simbec.datasets.mixture(
            FAMILIES * (1 + (count == "all")), n_channels, 2_000_000, random_state=seed
        ).data
        parts = {"short": long[:200_000], "long": long}
        times = race(
            {name: partial(simbec.extract, data, count) for name, data in parts.items()}, 3
        )
        short_peak, long_peak = (peak_bytes(data, count) for data in parts.values())
        ratio = times["long"].seconds / times["short"].seconds
        print_row(f"{count} of {n_channels}", f"{ratio:.1f}", f"{long_peak / short_peak:.1f}")


def checks(seed: int) -> None:
    """The gap check is part of the covariance, so these two are all that clean data pay."""
    inputs = {
        "all of 8 x 2,500": (synthetic(8, 2500, seed), "all"),
        "all of 32 x 100,000": (synthetic(32, 100_000, seed), "all"),
        "all of 8 x 8 patches": (patches(8, 50_000, seed), "all"),
        "8 of 256 x 300,000": (simbec.datasets.mixture(FAMILIES, 256, 300_000).data, 8),
    }
    if RECORDINGS.exists():
        inputs["all of EEG, 32 x 30,504"] = eeg(RECORDINGS / "eeglab/eeglab_data.set"), "all"
    print_header("What the rank and glitch checks add to a log cosh fit", "Job", "Share")
    for name, (data, count) in inputs.items():
        fit = partial(simbec.extract, data, count, contrast="logcosh", refine=False)
        with open_recording(data) as recording:
            prepared = prepare(recording, Recording(data), None, 1)
            calls = {
                "rank": partial(rounding_errors, recording, prepared.scatter),
                "glitches": partial(find_glitches, prepared.samples()),
            }
            spent = sum(timed.seconds for timed in race(calls, 2, 10).values())
        print_row(name, f"{spent / (race({name: fit}, 3, 3)[name].seconds - spent):.1%}")


def interruption(seed: int) -> None:
    data = simbec.datasets.mixture(FAMILIES, 512, 400_000, random_state=seed).data
    delays = []
    for after in np.linspace(0.2, 6, 10):
        timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
        start = time.perf_counter()
        with contextlib.suppress(KeyboardInterrupt):
            timer.start()
            simbec.extract(data, "all")
        delays.append(time.perf_counter() - start - after)
    print(f"\nCtrl-C at 10 moments of a fit of 512 x 400,000: at most {max(delays):.2f} s to stop.")


def run(seed: int) -> None:
    growth(seed)
    checks(seed)
    interruption(seed)
