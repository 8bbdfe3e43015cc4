"""The firings of motor units in high-density EMG."""

import time
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from scipy import signal, stats

import simbec
from benchmarks import size
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, Trial, singly
from benchmarks.scoreboard.recordings import thigh
from benchmarks.scoreboard.tools import Fit, Job, Tool, timed

# In seconds. The quick form takes a stretch of steady force.
QUICK_STRETCH = 10, 20
REFRACTORY, LONGEST_SHIFT = 0.01, 0.05
COPIES, PEER_RANK = 8, 128
FEWEST_FIRINGS, LEAST_SILHOUETTE = 10, 0.9
# Trains that agree more than this are one unit, seen at two delays.
SAME_UNIT = 0.3
# These take the channels as they are. Every other tool gets delayed copies.
CONVOLUTIVE = {"CBSS"}
REFERENCES = [f"Unit {number}" for number in range(1, 6)]


class Found(NamedTuple):
    tool: str
    units: Sequence[np.ndarray]
    seconds: float
    accuracy: np.ndarray | None = None


class Train(NamedTuple):
    firings: np.ndarray
    silhouette: float


def train(output: np.ndarray, rate: float) -> Train:
    """The taller of two clusters of peaks, with its silhouette (Negro et al. 2016)."""
    trace = output * abs(output) * np.sign(stats.skew(output))
    peaks = signal.find_peaks(trace, distance=REFRACTORY * rate)[0]
    peaks = peaks[np.argsort(trace[peaks])]
    heights = trace[peaks]
    # In one dimension, the best two means are found by trying every cut.
    below = np.arange(1, len(peaks))
    sums = np.cumsum(heights - heights.mean())[:-1]
    cut = below[np.argmax(sums**2 / (below * (len(peaks) - below)))]
    noise, spikes = heights[:cut], heights[cut:]
    within, between = (((spikes - each.mean()) ** 2).sum() for each in (spikes, noise))
    return Train(np.sort(peaks[cut:]), (between - within) / max(between, within))


def agreement(first: np.ndarray, second: np.ndarray, rate: float) -> float:
    """Shared firings over all firings, within a sample, after the best shift."""
    reach = round(LONGEST_SHIFT * rate)
    lags = (first[:, None] - second).ravel()
    counts = np.bincount(lags[abs(lags) <= reach] + reach, minlength=1)
    shared = np.convolve(counts, np.ones(3)).max()
    return shared / (len(first) + len(second) - shared)


def distinct_units(outputs: np.ndarray, rate: float) -> list[np.ndarray]:
    units: list[np.ndarray] = []
    trains = [train(output, rate) for output in outputs.T if output.any()]
    for firings, silhouette in sorted(trains, key=lambda each: -each.silhouette):
        is_clear = silhouette > LEAST_SILHOUETTE and len(firings) >= FEWEST_FIRINGS
        if is_clear and all(agreement(firings, unit, rate) <= SAME_UNIT for unit in units):
            units.append(firings)
    return units


def with_delays(tool: Tool, copies: int) -> Tool:
    """Delayed copies turn a convolutive mixture into one that an instantaneous tool can take."""

    def extended(data: np.ndarray) -> np.ndarray:
        return np.hstack([np.roll(data, delay, axis=0) for delay in range(copies)])

    def fit(job: Job) -> Fit:
        inner = tool(job._replace(data=extended(job.data)))
        return inner._replace(transform=lambda data: inner.transform(extended(data)))

    return fit


def decompositions(plan: Plan, trial: Trial, data: np.ndarray, rate: float) -> Iterator[Found]:
    start = time.perf_counter()
    result = simbec.extract_pulses(data, rate, "motor-units", random_state=trial.seed)
    yield Found("simbec, pulses", result.times, time.perf_counter() - start, result.accuracy)

    slow = ["CBSS"] if find_spec("muniverse") else []
    if plan.slow_peers and not slow:
        print("\nSkipped CBSS, since muniverse-emg is not installed.")
    for label, tool in plan.tools(trial, [], ["FastICA"], slow).items():
        if label not in CONVOLUTIVE:
            label, tool = f"{label}, {COPIES} copies", with_delays(tool, COPIES)
        fit, seconds = timed(tool, Job(data, trial.seed, rate, rank=PEER_RANK))
        yield Found(label, distinct_units(fit.transform(data), rate), seconds)


def run(plan: Plan) -> Iterator[Score]:
    grid, references = thigh()
    start, stop = QUICK_STRETCH if plan.quick else (0, len(grid.data) / grid.rate)
    data, rate = grid.between(start, size.either(stop, start + 2)).data, grid.rate
    data = data[:, : size.channels(data.shape[1])]
    references = [each - round(start * rate) for each in references]
    references = [each[(each >= 0) & (each < len(data))] for each in references]
    group = "steady force" if plan.quick else "whole contraction"
    for trial in plan.trials(singly({group: ["vastus_lateralis"]}), quick=1, full=3):
        for label, units, seconds, _ in decompositions(plan, trial, data, rate):
            figures = {
                name: max((agreement(unit, reference, rate) for unit in units), default=0)
                for name, reference in zip(REFERENCES, references, strict=True)
            }
            yield Score(trial, label, {"Units": len(units), **figures, "Seconds": seconds})


CASE = Case(
    "Motor units: distinct units, and agreement with the five reference units",
    {"Units": Measure(0)} | dict.fromkeys(REFERENCES, Measure(2)),
    run,
)
