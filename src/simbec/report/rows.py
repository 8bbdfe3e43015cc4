"""Choosing the panels that show a result."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from simbec.basics.arrays import Array
from simbec.quality.verdicts import Quality
from simbec.report import Display, Findings
from simbec.report.panels import (
    FAINT_COLOUR,
    MAIN_COLOUR,
    Chart,
    Picture,
    Row,
    bars,
    epochs,
    histogram,
    peak_sample,
    picture,
    signed_pixels,
    sound,
    spectrum,
    traces,
)
from simbec.report.scalp import Scalp, find_scalp

LEAKAGE_RANGE_DB = 50
DIAGONAL = 180, 185, 192, 255
# The report does not mention smaller leaks than this.
NOTABLE_LEAK = 1e-3
USUAL_UNITS = {"V": (1e6, "µV"), "T": (1e15, "fT"), "T/m": (1e13, "fT/cm")}


def source_rows(findings: Findings, numbers: Iterable[int]) -> Iterator[Row]:
    display = findings.display
    scalp, labels = find_scalp(display.positions, display.info, findings.channels), findings.labels
    for number in numbers:
        values, peak = np.ascontiguousarray(findings.sources[:, number]), _peak(findings, number)
        size, unit = _readable(findings.patterns[peak, number], findings, peak)
        where = f"{unit} at {findings.channels[peak].rstrip('.')[-20:]}" if unit else ""
        panels = traces(
            {MAIN_COLOUR: size * values if unit else values},
            display.rate,
            peak_sample(values),
            where,
        )
        if (image := _as_image(display, values)) is not None:
            panels[1] = picture("Source", image)
        panels.append(spectrum(values, display.rate, display.breaks, labels is not None))
        panels.append(
            epochs(values, display.rate, display.events, display.breaks) or histogram(values)
        )
        panels.append(_pattern(findings, number, scalp))
        sounds = {"Listen": sound(values, display.rate or 0)} if display.audio else {}
        heading, text = f"Source {number}", _judgement(findings.quality, number)
        if labels is not None:
            doubt = ", doubtful" * (number in labels.doubtful)
            heading += f": {labels[number]} ({labels.confidence[number]:.2f}{doubt})"
            text = f"{labels.evidence[number]} {text}"
        yield Row(heading, text, panels, sounds)


def _peak(findings: Findings, number: int) -> int:
    """The channel where a source is largest, among those in the unit of its clearest."""
    units = np.array(findings.units or [""] * len(findings.channels))
    clearest = abs(findings.correlations[:, number]).argmax()
    return int((abs(findings.patterns[:, number]) * (units == units[clearest])).argmax())


def _readable(values: Any, findings: Findings, channel: int) -> tuple[Any, str]:
    """A channel's values in the unit that people read them in, and that unit if it is known."""
    unit = findings.units[channel] if findings.units else ""
    factor, unit = USUAL_UNITS.get(unit, (1, unit))
    return factor * values, unit


def cleaning_rows(findings: Findings) -> Iterator[Row]:
    display = findings.display
    for name, pair in findings.cleaning.channels.items() if findings.cleaning else ():
        (before, after), unit = _readable(
            np.array(pair), findings, list(findings.channels).index(name)
        )
        both = {"Before": before, "After": after}
        images = {title: _as_image(display, values) for title, values in both.items()}
        panels: list[Chart | Picture] = [
            picture(title, image) for title, image in images.items() if image is not None
        ]
        text = "" if panels else "Before in grey, and after in blue."
        if not panels:
            centre = peak_sample(before - after)
            panels = traces({FAINT_COLOUR: before, MAIN_COLOUR: after}, display.rate, centre, unit)
        sounds = {
            title: sound(values, display.rate or 0)
            for title, values in both.items()
            if display.audio
        }
        yield Row(name, text, panels, sounds)


def leakage_rows(findings: Findings) -> Iterator[Row]:
    if findings.quality is None or len(leakage := findings.quality.leakage) < 2:
        return
    shades = (1 + 10 * np.log10(leakage + 1e-30) / LEAKAGE_RANGE_DB).clip(0, 1)
    pixels = signed_pixels(shades)
    pixels[np.diag_indices(len(leakage))] = DIAGONAL
    text = (
        "The power of each source (a column) in each output (a row), from source 0 at the top left."
        f" White is -{LEAKAGE_RANGE_DB} dB or less, and dark red is 0 dB."
    )
    yield Row("Leakage", text, [Picture("", pixels, width=2)], {})


def _as_image(display: Display, values: Array) -> Array | None:
    if not display.image_shape or math.prod(display.image_shape) != len(values):
        return None
    return values.reshape(display.image_shape, order="F" if display.by_columns else "C")


def _pattern(findings: Findings, number: int, scalp: Scalp | None) -> Chart | Picture:
    pattern, labels = findings.patterns[:, number], findings.channels
    if scalp:
        return scalp.picture(pattern)
    if (image := _as_image(findings.display, pattern)) is not None:
        return picture("Pattern", image)
    correlations = findings.correlations[:, number]
    clearest = int(abs(correlations).argmax())
    edges = np.arange(len(labels) + 1) - 0.5
    band = bars(edges, correlations)
    return Chart("Pattern, as correlations", [band], [(clearest, labels[clearest][:20])])


def _judgement(quality: Quality | None, number: int) -> str:
    if quality is None:
        return ""
    low, high = quality.interval_db[number]
    verdict = ", ".join(quality.flags[number]) or quality.verdict[number]
    text = f"{quality.sinr_db[number]:z.1f} dB ({low:z.0f} to {high:z.0f}): {verdict}."
    if np.isfinite(agreement := quality.agreement[number]):
        text += f" A fit on another recording should agree at {agreement:.2f}."
        text += f" Steady background is {quality.background[number]:.0%} of it."
    leaks = quality.leakage[number]
    if leaks.max() > NOTABLE_LEAK:
        text += f" Source {leaks.argmax()} leaks in most, at {10 * np.log10(leaks.max()):.0f} dB."
    return f"{text} {quality.advice[number]}"
