"""Each output's own log density, with as much detail as its samples support.

The best activation is the one nearest to the score -p'/p in the mean square. That distance needs
no p, since integration by parts turns it into E[a^2] + 2 E[a'] plus a constant. So the log density
is fitted by least squares on a few terms: y, y^2, log cosh y, and the logarithm of one kernel
density estimate. A kernel's share is cut by what the samples gain from sitting on their own bumps,
so on a short recording only log cosh remains.
"""

import functools
import math

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Axis, Samples, Table
from simbec.contrasts import Contrast, Evaluation, Negentropy
from simbec.contrasts.histograms import SPARE_KNOTS, density_axis, reach, spline_shares

# The knots are this far apart times T^(-1/5).
SPACING = 0.15
# An output is scaled so that a quarter of its samples lie within this of zero. The axis then has
# fine knots wherever the peak is narrow, as it is for speech.
CORE = 0.22
CORE_SAMPLES = 1000
LEAST_ZOOM, MOST_ZOOM = 0.5, 50.0
# At 1, the cut would equal leaving each sample out. The rest allows for chance, and for the
# filter's having been fitted to the same samples.
CAUTION = 1.8
CAUTION_PER_DIMENSION = 0.05
# In n dimensions of white Gaussian noise, a search finds a z-score of about a sqrt(n) + b.
SEARCH_GAIN, FITTING_GAIN = 1.8, 0.5


class OwnDensities(Contrast):
    """The mean of a fixed, unnormalised log density of each output. Its activation is -score."""

    def __init__(self, table: Table, zoom: Float64, shares: Float64, positions: Float64) -> None:
        self.table = table
        self.zoom = zoom
        """A column. The table is a function of zoom * y."""
        self.shares = shares
        """The histograms that it was fitted to."""
        self.positions = positions
        """The value of each output at each knot."""

    def z_scores(self, samples: Samples) -> Float64:
        """sqrt(2 T J), with J each output's negentropy. Near the Gaussian, that is a z-score."""
        axis = density_axis(samples)
        shares = spline_shares(self.shares, np.arcsinh(self.positions), axis)
        negentropy, _ = Negentropy().of_shares(shares, axis, samples)
        return np.sqrt(2 * samples.n_samples * negentropy.clip(0))

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        zoom = self.zoom
        correlation, slope, value, pairs = samples.averages(zoom * filters, self.table, paired)
        pairs = None if pairs is None else pairs * (zoom / zoom.T) ** 2
        return Evaluation(value, zoom * correlation, zoom[:, 0] ** 2 * slope, pairs)


def fit_densities(samples: Samples, filters: Float64) -> OwnDensities:
    # Numba takes longer to load than all of simbec.
    from simbec.refinement.score_matching import WIDTHS, fit_heights

    zoom = _zoom(samples, filters)
    spacing, weight = SPACING * samples.n_samples**-0.2, 1 / samples.n_samples
    axis = Axis.covering(reach(samples) * zoom.max(), spacing, SPARE_KNOTS)
    shares = np.maximum(samples.histograms(zoom * filters, axis), 0)
    knots = axis.knots
    y, widths = np.sinh(knots) / zoom, np.cosh(knots) * (spacing / zoom)
    # Beyond this cut, the exponential is lost in rounding, and slow to underflow.
    log_cosh = abs(y) + np.log1p(np.exp(-2 * np.minimum(abs(y), 20)))
    caution = (CAUTION + CAUTION_PER_DIMENSION * samples.rank * spacing * WIDTHS) * weight
    heights, widening = np.zeros(shares.shape), spacing * np.tanh(knots)
    fit_heights(shares, y, log_cosh, widths, widening, 0.1 * weight, caution, heights)
    return OwnDensities(Table(axis, heights), zoom, shares, y)


def _zoom(samples: Samples, filters: Float64) -> Float64:
    rows = _core_rows(samples.n_samples)
    sizes = abs(filters @ samples.peek(rows).T).astype(np.float32)
    sizes.partition(len(rows) // 4)
    core = sizes[:, len(rows) // 4, None].astype(float)
    return CORE / core.clip(CORE / MOST_ZOOM, CORE / LEAST_ZOOM)


@functools.lru_cache(maxsize=4)
def _core_rows(n_samples: int) -> Array:
    """Steps of the golden ratio spread evenly and alias no period."""
    places = np.arange(min(n_samples, CORE_SAMPLES)) * ((math.sqrt(5) - 1) / 2)
    return ((places - np.floor(places)) * n_samples).astype(int)
