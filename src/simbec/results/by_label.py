"""Cleaning a recording by the labels of its sources."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.segments import NO_BREAKS
from simbec.inputs.recording import Recording
from simbec.labels import Labels, checked_words
from simbec.labels.clues import clues_of
from simbec.preparing.memory import check_room
from simbec.results.unmixing import Unmixing

# For each value of the recording: the artefacts, and the work on its hum and its beats.
BYTES_A_VALUE = 56
# A line that is less than this share of the channels' variance is left alone.
LEAST_HUM = 1e-5


class Choice(NamedTuple):
    """Sources by their numbers, which go whole, and by their labels."""

    numbers: Array
    words: list[str]

    @classmethod
    def of(cls, model: Unmixing, which: Any) -> "Choice":
        if isinstance(which, str):
            which = [word.strip() for word in which.split(",")]
        elif not isinstance(which, Iterable) or (
            hasattr(which, "dtype") and "U" not in str(which.dtype)
        ):
            return cls(model._numbers(which), [])
        which = list(which)
        words = checked_words([each for each in which if isinstance(each, str)])
        return cls(model._numbers([each for each in which if not isinstance(each, str)]), words)


class Artefacts(NamedTuple):
    values: Float64
    """Samples x channels: what the chosen sources and labels add to the recording."""
    numbers: Array
    """The sources that were taken, in whole or in part."""
    beats: Array
    shares: dict[str, float]
    """For each word, the mean over the channels of the share of their variance that it takes."""


def beats_in(sources: Any, recording: Recording) -> list[Array]:
    # It loads Numba.
    from simbec.labels.beats import find_beats

    return find_beats(to_numpy(sources), clues_of(recording)).trains if recording.rate else []


def artefacts_of(
    model: Unmixing, labels: Labels, recording: Recording, choice: Choice, beats: list[Array] | None
) -> Artefacts:
    # These load Numba and SciPy's filters.
    from simbec.labels.artefacts import artefacts_in, hum_in
    from simbec.pulses.decomposing import contribution

    if not (rate := recording.rate):
        raise ValueError("Cleaning by labels needs the sampling rate. Give rate=.")
    shape, words = recording.data.shape, choice.words
    check_room(
        BYTES_A_VALUE * shape[0] * shape[1], "Choose the sources by number, or cut the recording."
    )
    data, beats = to_numpy(recording.data), beats if beats and "heart" in words else []
    numbers = np.union1d(choice.numbers, labels._taken(words))
    courses = model._cleaner(recording, numbers).sources(data)
    taken = np.where(np.isin(numbers, choice.numbers), "", np.array(labels, str)[numbers])
    total, shares = np.zeros(shape, order="F"), dict.fromkeys(words, 0.0)

    def add(word: str, part: Float64) -> None:
        np.add(total, part, out=total)
        if word:
            shares[word] += _share(part, model.deviation, recording)

    for word in dict.fromkeys(taken.tolist()):
        # Hum and beats spread over many sources, so they are taken from the channels themselves.
        if word != "line" and not (word == "heart" and len(beats)):
            parts = artefacts_in(courses[:, taken == word], word, rate, recording.breaks)
            # A gap or a glitch, which the cleaner has zeroed, must stay as it was.
            parts[courses[:, taken == word] == 0] = 0
            add(word, (model.patterns[:, numbers[taken == word]] @ parts.T).T)
    if "line" in words:
        hum = hum_in(recording._replace(data=data - total, mask=None))
        if (share := _share(hum, model.deviation, recording._replace(band=None))) > LEAST_HUM:
            total, shares["line"] = np.add(total, hum, out=total), share
    if len(beats):
        add(
            "heart",
            contribution(recording._replace(data=data - total), "heart", beats, range(len(beats))),
        )
    return Artefacts(total, numbers, np.concatenate([NO_BREAKS, *beats]), shares)


def _share(part: Float64, deviation: Float64, recording: Recording) -> float:
    """It is measured behind the fit's filter, as the deviations were, in a middle stretch."""
    from simbec.labels.features import JUDGED_SECONDS
    from simbec.pulses.conditioning import band_passed

    assert recording.rate
    length, low = round(JUDGED_SECONDS * recording.rate), recording.band and recording.band.highpass
    start = max(0, (len(part) - length) // 2)
    part = part[start : start + length, deviation > 0] / deviation[deviation > 0]
    if low:
        part = band_passed(part, recording.rate, (low, np.inf), recording.breaks - start)
    return float(part.var(axis=0).mean())
