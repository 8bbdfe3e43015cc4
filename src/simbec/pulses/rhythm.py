"""Which of an output's peaks are pulses, given their heights and the rhythm of a train.

The train is a Markov chain of intervals, each of which depends on the one before. The forward and
backward sums over all chains give every peak its chance of being a pulse.
"""

from typing import NamedTuple

import numpy as np

from simbec.backends.cpu.elementary import compiled
from simbec.basics.arrays import Array, Float64

# The density of Student's t with 3 degrees of freedom at zero.
STUDENT_PEAK = 2 / (np.pi * 3**0.5)


class Rhythm(NamedTuple):
    """The log of an interval is `memory` times the last one's, plus (1 - memory) times `centre`,
    plus `spread` times Student's t. Intervals are in samples."""

    centre: float
    memory: float
    spread: float
    shortest: float
    longest: float
    odd: float
    """The chance that an interval is anything from `shortest` to `longest`."""
    pause: float
    """The chance that the train stops after a pulse."""
    restart: float
    """The chance in each sample that a stopped train starts again."""


def pulse_chances(
    times: Array, log_ratios: Float64, rhythm: Rhythm, n_samples: int
) -> tuple[Float64, float]:
    """Each peak's chance of being a pulse, and the log of the odds of this train against none.

    A peak's ratio is the density of its height among pulses, over the rate of such peaks among the
    rest.
    """
    if not len(times):
        return np.empty(0), 0.0
    first = times.searchsorted(times - rhythm.longest)
    counts = (times.searchsorted(times - rhythm.shortest, "right") - first).clip(0)
    places = np.r_[0, counts.cumsum()]
    chances, evidence = np.empty(len(times)), np.empty(1)
    _forward_backward(
        times.astype(float),
        log_ratios,
        first,
        places,
        np.array(rhythm),
        float(n_samples),
        chances,
        evidence,
    )
    return chances, float(evidence[0])


@compiled
def _forward_backward(
    times: Float64,
    log_ratios: Float64,
    first: Array,
    places: Array,
    rhythm: Float64,
    end: float,
    chances: Float64,
    evidence: Float64,
) -> None:
    """A state is a peak with the pulse before it, which is one from `first` on, or with none.

    The states of peak j lie from `places[j]` on. Each peak has a `scale`, the log of its states'
    total, so that the sums stay within range however long the recording is.
    """
    centre, memory, spread, shortest, longest, odd, pause, restart = rhythm
    n, span, usual = len(times), np.log(longest / shortest), 1.1 * np.exp(centre)
    steady, sharpness = (1 - odd) * STUDENT_PEAK / spread, 1 / (3 * spread**2)
    logs, forward, steps = np.empty(places[-1]), np.empty(places[-1]), np.empty(places[-1])
    scale, fresh, stopped = np.empty(n), np.empty(n), np.empty(n + 1)
    # A train that is under way at an end of the recording needs no pause there.
    starting, ending = np.full(n, restart), np.full(n, pause)
    stopped[0] = 0.0
    for j in range(n):
        starting[j] += np.exp(-centre - (times[j] / usual) ** 4) / pause
        ending[j] += np.exp(-(((end - times[j]) / usual) ** 4))
        # All else is relative to the odds of a train that has stopped by the earliest predecessor.
        base, total = stopped[first[j]], starting[j]
        for state in range(places[j], places[j + 1]):
            i = first[j] + state - places[j]
            interval = times[j] - times[i]
            logs[state] = np.log(interval) - centre
            shares, earlier, now = (
                forward[places[i] : places[i + 1]],
                logs[places[i] : places[i + 1]],
                logs[state],
            )
            likely = 0.0
            for k in range(len(shares)):
                error = 1 + sharpness * (now - memory * earlier[k]) ** 2
                likely += shares[k] / (error * error)
            steps[state] = np.exp(scale[i] - base) * (1 - pause) / interval
            forward[state] = steps[state] * (steady * likely + (odd + (1 - odd) * fresh[i]) / span)
            total += forward[state]
        for state in range(places[j], places[j + 1]):
            forward[state] /= total
            steps[state] /= total
        fresh[j], scale[j] = starting[j] / total, base + np.log(total) + log_ratios[j]
        stopped[j + 1] = np.logaddexp(stopped[j], scale[j] + np.log(ending[j]))
    evidence[0] = stopped[n] + np.log(pause)

    # Going back, each state hands its chance to the states that it may have come from.
    backward, resuming, waiting = np.zeros(places[-1]), np.zeros(n + 1), 1.0
    unled = np.zeros(n)
    for j in range(n - 1, -1, -1):
        waiting += resuming[j + 1]
        stops = waiting * np.exp(scale[j] + np.log(ending[j]) - stopped[j + 1])
        waiting -= stops
        chances[j] = fresh[j] * (stops + unled[j])
        resuming[first[j]] += chances[j]
        for state in range(places[j], places[j + 1]):
            i, weight = first[j] + state - places[j], backward[state] + stops
            chances[j] += weight * forward[state]
            weight *= steps[state]
            unled[i] += weight / span
            later, earlier, now = (
                backward[places[i] : places[i + 1]],
                logs[places[i] : places[i + 1]],
                logs[state],
            )
            for k in range(len(later)):
                error = 1 + sharpness * (now - memory * earlier[k]) ** 2
                later[k] += weight * (steady / (error * error) + odd / span)
