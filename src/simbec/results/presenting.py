"""Gathering what the report and the plot show of a result."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from simbec.basics.arrays import Array, to_numpy
from simbec.basics.segments import NO_BREAKS
from simbec.inputs import options
from simbec.inputs.recording import Recording
from simbec.quality.verdicts import Quality
from simbec.report import Cleaning, Display, Findings
from simbec.results.building import AnyFit, applied
from simbec.results.by_label import Artefacts, Choice
from simbec.results.fit import Fit, Labelling
from simbec.results.unmixing import Unmixing, Which

CLEANED_CHANNELS = 4
# Over an hour at 1 kHz. More would take too much memory for a recording that is on disk.
LONGEST_CLEANING = 4_000_000


def checked_display(
    shape: tuple[int, int],
    info: Any,
    rate: Any,
    positions: Any,
    image_shape: Any,
    audio: bool = False,
) -> Display:
    """Check the user's display options against the recording's `shape`, samples x channels."""
    rate = None if rate is None else options.positive_number("rate", rate)
    if audio and not rate:
        raise ValueError("audio=True needs the sampling rate. Pass rate=.")
    if positions is not None:
        positions = to_numpy(positions).astype(float)
        if positions.shape not in ((shape[1], 2), (shape[1], 3)):
            raise ValueError(
                f"positions has shape {positions.shape}; expected ({shape[1]}, 2 or 3)."
            )
    if image_shape is not None:
        image_shape = tuple(options.positive_integer("image_shape", n) for n in image_shape)
        planes = image_shape[2:] in ((), (3,)) and len(image_shape) > 1
        if not planes or math.prod(image_shape) not in shape:
            raise ValueError(
                f"image_shape must be (height, width) or (height, width, 3), with a value for each"
                f" of the {shape[0]:,} samples or {shape[1]:,} channels; got {image_shape}."
            )
    return Display(rate, positions, image_shape, audio, info)


def cleaning_of(
    model: Unmixing,
    recording: Recording,
    which: Which,
    keeping: bool,
    whole: bool,
    artefacts: Artefacts | None = None,
) -> Cleaning:
    """The traces before and after a cleaning, for the channels that hold most of those sources.

    With `whole`, as for a picture, a long recording is not cut short.
    """
    numbers, data = model._numbers(which), recording.data
    title = cleaning_title(numbers, keeping, artefacts)
    if data.shape[0] > LONGEST_CLEANING and not whole:
        data, title = data[:LONGEST_CLEANING], f"{title} (the first {LONGEST_CLEANING:,} samples)"
    channels = {}
    if artefacts:
        parts = artefacts.values[: data.shape[0]]
        shares = parts[:: 1 + len(parts) // 20_000].std(axis=0) / model.deviation.clip(1e-300)
    else:
        shares = (model._correlations[:, numbers] ** 2).sum(axis=1)
        sources = model._cleaner(recording, numbers).sources(data)
    for channel in np.argsort(-shares, kind="stable")[:CLEANED_CHANNELS]:
        before = to_numpy(data[:, int(channel)]).astype(float)
        before[np.isinf(before)] = np.nan
        part = parts[:, channel] if artefacts else sources @ model.patterns[channel, numbers]
        channels[model._channel_labels[channel]] = (
            before,
            part + model.mean[channel] if keeping else before - part,
        )
    return Cleaning(title, channels)


def cleaning_title(numbers: Array, keeping: bool, artefacts: Artefacts | None = None) -> str:
    parts = [f"source{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"] * bool(
        len(numbers)
    )
    if artefacts:
        parts += [f"{len(artefacts.beats):,} heartbeats"] * bool(len(artefacts.beats))
        parts += ["mains hum"] * bool(artefacts.shares.get("line"))
    return f"{'Kept' if keeping else 'Removed'} {'; '.join(parts) or 'no source'}"


def findings_of(
    model: Fit, sources: Array, quality: Quality | None, display: Display, cleaning: Cleaning | None
) -> Findings:
    channels = model._channel_labels, model.units
    known = model.patterns, model._correlations, *channels, model._shown_labels
    return Findings(sources, *known, quality, display, cleaning)


def findings_for(
    fit: AnyFit, X: Any, remove: Which | None, keep: Which | None, rate: float | None, *known: Any
) -> tuple[AnyFit, Findings]:
    """The fit as it applies to X, and what its panels are drawn from.

    `known` holds the user's positions, image_shape and audio, for `checked_display`.
    """
    which, cleaning = keep if remove is None else remove, None
    if which is not None and (X is None or (remove is not None and keep is not None)):
        raise ValueError("To show a cleaning, pass the recording as X, and one of remove and keep.")
    shown, info, own_rate = fit, fit._info, fit.rate
    if X is not None:
        recording = fit._recording(X)
        model, info, own_rate = (
            fit._suited(recording, False),
            recording.info or info,
            recording.rate,
        )
        shown = fit if _was_fitted_on(fit, X) else applied(model, recording)
    sources = to_numpy(shown.sources)
    shape = len(sources), len(fit.mean)
    display = checked_display(shape, info, own_rate if rate is None else rate, *known)
    if which is not None:
        choice, artefacts = Choice.of(fit, which), None
        if choice.words:
            artefacts = fit._artefacts(recording, choice, True, True, sources)
        numbers, whole = (artefacts or choice).numbers, bool(display.image_shape)
        cleaning = cleaning_of(model, recording, numbers, remove is None, whole, artefacts)
    quality = shown.quality if shown._quality else None
    if X is not None:
        display = display._replace(breaks=recording.breaks, events=recording.events())
    else:
        events = fit._labelling.clues.events if isinstance(fit._labelling, Labelling) else NO_BREAKS
        display = display._replace(breaks=fit.breaks, events=events)
    return shown, findings_of(shown, sources, quality, display, cleaning)


def _was_fitted_on(fit: Fit, X: Any) -> bool:
    if fit._sources is None or fit._recording(X).data.shape[0] != fit._length:
        return False
    sources = to_numpy(fit.transform(X))
    return np.allclose(sources, to_numpy(fit._sources), 1e-4, 1e-4, equal_nan=True)


def write_report(path: Path, title: str, fit: Fit, findings: Findings) -> None:
    # Jinja and Pillow would double the time that `import simbec` takes.
    from simbec.report.page import render

    path.write_text(render(title, fit._summary(), findings), "utf-8", "replace")
