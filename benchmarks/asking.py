"""What it costs to ask for some sources, or for those that are real, beside asking for all."""

import warnings
from functools import partial

import simbec
from benchmarks import size
from benchmarks.cases import FAMILIES
from benchmarks.time_structure import inputs
from benchmarks.timing import print_header, print_row, race, shape_label

SHARES = {"An eighth": 8, "A quarter": 4, "Half": 2}


def run(seed: int) -> None:
    print_header(
        'Seconds for "all", and the other times as shares of those',
        *("Input", "Shape", '"all"', '"auto"', "1", *SHARES),
    )
    shape = size.shape(48, 60_000)
    few = simbec.datasets.mixture(FAMILIES[:3], *shape, random_state=seed).data
    for name, data in [*inputs(seed), ("3 sources in noise*", few)]:
        counts = ["all", "auto", 1, *(max(1, data.shape[1] // each) for each in SHARES.values())]
        with warnings.catch_warnings(action="ignore"):
            fits = {str(count): partial(simbec.extract, data, count) for count in counts}
            times = race(fits, rounds=3, calls=1, budget=1.5)
        whole = times["all"].seconds
        shares = (f"{times[str(count)].seconds / whole:.2f}" for count in counts[1:])
        print_row(name, shape_label(*data.shape[::-1]), f"{whole:.3g}", *shares)
