"""The strongest 8 of 256 channels, against the cost of one covariance."""

import numpy as np

import simbec
from benchmarks import peers, size
from benchmarks.cases import FAMILIES
from benchmarks.timing import print_header, print_row, race, shape_label


def run(seed: int) -> None:
    shape = size.shape(256, 300_000)
    mixture = simbec.datasets.mixture(FAMILIES, *shape, random_state=seed)
    data = mixture.data
    times = race(
        {
            "X.T @ X": lambda: data.T @ data,
            "simbec, logcosh": lambda: (
                simbec.extract(data, 8, contrast="logcosh", refine=False).sources
            ),
            "simbec, negentropy": lambda: simbec.extract(data, 8, refine=False).sources,
            "simbec, negentropy, refined": lambda: simbec.extract(data, 8).sources,
            "simbec, all defaults": lambda: simbec.extract(data).sources,
        },
        rounds=7,
    )
    # Whitening in float32 is quicker, but can fail on this many channels.
    for held in peers.standardised(data), data:
        peer = peers.fastest(peers.fastica, held)
        times |= race({f"FastICA, all {shape[0]}, {held.dtype}": peer}, rounds=1)

    print_header(
        f"Top 8 of {shape_label(*shape)}, float64",
        *("Tool", "Seconds", "Times X.T @ X", "Median signal to interference"),
    )
    for name, (seconds, sources) in times.items():
        quality = ""
        if len(sources) == len(data):
            ratio = simbec.metrics.interference_ratio(mixture.sources, sources)
            quality = f"{-10 * np.log10(np.median(ratio)):.1f} dB"
        print_row(name, f"{seconds:.3f}", f"{seconds / times['X.T @ X'].seconds:.1f}", quality)
