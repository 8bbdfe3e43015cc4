"""The parameters of one call to `extract`, checked."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Placement
from simbec.contrasts import Contrast
from simbec.inputs import options
from simbec.inputs.recording import Recording, as_recording
from simbec.preparing.drift import with_band
from simbec.preparing.preparation import Prepared
from simbec.search import references
from simbec.separating.fitting import Method
from simbec.solvers import jade


class RankError(ValueError):
    """More sources were asked for than the data have dimensions."""


class Request(NamedTuple):
    recording: Recording
    n_sources: options.Count
    contrast: Contrast
    method: Method
    excluded: Float64
    references: list[Array]
    weights: Any
    init: Any
    generator: np.random.Generator
    placement: Placement
    shuns_drift: bool
    """Whether the user has left the high-pass to simbec, and so cannot be after a drift."""
    asked: dict[str, Any]
    """The parameters that a repeat needs, and that no other field of a result holds."""

    @property
    def most_outputs(self) -> int:
        """As far as is known before the fit."""
        count = self.n_sources
        return (
            {"all": self.recording.data.shape[1], "auto": 1}[count]
            if isinstance(count, str)
            else count
        )


class Sized(NamedTuple):
    """The parameters that can be checked only once the rank is known."""

    n_sources: int | None
    """None leaves it to significance."""
    weights: Float64 | None
    init: Float64 | Literal["random"] | None


def checked_request(
    X: Any,
    n_sources: Any,
    contrast: Any,
    method: Method,
    *,
    reference: Any = None,
    rate: Any = None,
    highpass: Any = "auto",
    lowpass: Any = None,
    breaks: Any = None,
    mask: Any = None,
    weights: Any = None,
    init: Any = None,
    exclude: Any = None,
    random_state: Any = None,
    channel_names: Sequence[str] | None = None,
    device: Any = None,
    max_memory: Any = None,
) -> Request:
    count, contrast = options.checked_count(n_sources), options.checked_contrast(contrast)
    refine, solver, step, rank, tol, max_iter = method
    options.check_solver(solver, step=step, init=init, weights=weights)
    method = Method(
        options.checked_switch("refine", refine),
        solver,
        None if step is None else options.positive_number("step", step),
        None if rank is None else options.positive_integer("rank", rank),
        None if tol is None else options.positive_number("tol", tol),
        options.positive_integer("max_iter", max_iter),
    )
    recording = as_recording(X, names=channel_names, mask=mask, rate=rate, breaks=breaks)
    options.check_shape(tuple(recording.data.shape), method.rank)
    listed = references.listed_references(reference)
    vectors = [references.checked_reference(each, recording) for each in listed]
    has_lead = any(len(vector) == recording.data.shape[0] for vector in vectors)
    recording = with_band(recording, highpass, lowpass, has_lead)
    generator = options.checked_generator(random_state)
    if not (init is None or isinstance(init, str)):
        init = options.checked_filters("init", init, None, recording.data.shape[1], recording.names)
    asked = {
        "n_sources": count,
        "reference": listed or None,
        "weights": None if weights is None else options.finite_numbers("weights", weights),
        "init": init,
        "random_state": options.whole_seed(random_state),
    }
    return Request(
        recording,
        options.implied_count(contrast, vectors, init, weights) if count == "auto" else count,
        contrast,
        method,
        options.checked_exclusion(exclude, recording.data.shape[1], recording.names),
        vectors,
        weights,
        init,
        generator,
        Placement(device, options.checked_memory(max_memory)),
        isinstance(highpass, str),
        asked,
    )


def check_against_rank(request: Request, prepared: Prepared) -> Sized:
    rank, n_channels = prepared.whitening.matrix.shape
    count, init, weights = _count(request, prepared), request.init, request.weights
    options.check_references(request.references, count, request.contrast, init)
    options.check_outputs(request.contrast, count or 1)
    _check_dimensions(request.method.solver, rank - len(request.excluded))
    if not (init is None or (isinstance(init, str) and init == "random")):
        init = options.checked_filters("init", init, count, n_channels, request.recording.names)
    weights = None if weights is None else options.checked_weights(weights, count or 1)
    return Sized(count, weights, init)


def _count(request: Request, prepared: Prepared) -> int | None:
    (rank, n_channels), count, n_excluded = (
        prepared.whitening.matrix.shape,
        request.n_sources,
        len(request.excluded),
    )
    left = rank - n_excluded
    # References may share a source, so there may be more of them than dimensions.
    if count == len(request.references) and left > 0:
        return len(request.references)
    if left >= (1 if isinstance(count, str) else count):
        return {"all": left, "auto": None}[count] if isinstance(count, str) else count
    cause = " ".join(prepared.notes) or f"X has {n_channels} channels."
    if not n_excluded:
        raise RankError(f"n_sources={count} is more than the rank, which is {rank}. {cause}")
    raise ValueError(
        f"Only {max(left, 0)} sources are left, since the rank is {rank} and {n_excluded} are"
        f" excluded. {cause}"
    )


def _check_dimensions(solver: str, rank: int) -> None:
    if solver == "jade" and rank > jade.MOST_DIMENSIONS:
        raise ValueError(
            f"solver='jade' takes at most {jade.MOST_DIMENSIONS} dimensions, and X has {rank}."
            " Pick channels, set rank, or use the default solver."
        )
