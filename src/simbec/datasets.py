"""Seeded mixtures that come with their true sources."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64
from simbec.inputs.options import positive_integer

Draw = Callable[[np.random.Generator, int], Array]


class Mixture(NamedTuple):
    data: Float64
    """Samples x channels: sources @ patterns.T, plus the background."""
    sources: Float64
    """Samples x planted sources, with zero mean and unit variance."""
    patterns: Float64
    """Channels x planted sources."""
    families: tuple[str, ...]


def _phase(generator: np.random.Generator, size: int) -> Array:
    return generator.uniform(0.01, 0.5) * np.arange(size) + generator.uniform(0, 2 * np.pi)


def _signs(generator: np.random.Generator, size: int) -> Array:
    return generator.choice([-1.0, 1.0], size)


def _coloured(generator: np.random.Generator, size: int) -> Array:
    memory = generator.uniform(0.5, 0.98)
    settled = [generator.normal() * memory / math.sqrt(1 - memory**2)]
    series: Array = scipy.signal.lfilter(
        [1], [1, -memory], generator.normal(size=size), zi=settled
    )[0]
    return series


FAMILIES: dict[str, Draw] = {
    "laplace": lambda generator, size: generator.laplace(size=size),
    "student": lambda generator, size: generator.standard_t(4, size),
    "spikes": lambda generator, size: (
        generator.normal(size=size) * np.where(generator.random(size) < 0.01, 15, 1)
    ),
    "uniform": lambda generator, size: generator.random(size),
    "binary": _signs,
    "bimodal": lambda generator, size: _signs(generator, size) + generator.normal(0, 0.4, size),
    "sine": lambda generator, size: np.sin(_phase(generator, size)),
    "sawtooth": lambda generator, size: _phase(generator, size) % (2 * np.pi),
    "exponential": lambda generator, size: generator.exponential(size=size),
    # Skewed, with no kurtosis: two levels, of which the upper has this share.
    "lopsided": lambda generator, size: (
        (generator.random(size) < 0.5 - 12**-0.5) + generator.normal(0, 0.15, size)
    ),
    # Neither skew nor kurtosis.
    "trimodal": lambda generator, size: (
        generator.choice([-1, 0, 0, 0, 0, 1], size) + generator.normal(0, 0.1, size)
    ),
}

BACKGROUNDS: dict[str, Draw] = {
    "gaussian": lambda generator, size: generator.normal(size=size),
    "coloured": _coloured,
    "weak": lambda generator, size: generator.standard_t(generator.uniform(10, 30), size),
}


def mixture(
    families: Sequence[str],
    n_channels: int | None = None,
    n_samples: int = 20_000,
    *,
    background: str = "gaussian",
    random_state: int | np.random.Generator = 0,
) -> Mixture:
    """Mix one source from each of `families` with background sources, by a Gaussian matrix.

    Args:
        families: Names from `FAMILIES`, one a planted source.
        n_channels: The background fills the channels beyond the planted sources. By default there
            are none.
        n_samples: The length of the recording.
        background: "gaussian" (white), "coloured" (Gaussian, with a lag-one correlation between
            0.5 and 0.98) or "weak" (Student's t with 10 to 30 degrees of freedom).
        random_state: The same seed gives the same mixture.
    """
    if isinstance(families, str) or any(name not in FAMILIES for name in families):
        raise ValueError(
            f"families must be a list of names from {list(FAMILIES)}; got {families!r}."
        )
    if background not in BACKGROUNDS:
        raise ValueError(f"background must be one of {list(BACKGROUNDS)}; got {background!r}.")
    n_planted = len(families)
    n_channels = positive_integer("n_channels", n_planted if n_channels is None else n_channels)
    if n_channels < n_planted:
        raise ValueError(f"{n_planted} sources need as many channels; got {n_channels}.")
    if positive_integer("n_samples", n_samples) <= n_channels:
        raise ValueError(f"n_samples must exceed the {n_channels} channels; got {n_samples}.")

    generator = np.random.default_rng(random_state)
    draws = [FAMILIES[name] for name in families]
    draws += [BACKGROUNDS[background]] * (n_channels - n_planted)
    rows = np.empty((n_channels, n_samples))
    for row, draw in zip(rows, draws, strict=True):
        row[:] = draw(generator, n_samples)
        row -= row.mean()
        row /= row.std() or 1
    mixing = generator.normal(size=(n_channels, n_channels))
    planted = rows[:n_planted].T.copy()
    return Mixture(rows.T @ mixing.T, planted, mixing[:, :n_planted], tuple(families))
