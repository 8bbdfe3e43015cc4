"""How close the sources come to the truth, against FastICA and the Cramer-Rao bound."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import stats
from sklearn.decomposition import FastICA

import simbec
from benchmarks import size, truths
from benchmarks.arrays import Float64
from benchmarks.cases import RECORDINGS
from benchmarks.timing import print_header, print_row

Draw = Callable[[np.random.Generator], Float64]
SMOOTH = {
    "logistic": stats.logistic(),
    "Student's t, 5": stats.t(5),
    "gamma, 5": stats.gamma(5),
    "flat, exp(-y^4)": stats.gennorm(4),
}
# Channels, samples, trials.
SIZES = ((4, 500, 200), (12, 500, 40), (8, 2000, 60), (8, 20_000, 30))


def interference(draw: Draw, trials: int, seed: int) -> Float64:
    """The ratio for every source of every trial, under simbec and under FastICA."""
    ratios = []
    for trial in range(size.repeats(trials)):
        generator = np.random.default_rng([seed, trial])
        sources = draw(generator)
        data = truths.mixed(sources, generator)
        with warnings.catch_warnings(action="ignore"):
            found = simbec.extract(data, "all").sources, FastICA(random_state=0).fit_transform(data)
        ratios.append([simbec.metrics.interference_ratio(sources, outputs) for outputs in found])
    return np.hstack(ratios)


def decibels(ratio: Float64) -> Float64:
    return -10 * np.log10(ratio)


def copies(sample: Callable, n_channels: int, n_samples: int) -> Draw:
    count, length = size.shape(n_channels, n_samples)
    return lambda generator: np.transpose([sample(generator, length) for _ in range(count)])


def sampler(distribution: object) -> Callable:
    return lambda generator, length: distribution.rvs(size=length, random_state=generator)


def run(seed: int) -> None:
    print_header("Median signal to interference in dB", "Mixture", "simbec", "FastICA", "Gain")
    draws = {
        "16 of mixed families": lambda generator: truths.varied(generator, 16, size.samples(20_000))
    }
    if RECORDINGS.exists():
        draws["3 voices"] = lambda generator: truths.speech(generator, 3)
        draws["8 voices"] = lambda generator: truths.speech(generator, 8)
    for name, draw in draws.items():
        ours, peer = decibels(np.median(interference(draw, 20, seed), axis=1))
        print_row(name, f"{ours:.1f}", f"{peer:.1f}", f"{ours - peer:+.1f}")

    print_header("Mean interference of 8 x 20,000, in dB", "Density", "simbec", "FastICA", "Bound")
    for name, distribution in SMOOTH.items():
        information = 1 + simbec.stability.score_factor(distribution)
        bound = 7 * information / (information**2 - 1) / 20_000
        ratios = interference(copies(sampler(distribution), 8, 20_000), 60, seed)
        print_row(
            name, *(f"{value:.1f}" for value in decibels(np.append(ratios.mean(axis=1), bound)))
        )

    print_header(
        "Gain over FastICA in median dB, for sources of one family",
        "Family",
        *(f"{n_channels} x {n_samples:,}" for n_channels, n_samples, _ in SIZES),
    )
    for name, sample in (
        simbec.datasets.FAMILIES | {k: sampler(d) for k, d in SMOOTH.items()}
    ).items():
        medians = (
            decibels(np.median(interference(copies(sample, *shape), trials, seed), axis=1))
            for *shape, trials in SIZES
        )
        print_row(name, *(f"{ours - peer:+.1f}" for ours, peer in medians))
