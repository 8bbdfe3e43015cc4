"""Real EEG against AMICA, and real fetal ECG against FastICA."""

import itertools
import warnings
from functools import partial

import jamica
import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.decomposition import FastICA

import simbec
from benchmarks.cases import RECORDINGS, eeg
from benchmarks.timing import print_header, print_row, race
from simbec.arrays import Array, Float64

# At 1 kHz. The challenge that the recordings come from allows 50 ms.
BEAT_TOLERANCE = 50
SHORTEST_BEAT = 300
BANDS = ((3, 80), (10, 100))


def amica(data: Float64) -> Float64:
    sources = jamica.amica(data.T, whiten=True, random_state=0)[2].T
    return np.linalg.lstsq(data - data.mean(axis=0), sources - sources.mean(axis=0))[0].T


TOOLS = {
    "simbec": lambda data: simbec.extract(data, "all").filters,
    "FastICA": lambda data: FastICA(random_state=0).fit(data).components_,
    "AMICA": amica,
}


def information_removed(data: Float64, filters: Float64) -> float:
    """In bits a sample."""
    before, after = (stats.differential_entropy(each).sum() for each in (data, data @ filters.T))
    return (np.linalg.slogdet(filters).logabsdet + before - after) / np.log(2)


def mutual_information() -> None:
    print_header(
        "Mutual information removed, in bits a sample",
        *("RawSamples", "Tool", "Seconds", "On the fitted samples", "On an unseen fifth"),
    )
    for name in "eeglab/eeglab_data.set", "eegmmidb/S001R03.edf":
        data = stats.zscore(eeg(RECORDINGS / name))
        unseen = np.arange(len(data)) * 20 // len(data) % 5 == 2
        times = race({tool: partial(fit, data) for tool, fit in TOOLS.items()}, rounds=3)
        for tool, (seconds, filters) in times.items():
            held_out = information_removed(data[unseen], TOOLS[tool](data[~unseen]))
            fitted = information_removed(data, filters)
            print_row(name, tool, f"{seconds:.2f}", f"{fitted:.3f}", f"{held_out:.3f}")


def beat_f1(source: Float64, beats: Array) -> float:
    """Peaks above half the typical height, with whichever sign serves better."""
    scores = []
    for trace in source, -source:
        peaks = signal.find_peaks(trace, distance=SHORTEST_BEAT)[0]
        peaks = peaks[trace[peaks] > 0.5 * np.median(trace[peaks])]
        hits = np.count_nonzero(abs(beats[:, None] - peaks).min(axis=1) <= BEAT_TOLERANCE)
        scores.append(2 * hits / (len(peaks) + len(beats)))
    return max(scores)


def fetal_beats() -> None:
    print_header(
        "Fetal beat F1 of the best output", "RawSamples", "Band, Hz", "simbec", "FastICA, 10 seeds"
    )
    for edges, path in itertools.product(BANDS, sorted(RECORDINGS.glob("cinc2013/*.csv"))):
        band = signal.butter(3, edges, "bandpass", fs=1000, output="sos")
        table = pd.read_csv(path, skiprows=[1], na_values="-", index_col=0)
        data = signal.sosfiltfilt(band, table.interpolate(limit_direction="both"), axis=0)
        beats = np.loadtxt(path.with_suffix(".fqrs.txt"))
        fits = [FastICA(random_state=seed).fit_transform(data) for seed in range(10)]
        ours, *peer = (
            max(beat_f1(source, beats) for source in sources.T)
            for sources in [simbec.extract(data, "all").sources, *fits]
        )
        print_row(
            path.stem,
            "{} to {}".format(*edges),
            f"{ours:.3f}",
            f"{np.median(peer):.3f} ({min(peer):.3f} to {max(peer):.3f})",
        )


def run(seed: int) -> None:
    if not RECORDINGS.exists():
        print(f"\nSkipped the real recordings, which are not in {RECORDINGS}.")
        return
    with warnings.catch_warnings(action="ignore"):
        fetal_beats()
        mutual_information()
