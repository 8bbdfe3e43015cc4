"""How many sources come back when two disjoint halves of a recording are fitted apart."""

from collections.abc import Iterator

import numpy as np

import simbec
from benchmarks.scoreboard import recordings
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.tools import Job, timed

ALIKE = 0.9
# Runs of one sitting, joined end to end.
JOINED = {
    f"S001R03 to R0{last}, joined": [[f"S001R0{run}" for run in range(3, last + 1)]]
    for last in (6, 8)
}


def run(plan: Plan) -> Iterator[Score]:
    groups = singly(recordings.EEG)
    if plan.quick:
        del groups["S001R04 to R06"], groups["S003R02"]
    for trial in plan.trials(groups | JOINED, quick=1, full=2):
        runs = [recordings.scalp(name).cropped() for name in trial.recordings]
        data = np.vstack([each.data for each in runs])
        # A half has its own seed, or else two fits could agree by starting alike.
        jobs = [
            Job(half, 2 * trial.seed + number, runs[0].rate)
            for number, half in enumerate(np.array_split(data, 2))
        ]
        peers = ["PCA", "FastICA", "Picard", "SOBI"]
        if plan.quick and len(runs) > 1:
            peers.remove("Picard")
        for label, tool in plan.tools(trial, [{"n_sources": "all"}], peers).items():
            fits, seconds = zip(*(timed(tool, job) for job in jobs), strict=True)
            likeness = simbec.metrics.match(*(fit.transform(data) for fit in fits)).correlation
            figures = {"Recurring": (likeness > ALIKE).sum(), "Mean correlation": likeness.mean()}
            yield Score(trial, label, figures | {"Seconds": np.mean(seconds)})


CASE = Case(
    f"Recurring: pairs of sources from two halves that correlate above {ALIKE}",
    {"Recurring": Measure(1), "Mean correlation": Measure(3)},
    run,
)
