"""What a report shows. The modules here draw it, as an HTML page or a Matplotlib figure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import NO_BREAKS
from simbec.labels import Labels
from simbec.quality.verdicts import Quality


class Display(NamedTuple):
    """What is known of a recording beyond its numbers."""

    rate: float | None = None
    positions: Float64 | None = None
    image_shape: tuple[int, ...] | None = None
    """The shape of the picture whose pixels are the samples, or else the channels."""
    audio: bool = False
    info: Any = None
    by_columns: bool = False
    """Whether the image was flattened column by column."""
    breaks: Array = NO_BREAKS
    events: Array = NO_BREAKS


class Cleaning(NamedTuple):
    what: str
    """A heading, such as "Removed sources 0, 2"."""
    channels: dict[str, tuple[Array, Array]]
    """The traces before and after, for the channels that hold most of those sources."""


class Findings(NamedTuple):
    """All that the panels need of a result."""

    sources: Array
    patterns: Float64
    correlations: Float64
    """Channels x sources, which is the patterns free of the channels' units."""
    channels: Sequence[str]
    units: Sequence[str] | None
    labels: Labels | None
    quality: Quality | None
    display: Display
    cleaning: Cleaning | None


class Trains(NamedTuple):
    """All that the panels need of some trains of pulses. `Pulses` describes most of it."""

    labels: Sequence[str]
    times: Sequence[Array]
    rates: Sequence[Float64]
    waveforms: Float64
    waveform_times: Float64
    rate: float
    n_samples: int
    units: Sequence[str] | None
    channels: Sequence[str]
    is_heart: bool
