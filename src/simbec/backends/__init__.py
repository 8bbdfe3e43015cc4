"""Passes over samples. No other layer touches them."""

from simbec.backends import algebra
from simbec.backends.base import (
    MOST_BLOCKS,
    Averages,
    Footprint,
    RawSamples,
    Samples,
    Scatter,
    original_rows,
    output_type,
    spread_probe,
)
from simbec.backends.forms import Activation, Axis, Polynomial, Table, Tanh
from simbec.backends.kinds import is_elsewhere, sized, stored_type
from simbec.backends.mapped import Mapped
from simbec.backends.opening import Placement, memory_budget, open_recording, open_standardised
from simbec.backends.rounding import rounding_errors

__all__ = [
    "MOST_BLOCKS",
    "Activation",
    "Averages",
    "Axis",
    "Footprint",
    "Mapped",
    "Placement",
    "Polynomial",
    "RawSamples",
    "Samples",
    "Scatter",
    "Table",
    "Tanh",
    "algebra",
    "is_elsewhere",
    "memory_budget",
    "open_recording",
    "open_standardised",
    "original_rows",
    "output_type",
    "rounding_errors",
    "sized",
    "spread_probe",
    "stored_type",
]
