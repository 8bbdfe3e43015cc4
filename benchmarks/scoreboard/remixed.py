"""Real components, made independent by shifts in time, and mixed anew."""

from collections.abc import Iterator

import numpy as np

import simbec
from benchmarks import truths
from benchmarks.scoreboard import recordings
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.recordings import Signal
from benchmarks.scoreboard.tools import PEERS, Job, timed

VOICES, VOICE_RATE = "five voices", 16_000


def shifted_components(name: str, generator: np.random.Generator) -> Signal:
    """The components are FastICA's, so that the truth stays put when simbec changes."""
    eeg = recordings.scalp(name).cropped()
    components = timed(PEERS["FastICA"], Job(eeg.data, seed=0))[0].transform(eeg.data)
    shifted = [np.roll(each, generator.integers(len(each))) for each in components.T]
    return Signal(np.column_stack(shifted), eeg.rate)


def voices(generator: np.random.Generator) -> Signal:
    recordings.located("speech")
    return Signal(truths.speech(generator, 5), VOICE_RATE)


def run(plan: Plan) -> Iterator[Score]:
    groups = singly({VOICES: [VOICES]} | recordings.EEG)
    if plan.quick:
        del groups["S001R03"], groups["S001R04 to R06"]
    for trial in plan.trials(groups, quick=2, full=2):
        (name,), generator = trial.recordings, np.random.default_rng(trial.seed)
        truth, rate = voices(generator) if name == VOICES else shifted_components(name, generator)
        data = truths.mixed(truth, generator)
        peers = "FastICA", "Picard", "SOBI"
        slow = ["AMICA"] if name == "eeglab_data" else []
        for label, tool in plan.tools(trial, [{"n_sources": "all"}], peers, slow).items():
            fit, seconds = timed(tool, Job(data, trial.seed, rate))
            ratios = simbec.metrics.interference_ratio(truth, fit.transform(data))
            median, low = np.percentile(-10 * np.log10(ratios), [50, 10])
            yield Score(trial, label, {"Median": median, "10th centile": low, "Seconds": seconds})


CASE = Case(
    "Remixed: signal to interference in dB", {"Median": Measure(1), "10th centile": Measure(1)}, run
)
