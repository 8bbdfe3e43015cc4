"""The stages from a recording to its trains, and from trains to what they add to it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import scipy

from simbec.backends.cpu.delayed import DelayedSamples
from simbec.backends.cpu.threads import team
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.console import Status, channel_notes
from simbec.basics.segments import NO_BREAKS
from simbec.inputs.matrices import channel_labels
from simbec.inputs.recording import Recording
from simbec.preparing.memory import check_room
from simbec.pulses import tuning
from simbec.pulses.conditioning import Conditioned, band_passed, conditioned, with_gaps_marked
from simbec.pulses.detection import Detector
from simbec.pulses.labelling import labelled
from simbec.pulses.presets import PRESETS, Preset
from simbec.pulses.search import Search
from simbec.pulses.trains import Train
from simbec.pulses.waveforms import Waveforms, margin_for, take_out

# The peak memory: for each value of the recording, and for each sample of each start's output.
BYTES_A_VALUE, BYTES_AN_OUTPUT = 48, 4


class Known(NamedTuple):
    """The trains of an earlier result."""

    labels: Sequence[str]
    waveforms: Float64
    seconds: Float64
    """The time of each row of a waveform, from its pulse."""


def decompose(
    recording: Recording, kind: str, wanted: np.random.Generator | Known, status: Status | None
) -> dict[str, Any]:
    """The fields of a result. `wanted` seeds a search, or else holds the trains to look for."""
    _check(recording, kind)
    preset = PRESETS[kind]
    values = with_gaps_marked(recording, preset)
    seen = _searched(values, recording, preset)
    notes = _notes(recording, values, seen, preset)
    with _delayed(seen, preset) as samples:
        search = Search(samples, Detector(preset, seen.rate), status)
        if isinstance(wanted, Known):
            found = search.recognise(_templates(wanted, seen, search.length, preset))
        else:
            search.discover(wanted)
        measures = search.polish(not preset.is_heart) if search.trains else []
        accuracies = [*map(search.accuracy, search.trains)]
    if isinstance(wanted, Known):
        labels = list(wanted.labels)
        order = [found.index(number) if number in found else -1 for number in range(len(labels))]
    else:
        numbers = labelled(kind, search.waveforms, seen.rate)
        labels, order = list(numbers), list(numbers.values())

    # The last entry of each list stands for a train that was not found.
    places = [*(_places(each, seen, recording) for each in search.trains), NO_BREAKS]
    chances = [*(each.chances for each in search.trains), np.empty(0)]
    figures = np.array([*zip(accuracies, *zip(*measures, strict=True), strict=True), [np.nan] * 3])
    times = tuple(places[number] for number in order)
    del search, samples, seen
    waveforms, seconds = _mean_waveforms(values, recording, times, preset)
    return {
        "times": times,
        "labels": tuple(labels),
        "chances": tuple(chances[number] for number in order),
        "rates": tuple(_rates(each, values, recording, preset) for each in times),
        **dict(zip(("accuracy", "silhouette", "pnr_db"), figures[order].T, strict=True)),
        "waveforms": waveforms,
        "waveform_times": seconds,
        "_notes": tuple(notes),
    }


def plain_times(recording: Recording, preset: Preset) -> Array:
    """The times of the first train, or none, for a caller that needs nothing more of it."""
    seen = _searched(with_gaps_marked(recording, preset), recording, preset)
    if not len(seen.live):
        return NO_BREAKS
    with _delayed(seen, preset) as samples:
        search = Search(samples, Detector(preset, seen.rate), None)
        search.discover(np.random.default_rng(0))
    return _places(search.trains[0], seen, recording) if search.trains else NO_BREAKS


def _searched(values: Float64, recording: Recording, preset: Preset) -> Conditioned:
    stride = max(1, int((recording.rate or 0) // preset.rate))
    return conditioned(values, recording, preset.band, stride, 1.5 * preset.band[1])


def _places(train: Train, seen: Conditioned, recording: Recording) -> Array:
    """A train's times among the recording's own samples."""
    places = np.rint((train.times + train.shifts) * seen.stride).astype(int)
    return places.clip(0, recording.data.shape[0] - 1)


def contribution(
    recording: Recording, kind: str, times: Sequence[Array], chosen: Sequence[int]
) -> Float64:
    """Samples x channels: what the chosen trains add to a recording, which is zero in its gaps."""
    preset = PRESETS[kind]
    values = with_gaps_marked(recording, preset)
    with _fitted(values, recording, times, preset) as (seen, samples, models):
        samples.values[:] = 0
        for number in chosen:
            models[number].add_to(samples)
    values[:] = 0
    values[:, seen.live] = samples.values * seen.scales
    return values


def _check(recording: Recording, kind: str) -> None:
    preset, rate, (n_samples, n_channels) = PRESETS[kind], recording.rate, recording.data.shape
    if not rate:
        raise ValueError("Pulses need the sampling rate. Give rate=.")
    if rate < preset.lowest_rate:
        raise ValueError(
            f"A rate of {rate:g} Hz is too low for kind='{kind}', which needs at least"
            f" {preset.lowest_rate:g}. The rate is in samples a second."
        )
    if n_samples < preset.shortest_recording * rate:
        hint = " It must be samples x channels." * (n_channels > n_samples)
        raise ValueError(
            f"The recording lasts {n_samples / rate:.3g} s, and kind='{kind}' needs at least"
            f" {preset.shortest_recording:g}.{hint}"
        )
    if n_channels > tuning.MOST_DIMENSIONS:
        raise ValueError(
            f"Pulses take at most {tuning.MOST_DIMENSIONS:,} channels; got {n_channels:,}."
        )
    needed = n_samples * (BYTES_A_VALUE * n_channels + BYTES_AN_OUTPUT * preset.starts)
    check_room(needed, "Use fewer channels, or cut the recording into parts.")


def _notes(recording: Recording, values: Float64, seen: Conditioned, preset: Preset) -> list[str]:
    if not len(seen.live):
        raise ValueError("Every channel is flat or missing.")
    names = channel_labels(recording.names, values.shape[1])
    reasons = [None if number in seen.live else "flat or empty" for number in range(len(names))]
    notes = [*recording.notes, *channel_notes(names, reasons)]
    if gaps := np.isnan(values).all(axis=1).sum():
        notes.append(
            f"{gaps:,} samples are missing, masked or still in every channel. They hold no pulse,"
            " and the accuracy is that of the rest."
        )
    return notes


@contextmanager
def _delayed(seen: Conditioned, preset: Preset) -> Iterator[DelayedSamples]:
    with team() as threads:
        yield DelayedSamples(seen.values, margin_for(preset, seen.rate), threads)


@contextmanager
def _fitted(
    values: Float64, recording: Recording, times: Sequence[Array], preset: Preset
) -> Iterator[tuple[Conditioned, DelayedSamples, dict[int, Waveforms]]]:
    """Each train's waveforms at the full rate with no low-pass, and the samples without them."""
    seen = conditioned(values, recording, (preset.drift, math.inf), 1, 1.5 * preset.band[1])
    models: dict[int, Waveforms] = {}
    with _delayed(seen, preset) as samples:
        # In the first turn, each train's mean still holds some of the later ones.
        for number, pulses in [*enumerate(times)] * min(2, len(times)):
            if number in models:
                models[number].add_to(samples)
            if len(pulses):
                models[number] = take_out(samples, pulses, preset, seen.rate, preset.is_heart)
        yield seen, samples, models


