"""A fetus's heartbeats in four leads on the mother's abdomen."""

from collections.abc import Iterator

import numpy as np
from scipy import signal

from benchmarks import size
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.recordings import HELD_OUT, located, physionet
from benchmarks.scoreboard.tools import Job, timed

BAND = 3, 80
# In seconds. The tolerance is that of the challenge that the records come from.
TOLERANCE, SHORTEST_BEAT = 0.05, 0.3
CLEAN_F1 = 0.9


def beat_f1(trace: np.ndarray, beats: np.ndarray, rate: float) -> float:
    """Of the peaks above half the typical height. They lie too far apart to share a beat."""
    peaks = signal.find_peaks(trace, distance=SHORTEST_BEAT * rate)[0]
    peaks = peaks[trace[peaks] > 0.5 * np.median(trace[peaks])]
    hits = (abs(beats[:, None] - peaks) <= TOLERANCE * rate).any(axis=1).sum()
    return 2 * hits / (len(peaks) + len(beats))


def run(plan: Plan) -> Iterator[Score]:
    records = {path.stem for path in located("cinc2013").glob("*.hea")}
    halves = sorted(records - HELD_OUT), sorted(records & HELD_OUT)
    groups = singly({" ".join(half): half for half in halves})
    for trial in plan.trials(groups, quick=2, full=5):
        (name,) = trial.recordings
        data, rate = physionet(f"cinc2013/{name}").band(*BAND)
        data = data[: size.samples(len(data))]
        beats = np.loadtxt(located(f"cinc2013/{name}.fqrs.txt"))
        beats = beats[beats < len(data)]
        peers = "PCA", "FastICA", "Picard"
        for label, tool in plan.tools(trial, [{"n_sources": "all"}], peers).items():
            fit, seconds = timed(tool, Job(data, trial.seed, rate))
            outputs = fit.transform(data).T
            f1 = max(beat_f1(trace, beats, rate) for trace in [*outputs, *-outputs])
            yield Score(trial, label, {"F1": f1, "Share clean": f1 >= CLEAN_F1, "Seconds": seconds})


CASE = Case(
    "Fetal beats: F1 of the output that the truth chooses",
    {"F1": Measure(3), "Share clean": Measure(2)},
    run,
    published="Varanini et al. (2014) have 0.981 over all twelve records, choosing blind.",
)
