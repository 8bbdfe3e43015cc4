"""All the sources, under log cosh, against FastICA and Picard."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import gmean

import simbec
from benchmarks import peers
from benchmarks.arrays import Array
from benchmarks.cases import separation_cases
from benchmarks.timing import print_header, print_row, race, shape_label

TOOLS = ("simbec", "FastICA", "FastICA, run on", "Picard")
TOLERANCE = 1e-4


def separate(data: Array) -> Array:
    return simbec.extract(data, "all", contrast="logcosh", refine=False, tol=TOLERANCE).sources


def run_on(fastica: Callable[..., Array]) -> Callable[[], Array]:
    """FastICA stops on the size of its step. This gives it the iterations that the gradient needs.

    In float32 it may never get there, so it also stops once its contrast has settled.
    """
    before = None
    for max_iter in np.geomspace(4, 1000, 18).astype(int):
        call = partial(fastica, tol=0, max_iter=max_iter)
        quality = peers.judge(call())
        if before and abs(quality.contrast - before[1]) < 1e-6:
            return before[0]
        if quality.gradient <= TOLERANCE:
            break
        before = call, quality.contrast
    return call


def run(seed: int) -> None:
    print_header(
        "Full separation: seconds (times simbec's), gradient, contrast", "Input", "Shape", *TOOLS
    )
    ratios, real = [], []
    for name, load in separation_cases(seed).items():
        data = peers.standardised(load())
        fastica = peers.fastest(peers.fastica, data)
        calls = (
            partial(separate, data),
            fastica,
            run_on(fastica),
            peers.fastest(peers.orthogonal_picard, data),
        )
        times = race(dict(zip(TOOLS, calls, strict=True)), rounds=4, budget=8)
        ratios.append([times[tool].seconds / times["simbec"].seconds for tool in TOOLS])
        real += [] if name.startswith("synthetic") else ratios[-1:]
        cells = []
        for tool, ratio in zip(TOOLS, ratios[-1], strict=True):
            gradient, contrast = peers.judge(times[tool].result)
            cells.append(f"{times[tool].seconds:.3g} ({ratio:.1f}), {gradient:.0e}, {contrast:.4f}")
        print_row(name, shape_label(*data.shape[::-1]), *cells)
    summaries = {
        "Geometric mean": gmean(ratios),
        "The same, of real data": gmean(real),
        "Least": np.min(ratios, axis=0),
    }
    for name, summary in summaries.items():
        print_row(name, "", *(f"({each:.1f})" for each in summary))
