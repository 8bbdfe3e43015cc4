"""What a panel holds, free of how it is drawn."""

import math
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64

MAIN_COLOUR, FAINT_COLOUR = "#1f5f9f", "#b4b9c0"
# From -1 through 0 to 1. People who confuse red and green can tell these apart.
SIGNED_COLOURS = np.array(
    [[18, 62, 124], [98, 160, 206], [247, 247, 245], [232, 138, 98], [140, 24, 32]]
)
MOST_TICKS = 5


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
    """Against the other panels of its row."""

    def limits(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top."""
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
    decade = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(decade * n for n in (1, 2, 5, 10) if (high - low) / (decade * n) <= most)
    places = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [(float(place), f"{place:,.10g}") for place in places]


def signed_pixels(values: Float64) -> Array:
    """Blue for -1, white for 0, red for 1, and nothing for NaN."""
    stops = np.linspace(-1, 1, len(SIGNED_COLOURS))
    # A few dozen levels look the same as many, and compress far better.
    levels = np.round(np.nan_to_num(values) * 24) / 24
    layers = [np.interp(levels, stops, shades) for shades in SIGNED_COLOURS.T]
    return np.stack([*layers, 255 * np.isfinite(values)], axis=-1).astype(np.uint8)
