"""Checking the parameters of `extract`."""

import math
from collections.abc import Sized
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.contrasts import NAMED, Contrast, check_gradient
from simbec.contrasts.base import is_built_in

Count = int | Literal["all", "auto"]

MOST_CHANNELS = 8192
# JADE's cumulants take R^4 / 4 numbers, and as many multiply-adds a sample.
MOST_JADE_DIMENSIONS = 64
# The parameters that only some solvers take.
SOLVERS = {
    "lbfgs": {"init", "weights"},
    "natural-gradient": {"init", "weights", "step"},
    "jade": {},
}


def check_shape(shape: tuple[int, ...], rank: int | None) -> None:
    n_samples, n_channels = shape
    if n_samples <= n_channels and rank is None:
        raise ValueError(
            f"X has shape {shape}; expected (samples, channels), with more samples than channels."
            " Pass X.T if the channels come first, or set rank if there really are so few samples."
        )
    if n_channels > MOST_CHANNELS:
        raise ValueError(
            f"X has {n_channels:,} channels, and the limit is {MOST_CHANNELS:,}."
            " Pick channels, or reduce them with PCA first."
        )


def positive_integer(name: str, value: Any, alternative: str = "") -> int:
    message = f"{name} must be a whole number of at least 1{alternative}; got {value!r}."
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise (ValueError if isinstance(value, str) else TypeError)(message)
    if int(value) < 1:
        raise ValueError(message)
    return int(value)


def checked_count(n_sources: Any) -> Count:
    if isinstance(n_sources, str) and n_sources in ("all", "auto"):
        return "all" if n_sources == "all" else "auto"
    return positive_integer("n_sources", n_sources, ", 'all' or 'auto'")


def implied_count(contrast: Contrast, references: Sized, init: Any, weights: Any) -> Count:
    """What "auto" stands for, where another parameter has an entry for each source."""
    if isinstance(init, str) and not contrast.n_outputs and weights is None:
        raise ValueError(f"With init={init!r}, n_sources must be a number or 'all'.")
    shapes = np.shape(getattr(init, "filters", init))[:-1] + np.shape(weights)
    return len(references) or contrast.n_outputs or next(iter(shapes), 0) or "auto"


def check_references(references: Sized, count: int | None, contrast: Contrast, init: Any) -> None:
    if len(references) and (contrast.n_outputs or init is not None):
        raise ValueError("reference chooses the sources, so it cannot go with init or densities.")
    if len(references) not in (0, count):
        raise ValueError(f"reference has {len(references)} entries for {count} sources.")


def checked_time_structure(value: Any) -> Literal["auto", False]:
    if isinstance(value, bool | np.bool_):
        return "auto" if value else False
    if not (isinstance(value, str) and value == "auto"):
        raise ValueError(f"time_structure must be 'auto' or False; got {value!r}.")
    return "auto"


def checked_band(band: Any) -> tuple[float, float]:
    edges = finite_numbers("band", band)
    if edges.shape != (2,) or not 0 <= edges[0] < edges[1]:
        raise ValueError(f"band= must be a lower and a higher frequency in Hz; got {band!r}.")
    return float(edges[0]), float(edges[1])


def checked_switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def positive_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number; got {value!r}.")
    return float(value)


def checked_memory(max_memory: Any) -> float | None:
    if max_memory is None or max_memory == math.inf:
        return max_memory
    if positive_number("max_memory", max_memory) < 1e5:
        raise ValueError(f"max_memory is in bytes, such as 2e9; got {max_memory!r}.")
    return float(max_memory)


def check_solver(solver: Any, **given: Any) -> None:
    """Refuse a parameter that the solver would ignore."""
    if not isinstance(solver, str) or solver not in SOLVERS:
        raise ValueError(f"solver must be one of {list(SOLVERS)}; got {solver!r}.")
    for name, value in given.items():
        if value is not None and name not in SOLVERS[solver]:
            takers = " or ".join(repr(other) for other in SOLVERS if name in SOLVERS[other])
            raise ValueError(f"solver={solver!r} takes no {name}; use {takers}.")