def _mean_waveforms(
    values: Float64, recording: Recording, times: Sequence[Array], preset: Preset
) -> tuple[Float64, Float64]:
    assert recording.rate
    before, after = (round(reach * recording.rate) for reach in preset.extent)
    waveforms = np.zeros((len(times), before + after + 1, values.shape[1]))
    if any(map(len, times)):
        with _fitted(values, recording, times, preset) as (seen, _, models):
            for number, model in models.items():
                rows = before + np.array(model.offsets)
                waveforms[number][np.ix_(rows, seen.live)] = model.mean * seen.scales
    return waveforms, np.arange(-before, after + 1) / recording.rate


def _templates(known: Known, seen: Conditioned, length: int, preset: Preset) -> Float32:
    """The known waveforms, as the delayed copies of this recording would hold them."""
    rate, wanted = 1 / np.diff(known.seconds[:2])[0], (np.arange(length) - length // 2) / seen.rate
    templates = np.empty((len(known.labels), length * len(seen.live)), np.float32)
    for number, waveform in enumerate(known.waveforms):
        passed = band_passed(waveform[:, seen.live] / seen.scales, rate, preset.band, NO_BREAKS)
        templates[number] = scipy.interpolate.CubicSpline(known.seconds, passed)(wanted).ravel()
    return templates


def _rates(times: Array, values: Float64, recording: Recording, preset: Preset) -> Float64:
    """At each pulse, the rate since the one before, unless a pause, gap or break intervenes."""
    assert recording.rate
    intervals, rates = np.diff(times) / recording.rate, np.full(len(times), np.nan)
    gaps = np.flatnonzero(np.isnan(values[:, 0]))
    gaps = gaps[np.isnan(values[gaps]).all(axis=1)]
    is_whole = np.diff(gaps.searchsorted(times)) < preset.core * recording.rate
    is_whole &= np.diff(recording.breaks.searchsorted(times, "right")) == 0
    is_whole &= intervals <= preset.intervals[2]
    rates[1:][is_whole] = (60 if preset.is_heart else 1) / intervals[is_whole]
    return rates
