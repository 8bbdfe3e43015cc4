"""Motor units with known firings, in simulated grids. No real recording has the truth."""

from collections.abc import Iterator

import numpy as np

import simbec
from benchmarks import size
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.motor_units import agreement, decompositions
from benchmarks.scoreboard.recordings import Signal

NOISE_DB = 30, 20, 10
RIGHT = 0.9
# The method was developed on the grids of smaller seeds.
FIRST_SEED = 100


def run(plan: Plan) -> Iterator[Score]:
    levels = {f"{level} dB": level for level in NOISE_DB}
    for trial in plan.trials(singly({name: [name] for name in levels}), quick=1, full=1):
        seconds, count, grid = size.either((12, 100, (13, 5)), (2, 4, (4, 2)))
        level = levels[trial.group]
        data, rate, truth = simbec.datasets.emg_grid(
            seconds, count, grid=grid, snr_db=level, random_state=FIRST_SEED + trial.seed + level
        )
        data = Signal(data, rate).band(20, 500).data
        for label, units, seconds, accuracy in decompositions(plan, trial, data, rate):
            pairs = [[agreement(unit, firings, rate) for firings in truth] for unit in units]
            matches = np.reshape(pairs, (len(units), len(truth)))
            best = matches.max(axis=1)
            figures = {"Right": (matches >= RIGHT).any(axis=0).sum(), "False": (best < RIGHT).sum()}
            if accuracy is not None and len(units):
                errors = abs(accuracy - 2 * best / (1 + best))
                figures |= {"Accuracy's error": np.median(errors), "Its worst": errors.max()}
            yield Score(trial, label, figures | {"Seconds": seconds})


CASE = Case(
    "Known units: those found at 90% agreement, and the accepted ones below that",
    {"Right": Measure(0), "False": Measure(0, -1)}
    | dict.fromkeys(["Accuracy's error", "Its worst"], Measure(3, -1)),
    run,
)
