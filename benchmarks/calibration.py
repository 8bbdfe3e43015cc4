"""The blind quality figure against the truth."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import stats
from sklearn.decomposition import FastICA

import simbec
from benchmarks import size, truths
from benchmarks.arrays import Float64
from benchmarks.cases import RECORDINGS
from benchmarks.timing import print_header, print_row

TRIALS = 15
FILTERS = ("simbec", "FastICA", "spoilt")


def judged(
    case: truths.Case, generator: np.random.Generator
) -> Iterator[tuple[Float64, simbec.Quality]]:
    """Filters and their quality: simbec's own, FastICA's, and simbec's with errors added."""
    count, is_eeg = case.sources.shape[1], case.sources.shape[1] == 4
    # In EEG the planted sources are not the strongest, so they are asked for by likeness.
    hints = case.sources + generator.normal(size=case.sources.shape) if is_eeg else None
    result = simbec.extract(case.data, count, reference=hints)
    yield result.filters, result.quality

    peer = FastICA(case.rank, random_state=0).fit(case.data)
    chosen = simbec.metrics.match(case.sources, peer.transform(case.data)).estimated
    yield (filters := peer.components_[chosen]), simbec.assess(case.data, filters, case.rank)

    # Errors of 3 to 30 dB, in random directions among the sources.
    errors = generator.normal(size=(count, count)) / count**0.5
    errors *= 10 ** (-generator.uniform(3, 30, (count, 1)) / 20)
    spoilt = result.filters + errors @ result.filters
    yield spoilt, simbec.assess(case.data, spoilt)


def compare(case: truths.Case, filters: Float64, quality: simbec.Quality) -> Float64:
    """Rows of truth, estimate, and the ends of the interval."""
    found = simbec.metrics.match(case.data @ filters.T, case.sources)
    truth = -10 * np.log10(found.correlation**-2 - 1)
    return np.column_stack([truth, quality.sinr_db, quality.interval_db])


def summary(rows: Float64) -> str:
    truth, estimate, low, high = rows.T
    error, inside = np.median(abs(estimate - truth)), np.mean((low <= truth) & (truth <= high))
    return f"{error:.1f}, {stats.spearmanr(truth, estimate).statistic:.2f}, {inside:.0%}"


def run(seed: int) -> None:
    print_header(
        "Quality against truth: median error in dB, rank correlation, coverage of the 90% interval",
        *("Mixture", *(f"{name} filters" for name in FILTERS), "All"),
    )
    for name, draw in (truths.SYNTHETIC | (truths.RECORDED if RECORDINGS.exists() else {})).items():
        trials = []
        for trial in range(size.repeats(TRIALS)):
            generator = np.random.default_rng([seed, trial])
            case = draw(generator)
            with warnings.catch_warnings(action="ignore"):
                trials.append([compare(case, *pair) for pair in judged(case, generator)])
        columns = [np.vstack(column) for column in zip(*trials, strict=True)]
        print_row(name, *map(summary, columns), summary(np.vstack(columns)))
