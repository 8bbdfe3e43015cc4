"""Passes over samples. No other layer touches them."""

from simbec.backends.base import Averages, Recording, Samples, Scatter
from simbec.backends.forms import Activation, Axis, Polynomial, Table, Tanh

__all__ = [
    "Activation",
    "Averages",
    "Axis",
    "Polynomial",
    "Recording",
    "Samples",
    "Scatter",
    "Table",
    "Tanh",
]
