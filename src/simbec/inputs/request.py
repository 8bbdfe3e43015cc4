"""The checked parameters of one call of `extract`, gathered in a `Request`.

Most are checked before any work. Those that depend on the rank are checked once it is known.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from simbec.backends import Placement
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.contrasts import Contrast
from simbec.inputs import options
from simbec.inputs.recording import Recording, as_recording


class Method(NamedTuple):
    """The settings that a result passes on to the next group. They are parameters of `extract`."""

    refine: bool = True
    solver: str = "lbfgs"
    step: float | None = None
    rank: int | None = None
    tol: float | None = None
    max_iter: int = 1000
    time_structure: Literal["auto", False] = "auto"
    band: tuple[float, float] | None = None

    @property
    def uses_time(self) -> bool:
        """A contrast's own maximum is found and judged without it."""
        return bool(self.time_structure and (self.refine or self.band))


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
    asked: dict[str, Any]
    """The parameters that a repeat needs, and that no other field of a result holds."""

    @property
    def has_lead(self) -> bool:
        """Whether some reference is a signal."""
        return any(len(vector) == self.recording.data.shape[0] for vector in self.references)

    @property
    def most_outputs(self) -> int:
        """How many sources to plan memory for, as far as that is known before the fit."""
        count = self.n_sources
        return (
            {"all": self.recording.data.shape[1], "auto": 1}[count]
            if isinstance(count, str)
            else count
        )


class Sized(NamedTuple):
    """The parameters that can be checked only once the rank is known."""

    n_sources: int | None
    """How many sources to find, or None for those that are significant."""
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
    refine, solver, step, rank, tol, max_iter, time_structure, band = method
    options.check_solver(solver, step=step, init=init, weights=weights)
    method = Method(
        options.checked_switch("refine", refine),
        solver,
        None if step is None else options.positive_number("step", step),
        None if rank is None else options.positive_integer("rank", rank),
        None if tol is None else options.positive_number("tol", tol),
        options.positive_integer("max_iter", max_iter),
        options.checked_time_structure(time_structure),
        None if band is None else options.checked_band(band),
    )
    recording = as_recording(X, names=channel_names, mask=mask, rate=rate, breaks=breaks)
    options.check_shape(tuple(recording.data.shape), method.rank)
    listed = listed_references(reference)
    if method.band:
        rivals = {"reference": listed or None, "init": init, "weights": weights}
        _check_band(method, recording.rate, contrast, rivals)
    vectors = [checked_reference(each, recording) for each in listed]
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
        asked,
    )


def _check_band(
    method: Method, rate: float | None, contrast: Contrast, rivals: dict[str, Any]
) -> None:
    assert method.band
    if not rate:
        raise ValueError("band= needs the sampling rate. Give rate=.")
    if method.band[1] > rate / 2:
        raise ValueError(f"band= must lie below half the rate, {rate / 2:g} Hz.")
    given = [f"{name}=" for name, value in rivals.items() if value is not None]
    given += ["known densities"] * bool(contrast.n_outputs)
    given += ["solver='jade'"] * (method.solver == "jade")
    given += ["time_structure=False"] * (not method.time_structure)
    if given:
        raise ValueError(
            f"band= chooses the sources by their spectra, so it cannot go with {given[0]}."
        )


def check_against_rank(request: Request, rank: int, notes: Sequence[str]) -> Sized:
    """Check the parameters that depend on the rank. `notes` explain the rank in any error."""
    n_channels = request.recording.data.shape[1]
    count, init, weights = _count(request, rank, notes), request.init, request.weights
    options.check_references(request.references, count, request.contrast, init)
    options.check_outputs(request.contrast, count or 1)
    _check_dimensions(request.method.solver, rank - len(request.excluded))
    if not (init is None or (isinstance(init, str) and init == "random")):
        init = options.checked_filters("init", init, count, n_channels, request.recording.names)
    weights = None if weights is None else options.checked_weights(weights, count or 1)
    return Sized(count, weights, init)


def _count(request: Request, rank: int, notes: Sequence[str]) -> int | None:
    count, n_excluded = request.n_sources, len(request.excluded)
    left = rank - n_excluded
    # References may share a source, so there may be more of them than dimensions.
    if count == len(request.references) and left > 0:
        return len(request.references)
    if left >= (1 if isinstance(count, str) else count):
        return {"all": left, "auto": None}[count] if isinstance(count, str) else count
    cause = " ".join(notes) or f"X has {request.recording.data.shape[1]} channels."
    if not n_excluded:
        raise RankError(f"n_sources={count} is more than the rank, which is {rank}. {cause}")
    raise ValueError(
        f"Only {max(left, 0)} sources are left, since the rank is {rank} and {n_excluded} are"
        f" excluded. {cause}"
    )


def _check_dimensions(solver: str, rank: int) -> None:
    if solver == "jade" and rank > options.MOST_JADE_DIMENSIONS:
        raise ValueError(
            f"solver='jade' takes at most {options.MOST_JADE_DIMENSIONS} dimensions, and X has"
            f" {rank}. Pick channels, set rank, or use the default solver."
        )


def listed_references(reference: Any) -> list[Any]:
    """One name or vector for each wanted source."""
    if reference is None or isinstance(reference, str):
        return [reference] * (reference is not None)
    if not isinstance(reference, list | tuple) or all(map(_is_number, reference)):
        array = to_numpy(reference)
        reference = array.T if array.ndim == 2 else [array]
    return [each if isinstance(each, str) else to_numpy(each).copy() for each in reference]


def _is_number(value: Any) -> bool:
    return np.isscalar(value) and not isinstance(value, str)


def checked_reference(reference: Any, recording: Recording) -> Array:
    """A signal as long as the data, or a pattern with an entry a channel."""
    data, names = recording.data, recording.names
    if isinstance(reference, str):
        # An EOG or ECG lead is no part of the fit.
        if recording.lead:
            return recording.lead(reference)
        if (names or ()).count(reference) != 1:
            raise ValueError(
                f"reference={reference!r} is not the name of exactly one channel of X."
            )
        return to_numpy(data[:, (names or ()).index(reference)])
    vector = to_numpy(reference)
    if vector.dtype.kind not in "biuf" or vector.shape not in [(size,) for size in data.shape]:
        raise ValueError(
            f"A reference must be a channel's name, a signal of {data.shape[0]:,} samples or a"
            f" pattern of {data.shape[1]} channels, and several go in a list or as columns."
            f" Got {vector.dtype} of shape {vector.shape}."
        )
    if data.shape[0] == data.shape[1]:
        raise ValueError("X is square, so a reference could be either a signal or a pattern.")
    return vector
