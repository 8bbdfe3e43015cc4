"""Checking the parameters of `extract`."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from simbec.arrays import Array, Float64
from simbec.contrasts import NAMED, Contrast

MOST_CHANNELS = 8192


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


def checked_count(n_sources: Any) -> int | None:
    """None stands for as many as the rank."""
    if isinstance(n_sources, str) and n_sources == "all":
        return None
    return positive_integer("n_sources", n_sources, " or 'all'")


def checked_tolerance(tol: Any) -> float:
    if isinstance(tol, bool) or not isinstance(tol, Real) or not 0 < float(tol) < math.inf:
        raise ValueError(f"tol must be a positive number; got {tol!r}.")
    return float(tol)


def checked_contrast(contrast: Any) -> Contrast:
    if isinstance(contrast, Contrast):
        return contrast
    if isinstance(contrast, str) and contrast in NAMED:
        return NAMED[contrast]
    raise (ValueError if isinstance(contrast, str) else TypeError)(
        f"contrast must be one of {list(NAMED)} or an object such as"
        f" simbec.contrasts.Cumulants({{4: 1}}); got {contrast!r}."
    )


def checked_generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(0 if random_state is None else random_state)
    except (TypeError, ValueError) as error:
        raise type(error)(
            "random_state must be a whole number of at least 0 or a NumPy Generator;"
            f" got {random_state!r}."
        ) from error


def checked_mask(mask: Any, n_samples: int) -> Array:
    array = np.asarray(mask)
    if array.dtype != bool or array.shape != (n_samples,):
        raise ValueError(
            f"mask must hold one True or False for each of the {n_samples:,} samples;"
            f" got {array.dtype} of shape {array.shape}."
        )
    return array


def checked_weights(weights: Any, n_sources: int) -> Float64:
    array = _finite_numbers("weights", weights)
    if array.shape != (n_sources,):
        raise ValueError(f"weights has shape {array.shape}; expected ({n_sources},), one a source.")
    if array.min() <= 0 or (np.diff(array) > 0).any():
        raise ValueError(f"weights must be positive and must not increase; got {array.tolist()}.")
    return array


def checked_start(init: Any, n_sources: int, n_channels: int) -> Float64:
    """Filters from an array or from an earlier result."""
    array = _finite_numbers("init", getattr(init, "filters", init))
    if array.shape != (n_sources, n_channels):
        raise ValueError(
            f"init has shape {array.shape}; expected {(n_sources, n_channels)}, one filter a row."
        )
    return array


def _finite_numbers(name: str, value: Any) -> Float64:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite real numbers only.")
    return array.astype(np.float64)
