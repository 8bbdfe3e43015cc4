"""How many of the planted strongest sources one default call finds."""

import itertools

import numpy as np

import simbec
from benchmarks import size
from benchmarks.timing import print_header, print_row, shape_label

SIZES = ((32, 20_000), (64, 40_000), (128, 100_000), (256, 200_000))
N_SOURCES = 6
FOUND = 0.95
# The wanted sources, and weaker ones planted beside them.
GROUPS = {
    "spiky": (("laplace", "student", "spikes"), ()),
    "flat": (("uniform",), ()),
    "bimodal": (("bimodal", "binary"), ()),
    "periodic": (("sine", "sawtooth"), ()),
    "skewed": (("exponential", "lopsided"), ()),
    "mixed": (("laplace", "uniform", "bimodal", "sine", "lopsided", "spikes"), ()),
    # These rivals have the larger kurtosis and the smaller negentropy.
    "mixed, 12 rivals": (("uniform", "lopsided", "bimodal"), ("laplace", "student") * 6),
}
# Outside the target: with no skew, kurtosis or rhythm, a source hides in many dimensions.
HIDDEN = {"trimodal (not in total)": (("trimodal",), ())}


def count_found(group: tuple, shape: tuple[int, int], background: str, seed: list[int]) -> int:
    wanted, rivals = group
    families = [*itertools.islice(itertools.cycle(wanted), N_SOURCES), *rivals]
    generator = np.random.default_rng(seed)
    mixture = simbec.datasets.mixture(
        families, *shape, background=background, random_state=generator
    )
    result = simbec.extract(mixture.data, N_SOURCES)
    matching = simbec.metrics.match(mixture.sources[:, :N_SOURCES], result.sources)
    return int((matching.correlation > FOUND).sum())


def run(seed: int, trials: int = 1) -> None:
    shapes = size.either(SIZES, [(SIZES[0][0], size.TOY_SAMPLES)])
    backgrounds = list(simbec.datasets.BACKGROUNDS)
    print_header(
        f"Planted sources found, of {N_SOURCES * trials} ({' / '.join(backgrounds)} background)",
        "Sources",
        *(shape_label(*shape) for shape in shapes),
    )
    counts = np.zeros((len(GROUPS | HIDDEN), len(shapes), len(backgrounds), trials), int)
    for row, (name, group) in enumerate((GROUPS | HIDDEN).items()):
        for place in np.ndindex(counts.shape[1:]):
            shape, background = shapes[place[0]], backgrounds[place[1]]
            counts[row][place] = count_found(group, shape, background, [seed, row, *place])
        print_row(name, *(" / ".join(map(str, cell)) for cell in counts[row].sum(axis=2)))
    found, planted = counts[: len(GROUPS)].sum(), counts[: len(GROUPS)].size * N_SOURCES
    print(f"\nFound {found} of {planted}: {found / planted:.1%}.")
