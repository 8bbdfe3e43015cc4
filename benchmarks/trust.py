"""What the quality figure and the refits cost and foretell, and what a choice of sensors loses."""

import warnings
from functools import partial

import numpy as np
from scipy import stats

import simbec
from benchmarks import size, truths
from benchmarks.arrays import Float64
from benchmarks.cases import FAMILIES, RECORDINGS, eeg, synthetic
from benchmarks.scoreboard import recordings
from benchmarks.timing import added_share, print_header, print_row, race, shape_label

SENSOR_TRIALS = 40
# The run that is fitted, a disjoint one, and a third. A single run is cut in two.
SITTINGS = {
    "S001R03 and R04": ("S001R03", "S001R04", "S001R05"),
    "S001R05 and R06": ("S001R05", "S001R06", "S001R03"),
    "eeglab_data, halves": ("eeglab_data",),
    "S003R02, halves": ("S003R02",),
    "S001R07 and R08 (held out)": ("S001R07", "S001R08", "S001R05"),
    "S001R08 and R07 (held out)": ("S001R08", "S001R07", "S001R06"),
    "S003R01, halves (held out)": ("S003R01",),
}


def costs(seed: int) -> None:
    def planted(n_channels: int, n_samples: int) -> Float64:
        return simbec.datasets.mixture(FAMILIES, n_channels, n_samples, random_state=seed).data

    jobs = [
        ("", synthetic(*size.shape(3, 1000), seed), "all"),
        ("", synthetic(*size.shape(8, 2500), seed), "all"),
        ("", synthetic(*size.shape(32, 100_000), seed), "all"),
        ("", planted(*size.shape(64, 50_000)), 8),
        ("", planted(*size.shape(256, 300_000)), 8),
    ]
    if RECORDINGS.exists():
        scalp = eeg(RECORDINGS / "eegmmidb/S001R03.edf")
        jobs += [("EEG, ", scalp, 5), ("EEG, ", scalp, "all")]
    print_header("Default fits", "Job", "Seconds", "Quality adds", "20 refits, in fits")
    for kind, data, count in jobs:
        name = f"{count} of {kind}{shape_label(*data.shape[::-1])}"
        fit = partial(simbec.extract, data, count)
        times = race({"fit": fit, "refits": partial(fit().replicate, data)}, rounds=2, calls=2)
        seconds, refits = (timed.seconds for timed in times.values())
        share = added_share(fit, "judge")
        print_row(name, f"{seconds:.3g}", f"{share:.0%}", f"{refits / seconds:.1f}")


def found_again(result: simbec.Extraction, data: Float64, other: Float64) -> Float64:
    """Each source's correlation with its likeness in a fit on the other data, over both."""
    both, again = np.vstack([data, other]), simbec.extract(other, "all", random_state=1)
    return simbec.metrics.match(result.transform(both), again.transform(both)).correlation


def agreement() -> None:
    print_header(
        "Rank correlation with the agreement found in a disjoint recording of the same sitting",
        *("Fitted, and disjoint", "`sinr_db`", "`agreement`", "`replicate`", "A third recording"),
        *("Median error of `agreement`", "Significant, of those above 0.9"),
    )
    for name, parts in SITTINGS.items():
        runs = [recordings.scalp(each).cropped().data for each in parts]
        data, other, *third = runs if len(runs) > 1 else np.array_split(runs[0], 2)
        result = simbec.extract(data, "all")
        quality, found = result.quality, found_again(result, data, other)
        guesses = [quality.sinr_db, quality.agreement, result.replicate(data).agreement]
        guesses += [found_again(result, data, each) for each in third]
        cells = [f"{stats.spearmanr(each, found).statistic:.2f}" for each in guesses]
        print_row(
            name,
            *cells + [""] * (4 - len(cells)),
            f"{np.median(abs(quality.agreement - found)):.2f}",
            f"{quality.significant[found > 0.9].sum()} of {(found > 0.9).sum()}",
        )


def sensor_trial(generator: np.random.Generator, levels_db: tuple[int, int]) -> Float64:
    """One source's true SINR from the chosen sensors, from all 15, and from the best that the truth
    finds by dropping one sensor at a time."""
    sources = truths.varied(generator, 8, size.samples(5000))[:, generator.permutation(5)[:4]]
    clean = truths.mixed(sources, generator, 15)
    levels = 10 ** (-generator.uniform(*levels_db, 15) / 20) * clean.std(axis=0)
    data = clean + levels * generator.normal(size=clean.shape)
    result = simbec.extract(data, 4)
    number = simbec.metrics.match(sources, result.sources).estimated[0]

    def truth(channels: list[int]) -> float:
        found = simbec.extract(data[:, channels], reference=result.sources[:, number]).sources
        return -10 * np.log10(simbec.metrics.interference_ratio(sources[:, 0], found)[0])

    kept = list(range(15))
    every = best = truth(kept)
    while len(kept) > 2:
        score, kept = max(
            (truth(rest), rest) for rest in ([c for c in kept if c != n] for n in kept)
        )
        best = max(best, score)
    choice = simbec.choose_sensors(data, result, number).channels
    return np.array([truth(list(choice)), every, best, len(choice)])


def sensors(seed: int) -> None:
    n_trials = size.repeats(SENSOR_TRIALS)
    print_header(
        f"Four sources in 15 sensors: medians of {n_trials} trials",
        *("Sensor SNR", "Sensors chosen", "Their loss, dB", "Loss with all 15, dB"),
    )
    for name, levels in {"32 dB": (32, 32), "60 dB": (60, 60), "0 to 60 dB": (0, 60)}.items():
        trials = [sensor_trial(np.random.default_rng([seed, n]), levels) for n in range(n_trials)]
        chosen, every, best, count = np.transpose(trials)
        losses = (f"{np.median(best - each):.1f}" for each in (chosen, every))
        print_row(name, f"{np.median(count):.0f}", *losses)


def run(seed: int) -> None:
    with warnings.catch_warnings(action="ignore"):
        costs(seed)
        if RECORDINGS.exists():
            agreement()
        sensors(seed)
