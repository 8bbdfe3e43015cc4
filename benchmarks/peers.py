"""FastICA and Picard at their fastest, and judges that favour no tool."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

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


def judge(sources: Array) -> Quality:
    """The log cosh contrast of a full separation and its largest gradient entry, in float64.

    Each tool's sources are first made exactly white, with the least change.
    """
    y: Float64 = sources - sources.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(y.T @ y / len(y))
    y = y @ (axes / np.sqrt(variances) @ axes.T)
    excess = (np.logaddexp(y, -y) - np.log(2)).mean(axis=0) - GAUSSIAN_LOG_COSH
    bent = np.tanh(y)
    products = bent.T @ y / len(y)
    # The peers take each output's sign from its curvature and simbec from its excess. The two can
    # differ for a nearly Gaussian output, so every tool gets the better of them.
    curvature = products.diagonal() - 1 + (bent**2).mean(axis=0)
    signed = [np.sign(rule)[:, None] * products for rule in (excess, curvature)]
    return Quality(min(abs(each - each.T).max() / 2 for each in signed), abs(excess).sum())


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
