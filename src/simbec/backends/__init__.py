"""Passes over samples. No other layer touches them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from simbec.arrays import Array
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
    "open_recording",
    "open_standardised",
]


@contextmanager
def open_recording(data: Array) -> Iterator[Recording]:
    """Put an array behind its back end for the length of one job."""
    # Numba takes longer to load than all the rest, so it waits until there is work.
    from simbec.backends.cpu.recording import CpuRecording
    from simbec.backends.cpu.threads import team

    with team() as threads:
        yield CpuRecording(data, threads)


@contextmanager
def open_standardised(outputs: Array) -> Iterator[Samples]:
    """Columns that are outputs already, each brought to zero mean and unit variance."""
    with open_recording(outputs) as recording:
        mean, covariance = recording.scatter()
        yield recording.whiten(mean, np.diag(covariance.diagonal() ** -0.5), True)
