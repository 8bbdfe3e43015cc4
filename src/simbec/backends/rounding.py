"""How finely a recording's numbers were stored."""

import numpy as np

from simbec.arrays import Float64
from simbec.backends.base import RawSamples, Scatter, spread_probe

# Floating-point data have been through some arithmetic, and each step of it rounds.
FLOAT_STEPS = 2.0
# Rounding to a grid errs by 0.29 steps. This is somewhat more.
GRID_STEPS = 0.45
# With steps above this share of its deviation, a channel is a discrete signal, not a rounded one.
COARSEST_GRID = 0.2
# This many of the smallest gaps between a channel's values must be whole steps.
GAPS = 24
# Enough that two values of a 16-bit channel are one step apart.
PROBE_ROWS = 640


def rounding_errors(recording: RawSamples, scatter: Scatter) -> Float64:
    """A bound on each channel's rounding error, judged from some of its samples."""
    stored_as = recording.dtype
    probe = spread_probe(recording, PROBE_ROWS)
    precision = float(np.finfo(np.float64).eps)
    if stored_as.kind == "f":
        # Readers often widen float32 files to float64, which adds no digits.
        with np.errstate(over="ignore"):
            widened = (probe == probe.astype(np.float32)).all()
        held = np.float32 if widened else np.float64
        precision = float(max(np.finfo(stored_as).eps, np.finfo(held).eps))
    deviation = np.sqrt(scatter.covariance.diagonal().clip(0))
    steps = np.ones(len(deviation)) if stored_as.kind != "f" else np.zeros(len(deviation))
    steps = np.maximum(steps, _grid_steps(probe))
    steps[steps > COARSEST_GRID * deviation] = 0
    # An offset makes floating-point rounding coarser.
    return np.maximum(FLOAT_STEPS * precision * (deviation + abs(scatter.mean)), GRID_STEPS * steps)


def _grid_steps(probe: Float64) -> Float64:
    """Each channel's step, if a converter or a fixed number of decimals put it on a grid, or 0."""
    if len(probe) <= GAPS:
        return np.zeros(probe.shape[1])
    gaps = np.diff(np.sort(np.ascontiguousarray(probe.T)))
    gaps[gaps == 0] = np.nan
    smallest = np.partition(gaps, GAPS - 1)[:, :GAPS]
    steps = smallest.min(axis=1)
    multiples = smallest / steps[:, None]
    return np.where(abs(multiples - multiples.round()).max(axis=1) < 0.1, steps, 0)
