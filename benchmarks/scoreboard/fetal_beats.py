"""A fetus's heartbeats in four leads on the mother's abdomen."""

import time
from collections.abc import Iterator

import numpy as np
import wfdb
from scipy import signal

import simbec
from benchmarks import size
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.recordings import HELD_OUT, located, physionet
from benchmarks.scoreboard.tools import Job, timed

BAND = 3, 80
# In seconds. The tolerance is that of the challenge that the records come from.
TOLERANCE, SHORTEST_BEAT = 0.05, 0.3
CLEAN_F1 = 0.9


def times_f1(found: np.ndarray, beats: np.ndarray, rate: float) -> float:
    """The times of one train lie too far apart to share a beat."""
    hits = (abs(beats[:, None] - found) <= TOLERANCE * rate).any(axis=1).sum()
    return 2 * hits / (len(found) + len(beats))


def beat_f1(trace: np.ndarray, beats: np.ndarray, rate: float) -> float:
    """Of the peaks above half the typical height."""
    peaks = signal.find_peaks(trace, distance=SHORTEST_BEAT * rate)[0]
    return times_f1(peaks[trace[peaks] > 0.5 * np.median(trace[peaks])], beats, rate)


def blind(name: str, length: int, beats: np.ndarray, seed: int) -> dict[str, float]:
    """The train that simbec calls the fetus's, in the record as it is stored."""
    record = wfdb.rdrecord(str(located(f"cinc2013/{name}.hea").with_suffix("")))
    data, start = record.to_dataframe().to_numpy()[:length], time.perf_counter()
    result = simbec.extract_pulses(data, record.fs, "fetal-ecg", random_state=seed)
    figures = {"Seconds": time.perf_counter() - start, "F1": 0.0}
    if "fetus" in result.labels:
        figures["F1"] = times_f1(result["fetus"], beats, record.fs)
        figures["Accuracy's error"] = abs(result.accuracy[1] - figures["F1"])
    return figures | {"Share clean": figures["F1"] >= CLEAN_F1}


def run(plan: Plan) -> Iterator[Score]:
    records = {path.stem for path in located("cinc2013").glob("*.hea")}
    halves = sorted(records - HELD_OUT), sorted(records & HELD_OUT)
    groups = singly({" ".join(half): half for half in halves})
    for trial in plan.trials(groups, quick=2, full=5):
        (name,) = trial.recordings
        data, rate = physionet(f"cinc2013/{name}").band(*BAND)
        data = data[: size.either(len(data), 5000)]
        beats = np.loadtxt(located(f"cinc2013/{name}.fqrs.txt"))
        beats = beats[beats < len(data)]
        yield Score(trial, "simbec, pulses, blind", blind(name, len(data), beats, trial.seed))
        peers = "PCA", "FastICA", "Picard"
        for label, tool in plan.tools(trial, [{"n_sources": "all"}], peers).items():
            fit, seconds = timed(tool, Job(data, trial.seed, rate))
            outputs = fit.transform(data).T
            f1 = max(beat_f1(trace, beats, rate) for trace in [*outputs, *-outputs])
            yield Score(trial, label, {"F1": f1, "Share clean": f1 >= CLEAN_F1, "Seconds": seconds})


CASE = Case(
    "Fetal beats: F1 of the blind train, or of the output that the truth chooses",
    {"F1": Measure(3), "Share clean": Measure(2), "Accuracy's error": Measure(3, -1)},
    run,
    published="Varanini et al. (2014) have 0.981 over all twelve records, choosing blind.",
)
