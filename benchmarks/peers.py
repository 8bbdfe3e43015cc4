"""FastICA and Picard at their fastest, and judges that favour no tool."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jamica
import numpy as np
from picard import picard
from scipy import stats
from sklearn.decomposition import FastICA
from threadpoolctl import ThreadpoolController

from benchmarks import size
from benchmarks.arrays import Array, Float64
from benchmarks.timing import race

BLAS = ThreadpoolController().select(user_api="blas")
SCIPY_BLAS = BLAS.select(
    filepath=[pool.filepath for pool in BLAS.lib_controllers if "numpy" not in pool.filepath]
)
# NumPy and SciPy each bring a BLAS, and the two thread pools can slow each other badly.
THREAD_SETTINGS = {"all": BLAS.select(filepath=[]), "NumPy's": SCIPY_BLAS, "one": BLAS}
JUDGED_ROWS = 100_000
GAUSSIAN_LOG_COSH = stats.norm.expect(lambda y: np.logaddexp(y, -y) - np.log(2))


class Quality(NamedTuple):
    gradient: float
    contrast: float


def standardised(data: Array) -> Array:
    return ((data - data.mean(axis=0)) / data.std(axis=0)).astype(np.float32)


def fastica(data: Array, threads: str, **settings: object) -> Array:
    model = FastICA(whiten_solver="eigh", random_state=0, **settings)
    with THREAD_SETTINGS[threads].limit(limits=1), warnings.catch_warnings(action="ignore"):
        return model.fit_transform(data)


def orthogonal_picard(data: Array, threads: str, max_iter: int = 1000) -> Array:
    with THREAD_SETTINGS[threads].limit(limits=1), warnings.catch_warnings(action="ignore"):
        return picard(data.T, ortho=True, tol=1e-4, max_iter=max_iter, random_state=0)[2].T


def fastest(peer: Callable[..., Array], data: Array) -> Callable[..., Array]:
    """The peer on this data, with the thread setting that won a trial of a few iterations."""
    trials = {name: partial(peer, data, name, max_iter=8) for name in THREAD_SETTINGS}
    times = race(trials, rounds=2, budget=2)
    return partial(peer, data, min(times, key=lambda name: times[name].seconds))


def judge(sources: Any, xp: Any = np) -> Quality:
    """The log cosh contrast of a full separation and its largest gradient entry, in float64.

    Each tool's sources are first made exactly white, with the least change. `xp` is their library.
    """
    blocks = [sources[start : start + JUDGED_ROWS] for start in range(0, len(sources), JUDGED_ROWS)]
    mean = sum(block.sum(axis=0, dtype=xp.float64) for block in blocks) / len(sources)
    covariance = sum((block - mean).T @ (block - mean) for block in blocks) / len(sources)
    variances, axes = xp.linalg.eigh(covariance)
    whitening = axes / variances**0.5 @ axes.T
    excess, products, squares = -float(GAUSSIAN_LOG_COSH + np.log(2)), 0, 0
    for block in blocks:
        y = (block - mean) @ whitening
        bent = xp.tanh(y)
        excess = excess + xp.logaddexp(y, -y).sum(axis=0) / len(sources)
        products = products + bent.T @ y / len(sources)
        squares = squares + (bent**2).sum(axis=0) / len(sources)
    # The peers take each output's sign from its curvature and simbec from its excess. The two can
    # differ for a nearly Gaussian output, so every tool gets the better of them.
    curvature = products.diagonal() - 1 + squares
    signed = [xp.sign(rule)[:, None] * products for rule in (excess, curvature)]
    gradient = min(float(abs(each - each.T).max()) / 2 for each in signed)
    return Quality(gradient, float(abs(excess).sum()))


def information_removed(data: Float64, filters: Float64) -> float:
    """The mutual information that a full separation removes, in bits a sample."""
    before, after = (stats.differential_entropy(each).sum() for each in (data, data @ filters.T))
    return (np.linalg.slogdet(filters).logabsdet + before - after) / np.log(2)


def filters_of(data: Float64, sources: Array) -> Float64:
    """For a tool that gives only its sources."""
    return np.linalg.lstsq(data - data.mean(axis=0), sources - sources.mean(axis=0))[0].T


def amica(data: Float64, seed: int = 0) -> Float64:
    """AMICA's filters, after jamica's default number of iterations."""
    steps = size.either(2000, 5)
    sources = jamica.amica(data.T, whiten=True, random_state=seed, max_iter=steps)[2].T
    return filters_of(data, sources)
