"""Nine mixed images, extracted in threes (Cruces, Cichocki and Amari 2004, fig. 3 and 4)."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import linalg, optimize, stats

import simbec
from benchmarks.timing import print_header, print_row
from simbec.basics.arrays import Float64

SIDE = 256
# The paper's nine values, in the only groups that give its first two totals.
KURTOSES = (4.2, 3.5, 1.9, -2, -1, -1, -1.6, 0.05, 0.01)
PRINTED = ("9.6, 16", "4, 19", "1.46, 22")


def with_kurtosis(picture: Float64, kurtosis: float) -> Float64:
    """Give the pixels, in order of brightness, the values sign(n) |n|^p of Gaussian quantiles n."""
    quantiles = stats.norm.ppf((np.arange(picture.size) + 0.5) / picture.size)

    def values(power: float) -> Float64:
        return np.sign(quantiles) * abs(quantiles) ** power

    def excess(power: float) -> float:
        return stats.kurtosis(values(power)) - kurtosis

    power = 0 if kurtosis == -2 else optimize.brentq(excess, 0.01, 3)
    return stats.zscore(values(power))[picture.argsort(axis=None).argsort()]


def images(generator: np.random.Generator) -> Float64:
    """Seven drawn patterns and two of noise, a column each. The paper's own are not published."""
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    patterns = [
        np.sin(37 * np.hypot(x - 0.2, y + 0.1)),
        np.sin(31 * (x + 0.6 * y) + 3 * np.sin(5 * y)),
        np.sin(3 * np.arctan2(y - 0.3, x + 0.3) + 47 * np.hypot(x + 0.3, y - 0.3)),
        np.sin(4 * np.pi * x) * np.sin(4 * np.pi * y),
        np.sin(19 * y + 2 * np.sin(7 * x)),
        np.sin(13 * np.arctan2(y, x)),
        np.sin(17 * (x - 0.8 * y)),
    ]
    noise = generator.normal(size=(len(KURTOSES), SIDE, SIDE))
    pictures = [*(patterns + 0.1 * noise[:7]), *noise[7:]]
    return np.transpose([*map(with_kurtosis, pictures, KURTOSES)])


def observe(sources: Float64, generator: np.random.Generator) -> Float64:
    """White mixtures, sorted so that each is the best start for its source, as the paper chose."""
    white = len(sources) ** 0.5 * linalg.polar(sources @ generator.normal(size=(9, 9)))[0]
    pairs = simbec.metrics.match(sources, white)
    return pairs.sign * white[:, pairs.estimated]


def favourable(sources: Float64, observations: Float64) -> Float64:
    """Starts halfway between each observation and its source."""
    return np.eye(9) + sources.T @ observations / len(sources)


def in_threes(observations: Float64, starts: Float64) -> list[simbec.Extraction]:
    """Each group has the next three starts, and the earlier groups are deflated."""
    first, *others = np.split(starts, 3)
    settings = {"contrast": "kurtosis", "solver": "natural-gradient", "refine": False, "tol": 1e-3}
    groups = [simbec.extract(observations, 3, init=first, **settings)]
    for start in others:
        groups.append(groups[-1].next(observations, 3, init=start))
    return groups


def draw(observations: Float64, outputs: Float64, path: Path) -> None:
    figure = Figure(figsize=(8, 4.3), layout="constrained")
    panels = {"Observed, after whitening": observations, "Extracted, a group a row": outputs}
    for half, (title, columns) in zip(
        figure.subfigures(1, 2, wspace=0.05), panels.items(), strict=True
    ):
        half.suptitle(title)
        for axes, column in zip(half.subplots(3, 3).flat, columns.T, strict=True):
            axes.imshow(column.reshape(SIDE, SIDE), cmap="gray", vmin=-2.5, vmax=2.5)
            axes.set_axis_off()
    figure.savefig(path, dpi=100)


def run(seed: int, figures: Path) -> None:
    generator = np.random.default_rng(seed)
    sources = images(generator)
    observations = observe(sources, generator)
    groups = in_threes(observations, np.eye(9))
    draw(observations, np.hstack([group.sources for group in groups]), figures / "nine-images.png")

    print_header(
        "Nine images in threes",
        *("Group", "Printed: index, iterations", "Here", "Kurtoses found", "Correlations"),
    )
    searched = simbec.extract(observations, 3, contrast="kurtosis", refine=False)
    helped = in_threes(observations, favourable(sources, observations))
    names = [f"{n}, from {start}" for start in ("observations", "nearer") for n in (1, 2, 3)]
    rows = [*zip(names, 2 * PRINTED, groups + helped, strict=True), ("1, by search", "", searched)]
    for name, printed, group in rows:
        found = simbec.metrics.match(group.sources, sources)
        print_row(
            name,
            printed,
            f"{group.index.sum():.2f}, {group.n_iter}",
            ", ".join(str(KURTOSES[source]) for source in found.estimated),
            ", ".join(f"{correlation:.3f}" for correlation in found.correlation),
        )
