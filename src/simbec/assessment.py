"""`assess`: the quality of any tool's filters."""

from typing import Any

import numpy as np

from simbec.arrays import Array, Float64, Matrix
from simbec.backends import Placement, Samples, open_recording
from simbec.extras import comes_from
from simbec.inputs import options
from simbec.inputs.recording import Recording, checked_input
from simbec.mne_bridge.ica import ica_filters
from simbec.preparing.coordinates import whitened_rows
from simbec.preparing.preparation import Prepared, prepare
from simbec.quality.estimation import estimate
from simbec.quality.figures import Quality
from simbec.quality.noise import NoiseModel, noise_model
from simbec.refinement.densities import fit_densities
from simbec.refinement.polishing import Refined, polish
from simbec.refinement.stopping import refinement_stopping
from simbec.solvers.stiefel import nearest_orthonormal

MOST_ITERATIONS = 300
# Filters closer than this to repeating each other are parted before they are refined.
SMALLEST_SINGULAR_VALUE = 0.1
# Within this ratio of the best filter, one Newton step measures the distance to it.
NEAR = 0.02


def assess(
    X: Any,
    filters: Any,
    rank: int | None = None,
    *,
    mask: Any = None,
    device: Any = None,
    max_memory: float | None = None,
) -> Quality:
    """Estimate how well each filter separates a source of X, without the true sources.

    Args:
        X: Samples x channels, as for `extract`.
        filters: P x channels, at any scale, or a result of `extract`, or a fitted ICA object of
            MNE or scikit-learn.
        rank: The number of sources, if the other dimensions hold only sensor noise.
        mask: True for each sample to judge on.
        device: As in `extract`.
        max_memory: As in `extract`.
    """
    given, rank, filters = checked_assessment(X, filters, rank, mask)
    return _assess(
        given, filters, rank, None, Placement(device, options.checked_memory(max_memory))
    )


def checked_assessment(
    X: Any, filters: Any, rank: Any, mask: Any
) -> tuple[Recording, int | None, Float64]:
    names = getattr(filters, "channel_names", None)
    if comes_from("mne", filters):
        filters, names = ica_filters(filters), tuple(filters.ch_names)
    rank = None if rank is None else options.positive_integer("rank", rank)
    given = checked_input(X, mask, rank, fitted=names)
    filters = getattr(filters, "components_", filters)
    return (
        given,
        rank,
        options.checked_filters("filters", filters, None, given.data.shape[1], given.names),
    )


def assess_outputs(
    outputs: Matrix, mask: Array | None, noise: NoiseModel, placement: Placement | None = None
) -> Quality:
    """Outputs that span the data hold all that their quality needs, but for the sensors' noise."""
    return _assess(Recording(outputs, mask=mask), np.eye(outputs.shape[1]), None, noise, placement)


def _assess(
    given: Recording,
    filters: Float64,
    rank: int | None,
    noise: NoiseModel | None,
    placement: Placement | None,
) -> Quality:
    if not len(filters):
        return Quality.empty()
    with open_recording(given.data, placement) as whole:
        prepared = prepare(whole, given, rank, len(filters))
        return assess_filters(prepared, prepared.samples(), filters, rank, noise)


def assess_filters(
    prepared: Prepared,
    samples: Samples,
    filters: Float64,
    rank: int | None,
    noise: NoiseModel | None = None,
) -> Quality:
    covariance, whitening = prepared.scatter.covariance, prepared.whitening
    if len(filters) > len(whitening.matrix):
        raise ValueError(
            f"There are {len(filters)} filters, but the rank of X is {len(whitening.matrix)}."
            f" {' '.join(prepared.notes)}".rstrip()
        )
    # What a filter takes from the dimensions beyond the rank counts against it.
    rows = whitened_rows("filters", filters, covariance, whitening)
    if noise is None:
        noise = noise_model(prepared, rank)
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
    stopping = refinement_stopping(samples, len(filters), None, MOST_ITERATIONS)
    return polish(samples, filters, stopping).refined
