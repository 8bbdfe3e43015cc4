"""How cost grows with the samples, what the input checks add, and how soon Ctrl-C stops a fit."""

import contextlib
import signal
import threading
import time
import tracemalloc
from functools import partial

import numpy as np

import simbec
from benchmarks import size
from benchmarks.arrays import Array
from benchmarks.cases import FAMILIES, RECORDINGS, cropped, eeg, patches, synthetic
from benchmarks.timing import added_share, print_header, print_row, race, shape_label


def peak_bytes(data: Array, count: int | str) -> int:
    tracemalloc.start()
    simbec.extract(data, count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(seed: int) -> None:
    short = size.samples(200_000)
    print_header(
        f"From {short:,} to {10 * short:,} samples", "Job", "Time grows by", "Memory grows by"
    )
    for n_channels, count in (64, 8), (64, "auto"), (16, "all"):
        long = simbec.datasets.mixture(
            FAMILIES * (1 + (count == "all")), n_channels, 10 * short, random_state=seed
        ).data
        parts = {"short": long[:short], "long": long}
        times = race(
            {name: partial(simbec.extract, data, count) for name, data in parts.items()}, 3
        )
        short_peak, long_peak = (peak_bytes(data, count) for data in parts.values())
        ratio = times["long"].seconds / times["short"].seconds
        print_row(f"{count} of {n_channels}", f"{ratio:.1f}", f"{long_peak / short_peak:.1f}")


def checks(seed: int) -> None:
    """The gap check is part of the covariance, so these two are all that clean data pay."""
    wide = simbec.datasets.mixture(FAMILIES, *size.shape(256, 300_000)).data
    inputs = [
        ("", synthetic(*size.shape(8, 2500), seed), "all"),
        ("", synthetic(*size.shape(32, 100_000), seed), "all"),
        ("patches, ", cropped(patches(8, 50_000, seed)), "all"),
        ("", wide, 8),
    ]
    if RECORDINGS.exists():
        inputs.append(("EEG, ", eeg(RECORDINGS / "eeglab/eeglab_data.set"), "all"))
    print_header("What the rank and glitch checks add to a log cosh fit", "Job", "Share")
    for kind, data, count in inputs:
        fit = partial(simbec.extract, data, count, contrast="logcosh", refine=False)
        share = added_share(fit, "rounding_errors", "find_glitches")
        print_row(f"{count} of {kind}{shape_label(*data.shape[::-1])}", f"{share:.1%}")


def interruption(seed: int) -> None:
    shape = size.shape(512, 400_000)
    data = simbec.datasets.mixture(FAMILIES, *shape, random_state=seed).data
    delays = []
    # A process that a shell starts in the background ignores Ctrl-C, and would fit for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for after in np.linspace(0.2, 6, size.repeats(10)):
        timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
        start = time.perf_counter()
        with contextlib.suppress(KeyboardInterrupt):
            timer.start()
            # A fit that ended first would leave the signal to land outside this block.
            while True:
                simbec.extract(data, "all")
        delays.append(time.perf_counter() - start - after)
    print(
        f"\nCtrl-C at {len(delays)} moments of a fit of {shape_label(*shape)}:"
        f" at most {max(delays):.2f} s to stop."
    )


def run(seed: int) -> None:
    growth(seed)
    checks(seed)
    interruption(seed)
