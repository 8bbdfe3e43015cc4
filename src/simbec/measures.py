"""The papers' contrasts as plain functions of any outputs, samples x P.

Numbered equations are those of Cruces, Cichocki and Amari (2004). Phi stands for a global contrast
of Vrins, Archambeau and Verleysen. Entropies are in nats. Only `entropy` and `infomax` depend on
the outputs' scale.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from simbec.backends import open_standardised
from simbec.basics.arrays import Float64
from simbec.contrasts import NAMED, MarginalLikelihood
from simbec.contrasts.negentropy import GAUSSIAN_ENTROPY
from simbec.inputs.matrices import as_outputs
from simbec.inputs.options import MOST_JADE_DIMENSIONS, check_outputs
from simbec.solvers import jade

FEWEST_SAMPLES = 20

# Noise of this share of a column's spread parts tied values, which would have entropy -inf.
JITTER = 1e-3
NEIGHBOURS = 4
# Neighbours stop being near in many dimensions, and the estimate then means little.
MOST_JOINT_DIMENSIONS = 10
MOST_SAMPLES = 50_000


def entropy(outputs: Any) -> Float64:
    """h(y_i) for each output."""
    return marginal_entropies(_checked(outputs))


def kurtosis(outputs: Any) -> Float64:
    """E[y^4] - 3 for each standardised output."""
    y = _checked(outputs)
    with open_standardised(y) as samples:
        return samples.moments(np.eye(y.shape[1]), 4)[:, 4] - 3


def negentropy(outputs: Any) -> Float64:
    """The Kullback-Leibler divergence of each output from the Gaussian of its variance (eq. 19)."""
    y = _checked(outputs)
    return GAUSSIAN_ENTROPY + np.log(y.std(axis=0)) - marginal_entropies(y)


def absolute_kurtosis_sum(outputs: Any) -> float:
    """Phi_Kurt1."""
    return float(abs(kurtosis(outputs)).sum())


def squared_kurtosis_sum(outputs: Any) -> float:
    """Phi_Kurt2."""
    return float((kurtosis(outputs) ** 2).sum())


def negentropy_sum(outputs: Any) -> float:
    """Phi_KL, which is the marginal negentropy of eq. 34."""
    return float(negentropy(outputs).sum())


def fastica_contrast(outputs: Any) -> float:
    """The sum of (E[log cosh y_i] - E[log cosh n])^2, FastICA's stand-in for negentropy."""
    y = _checked(outputs)
    with open_standardised(y) as samples:
        return float((NAMED["logcosh"].indices(samples, np.eye(y.shape[1])) ** 2).sum())


def jade_contrast(outputs: Any) -> float:
    """Phi_Jade: minus the sum of C(y_i, y_j, y_k, y_l)^2 over all i, j and all k != l."""
    y = _checked(outputs)
    if y.shape[1] > MOST_JADE_DIMENSIONS:
        raise ValueError(f"It takes at most {MOST_JADE_DIMENSIONS} outputs; got {y.shape[1]}.")
    first, second = np.triu_indices(y.shape[1])
    with open_standardised(y) as samples:
        cumulants = jade.packed_cumulants(samples, np.atleast_2d(np.corrcoef(y.T)))
    return -float((cumulants[:, first != second] ** 2).sum())


def mutual_information(outputs: Any) -> float:
    """I(y_1, ..., y_P) (eq. 7 and 8), which is minus Phi_Infomut.

    It is also zero when the outputs mix separate groups of sources, so it cannot extract.
    """
    return total_dependence(_checked(outputs))


def joint_negentropy(outputs: Any) -> float:
    """The divergence from the Gaussian of the same covariance (eq. 35, computed by eq. 36).

    It does not change when the outputs are mixed with each other, so it cannot extract.
    """
    y, _ = decorrelated(_checked(outputs))
    return negentropy_sum(y) + total_dependence(y)


def joint_likelihood(outputs: Any, densities: Iterable[Any]) -> float:
    """-D(p(y) || p_1 ... p_P) (eq. 42, computed by eq. 44), for standardised outputs.

    `densities` are as in `contrasts.MarginalLikelihood`.
    """
    y, contrast = _checked(outputs), MarginalLikelihood(densities)
    check_outputs(contrast, y.shape[1])
    with open_standardised(y) as samples:
        marginal = contrast.indices(samples, np.eye(y.shape[1])).sum()
    return float(marginal) - total_dependence(y)


def infomax(outputs: Any, squash: Any = "logistic") -> float:
    """The joint entropy of the squashed outputs, h(T(y)) (eq. 46), which is Phi_Infomax.

    `squash` is "logistic", or a continuous SciPy distribution (or a list with one for each output)
    whose distribution function is T. With "own", each output is squashed by its own distribution
    function, which is the best that can be done blindly and gives minus the mutual information.
    """
    y = _checked(outputs)
    if isinstance(squash, str) and squash == "own":
        return -total_dependence(y)
    squash = scipy.stats.logistic if isinstance(squash, str) and squash == "logistic" else squash
    each = squash if isinstance(squash, list | tuple) else [squash] * y.shape[1]
    if len(each) != y.shape[1] or not all(hasattr(one, "logpdf") for one in each):
        raise ValueError(
            "squash must be 'logistic', 'own', a continuous SciPy distribution, or a list of"
            f" {y.shape[1]} of those; got {squash!r}."
        )
    slopes = sum(one.logpdf(column).mean() for one, column in zip(each, y.T, strict=True))
    return float(marginal_entropies(y).sum() + slopes) - total_dependence(y)


def _checked(outputs: Any) -> Float64:
    y = as_outputs("outputs", outputs)
    if len(y) < max(FEWEST_SAMPLES, y.shape[1]):
        raise ValueError(
            f"outputs has shape {y.shape}; expected (samples, outputs), with at least"
            f" {FEWEST_SAMPLES} samples and more samples than outputs."
        )
    return y


def jittered(outputs: Float64) -> Float64:
    spread = abs(outputs - outputs.mean(axis=0)).mean(axis=0)
    return outputs + JITTER * spread * np.random.default_rng(0).standard_normal(outputs.shape)


def marginal_entropies(outputs: Float64) -> Float64:
    """Vasicek's estimate from spacings, with the terms that make it exact for a uniform density."""
    n_samples, digamma = len(outputs), scipy.special.digamma
    window = round(n_samples ** (1 / 3))
    low, high = np.add.outer([-window, window], np.arange(n_samples)).clip(0, n_samples - 1)
    bias = np.log(n_samples / (2 * window)) - digamma(n_samples + 1) + digamma(high - low).mean()
    entropies = scipy.stats.differential_entropy(
        jittered(outputs), window_length=window, method="vasicek"
    )
    return entropies - bias


def total_dependence(outputs: Float64) -> float:
    """Mutual information, from the distances to near neighbours (Kozachenko and Leonenko).

    Making each column Gaussian changes no dependence, and removes the edges and tails that bias
    such an estimate. Most of the bias that is left is measured on shuffled columns and taken off.
    """
    if outputs.shape[1] > MOST_JOINT_DIMENSIONS:
        raise ValueError(
            f"Joint densities can be estimated for at most {MOST_JOINT_DIMENSIONS} outputs;"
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
