"""Five lifelike sources added to real EEG, judged beside the best that any filter can do."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import signal, stats

import simbec
from benchmarks.peers import filters_of
from benchmarks.scoreboard import recordings
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.recordings import Scalp, Signal
from benchmarks.scoreboard.tools import Job, timed

SECONDS = 60
# What a source scores if no output is like it.
MISSED_DB = -20
# In radians: how far a pattern's centre strays from its electrode, from seed to seed.
STRAY = 0.08


class Plant(NamedTuple):
    electrode: str
    width: float
    """Of a Gaussian patch on the scalp, in radians."""
    microvolts: float
    """The root mean square at the patch's centre."""


PLANTS = {
    "Blink": Plant("fpz", 0.35, 45),
    "Alpha": Plant("poz", 0.45, 20),
    "Muscle": Plant("t8", 0.25, 16),
    "Beta": Plant("c3", 0.3, 9),
    "Heart": Plant("tp9", 0.45, 18),
}


def donors(host: str) -> dict[str, Signal]:
    """A real waveform for each source, from a person other than the host."""
    lender, stretch = (
        ("S001R04", (15, 80)) if host == "eeglab_data" else ("eeglab_data", (155, 185))
    )
    eyes = recordings.scalp(lender).channel("fpz").band(1, 10)
    path = recordings.located("formats/OpenBCI_GUI-v6-blinks-jawClench-alpha.txt")
    central, occipital = np.loadtxt(path, delimiter=",", skiprows=5, usecols=(3, 7)).T
    grid, heart = recordings.thigh()[0], recordings.physionet("ptb_ecg/s0010_re")
    # The stretches are those of frequent blinks, of rest, and of steady force. The lead is V3.
    return {
        "Blink": eyes.between(*stretch),
        "Alpha": Signal(occipital, 250).band(8, 13).between(19, 79),
        "Muscle": Signal(grid.data[:, 0], grid.rate).between(6, 26),
        "Beta": Signal(central, 250).band(16, 24).between(19, 79),
        "Heart": Signal(heart.data[:, 8], heart.rate).band(5, 40),
    }


def waveforms(given: dict[str, Signal], host: Scalp, generator: np.random.Generator) -> np.ndarray:
    """Samples x sources, standardised. Each starts at a random place, and loops if it is short."""
    length, columns = len(host.data), {}
    for name, donor in given.items():
        ratio = Fraction(round(host.rate), round(donor.rate))
        resampled = signal.resample_poly(donor.data, ratio.numerator, ratio.denominator)
        columns[name] = np.resize(np.roll(resampled, generator.integers(len(resampled))), length)
    # The muscle tenses for about a second in every five.
    burst = signal.windows.tukey(round(1.2 * host.rate))
    onsets = np.zeros(length)
    onsets[generator.integers(length, size=round(length / host.rate / 5))] = 1
    columns["Muscle"] *= np.convolve(onsets, burst, "same")
    return stats.zscore(np.column_stack([columns[name] for name in PLANTS]))


def pattern(plant: Plant, host: Scalp, generator: np.random.Generator) -> np.ndarray:
    centre = recordings.electrodes()[plant.electrode] + generator.normal(0, STRAY, 3)
    angles = np.arccos(np.clip(host.directions @ recordings.unit(centre), -1, 1))
    return plant.microvolts * np.exp(-((angles / plant.width) ** 2) / 2)


def figures(truth: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
    """The true SINR of each source. An output can stand for only one."""
    decibels = np.full(truth.shape[1], float(MISSED_DB))
    if outputs.shape[1]:
        pairs = simbec.metrics.match(truth, outputs)
        decibels[pairs.true] = np.maximum(-10 * np.log10(pairs.correlation**-2 - 1), MISSED_DB)
    each = dict(zip(PLANTS, decibels, strict=True))
    return {"Mean": decibels.mean(), **each, "Outputs": outputs.shape[1]}


def run(plan: Plan) -> Iterator[Score]:
    groups = singly(recordings.EEG)
    if plan.quick:
        del groups["S001R04 to R06"]
    asks = [{"n_sources": "all"}, {"n_sources": "auto"}]
    for trial in plan.trials(groups, quick=2, full=3):
        (name,), generator = trial.recordings, np.random.default_rng(trial.seed)
        host = recordings.scalp(name).cropped()
        host = host._replace(data=host.data[: round(SECONDS * host.rate)])
        truth = waveforms(donors(name), host, generator)
        data = host.data + truth @ [pattern(plant, host, generator) for plant in PLANTS.values()]
        yield Score(trial, "The limit", figures(truth, data @ filters_of(data, truth).T))
        peers = "FastICA", "Picard", "SOBI"
        slow = ["AMICA"] if name in {"eeglab_data", "S001R03"} else []
        for label, tool in plan.tools(trial, asks, peers, slow).items():
            fit, seconds = timed(tool, Job(data, trial.seed, host.rate))
            yield Score(trial, label, figures(truth, fit.transform(data)) | {"Seconds": seconds})


CASE = Case(
    "Planted: true SINR in dB",
    dict.fromkeys(["Mean", *PLANTS], Measure(1)) | {"Outputs": Measure(0, better=0)},
    run,
)
