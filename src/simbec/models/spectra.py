"""Fitting each output's spectrum, and how much its loudness changes from frame to frame."""

import numpy as np
import scipy

from simbec.backends import Frames, Spectra
from simbec.basics.arrays import Float64
from simbec.models import tuning as t
from simbec.models.bands import Bands


def noise_floor(filters: Float64, bands: Bands) -> float:
    """The power below which an output's quiet cells say nothing of its source.

    The likelihood weighs each cell by the inverse of its variance, so it will let in much noise
    elsewhere to keep a little out of the quietest. That is right only if the sources are no more
    than the channels. If they are more, the outputs end up correlated beyond chance, and the share
    of one that the others explain shows how much of it is not its source.
    """
    overlaps = filters @ filters.T
    explained = 1 - 1 / np.linalg.inv(overlaps + 1e-9 * np.eye(len(filters))).diagonal()
    variances = bands.variances(filters)
    variances /= bands.shares @ variances + 1e-30
    chance = bands.shares @ (variances * (variances.sum(axis=1, keepdims=True) - variances))
    excess = (explained - t.FLOOR_CHANCE * chance / bands.n_samples).mean()
    return float(np.clip(t.FLOOR_FACTOR * excess, t.LOWEST_FLOOR, t.HIGHEST_FLOOR))


def fit_spectra(
    frames: Frames, bands: Bands, filters: Float64, floor: float, last: Spectra | None
) -> Spectra:
    """Each output's variance in each cell, and the degrees of freedom of its loudness.

    The variances take a step of expectation maximisation from the `last` fit, or a few from the
    bands' variances. The degrees of freedom follow from the variance of log q, which is
    trigamma(K / 2) + trigamma(freedom / 2).
    """
    added = max(t.ADDED_SHARE * floor, t.LOWEST_FLOOR)
    spectra = last or Spectra(
        bands.in_cells(filters) + floor, np.full(len(filters), t.LEAST_FREEDOM), added
    )
    for _ in range(1 if last else t.FIRST_FITS):
        moments = frames.loudness_moments(filters, spectra)
        excess = moments.log_variance - scipy.special.polygamma(1, frames.length / 2)
        excess = excess.clip(2 / t.MOST_FREEDOM)
        # trigamma(x) is close to 1 / x + 1 / 2x^2.
        freedom = ((1 + np.sqrt(1 + 2 * excess)) / excess).clip(t.LEAST_FREEDOM)
        spectra = Spectra(moments.variances.clip(floor), freedom, added)
    return spectra
