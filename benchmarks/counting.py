"""How often `n_sources="auto"` gives the planted count."""

import warnings

import numpy as np
from scipy import signal

import simbec
from benchmarks import size
from benchmarks.cases import FAMILIES
from benchmarks.timing import print_header, print_row, shape_label

SIZES = ((8, 2000, 40), (32, 20_000, 20), (128, 100_000, 5))
COUNTS = (0, 1, 3, 6)
BACKGROUNDS = ("gaussian", "coloured")


def is_right(count: int, shape: tuple[int, int], background: str, seed: list[int]) -> bool:
    generator = np.random.default_rng(seed)
    families = generator.choice(FAMILIES, count).tolist()
    planted = simbec.datasets.mixture(families, *shape, random_state=generator)
    data = planted.data
    if background == "coloured":
        # It has one spectrum, since Gaussian noise with several would be several sources.
        clean = planted.sources @ planted.patterns.T
        data = clean + signal.lfilter([1], [1, -generator.uniform(0.5, 0.98)], data - clean, axis=0)
    with warnings.catch_warnings(action="ignore"):
        return simbec.extract(data).n_sources == count


def run(seed: int) -> None:
    sizes = [(*size.shape(*shape), size.repeats(trials)) for *shape, trials in SIZES]
    print_header(
        "Trials with the right count, in white / coloured noise",
        "Sources",
        *(f"{shape_label(*shape)}, of {trials}" for *shape, trials in sizes),
    )
    right = []
    for count in COUNTS:
        cells = []
        for *shape, trials in sizes:
            each = [
                [is_right(count, shape, name, [seed, count, trial]) for trial in range(trials)]
                for name in BACKGROUNDS
            ]
            cells.append(" / ".join(str(sum(row)) for row in each))
            right.append(each)
        print_row(count, *cells)
    print("\nRight in {:.1%} / {:.1%}.".format(*np.hstack(right).mean(axis=1)))
