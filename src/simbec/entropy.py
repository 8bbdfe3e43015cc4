"""Estimates of entropy and dependence that need no model and no derivative."""

import numpy as np
import scipy

from simbec.arrays import Float64

# Noise of this share of a column's spread parts tied values, which would have entropy -inf.
JITTER = 1e-3
NEIGHBOURS = 4
# Neighbours stop being near in many dimensions, and the estimate then means little.
MOST_DIMENSIONS = 10
MOST_SAMPLES = 50_000


def jittered(outputs: Float64) -> Float64:
    spread = abs(outputs - outputs.mean(axis=0)).mean(axis=0)
    return outputs + JITTER * spread * np.random.default_rng(0).standard_normal(outputs.shape)


def marginal_entropies(outputs: Float64) -> Float64:
    """From the spacings of the sorted values: the mean of log(T (y[i + m] - y[i - m]) / 2m).

    The window is cut short at the ends. The digamma terms make it exact for a uniform density.
    """
    n_samples = len(outputs)
    ordered = np.sort(jittered(outputs), axis=0)
    window = round(n_samples ** (1 / 3))
    low, high = np.add.outer([-window, window], np.arange(n_samples)).clip(0, n_samples - 1)
    digamma = scipy.special.digamma
    correction = digamma(n_samples + 1) - digamma(high - low).mean()
    return np.log(ordered[high] - ordered[low]).mean(axis=0) + correction


def total_dependence(outputs: Float64) -> float:
    """Mutual information, from the distances to near neighbours (Kozachenko and Leonenko).

    Making each column Gaussian changes no dependence, and removes the edges and tails that bias
    such an estimate. Most of the bias that is left is measured on shuffled columns and taken off.
    """
    if outputs.shape[1] > MOST_DIMENSIONS:
        raise ValueError(
            f"Joint densities can be estimated for at most {MOST_DIMENSIONS} outputs;"
            f" got {outputs.shape[1]}. Use a marginal measure, or jade_contrast."
        )
    if outputs.shape[1] == 1:
        return 0.0
    generator = np.random.default_rng(0)
    if len(outputs) > MOST_SAMPLES:
        outputs = generator.choice(outputs, MOST_SAMPLES, replace=False)
    ranks = jittered(outputs).argsort(axis=0).argsort(axis=0)
    gaussian = scipy.special.ndtri((ranks + 0.5) / len(ranks))
    return _log_volume(generator.permuted(gaussian, axis=0)) - _log_volume(gaussian)


def _log_volume(points: Float64) -> float:
    """The joint entropy, up to a term that depends on the shape of the array alone."""
    # Round neighbourhoods suit a round cloud.
    points, log_stretch = decorrelated(points)
    distances, _ = scipy.spatial.KDTree(points).query(points, [NEIGHBOURS + 1])
    return float(points.shape[1] * np.log(distances).mean()) + log_stretch


def decorrelated(outputs: Float64) -> tuple[Float64, float]:
    """The white columns nearest to the standardised ones, and the log of the volume lost."""
    standardised = (outputs - outputs.mean(axis=0)) / outputs.std(axis=0)
    left, stretches, right = np.linalg.svd(standardised / len(outputs) ** 0.5, full_matrices=False)
    if stretches[-1] < 1e-9:
        raise ValueError("Some outputs are combinations of others, so they have no joint density.")
    return left @ right * len(outputs) ** 0.5, float(np.log(stretches).sum())
