"""`assess`: the quality of any tool's filters."""

from typing import Any, Literal

import numpy as np

from simbec.arrays import Float64
from simbec.backends import Placement, Samples
from simbec.contrasts import Contrast
from simbec.extras import comes_from
from simbec.inputs import options
from simbec.inputs.recording import Band, Recording, as_recording
from simbec.mne_bridge.ica import ica_filters
from simbec.preparing.coordinates import unit_rows, whitened_rows
from simbec.preparing.drift import with_band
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
    rate: float | None = None,
    highpass: float | Literal["auto"] | None = "auto",
    lowpass: float | None = None,
    breaks: Any = None,
    device: Any = None,
    max_memory: float | None = None,
) -> Quality:
    """Estimate how well each filter separates a source of X, without the true sources.

    Parameters
    ----------
    X : array, DataFrame, Raw or Epochs
        Samples x channels, as for `extract`.
    filters : array, Extraction or a fitted ICA object of MNE or scikit-learn
        P x channels, at any scale.
    rank : int, optional
        The number of sources, if the other dimensions hold only sensor noise.
    mask : array of bool, optional
        True for each sample to judge on.
    rate, highpass, lowpass, breaks, device, max_memory
        As in `extract`. A result of `extract` is by default judged behind its own filter.

    Returns
    -------
    Quality
        The figures and the verdict for each filter, in order.

    Raises
    ------
    ValueError
        If the filters do not suit X's channels, or outnumber its dimensions.

    Examples
    --------
    >>> import numpy as np, simbec
    >>> planted = simbec.datasets.mixture(["laplace", "uniform"])
    >>> simbec.assess(planted.data, np.linalg.inv(planted.patterns)).verdict
    ('good', 'good')
    """
    names = getattr(filters, "channel_names", None)
    if comes_from("mne", filters):
        filters, names = ica_filters(filters), tuple(filters.ch_names)
    recording = as_recording(X, names and (names, len(names)), mask=mask, rate=rate, breaks=breaks)
    if hasattr(filters, "highpass"):
        recording = recording.seen_through(Band(filters.highpass, filters.lowpass, filters.rate))
    rank, matrix = checked_assessment(recording, getattr(filters, "components_", filters), rank)
    placement = Placement(device, options.checked_memory(max_memory))
    return _assess(with_band(recording, highpass, lowpass, False), matrix, rank, None, placement)


def checked_assessment(recording: Recording, filters: Any, rank: Any) -> tuple[int | None, Float64]:
    rank = None if rank is None else options.positive_integer("rank", rank)
    options.check_shape(tuple(recording.data.shape), rank)
    n_channels = recording.data.shape[1]
    return rank, options.checked_filters("filters", filters, None, n_channels, recording.names)


def assess_outputs(outputs: Recording, noise: NoiseModel, placement: Placement) -> Quality:
    """Outputs that span the data hold all that their quality needs, but for the sensors' noise."""
    return _assess(outputs, np.eye(outputs.data.shape[1]), None, noise, placement)


def _assess(
    recording: Recording,
    filters: Float64,
    rank: int | None,
    noise: NoiseModel | None,
    placement: Placement | None,
) -> Quality:
    if not len(filters):
        return Quality.empty()
    with prepare(recording, rank, len(filters), placement) as prepared:
        return assess_filters(prepared, prepared.samples(), filters, rank, noise)


def measure(
    prepared: Prepared, samples: Samples, filters: Float64, rank: int | None, contrast: Contrast
) -> tuple[Float64, Float64, Quality]:
    """The filters at unit variance in this recording, and their index and quality there."""
    covariance = prepared.scatter.covariance
    if not len(filters):
        return filters, np.empty(0), Quality.empty()
    quality = assess_filters(prepared, samples, filters, rank)
    index = contrast.indices(samples, unit_rows("filters", filters, covariance, prepared.whitening))
    variances = np.einsum("ij,ij->i", filters @ covariance, filters)
    return filters / np.sqrt(variances)[:, None], index, quality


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
