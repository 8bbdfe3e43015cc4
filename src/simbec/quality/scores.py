"""The one pass behind every quality figure: the likelihood's gradient on blocks of time.

Blocks that are long against the recording's memory are nearly independent, so their scatter gives
sampling errors that hold for autocorrelated and non-stationary data too.
"""

from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import MOST_BLOCKS, Averages, Samples
from simbec.refinement.densities import OwnDensities
from simbec.segments import block_edges

FEWEST_BLOCKS = 8
SHORTEST_BLOCK = 125
# With blocks this many times as long as there are outputs, the sums stay smaller than the data.
SAMPLES_PER_OUTPUT = 10


class Scores(NamedTuple):
    """Averages with a first axis for the block. Below, a_i = y_i - psi_i, with psi_i the score."""

    gradient: Float64
    """E[a_i z]."""
    covariance: Float64
    """E[y_i z]."""
    variance: Float64
    information: Float64
    """E[psi_i'], which is the Fisher information."""
    paired_information: Float64
    """E[psi_i' y_j^2]."""
    log_density: Float64


def block_count(samples: Samples, n_outputs: int) -> int:
    length = max(SHORTEST_BLOCK, SAMPLES_PER_OUTPUT * n_outputs)
    return min(max(FEWEST_BLOCKS, samples.n_samples // length), MOST_BLOCKS, samples.n_samples)


def as_equal_blocks(averages: Float64, edges: Array) -> Float64:
    """Weigh each block's departure by its length, so that plain means and variances are right."""
    weights = np.diff(edges) * (len(averages) / edges[-1])
    mean = np.tensordot(weights, averages, 1) / len(averages)
    return mean + ((averages - mean).T * weights).T


def block_scores(samples: Samples, filters: Float64, densities: OwnDensities) -> Scores:
    n_blocks, zoom = block_count(samples, len(filters)), densities.zoom
    edges = block_edges(samples.n_samples, n_blocks, samples.breaks)
    fitted, covariance = samples.block_averages(zoom * filters, densities.table, edges)
    if len(samples.breaks):
        fitted = Averages(*(as_equal_blocks(np.asarray(each), edges) for each in fitted))
        covariance = as_equal_blocks(covariance, edges)
    covariance /= zoom
    assert fitted.paired_slope is not None

    # The table leaves the linear term of its activation open, and E[psi y] = 1 settles it.
    gradient = zoom * fitted.correlation
    linear = np.einsum("ij,ij->i", gradient.mean(axis=0), filters)
    gradient -= linear[:, None] * covariance
    information = 1 + linear - zoom[:, 0] ** 2 * fitted.slope
    variances = np.einsum("bij,ij->bi", covariance, filters)
    paired = (1 + linear[:, None]) * variances[:, None] - fitted.paired_slope * (zoom / zoom.T) ** 2
    return Scores(gradient, covariance, variances, information, paired, fitted.value)
