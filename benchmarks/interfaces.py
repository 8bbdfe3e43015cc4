"""Each public feature, through each interface, on a small and a large recording."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd

import simbec
from benchmarks import size
from benchmarks.cases import FAMILIES
from benchmarks.command import python
from benchmarks.timing import milliseconds, print_header, print_row, race, shape_label

SHAPES = (8, 10_000), (64, 900_000)
RATE = 250
FIRST_CALL = "import sys, numpy, simbec; simbec.extract(numpy.load(sys.argv[1]), 4)"


def jobs(X: np.ndarray, folder: Path) -> dict[str, Callable[[], object]]:
    info = mne.create_info(X.shape[1], RATE, "eeg")
    frame, raw = pd.DataFrame(X, columns=info.ch_names), mne.io.RawArray(1e-6 * X.T.copy(), info)
    np.save(folder / "X.npy", X)
    np.savetxt(folder / "X.csv", X[:100_000], "%.6f", ",")
    raw.export(folder / "X.edf")
    result, on_raw = simbec.extract(X, 4), simbec.extract(raw, 4)
    more = mne.create_info([*info.ch_names, "STI"], RATE, ["eeg"] * X.shape[1] + ["stim"])
    with_events = mne.io.RawArray(np.vstack([raw.get_data(), np.zeros(len(X))]), more)
    ica = on_raw.to_mne()
    result.save(model := folder / "model.npz")

    def command(*words: object) -> Callable[[], object]:
        return partial(python, "-m", "simbec", *words, "--overwrite", "-o", folder / "out")

    def stream() -> None:
        estimator = simbec.SIMBEC(4)
        for start in range(0, len(X), 5000):
            estimator.partial_fit(X[start : start + 5000])

    def plot() -> None:
        result.plot(rate=RATE).savefig(folder / "plot.png")
        plt.close()

    return {
        "`X.T @ X`": lambda: X.T @ X,
        "`extract(X, 4)`": partial(simbec.extract, X, 4),
        "the same, first in a process": partial(python, "-c", FIRST_CALL, folder / "X.npy"),
        "`extract(X)`": partial(simbec.extract, X),
        "`extract`, by a reference": partial(
            simbec.extract, X, reference=result.sources[:, 3] + X[:, 0] / 9
        ),
        "`extract`, a DataFrame": partial(simbec.extract, frame, 4),
        "`extract`, MNE's Raw": partial(simbec.extract, raw, 4),
        "`SIMBEC.fit_transform`": partial(simbec.SIMBEC(4).fit_transform, X),
        "`SIMBEC.partial_fit`": stream,
        "`transform`": partial(result.transform, X),
        "`remove`": partial(result.remove, X, 0),
        "`remove`, a DataFrame": partial(result.remove, frame, 0),
        "`remove`, MNE's Raw": partial(on_raw.remove, raw, 0),
        "the same, with a stimulus channel": partial(on_raw.remove, with_events, 0),
        "MNE's own `apply`": lambda: ica.apply(raw.copy(), exclude=[0]),
        "`to_mne`": on_raw.to_mne,
        "`assess`": partial(simbec.assess, X, result),
        "`next`": partial(result.next, X, 1),
        "`replicate`": partial(result.replicate, X),
        "`choose_sensors`": partial(simbec.choose_sensors, X, result, 1),
        "`load`": partial(simbec.load, model),
        "`report`, with a cleaning": partial(
            result.report, folder / "page.html", X, remove=0, overwrite=True
        ),
        "`plot`": plot,
        "`simbec info`, EDF": partial(python, "-m", "simbec", "info", folder / "X.edf"),
        "`simbec extract`, .npy": command("extract", folder / "X.npy", "-n", 4),
        "`simbec extract`, EDF": command("extract", folder / "X.edf", "-n", 4),
        "`simbec clean`, EDF": command("clean", folder / "X.edf", "-n", 4, "--remove", 0),
        "`simbec clean`, CSV of at most 100,000 rows": command(
            "clean", folder / "X.csv", "-n", 4, "--remove", 0
        ),
        "`simbec apply`, .npy": command("apply", model, folder / "X.npy"),
        "`simbec assess`, .npy": command("assess", folder / "X.npy", "--filters", model),
    }


def run(seed: int) -> None:
    plt.switch_backend("agg")
    columns, shapes = [], size.shapes(*SHAPES)
    for n_channels, n_samples in shapes:
        X = simbec.datasets.mixture(FAMILIES[:6], n_channels, n_samples, random_state=seed).data
        with tempfile.TemporaryDirectory() as name, mne.use_log_level("error"):
            times = race(jobs(X, Path(name)), rounds=2, budget=1.2)
        columns.append({job: milliseconds(each.seconds) for job, each in times.items()})
    print_header(
        "Milliseconds",
        "Job",
        *(shape_label(*shape) for shape in shapes),
    )
    for job in columns[0]:
        print_row(job, *(column[job] for column in columns))
