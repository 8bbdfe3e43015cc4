"""What a panel holds, free of how it is drawn, and the panels of one signal.

A panel's size does not grow with the signal's length.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import NO_BREAKS, segment_edges
from simbec.basics.spectra import window_spectra

MAIN_COLOUR, FAINT_COLOUR = "#1f5f9f", "#b4b9c0"
# From -1 through 0 to 1. People who confuse red and green can tell these apart.
SIGNED_COLOURS = np.array(
    [[18, 62, 124], [98, 160, 206], [247, 247, 245], [232, 138, 98], [140, 24, 32]]
)
# On each side of zero. So few look the same as many, and compress far better.
SHADES = 24
MOST_TICKS = 5

TRACE_BINS = 500
CLOSE_UP_SECONDS, CLOSE_UP_SAMPLES, LONGEST_CLOSE_UP = 4, 250, 4000
SEGMENT = 512
# The borders of delta, theta, alpha, beta and gamma, in Hz.
RHYTHM_TICKS = 1, 4, 8, 13, 30, 60
EPOCH_SECONDS, FEWEST_EPOCHS, EPOCH_PIXELS = (-0.3, 0.9), 5, (84, 150)
SPECTRUM_RANGE_DB = 70
HISTOGRAM_BINS, HISTOGRAM_SAMPLES = 48, 200_000
LONGEST_SIDE = 320
SOUND_SECONDS = 15
# Far beyond this, the Vorbis encoder crashes.
HIGHEST_RATE = 48_000


class Band(NamedTuple):
    """The area between two curves, which is a line where they meet. A NaN leaves a gap."""

    x: Array
    low: Array
    high: Array
    colour: str = MAIN_COLOUR


class Chart(NamedTuple):
    title: str
    bands: list[Band]
    ticks: list[tuple[float, str]]
    width: int = 1
    """The width, relative to the other panels of its row."""
    levels: Sequence[tuple[float, str]] = ()
    """The ticks of the vertical axis."""
    height: float = 1

    def limits(self) -> tuple[float, float, float, float]:
        """The ends of the axes: left, right, bottom and top."""
        x = np.concatenate([band.x for band in self.bands])
        y = np.concatenate([edge for band in self.bands for edge in (band.low, band.high)])
        y = y[np.isfinite(y)] if np.isfinite(y).any() else np.zeros(1)
        margin = 0.04 * float(np.ptp(y)) or 1.0
        right = float(x.max()) if np.ptp(x) else float(x.max()) + 1
        return float(x.min()), right, float(y.min()) - margin, float(y.max()) + margin


class Picture(NamedTuple):
    title: str
    pixels: Array
    """Height x width x RGBA, as bytes."""
    dots: Float64 | None = None
    """Sensors, as x and y from -1 to 1 across the picture, with the nose at the top."""
    width: int = 1
    is_small: bool = False


class Sound(NamedTuple):
    values: Array
    rate: int


class Row(NamedTuple):
    heading: str
    text: str
    panels: list[Chart | Picture]
    sounds: dict[str, Sound]


def round_ticks(low: float, high: float, most: int = MOST_TICKS) -> list[tuple[float, str]]:
    if not high > low:
        return []
    return [
        (tick, f"{tick:z,.10g}")
        for tick in map(float, _locator(most).tick_values(low, high))
        if low <= tick <= high
    ]


@functools.cache
def _locator(most: int) -> Any:
    # Matplotlib is slow to load, and a study's page has no chart.
    from matplotlib.ticker import MaxNLocator

    return MaxNLocator(most, steps=[1, 2, 5, 10])


def signed_pixels(values: Float64) -> Array:
    """Colour values as RGBA: blue for -1, white for 0, red for 1, and transparent for NaN."""
    levels = np.rint(np.nan_to_num(values).clip(-1, 1) * SHADES).astype(int) + SHADES
    pixels = _palette()[levels]
    pixels[~np.isfinite(values), 3] = 0
    return pixels


@functools.cache
def _palette() -> Array:
    stops, levels = (np.linspace(-1, 1, count) for count in (len(SIGNED_COLOURS), 2 * SHADES + 1))
    layers = [np.interp(levels, stops, shades) for shades in SIGNED_COLOURS.T]
    return np.column_stack([*layers, np.full(len(levels), 255)]).astype(np.uint8)


def envelope(values: Array, rate: float | None, first: int = 0, colour: str = MAIN_COLOUR) -> Band:
    """The least and the greatest value of each stretch, so that no spike is lost."""
    starts = np.unique(np.arange(TRACE_BINS) * len(values) // TRACE_BINS)
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    low, high = (np.where(np.isinf(edge), np.nan, edge) for edge in (low, high))
    return Band((first + starts) / (rate or 1), low, high, colour)


def traces(
    signals: dict[str, Array], rate: float | None, centre: int, unit: str = ""
) -> list[Chart | Picture]:
    """Chart some signals whole, and close up around one sample. Their keys are their colours."""
    length = len(next(iter(signals.values())))
    span = int(np.clip(CLOSE_UP_SECONDS * (rate or 0), CLOSE_UP_SAMPLES, LONGEST_CLOSE_UP))
    first = max(0, min(centre - span // 2, length - span))
    charts: list[Chart | Picture] = []
    for title, position, width in (
        ("All", slice(0, length), 2),
        ("Close up", slice(first, first + span), 2),
    ):
        bands = [
            envelope(each[position], rate, position.start, colour)
            for colour, each in signals.items()
        ]
        ticks = round_ticks(bands[0].x[0], bands[0].x[-1])
        title += f", {unit} against" if unit else ", in"
        chart = Chart(f"{title} {'seconds' if rate else 'samples'}", bands, ticks, width)
        charts.append(chart._replace(levels=round_ticks(*chart.limits()[2:], 3)) if unit else chart)
    return charts


def peak_sample(values: Array) -> int:
    return int(np.nan_to_num(abs(values), False, 0, 0).argmax())


def spectrum(
    values: Array, rate: float | None, breaks: Array = NO_BREAKS, is_brain: bool = False
) -> Chart:
    """A brain's has a logarithmic axis, with ticks at the borders of its rhythms."""
    values = np.resize(values, 4) if len(values) < 4 else values
    length = round(2 * rate) if is_brain and rate else SEGMENT
    frequencies, windows = window_spectra(
        lambda rows: values[rows].astype(float), len(values), length, breaks
    )
    frequencies, power = frequencies * (rate or 1), windows.mean(axis=0)[:, 0]
    ticks = round_ticks(0, frequencies.max(initial=0), 4)[1:]
    if is_brain and (shown := (frequencies >= 1) & (frequencies <= 100)).sum() > 1:
        frequencies, power = np.log(frequencies[shown]), power[shown]
        ticks = [(math.log(each), str(each)) for each in RHYTHM_TICKS]
        ticks = [tick for tick in ticks if frequencies[0] - 1e-9 <= tick[0] <= frequencies[-1]]
    decibels = np.maximum(10 * np.log10(power / power.max()), -SPECTRUM_RANGE_DB)
    # A floor well below keeps the ripple of a flat spectrum from filling the panel.
    floor = np.full(len(power), min(decibels.min(), -20))
    bands = [Band(frequencies, floor, decibels, "#d6e4f2"), Band(frequencies, decibels, decibels)]
    title = f"Spectrum over {-floor[0]:.0f} dB, {'Hz' if rate else 'cycles a sample'}"
    if is_brain and ticks:
        rules = np.repeat([position for position, _ in ticks], 2)
        tops = np.where(np.arange(len(rules)) % 2, np.nan, 0)
        bands.append(Band(rules, tops + floor[0], tops, FAINT_COLOUR))
    return Chart(title, bands, ticks, 1 + is_brain)


