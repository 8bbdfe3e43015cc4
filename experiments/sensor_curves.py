"""Do entropy and kurtosis tell how well one source was separated? (Vrins et al., fig. 2 and 3)

The paper's two cases differ in both noise and dependence, so all four combinations run here.
"""

import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import linalg, stats

import simbec
from benchmarks.timing import print_header, print_row
from simbec import measures
from simbec.basics.arrays import Float64

N_SAMPLES = 5000
SENSOR_COUNTS = range(4, 16)
TRIALS = 40
CORRELATIONS = (0.08, -0.05, 0.03, 0.06, -0.04, 0.07)
CASES = {
    "independent, 32 dB (fig. 2)": (False, 32),
    "independent, 60 dB": (False, 60),
    "dependent, 32 dB": (True, 32),
    "dependent, 60 dB (fig. 3)": (True, 60),
}
# Signed so that higher should mean better separated.
MEASURES = ("correlation", "minus entropy", "minus kurtosis", "blind SINR, dB")


def draw(dependent: bool, snr_db: float, generator: np.random.Generator) -> tuple[Float64, Float64]:
    """Four uniform sources, and 15 mixtures of them with uniform noise."""
    sources = stats.zscore(generator.random((N_SAMPLES, 4)))
    if dependent:
        upper = np.zeros((4, 4))
        upper[np.triu_indices(4, 1)] = CORRELATIONS
        sources = sources @ linalg.sqrtm(np.eye(4) + upper + upper.T)
    clean = stats.zscore(sources @ generator.normal(size=(4, 15)))
    return sources, clean + 10 ** (-snr_db / 20) * stats.zscore(generator.random(clean.shape))


def shapes(outputs: Float64) -> Float64:
    return -np.array([measures.entropy(stats.zscore(outputs)), measures.kurtosis(outputs)])


def score(sources: Float64, sensors: Float64) -> Float64:
    """Measures x sources, for JADE on four principal components."""
    result = simbec.extract(sensors, "all", solver="jade", rank=4, refine=False)
    found = simbec.metrics.match(sources, result.sources)
    outputs, blind = result.sources[:, found.estimated], result.quality.sinr_db[found.estimated]
    return np.vstack([found.correlation, shapes(outputs), blind])


def curves(sources: Float64, sensors: Float64) -> Float64:
    """Measures x sources x numbers of sensors."""
    return np.dstack([score(sources, sensors[:, :n]) for n in SENSOR_COUNTS])


def gain_from_truth(sources: Float64, sensors: Float64) -> Float64:
    """How much better entropy and kurtosis rate the true sources than the outputs."""
    return shapes(sources) - score(sources, sensors)[1:3]


def draw_curves(examples: dict[str, Float64], path: Path) -> None:
    figure = Figure(figsize=(11, 8), layout="constrained")
    grid = figure.subplots(len(MEASURES), len(examples), sharex=True)
    for column, (name, values) in zip(grid.T, examples.items(), strict=True):
        for axes, lines in zip(column, values, strict=True):
            axes.plot(SENSOR_COUNTS, lines.T, marker=".", label=[f"source {n}" for n in range(4)])
            axes.ticklabel_format(useOffset=False)
        column[0].set_title(name, fontsize=10)
        column[-1].set(xlabel="sensors", xticks=SENSOR_COUNTS[::2])
    for axes, name in zip(grid[:, 0], MEASURES, strict=True):
        axes.set_ylabel(name)
    grid[0, 0].legend(fontsize=8)
    figure.savefig(path, dpi=100)


def agreement(values: Float64) -> Float64:
    """Each measure's rank correlation with the first, which is the truth."""
    return stats.spearmanr(values.T).statistic[0, 1:]


def run(seed: int, figures: Path) -> None:
    print_header(
        f"Rank correlation with the true quality ({', '.join(MEASURES[1:])}), {TRIALS} trials",
        *("Case", "Over 4 to 15 sensors", "Over all outputs", "Gain from output to true source"),
    )
    examples = {}
    for name, case in CASES.items():
        draws = [draw(*case, np.random.default_rng([seed, trial])) for trial in range(TRIALS)]
        trials = np.array(list(itertools.starmap(curves, draws)))
        examples[name] = trials[0]
        by_source = np.concatenate(trials.transpose(0, 2, 1, 3))
        along = np.median([agreement(source) for source in by_source], axis=0)
        pooled = agreement(np.hstack(by_source))
        gains = np.median(list(itertools.starmap(gain_from_truth, draws)), axis=(0, 2))
        cells = (", ".join(f"{value:.2f}" for value in row) for row in (along, pooled))
        print_row(name, *cells, ", ".join(f"{gain:+.3f}" for gain in gains))
    draw_curves(examples, figures / "sensor-curves.png")
