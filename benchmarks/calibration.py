"""The blind quality figure against the truth."""

import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.decomposition import FastICA

import simbec
from benchmarks import size, truths
from benchmarks.arrays import Float64
from benchmarks.cases import RECORDINGS
from benchmarks.timing import print_header, print_row

TRIALS = 24
FILTERS = ("simbec", "FastICA", "spoilt")
# No figure is higher than this, so the truth is cut to it too.
CEILING_DB = 100


class Judged(NamedTuple):
    """One entry an output."""

    truth: Float64
    estimate: Float64
    low: Float64
    high: Float64
    is_good: np.ndarray
    has_events: np.ndarray


def judged(
    case: truths.Case, generator: np.random.Generator
) -> Iterator[tuple[Float64, simbec.Quality]]:
    """Filters and their quality: simbec's own, FastICA's, and simbec's with errors added."""
    count = min(case.sources.shape[1], case.data.shape[1])
    if case.is_planted and case.events:
        result = simbec.extract(case.data)
    else:
        # In EEG the planted sources are not the strongest, so they are asked for by likeness.
        hints = case.sources + generator.normal(size=case.sources.shape)
        result = simbec.extract(case.data, count, reference=hints if case.is_planted else None)
    chosen = simbec.metrics.match(case.sources, result.sources).estimated
    yield (own := result.filters[chosen]), result.quality.take(chosen)

    peer = FastICA(case.rank, random_state=0).fit(case.data)
    chosen = simbec.metrics.match(case.sources, peer.transform(case.data)).estimated
    yield (filters := peer.components_[chosen]), simbec.assess(case.data, filters, case.rank)

    # Errors of 3 to 30 dB, in random directions among the sources.
    errors = generator.normal(size=(len(own), len(own))) / len(own) ** 0.5
    errors *= 10 ** (-generator.uniform(3, 30, (len(own), 1)) / 20)
    yield (spoilt := own + errors @ own), simbec.assess(case.data, spoilt)


def compare(case: truths.Case, filters: Float64, quality: simbec.Quality) -> Judged:
    found = simbec.metrics.match(case.data @ filters.T, case.sources)
    truth = -10 * np.log10((found.correlation**-2 - 1).clip(10 ** (-CEILING_DB / 10)))
    is_good = np.equal(quality.verdict, "good")
    events = np.isin(found.estimated, case.events)
    return Judged(truth, quality.sinr_db, *quality.interval_db.T, is_good, events)


def joined(parts: Iterable[Judged]) -> Judged:
    return Judged(*map(np.concatenate, zip(*parts, strict=True)))


def summary(rows: Judged) -> str:
    truth, estimate, low, high, *_ = rows
    error, inside = np.median(abs(estimate - truth)), np.mean((low <= truth) & (truth <= high))
    return f"{error:.1f}, {stats.spearmanr(truth, estimate).statistic:.2f}, {inside:.0%}"


def verdict_cells(rows: Judged) -> tuple[str, ...]:
    def part(chosen: np.ndarray, among: np.ndarray) -> str:
        return f"{chosen[among].sum()} of {among.sum()}"

    widths = (rows.high - rows.low)[rows.has_events & (rows.truth > 10)]
    return (
        part(rows.truth < 15, rows.is_good),
        part(rows.is_good, rows.has_events & (rows.truth > 25)),
        f"{np.median(widths):.1f}" if len(widths) else "",
    )


def run(seed: int) -> None:
    print_header(
        "Quality against truth: median error in dB, rank correlation, coverage of the 90% interval",
        *("Mixture", *(f"{name} filters" for name in FILTERS), "All"),
    )
    kinds = {}
    for name, draw in (truths.SYNTHETIC | (truths.RECORDED if RECORDINGS.exists() else {})).items():
        trials = []
        for trial in range(size.repeats(TRIALS)):
            generator = np.random.default_rng([seed, trial])
            case = draw(generator)
            with warnings.catch_warnings(action="ignore"):
                trials.append([compare(case, *pair) for pair in judged(case, generator)])
        columns = [*map(joined, zip(*trials, strict=True))]
        kinds[name] = joined(columns)
        print_row(name, *map(summary, columns), summary(kinds[name]))

    print_header(
        "Verdicts against truth, for all those filters. Events are bursts, beats and voices",
        *("Mixture", "Good, but under 15 dB", "Events above 25 dB that are good"),
        "Median interval of events above 10 dB, in dB",
    )
    for name, rows in (kinds | {"All": joined(kinds.values())}).items():
        if rows.has_events.any() or (rows.truth[rows.is_good] < 15).any():
            print_row(name, *verdict_cells(rows))
