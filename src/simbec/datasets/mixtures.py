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
    """A recording that `mixture` made, with the sources that were planted in it.

    Attributes
    ----------
    data : ndarray
        Samples x channels: `sources @ patterns.T`, plus the background.
    sources : ndarray
        Samples x planted sources, with zero mean and unit variance.
    patterns : ndarray
        Channels x planted sources: their columns of the mixing matrix.
    families : tuple of str
        The family of each planted source.
    """

    data: Float64
    sources: Float64
    patterns: Float64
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
"""The kinds of source that `mixture` can plant, by name.

"laplace", "student" and "spikes" have heavy tails. "uniform", "binary", "bimodal", "sine" and
"sawtooth" have light ones. "exponential" is skewed, "lopsided" is skewed with no kurtosis, and
"trimodal" has neither skew nor kurtosis.
"""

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

    Parameters
    ----------
    families : sequence of str
        A name from `FAMILIES` for each planted source.
    n_channels : int, optional
        How many channels. Background sources fill the dimensions beyond the planted ones. By
        default there is a channel for each planted source, and no background.
    n_samples : int
        The length of the recording.
    background : str
        "gaussian" (white), "coloured" (Gaussian, with a lag-one correlation between 0.5 and 0.98)
        or "weak" (Student's t with 10 to 30 degrees of freedom). Each coloured one has a spectrum
        of its own, so `extract` can separate those too.
    random_state : int or Generator
        The same seed gives the same mixture.

    Returns
    -------
    Mixture
        The recording, with its true sources and their patterns.

    Raises
    ------
    ValueError
        If a name is unknown, the sources outnumber the channels, or there are no more samples than
        channels.

    Examples
    --------
    >>> import simbec
    >>> planted = simbec.datasets.mixture(["spikes", "sine"], n_channels=8, n_samples=1000)
    >>> planted.data.shape, planted.sources.shape
    ((1000, 8), (1000, 2))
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