def epochs(values: Array, rate: float | None, events: Array, breaks: Array) -> Picture | None:
    """A row for each event, from the top. Neighbours are averaged if there are too many."""
    if not rate or len(events) < FEWEST_EPOCHS:
        return None
    edges = segment_edges(breaks, len(values))
    events = events[(events >= 0) & (events < len(values))]
    segments, offsets = (
        edges.searchsorted(events, "right"),
        np.linspace(*EPOCH_SECONDS, EPOCH_PIXELS[1]),
    )
    rows = events[:, None] + np.rint(offsets * rate).astype(int)
    inside = (rows >= edges[segments - 1, None]) & (rows < edges[segments, None])
    if not inside.any():
        return None
    image = np.where(inside, np.nan_to_num(values[rows.clip(0, len(values) - 1)], True, 0, 0, 0), 0)
    starts = np.arange(EPOCH_PIXELS[0]) * len(image) // EPOCH_PIXELS[0]
    image = np.add.reduceat(image, starts) / np.diff(starts, append=len(image)).clip(1)[:, None]
    pixels = signed_pixels(image / (np.quantile(abs(image), 0.98) or 1))
    pixels[:, abs(offsets).argmin(), :3] = 60
    return Picture(
        f"{len(events)} events, {offsets[0]:g} to {offsets[-1]:g} s", pixels, is_small=True
    )


