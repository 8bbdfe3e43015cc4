"""Rows of panels as one self-contained HTML page.

Charts are inline SVG, which takes a few milliseconds a source and stays sharp at any size.
"""

import base64
import functools
import io
from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from simbec.basics.arrays import Array
from simbec.basics.console import Summary
from simbec.report import Findings, rows
from simbec.report.panels import Band, Chart, Sound

MOST_SOURCES = 128
# The grid that SVG coordinates are rounded to. The template's viewBox has the same.
WIDTH, HEIGHT = 1000, 200


def render(title: str, summary: Summary, findings: Findings) -> str:
    shown = range(min(findings.patterns.shape[1], MOST_SOURCES))
    return filled(
        "sources.html",
        title=title,
        summary=summary,
        targets=[f"#source-{number}" for number in shown],
        cleaning=findings.cleaning,
        cleaned=rows.cleaning_rows(findings),
        sources=rows.source_rows(findings, shown),
        n_shown=len(shown),
        leakage=rows.leakage_rows(findings),
    )


def filled(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simbec.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"paths": _paths, "ticks": _ticks, "levels": _levels}
    environment.filters |= {"png": _png, "ogg": _ogg}
    return environment


def _paths(chart: Chart) -> Iterator[tuple[str, str]]:
    """The outline and the colour of each band."""
    left, right, bottom, top = chart.limits()
    for band in chart.bands:
        low, high = (HEIGHT * (top - edge) / (top - bottom) for edge in (band.low, band.high))
        yield _outline(Band(WIDTH * (band.x - left) / (right - left), low, high)), band.colour


def _outline(band: Band) -> str:
    present = np.flatnonzero(np.isfinite(band.low) & np.isfinite(band.high))
    upper, lower, pieces = np.array([band.x, band.high]).T, np.array([band.x, band.low]).T, []
    for run in np.split(present, np.flatnonzero(np.diff(present) > 1) + 1) if len(present) else ():
        points = np.concatenate([upper[run], lower[run[::-1]]]).round().astype(int)
        steps = (points[1:] - points[:-1]).ravel().tolist()
        text = ("%d " * len(steps) % tuple(steps)).replace(" -", "-")
        pieces.append(f"M{points[0, 0]} {points[0, 1]}l{text[:-1]}z")
    return "".join(pieces)


def _ticks(chart: Chart) -> Iterator[tuple[float, str]]:
    """Each tick's place, in percent from the left, and its label."""
    left, right, *_ = chart.limits()
    for position, label in chart.ticks:
        yield round(100 * (position - left) / (right - left), 1), label


def _levels(chart: Chart) -> Iterator[tuple[float, str]]:
    """Each level's place, in percent from the top, and its label."""
    *_, bottom, top = chart.limits()
    for level, label in chart.levels:
        yield round(100 * (top - level) / (top - bottom), 1), label


def _png(pixels: Array) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png", compress_level=1)
    return _address("image/png", file)


def _ogg(sound: Sound) -> str:
    # Only audio needs it.
    import soundfile

    file = io.BytesIO()
    soundfile.write(file, sound.values, sound.rate, format="OGG")
    return _address("audio/ogg", file)


def _address(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
