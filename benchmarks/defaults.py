"""A full separation under default settings, refinement and quality included, against every peer."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
from picard import picard
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.decomposition import FastICA

import simbec
from benchmarks import peers, size, truths
from benchmarks.arrays import Array, Float64
from benchmarks.cases import RECORDINGS, cropped, eeg, patches
from benchmarks.scoreboard import recordings
from benchmarks.timing import print_header, print_row, race, shape_label

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "accuracy-and-time.png"
MIXTURES = (4, 1000), (8, 12_000), (16, 20_000), (4, 1_000_000), (64, 100_000)
GENERATED = "mixed families", "Weibull*"
PLOTTED = "mixed families", (20_000, 16)
# The slowest peers run only up to these numbers of values.
MOST_VALUES = {"Infomax": 1_300_000, "AMICA": 320_000}
# AMICA takes as long as the samples are many, however few the channels.
MOST_AMICA_SAMPLES = 20_000


def infomax(data: Float64) -> Array:
    raw = mne.io.RawArray(data.T, mne.create_info(data.shape[1], 100, "eeg"))
    ica = mne.preprocessing.ICA(method="infomax", fit_params={"extended": True}, random_state=0)
    return ica.fit(raw).get_sources(raw).get_data().T


def tools(data: Float64) -> dict[str, Callable[[], Array]]:
    every = {
        "simbec": lambda: simbec.extract(data, "all").sources,
        "simbec, no time": lambda: simbec.extract(data, "all", time_structure=False).sources,
        "FastICA": lambda: FastICA(random_state=0).fit_transform(data),
        "FastICA, fastest": peers.fastest(peers.fastica, peers.standardised(data)),
        "Picard": lambda: picard(data.T, random_state=0)[2].T,
        "Infomax": partial(infomax, data),
        "AMICA": lambda: data @ peers.amica(data).T,
    }
    if len(data) > MOST_AMICA_SAMPLES:
        del every["AMICA"]
    return {
        name: tool for name, tool in every.items() if data.size <= MOST_VALUES.get(name, np.inf)
    }


def cases(seed: int) -> Iterator[tuple[str, Float64, Float64 | None]]:
    """A name, the data, and any true sources. Nothing was tuned to those with a star."""
    generator = np.random.default_rng(seed)
    for count, length in size.shapes(*MIXTURES):
        sources = truths.varied(generator, count, length)
        yield "mixed families", truths.mixed(sources, generator), sources
    shapes = generator.uniform(0.5, 4, size.channels(24))
    sources = np.transpose(
        [stats.weibull_min(each).rvs(size.samples(200_000), generator) for each in shapes]
    )
    yield "Weibull*", truths.mixed(sources, generator), sources
    digits = load_digits().data
    yield "digits*", cropped(digits[:, digits.std(axis=0) > 2]), None
    yield "image patches", cropped(patches(6, 50_000, seed)), None
    if RECORDINGS.exists():
        yield "voices", truths.mixed(sources := truths.speech(generator, 8), generator), sources
        for name in "eeglab/eeglab_data.set", "eegmmidb/S001R03.edf":
            yield "EEG", eeg(RECORDINGS / name), None
        path = RECORDINGS / "formats/multiple_annotation_chans.bdf"
        sleep = mne.io.read_raw(path, preload=True).pick(
            ["A1", "A2", "C3", "C4", "F3", "Fz", "F4", "P3", "Pz", "P4", "O1", "O2"]
        )
        yield "sleep EEG*", cropped(sleep.filter(1, None).get_data().T[200:]), None
        for name in "S003R01", "S001R07":
            yield f"EEG {name}*", cropped(recordings.scalp(name).data), None
        yield "fetal ECG*", cropped(recordings.physionet("cinc2013/a06").band(3, 80).data), None
        yield "EMG", cropped(recordings.thigh()[0].data), None


def score(data: Float64, truth: Float64 | None, sources: Array) -> float:
    """Median dB against the truth, or else the mutual information removed, in bits a sample."""
    if truth is not None:
        return -10 * np.log10(np.median(simbec.metrics.interference_ratio(truth, sources)))
    # Repeated values would have an entropy of minus infinity, so they are spread over their step.
    steps = np.array([np.median(np.diff(np.unique(column))) for column in data.T])
    spread = data + steps * np.random.default_rng(0).uniform(-0.5, 0.5, data.shape)
    return peers.information_removed(spread, peers.filters_of(data, sources))


def plot(points: dict[str, tuple[float, float]]) -> None:
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for name, point in points.items():
        axes.plot(*point, "o", color="#1f5f9f" if name == "simbec" else "#7b838e")
        axes.annotate(
            name, point, (0, -14 if "," in name else 7), textcoords="offset points", ha="center"
        )
    axes.set(xscale="log", xlabel="Seconds", ylabel="Median signal to interference, dB")
    axes.set_title("16 sources of mixed families, 20,000 samples")
    axes.margins(0.14)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(FIGURE, dpi=110)


def run(seed: int) -> None:
    names = "simbec", "simbec, no time", "FastICA", "FastICA, fastest", "Picard", "Infomax", "AMICA"
    print_header("Seconds (their ratio to simbec's), and dB or bits", "Input", "Shape", *names)
    ratios: dict[str, list[float]] = {name: [] for name in names}
    real: dict[str, list[float]] = {name: [] for name in names}
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
        for label, data, truth in cases(seed):
            times = race(tools(data), rounds=3, calls=1, budget=1.5)
            points = {
                name: (seconds, score(data, truth, found))
                for name, (seconds, found) in times.items()
            }
            cells = dict.fromkeys(names, "")
            for name, (seconds, value) in points.items():
                ratios[name].append(seconds / times["simbec"].seconds)
                if label not in GENERATED:
                    real[name].append(ratios[name][-1])
                quality = f"{value:.2f} bits" if truth is None else f"{value:.1f} dB"
                cells[name] = f"{seconds:.3g} ({ratios[name][-1]:.1f}), {quality}"
            print_row(label, shape_label(*data.shape[::-1]), *cells.values())
            if (label, data.shape) == PLOTTED:
                plot(points)
    for label, part in ("Geometric mean", ratios), ("The same, of real data", real):
        print_row(
            label, "", *(f"({stats.gmean(each):.1f})" if each else "" for each in part.values())
        )
