"""A few, many and all the sources of token embeddings."""

import warnings
from functools import partial

import numpy as np

import simbec
from benchmarks import peers, size
from benchmarks.scoreboard import wide
from benchmarks.scoreboard.recordings import HELD_OUT, AbsentError
from benchmarks.timing import print_header, print_row, race, shape_label

COUNTS = 16, 100
# One row in this many is kept out of the full separations, and judges them.
UNSEEN = 10


def top(name: str, data: np.ndarray) -> None:
    product, cells = wide.product_seconds(data), []
    for count in size.either(COUNTS, (2, 4)):
        seconds, result = race({"": partial(simbec.extract, data, count)}, 3, budget=8)[""]
        cells.append(f"{seconds:.3g} ({seconds / product:.1f}), {result.index.sum():.2f}")
    print_row(name, shape_label(*data.shape[::-1]), f"{product:.3g}", *cells)


def everything(name: str, data: np.ndarray) -> None:
    data = peers.standardised(data)
    seen, unseen = np.delete(data, np.s_[::UNSEEN], axis=0), data[::UNSEEN]
    tools = {
        "simbec": lambda: simbec.extract(seen, "all").sources,
        "FastICA": peers.fastest(peers.fastica, seen),
    }
    times, cells = race(tools, rounds=1), []
    for seconds, sources in times.values():
        outputs = unseen @ peers.filters_of(seen.astype(float), sources).T
        # Correlated outputs could each count one source, so the likelihood charges for that.
        shared = np.linalg.slogdet(np.corrcoef(sources.T))[1] / 2
        negentropy = wide.negentropy(outputs).sum()
        ratio = seconds / times["simbec"].seconds
        cells.append(f"{seconds:.3g} ({ratio:.1f}), {negentropy:.1f}, {negentropy + shared:.1f}")
    print_row(name, shape_label(*seen.shape[::-1]), *cells)


def run(seed: int) -> None:
    try:
        inputs = {
            model.partition("/")[2] + "*" * (model in HELD_OUT): size.either(
                wide.embedding, wide.stand_in
            )(model)
            for model in wide.TENSORS
        }
    except AbsentError as error:
        print(f"Skipped the embeddings, since {error}.")
        return
    with warnings.catch_warnings(action="ignore"):
        print_header(
            "The top sources: seconds (times X.T @ X), and the summed index",
            *("Embedding", "Shape", "X.T @ X", *(f"Top {count}" for count in COUNTS)),
        )
        for name, data in inputs.items():
            top(name, data)
        print_header(
            "All the sources: seconds (times simbec's), negentropy and likelihood on unseen rows",
            *("Embedding", "Shape", "simbec", "FastICA, fastest"),
        )
        # The third has the first's shape, and FastICA would take minutes more.
        for name, data in [*inputs.items()][:2]:
            everything(name, data)
