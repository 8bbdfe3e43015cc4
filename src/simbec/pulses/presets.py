"""What is known of each kind of pulse before any is seen. Times are in seconds."""

import math
from typing import Any, NamedTuple


class Preset(NamedTuple):
    band: tuple[float, float]
    """The frequencies in Hz that the search looks at."""
    drift: float
    """What lies below this many Hz is no part of a waveform."""
    rate: float
    """The search takes every so many samples, as long as that leaves this many a second."""
    lowest_rate: float
    shortest_recording: float
    delays: float
    """The time that the delayed copies span."""
    spike: float
    """The standard deviation of a bump that is like a small train's pulse."""
    core: float
    """A waveform's sharp part lies within this time of its pulse."""
    extent: tuple[float, float]
    """A waveform lasts from this long before its pulse to this long after, if the next allows."""
    lasting: float
    """A waveform keeps its shape for about this long."""
    intervals: tuple[float, float, float]
    """The shortest, a usual and the longest time between pulses."""
    spreads: tuple[float, float]
    """The least and the greatest scatter of an interval about its forecast, as shares of it."""
    unsteady: float
    """In a steady rhythm, three quarters of the intervals are within this share of the last."""
    pause: float
    """The chance that a train stops, or is lost, after a pulse."""
    tolerance: float
    """A pulse that is placed within this time of the truth counts as found."""
    separation: float
    """Of peaks that are nearer than this, only the highest can be a pulse."""
    steady: float
    """The noise keeps its level for about this long."""
    starts: int
    """How many filters climb in each round of the search."""
    patterned_starts: int
    """How many of those take a pulse for one spike with a pattern over the channels."""
    detections: int
    """How many times a round detects each filter's pulses, and fits it to them."""
    patience: int
    """The search ends after this many rounds that find nothing."""
    most_trains: int
    least_accuracy: float
    likeness: tuple[tuple[float, float], ...]
    """The tests by which a saved train is known again. Each adds a share of the mean variance to
    every dimension, whitens, and asks for a least cosine between the old waveform and the new."""
    is_heart: bool
    """A heart never rests, and can hide another, so a round takes one."""


HEARTS = Preset(
    band=(3, 100),
    drift=0.5,
    rate=400,
    lowest_rate=100,
    shortest_recording=4,
    delays=0.06,
    spike=0.007,
    core=0.07,
    extent=(0.3, 0.55),
    lasting=30,
    intervals=(0.24, 0.5, 2.0),
    spreads=(0.015, 0.12),
    unsteady=0.12,
    pause=1e-4,
    tolerance=0.05,
    separation=0.02,
    steady=0.25,
    starts=32,
    patterned_starts=24,
    detections=6,
    patience=3,
    most_trains=4,
    least_accuracy=0.6,
    likeness=((0.03, 0.7), (3, 0.8)),
    is_heart=True,
)
MOTOR_UNITS = Preset(
    band=(20, 500),
    drift=10,
    rate=1900,
    lowest_rate=900,
    shortest_recording=2,
    delays=0.006,
    spike=0.0005,
    core=0.01,
    extent=(0.02, 0.025),
    lasting=math.inf,
    intervals=(0.02, 0.1, 0.4),
    spreads=(0.08, 0.25),
    unsteady=0.7,
    pause=0.01,
    tolerance=0.001,
    separation=0.002,
    steady=0.5,
    starts=64,
    patterned_starts=0,
    detections=3,
    patience=1,
    most_trains=200,
    least_accuracy=0.9,
    likeness=((0.03, 0.7),),
    is_heart=False,
)
PRESETS = {"fetal-ecg": HEARTS, "heart": HEARTS._replace(most_trains=1), "motor-units": MOTOR_UNITS}


def checked_kind(kind: Any) -> str:
    if not isinstance(kind, str) or kind not in PRESETS:
        raise ValueError(f"kind= must be one of {', '.join(PRESETS)}; got {kind!r}.")
    return kind