def checked_contrast(contrast: Any) -> Contrast:
    if isinstance(contrast, Contrast):
        return contrast
    if isinstance(contrast, str) and contrast in NAMED:
        return NAMED[contrast]
    raise (ValueError if isinstance(contrast, str) else TypeError)(
        f"contrast must be one of {list(NAMED)} or an object such as"
        f" simbec.contrasts.Cumulants({{4: 1}}); got {contrast!r}."
    )


def check_outputs(contrast: Contrast, n_sources: int) -> None:
    """Check that the contrast suits this many sources, and that a user's has the right gradient."""
    if contrast.n_outputs not in (None, n_sources):
        raise ValueError(
            f"The contrast has {contrast.n_outputs} densities for {n_sources} sources."
            " Give one density for each source."
        )
    if not is_built_in(contrast):
        check_gradient(contrast, n_sources)


def checked_generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(0 if random_state is None else random_state)
    except (TypeError, ValueError) as error:
        raise type(error)(
            "random_state must be a whole number of at least 0 or a NumPy Generator;"
            f" got {random_state!r}."
        ) from error


def whole_seed(random_state: Any) -> int | None:
    """The seed as an integer that can be saved, or None for a Generator."""
    seed = 0 if random_state is None else random_state
    return int(seed) if isinstance(seed, Integral) else None


def checked_mask(mask: Any, n_samples: int) -> Array:
    array = to_numpy(mask).copy()
    if array.dtype != bool or array.shape != (n_samples,):
        raise ValueError(
            f"mask must hold one True or False for each of the {n_samples:,} samples;"
            f" got {array.dtype} of shape {array.shape}."
        )
    return array


def checked_breaks(breaks: Any, n_samples: int) -> Array:
    array = np.atleast_1d(to_numpy(breaks))
    whole = array.dtype.kind in "iu" or not array.size
    if not (whole and array.ndim == 1 and ((array >= 0) & (array <= n_samples)).all()):
        raise ValueError(
            f"breaks must list the numbers, from 0 to {n_samples:,}, of the samples that follow a"
            f" join or a pause; got {breaks!r}."
        )
    return array.astype(int)


def checked_weights(weights: Any, n_sources: int) -> Float64:
    array = finite_numbers("weights", weights)
    if array.shape != (n_sources,):
        raise ValueError(f"weights has shape {array.shape}; expected ({n_sources},), one a source.")
    if array.min() <= 0 or (np.diff(array) > 0).any():
        raise ValueError(f"weights must be positive and must not increase; got {array.tolist()}.")
    return array


def checked_filters(
    name: str, value: Any, count: int | None, n_channels: int, names: tuple[str, ...] | None
) -> Float64:
    """Filters from an array or from an earlier result. `count` is None if any number will do."""
    earlier = getattr(value, "channel_names", None)
    if earlier and names and earlier != names:
        raise ValueError(f"{name} was fitted on other channels than X has, or in another order.")
    array = finite_numbers(name, getattr(value, "filters", value))
    if array.shape[1:] != (n_channels,) or count not in (None, len(array)):
        raise ValueError(
            f"{name} has shape {array.shape}; expected ({count or 'sources'}, {n_channels}), one"
            " filter a row."
        )
    return array


def checked_exclusion(exclude: Any, n_channels: int, names: tuple[str, ...] | None) -> Float64:
    """The filters to exclude. A result gives its own, and those that were excluded before it."""
    nothing = np.empty((0, n_channels))
    if exclude is None:
        return nothing
    filters = checked_filters("exclude", exclude, None, n_channels, names)
    return np.vstack([getattr(exclude, "excluded", nothing), filters])


def finite_numbers(name: str, value: Any) -> Float64:
    array = to_numpy(value)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite real numbers only.")
    return array.astype(np.float64)
