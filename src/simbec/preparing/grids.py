"""Finding the channels whose values lie on a grid, and those whose grid a fit would see."""

import numpy as np

from simbec.basics.arrays import Array, Float64

# This many of the smallest gaps between a channel's values must be whole steps, to within this
# share of a step.
GAPS, WIDEST_TOLERANCE = 24, 0.1
# Fewer gaps must fit more closely, so that they do so by this chance, but no more closely than
# float32 can hold them.
CHANCE_OF_FIT, NARROWEST_TOLERANCE = 1e-6, 1e-4
# With steps above this share of its deviation, a channel may be discrete rather than rounded.
COARSEST_GRID = 0.2
# A fit is drawn to steps of more than about T^(-1/5) deviations, since its densities' knots close
# up at that rate. Finer steps than this are those of ordinary converters, and are left alone.
FINEST_STEP = 0.045


def grid_steps(probe: Float64) -> tuple[Float64, Array]:
    """Each channel's step, or 0 if it is on no grid, and how many values it takes in these rows.

    A converter, a count or a fixed number of decimals puts a channel on a grid.
    """
    gaps = np.diff(np.sort(np.ascontiguousarray(probe.T)), append=np.nan)
    gaps[gaps == 0] = np.nan
    counts = np.count_nonzero(gaps > 0, axis=1)
    smallest = np.partition(gaps, GAPS - 1)[:, :GAPS] if len(probe) > GAPS else gaps
    steps = np.fmin.reduce(smallest, axis=1)
    multiples = smallest / steps[:, None]
    misfits = np.fmax.reduce(abs(multiples - multiples.round()), axis=1)
    tolerances = CHANCE_OF_FIT ** (1 / (counts - 1).clip(1)) / 2
    fits = misfits < tolerances.clip(NARROWEST_TOLERANCE, WIDEST_TOLERANCE)
    return np.where(fits, steps, 0), counts + 1


def in_steps(covariance: Float64, steps: Float64, channels: Array) -> Float64:
    """The covariance of these channels, each in units of its step."""
    return covariance[channels[:, None], channels] / steps[channels] / steps[channels, None]


def are_coarse(steps: Float64, covariance: Float64, n_samples: int) -> Array:
    """Whether a fit would see each channel's steps."""
    finest = min(max(n_samples**-0.2, FINEST_STEP), COARSEST_GRID)
    deviations = np.sqrt(covariance.diagonal().clip(0))
    return (steps > finest * deviations) & (deviations > 0)
