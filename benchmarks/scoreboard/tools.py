"""The rows of the scoreboard: simbec under some settings, and each peer."""

import sys
import time
import warnings
from collections.abc import Callable, Mapping
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from coroica.uwedge import uwedge
from picard import picard
from sklearn.decomposition import FastICA

import simbec
from benchmarks import peers, size

# Keywords of `simbec.extract`, by name. Each entry adds its rows to every case.
VARIANTS: dict[str, dict[str, Any]] = {"": {}}
SOBI_LAGS = 12


class Job(NamedTuple):
    data: np.ndarray
    """Samples x channels."""
    seed: int
    rate: float | None = None
    """None if the samples are not in time."""
    rank: int | None = None
    """How many principal components a peer separates. By default, all."""


class Fit(NamedTuple):
    transform: Callable[[np.ndarray], np.ndarray]
    """From a recording to its outputs, both with samples first."""
    result: simbec.Extraction | None = None


Tool = Callable[[Job], Fit]


def timed(tool: Tool, job: Job) -> tuple[Fit, float]:
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        return tool(job), time.perf_counter() - start


def label(ask: Mapping[str, Any], variant: str) -> str:
    words = [str(value) if key == "n_sources" else f"{key}={value}" for key, value in ask.items()]
    return ", ".join(filter(None, ["simbec", *words, variant]))


def extractor(settings: Mapping[str, Any]) -> Tool:
    def fit(job: Job) -> Fit:
        result = simbec.extract(job.data, **{"random_state": job.seed, **settings})
        return Fit(result.transform, result)

    return fit


def after_whitening(unmix: Callable[[np.ndarray, Job], np.ndarray]) -> Tool:
    """Gives a peer its principal components, found in float64, where float32 can fail."""

    def fit(job: Job) -> Fit:
        mean = job.data.mean(axis=0, dtype=float)
        centred = job.data - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][: job.rank]
        whitening = axes[:, kept] / np.sqrt(variances[kept])
        with peers.SCIPY_BLAS.limit(limits=1):
            filters = unmix(centred @ whitening, job) @ whitening.T
        return Fit(lambda data: (data - mean) @ filters.T)

    return fit


def _principal(white: np.ndarray, job: Job) -> np.ndarray:
    return np.eye(white.shape[1])


def _fastica(white: np.ndarray, job: Job) -> np.ndarray:
    # Real recordings often need more than the default 200 iterations.
    model = FastICA(whiten=False, max_iter=1000, random_state=job.seed)
    return model.fit(white.astype(np.float32)).components_


def _picard(white: np.ndarray, job: Job) -> np.ndarray:
    settings = {"ortho": False, "extended": True, "whiten": False, "tol": 1e-4}
    return picard(white.T.astype(np.float32), random_state=job.seed, **settings)[1]


def _sobi(white: np.ndarray, job: Job) -> np.ndarray:
    """By coroICA's joint diagonaliser. Its own estimators leave the lagged covariances
    unsymmetric, which costs them over 10 dB on EEG."""
    lagged = np.array([white[lag:].T @ white[: len(white) - lag] for lag in range(SOBI_LAGS + 1)])
    symmetric = (lagged + lagged.mT) / (2 * len(white))
    return uwedge(symmetric, Rx0=symmetric[0], eps=1e-8, n_iter_max=300)[0]


def _amica(white: np.ndarray, job: Job) -> np.ndarray:
    return peers.amica(white, job.seed)


def _cbss(job: Job) -> Fit:
    # MUniverse's top level imports a downloader that fails under NumPy 2. CBSS does not need it.
    folder = Path(find_spec("muniverse").origin).parent
    for name, path in ("muniverse", folder), ("muniverse.algorithms", folder / "algorithms"):
        spec = spec_from_file_location(name, path / "__init__.py")
        sys.modules.setdefault(name, module_from_spec(spec))
    from muniverse.algorithms.cbss import FastIcaCBSS

    model = FastIcaCBSS(random_seed=job.seed, ica_iterations=size.either(100, 2), verbose=False)
    sources = model.fit_predict(job.data.T, job.rate)[1].T
    # Its filters follow from peeling, so only the fitted recording's sources are at their best.
    return Fit(lambda data: sources)


PEERS: dict[str, Tool] = {
    "PCA": after_whitening(_principal),
    "FastICA": after_whitening(_fastica),
    "Picard": after_whitening(_picard),
    "SOBI": after_whitening(_sobi),
    "AMICA": after_whitening(_amica),
    "CBSS": _cbss,
}
