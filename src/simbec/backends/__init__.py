"""Passes over samples. No other layer touches them."""

from simbec.backends import algebra
from simbec.backends.activations import Activation, Axis, Polynomial, Table, Tanh
from simbec.backends.base import (
    MOST_BLOCKS,
    Averages,
    Footprint,
    Mapped,
    RawSamples,
    RowSamples,
    Samples,
    Scatter,
    Sized,
    StartSamples,
    TimedSamples,
    WhitenedSamples,
    original_rows,
    output_type,
    spread_probe,
)
from simbec.backends.frames import CELL, FrameAverages, Frames, Spectra
from simbec.backends.kinds import is_elsewhere, sized, stored_type
from simbec.backends.opening import (
    Placement,
    for_each_channel,
    is_on_gpu,
    memory_budget,
    open_recording,
    open_standardised,
)

__all__ = [
    "CELL",
    "MOST_BLOCKS",
    "Activation",
    "Averages",
    "Axis",
    "Footprint",
    "FrameAverages",
    "Frames",
    "Mapped",
    "Placement",
    "Polynomial",
    "RawSamples",
    "RowSamples",
    "Samples",
    "Scatter",
    "Sized",
    "Spectra",
    "StartSamples",
    "Table",
    "Tanh",
    "TimedSamples",
    "WhitenedSamples",
    "algebra",
    "for_each_channel",
    "is_elsewhere",
    "is_on_gpu",
    "memory_budget",
    "open_recording",
    "open_standardised",
    "original_rows",
    "output_type",
    "sized",
    "spread_probe",
    "stored_type",
]
