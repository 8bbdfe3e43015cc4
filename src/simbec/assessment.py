"""`assess`: the quality of any tool's filters."""

from typing import Any, Literal

from simbec.backends import Placement
from simbec.basics.arrays import Float64
from simbec.basics.extras import comes_from
from simbec.contrasts import Negentropy
from simbec.extraction import extract
from simbec.inputs import options
from simbec.inputs.mne_objects import ica_filters
from simbec.inputs.recording import Band, Recording, as_recording
from simbec.inputs.request import Method, checked_request
from simbec.models import choose_model
from simbec.preparing.filtering import with_band
from simbec.preparing.preparation import prepare
from simbec.preparing.whitening import patterns_of
from simbec.quality.judging import assess_recording, measure, sounding_samples
from simbec.quality.verdicts import Quality
from simbec.results.building import Separation, fields_of
from simbec.results.result import Extraction
from simbec.solvers.climbing import Solution


def assess(
    X: Any,
    filters: Any,
    rank: int | None = None,
    *,
    time_structure: Literal["auto", False] | None = None,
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
    time_structure : "auto" or False, optional
        Whether a source may be told by its spectrum and loudness. By default it may, unless the
        filters are a result of `extract` with `time_structure=False`.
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
    if time_structure is None:
        time_structure = getattr(filters, "settings", {}).get("time_structure", "auto")
    names = getattr(filters, "channel_names", None)
    if comes_from("mne", filters):
        filters, names = ica_filters(filters), tuple(filters.ch_names)
    recording = as_recording(X, names and (names, len(names)), mask=mask, rate=rate, breaks=breaks)
    if hasattr(filters, "highpass"):
        recording = recording.seen_through(Band(filters.highpass, filters.lowpass, filters.rate))
    rank, matrix = checked_assessment(recording, getattr(filters, "components_", filters), rank)
    placement = Placement(device, options.checked_memory(max_memory))
    model = choose_model(None, bool(options.checked_time_structure(time_structure)))
    recording = with_band(recording, highpass, lowpass, False)
    return assess_recording(recording, model, matrix, rank, None, placement)


def checked_assessment(recording: Recording, filters: Any, rank: Any) -> tuple[int | None, Float64]:
    rank = None if rank is None else options.positive_integer("rank", rank)
    options.check_shape(tuple(recording.data.shape), rank)
    n_channels = recording.data.shape[1]
    return rank, options.checked_filters("filters", filters, None, n_channels, recording.names)


def adopt(recording: Recording, filters: Any, rank: int | None, placement: Placement) -> Extraction:
    """Make a result from another tool's filters.

    The filters keep their order and signs, and are scaled so that their outputs have unit variance.
    """
    rank, filters = checked_assessment(recording, filters, rank)
    if not len(filters):
        raise ValueError("There are no filters to assess.")
    request = checked_request(recording, len(filters), Negentropy.name, Method(rank=rank))
    model = choose_model(request.contrast, request.method.uses_time)
    with prepare(request.recording, rank, len(filters), placement) as prepared:
        samples = sounding_samples(prepared, model, filters)
        filters, index, quality = measure(prepared, samples, model, filters, rank)
        del samples
        patterns = patterns_of(filters, prepared.scatter.covariance)
        sources = prepared.whole.project(prepared.mean, filters)
    solution = Solution.unclimbed(filters, index)
    separation = Separation(solution, quality, ["These filters were given, not fitted."])
    return Extraction(
        **fields_of(request, prepared, separation, filters, patterns, sources), _extract=extract
    )
