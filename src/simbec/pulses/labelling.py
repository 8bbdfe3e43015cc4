"""Naming the trains, and putting them in order."""

import math
from collections.abc import Sequence

import numpy as np

from simbec.basics.arrays import Array
from simbec.pulses.waveforms import Waveforms


def labelled(kind: str, waveforms: Sequence[Waveforms], rate: float) -> dict[str, int]:
    """Each label with the number of its train, in the order to show them."""
    cores = [each.core for each in waveforms]
    sizes = np.array([np.linalg.norm(core) for core in cores])
    order = np.argsort(-sizes).tolist()
    if kind == "motor-units":
        return {f"unit {place}": number for place, number in enumerate(order, 1)}
    if kind == "heart" or not waveforms:
        return dict.fromkeys(["heart"] * len(waveforms), 0)
    paces = np.array([60 * rate / np.median(np.diff(each.times)) for each in waveforms])
    frequencies = np.array([_mean_frequency(core) * rate for core in cores])
    # A mother's heart is the slower, has the wider beat, and is far the larger, but any one of
    # these can fail.
    mother = int(np.argmin(paces * frequencies / sizes**0.5))
    fetuses = [number for number in order if number != mother]
    return {"mother": mother} | {
        f"fetus {n}" if n > 1 else "fetus": each for n, each in enumerate(fetuses, 1)
    }


def _mean_frequency(waveform: Array) -> float:
    """The root of the mean squared frequency, in cycles a sample."""
    share = np.linalg.norm(np.diff(waveform, axis=0)) / (2 * np.linalg.norm(waveform))
    return math.asin(min(share, 1)) / math.pi
