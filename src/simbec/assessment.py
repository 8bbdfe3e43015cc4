"""`assess`: the quality of any tool's filters."""

from typing import Any

import numpy as np

from simbec import inputs, options
from simbec.arrays import Array, Float64
from simbec.backends import Samples, open_recording
from simbec.coordinates import whitened_rows
from simbec.preparation import prepare
from simbec.quality.estimation import estimate
from simbec.quality.figures import Quality
from simbec.quality.noise import NoiseModel
from simbec.refinement.densities import fit_densities
from simbec.refinement.polishing import Refined, default_tolerance, polish
from simbec.solvers.solution import Stopping
from simbec.solvers.stiefel import nearest_orthonormal

MOST_ITERATIONS = 300
# Filters closer than this to repeating each other are parted before they are refined.
SMALLEST_SINGULAR_VALUE = 0.1
# Within this ratio of the best filter, one Newton step measures the distance to it.
NEAR = 0.02


def assess(X: Any, filters: Any, rank: int | None = None, *, mask: Any = None) -> Quality:
    """Estimate how well each filter separates a source of X, without the true sources.

    Args:
        X: Samples x channels, as for `extract`.
        filters: P x channels, at any scale, or a result of `extract`. For scikit-learn's FastICA
            they are `components_`.
        rank: The number of sources, if the other dimensions hold only sensor noise.
        mask: True for each sample to judge on.
    """
    names = getattr(filters, "channel_names", None) or inputs.column_names(X)
    data = inputs.fitted_channels(X, names, len(names)) if names else inputs.as_matrix(X)
    rank = None if rank is None else options.positive_integer("rank", rank)
    options.check_shape(data.shape, rank)
    mask = None if mask is None else options.checked_mask(mask, len(data))
    filters = options.checked_filters("filters", filters, None, data.shape[1], names)
    return _assess(data, filters, rank, mask, names, None)


def assess_outputs(outputs: Array, mask: Array | None, noise: NoiseModel) -> Quality:
    """Outputs that span the data hold all that their quality needs, but for the sensors' noise."""
    return _assess(outputs, np.eye(outputs.shape[1]), None, mask, None, noise)


def _assess(
    data: Array,
    filters: Float64,
    rank: int | None,
    mask: Array | None,
    names: tuple[str, ...] | None,
    noise: NoiseModel | None,
) -> Quality:
    if not len(filters):
        return Quality.empty()
    with open_recording(data) as whole:
        prepared = prepare(whole, data, mask, rank, names, len(filters))
        covariance, whitening = prepared.scatter.covariance, prepared.whitening
        if len(filters) > len(whitening.matrix):
            raise ValueError(
                f"There are {len(filters)} filters, but the rank of X is {len(whitening.matrix)}."
                f" {' '.join(prepared.notes)}".rstrip()
            )
        # What a filter takes from the dimensions beyond the rank counts against it.
        rows = whitened_rows("filters", filters, covariance, whitening)
        samples = prepared.samples()
        if noise is None:
            noise = NoiseModel(covariance, samples.n_samples, rank, whitening.matrix)
        else:
            noise = noise._replace(whitening=whitening.matrix @ noise.whitening)
        unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return estimate(samples, rows, _refined(samples, unit), noise.whitened())


def assess_maximum(samples: Samples, filters: Float64, noise: NoiseModel) -> Quality:
    """For the maximum of a contrast, which is seldom far from the refined filters."""
    floor = noise.whitened()
    quality = estimate(samples, filters, Refined(filters, fit_densities(samples, filters)), floor)
    if (quality.distance[quality.significant] < NEAR).all():
        return quality
    return estimate(samples, filters, _refined(samples, filters), floor)


def _refined(samples: Samples, filters: Float64) -> Refined:
    if np.linalg.eigvalsh(filters @ filters.T)[0] < SMALLEST_SINGULAR_VALUE**2:
        filters = nearest_orthonormal(filters)
    return polish(samples, filters, Stopping(default_tolerance(samples), MOST_ITERATIONS)).refined
