"""All the sources, under log cosh, against FastICA and Picard."""

from functools import partial

from scipy.stats import gmean

import simbec
from benchmarks import peers
from benchmarks.cases import separation_cases
from benchmarks.timing import print_header, print_row, race
from simbec.arrays import Array

TOOLS = ("simbec", "FastICA", "FastICA, tight", "Picard")
# FastICA stops on the size of its step. This setting brings its gradient to about 1e-4.
TIGHT = {"tol": 1e-6, "max_iter": 1000}


def separate(data: Array) -> Array:
    return simbec.extract(data, "all", contrast="logcosh", refine=False, tol=1e-4).sources


def run(seed: int) -> None:
    print_header(
        "Full separation: seconds (times simbec's), gradient, contrast", "Input", "Shape", *TOOLS
    )
    ratios = []
    for name, load in separation_cases(seed).items():
        data = peers.standardised(load())
        fastica = peers.fastest(peers.fastica, data)
        calls = (
            partial(separate, data),
            fastica,
            partial(fastica, **TIGHT),
            peers.fastest(peers.orthogonal_picard, data),
        )
        times = race(dict(zip(TOOLS, calls, strict=True)), rounds=4, budget=8)
        ratios.append([times[tool].seconds / times["simbec"].seconds for tool in TOOLS])
        cells = []
        for tool, ratio in zip(TOOLS, ratios[-1], strict=True):
            gradient, contrast = peers.judge(times[tool].result)
            cells.append(f"{times[tool].seconds:.3g} ({ratio:.1f}), {gradient:.0e}, {contrast:.4f}")
        print_row(name, f"{data.shape[1]} x {len(data):,}", *cells)
    for name, summary in ("Geometric mean", gmean), ("Least", min):
        print_row(name, "", *(f"({summary(column):.1f})" for column in zip(*ratios, strict=True)))
