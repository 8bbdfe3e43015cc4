"""The mutual information removed from real EEG, against FastICA and AMICA."""

import warnings
from functools import partial

import numpy as np
from scipy import stats
from sklearn.decomposition import FastICA

import simbec
from benchmarks.cases import RECORDINGS, eeg
from benchmarks.peers import amica, information_removed
from benchmarks.timing import print_header, print_row, race

TOOLS = {
    "simbec": lambda data: simbec.extract(data, "all").filters,
    "simbec, no time": lambda data: simbec.extract(data, "all", time_structure=False).filters,
    "FastICA": lambda data: FastICA(random_state=0).fit(data).components_,
    "AMICA": amica,
}


def mutual_information() -> None:
    print_header(
        "Mutual information removed, in bits a sample",
        *("Recording", "Tool", "Seconds", "On the fitted samples", "On an unseen fifth"),
    )
    for name in "eeglab/eeglab_data.set", "eegmmidb/S001R03.edf":
        data = stats.zscore(eeg(RECORDINGS / name))
        unseen = np.arange(len(data)) * 20 // len(data) % 5 == 2
        times = race({tool: partial(fit, data) for tool, fit in TOOLS.items()}, rounds=3)
        for tool, (seconds, filters) in times.items():
            held_out = information_removed(data[unseen], TOOLS[tool](data[~unseen]))
            fitted = information_removed(data, filters)
            print_row(name, tool, f"{seconds:.2f}", f"{fitted:.3f}", f"{held_out:.3f}")


def run(seed: int) -> None:
    if not RECORDINGS.exists():
        print(f"\nSkipped the real recordings, which are not in {RECORDINGS}.")
        return
    with warnings.catch_warnings(action="ignore"):
        mutual_information()