def histogram(values: Array) -> Chart:
    """Chart the log of the counts, so that the tails show, with a Gaussian's for comparison."""
    generator = np.random.default_rng(0)
    if len(values) > HISTOGRAM_SAMPLES:
        values = values[np.sort(generator.integers(len(values), size=HISTOGRAM_SAMPLES))]
    values = values[np.isfinite(values)].astype(float)
    values = (values - values.mean()) / (values.std() or 1) if len(values) else np.zeros(1)
    counts, edges = np.histogram(
        values, HISTOGRAM_BINS, (min(values.min(), -3), max(values.max(), 3))
    )
    x = np.linspace(edges[0], edges[-1], 4 * HISTOGRAM_BINS)
    bell = np.log1p(len(values) * (edges[1] - edges[0]) * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi))
    bands = [bars(edges, np.log1p(counts)), Band(x, bell, bell, FAINT_COLOUR)]
    return Chart("Log counts, and Gaussian", bands, round_ticks(edges[0], edges[-1], 4))


def bars(edges: Array, heights: Array) -> Band:
    heights = heights.repeat(2)
    return Band(edges.repeat(2)[1:-1], np.minimum(heights, 0), np.maximum(heights, 0))


def picture(title: str, image: Array) -> Picture:
    """Show an image in grey, or in colour if it has a third axis."""
    stride = -(-max(image.shape[:2]) // LONGEST_SIDE)
    image = np.atleast_3d(image)[::stride, ::stride].astype(float)
    present = image[np.isfinite(image)]
    low, high = np.percentile(present, [0.2, 99.8]) if len(present) else (0, 1)
    shades = 255 * np.nan_to_num((image - low) / (high - low or 1)).clip(0, 1)
    opaque = 255 * np.isfinite(image).all(axis=2, keepdims=True)
    colours = np.broadcast_to(shades, (*image.shape[:2], 3))
    return Picture(title, np.dstack([colours, opaque]).astype(np.uint8), width=2)


def sound(values: Array, rate: float) -> Sound:
    """A clip around the loudest moment, at a level that cannot clip."""
    length = math.ceil(SOUND_SECONDS * rate)
    first = max(0, min(peak_sample(values) - length // 2, len(values) - length))
    clip = np.nan_to_num(values[first : first + length].astype(np.float32))
    pooled = math.ceil(rate / HIGHEST_RATE)
    clip = clip[: len(clip) // pooled * pooled].reshape(-1, pooled).mean(axis=1)
    return Sound(0.8 * clip / (abs(clip).max(initial=0) or 1), math.ceil(rate / pooled))
