"""Default fits across sizes, types, memory orders and numbers of sources."""

import itertools
import warnings
from functools import partial

import numpy as np

import simbec
from benchmarks import size
from benchmarks.cases import synthetic
from benchmarks.timing import milliseconds, print_header, print_row, race, shape_label

SHAPES = (4, 1000), (16, 30_000), (4, 5_000_000), (32, 1_000_000), (128, 100_000), (512, 60_000)
LAYOUTS = list(itertools.product((np.float64, np.float32), "CF"))


def run(seed: int) -> None:
    print_header(
        "Milliseconds under default settings; every channel holds a source",
        *("Shape", "Sources", "float64", "by columns", "float32", "by columns", "`X.T @ X`"),
        "Median blind dB",
    )
    for n_channels, n_samples in size.shapes(*SHAPES):
        data = synthetic(n_channels, n_samples, seed)
        copies = [np.asarray(data, dtype, order) for dtype, order in LAYOUTS]
        product = race({"": lambda X=data: X.T @ X}, rounds=2)[""].seconds
        for count in 1, min(4, n_channels - 1), "all":
            # The slowest job runs in one layout only.
            run = copies[:1] if (n_channels, count) == (512, "all") else copies
            tools = {str(n): partial(simbec.extract, X, count) for n, X in enumerate(run)}
            with warnings.catch_warnings(action="ignore"):
                times = race(tools, rounds=2, budget=1).values()
            quality = min(np.median(each.result.quality.sinr_db) for each in times)
            cells = [milliseconds(each.seconds) for each in times] + [""] * (len(copies) - len(run))
            label = shape_label(n_channels, n_samples)
            print_row(label, count, *cells, milliseconds(product), f"{quality:.0f}")
