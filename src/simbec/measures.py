"""The papers' contrasts as plain functions of any outputs, samples x P.

Numbered equations are those of Cruces, Cichocki and Amari (2004). Phi stands for a global contrast
of Vrins, Archambeau and Verleysen. Entropies are in nats. Only `entropy` and `infomax` depend on
the outputs' scale.

Each function raises a ValueError if there are too few samples, or an output is constant or not
finite. The joint measures use at most 50,000 samples to estimate dependence, and read strong
dependence low as the outputs grow in number.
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

__all__ = [
    "absolute_kurtosis_sum",
    "entropy",
    "fastica_contrast",
    "infomax",
    "jade_contrast",
    "joint_likelihood",
    "joint_negentropy",
    "kurtosis",
    "mutual_information",
    "negentropy",
    "negentropy_sum",
    "squared_kurtosis_sum",
]

FEWEST_SAMPLES = 20

# Noise of this share of a column's spread parts tied values, which would have entropy -inf.
JITTER = 1e-3
NEIGHBOURS = 4
# Neighbours stop being near in many dimensions, and the estimate then means little.
MOST_JOINT_DIMENSIONS = 10
MOST_SAMPLES = 50_000


def entropy(outputs: Any) -> Float64:
    """Estimate each output's differential entropy h(y_i), from the spacings of its sorted values.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    ndarray
        One entropy an output, in nats.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> measures.entropy(y).round(1)
    array([1.3, 1.2])
    """
    return _marginal_entropies(_checked(outputs))


def kurtosis(outputs: Any) -> Float64:
    """Give each output's excess kurtosis, which is E[y^4] - 3 once it is standardised.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    ndarray
        One value an output. It is 0 for a Gaussian, and positive for heavy tails.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> measures.kurtosis(y).round()
    array([ 3., -1.])
    """
    y = _checked(outputs)
    with open_standardised(y) as samples:
        return samples.moments(np.eye(y.shape[1]), 4)[:, 4] - 3


def negentropy(outputs: Any) -> Float64:
    """Estimate each output's divergence from the Gaussian of the same variance (eq. 19).

    It is J(y) = log(2 pi e Var(y)) / 2 - h(y). Where a density jumps, this estimate is closer than
    that of `contrasts.Negentropy`, but it has no gradient.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    ndarray
        One value an output, in nats.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> measures.negentropy(y).round(1)
    array([0.1, 0.2])
    """
    y = _checked(outputs)
    return GAUSSIAN_ENTROPY + np.log(y.std(axis=0)) - _marginal_entropies(y)


def absolute_kurtosis_sum(outputs: Any) -> float:
    """Add up the absolute excess kurtosis of the outputs, which is the contrast Phi_Kurt1.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    float
        The sum.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> round(measures.absolute_kurtosis_sum(y))
    4
    """
    return float(abs(kurtosis(outputs)).sum())


def squared_kurtosis_sum(outputs: Any) -> float:
    """Add up the squared excess kurtosis of the outputs, which is the contrast Phi_Kurt2.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    float
        The sum.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> round(measures.squared_kurtosis_sum(y[:, 1:]), 1)
    1.4
    """
    return float((kurtosis(outputs) ** 2).sum())


def negentropy_sum(outputs: Any) -> float:
    """Add up the outputs' negentropies, which is the marginal negentropy (eq. 34) and Phi_KL.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    float
        The sum, in nats.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> round(measures.negentropy_sum(y[:, 1:]), 1)
    0.2
    """
    return float(negentropy(outputs).sum())


def fastica_contrast(outputs: Any) -> float:
    """Give FastICA's stand-in for negentropy, the sum of (E[log cosh y_i] - E[log cosh n])^2.

    The outputs are standardised, and n is a standard Gaussian.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    float
        The sum, which is 0 for Gaussian outputs.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> round(measures.fastica_contrast(y), 3)
    0.002
    """
    y = _checked(outputs)
    with open_standardised(y) as samples:
        return float((NAMED["logcosh"].indices(samples, np.eye(y.shape[1])) ** 2).sum())


def jade_contrast(outputs: Any) -> float:
    """Give JADE's contrast Phi_Jade, which is built from the fourth-order cross-cumulants.

    It is minus the sum of C(y_i, y_j, y_k, y_l)^2 over all i, j and all k != l, for standardised
    outputs.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    float
        The contrast. It is never positive, and is near 0 for independent outputs.

    Raises
    ------
    ValueError
        If there are more than 64 outputs.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> measures.jade_contrast(y) > measures.jade_contrast(y @ [[1, 1], [1, -1]])
    True
    """
    y = _checked(outputs)
    if y.shape[1] > MOST_JADE_DIMENSIONS:
        raise ValueError(f"It takes at most {MOST_JADE_DIMENSIONS} outputs; got {y.shape[1]}.")
    first, second = np.triu_indices(y.shape[1])
    with open_standardised(y) as samples:
        cumulants = jade.packed_cumulants(samples, np.atleast_2d(np.corrcoef(y.T)))
    return -float((cumulants[:, first != second] ** 2).sum())


def mutual_information(outputs: Any) -> float:
    """Estimate the mutual information I(y_1, ..., y_P) (eq. 7 and 8), which is minus Phi_Infomut.

    It is also zero when the outputs mix separate groups of sources, so it cannot drive an
    extraction.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    float
        The information, in nats. For independent outputs it is near 0, on either side.

    Raises
    ------
    ValueError
        If there are more than 10 outputs, or some are combinations of others.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> measures.mutual_information(y) < 0.05 < measures.mutual_information(y @ [[1, 1], [1, -1]])
    True
    """
    return _total_dependence(_checked(outputs))


def joint_negentropy(outputs: Any) -> float:
    """Estimate the outputs' divergence from the Gaussian of the same covariance (eq. 35).

    It is computed by eq. 36. It does not change when the outputs are mixed with each other, so it
    cannot drive an extraction.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.

    Returns
    -------
    float
        The divergence, in nats.

    Raises
    ------
    ValueError
        If there are more than 10 outputs, or some are combinations of others.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> abs(measures.joint_negentropy(y) - measures.joint_negentropy(y @ [[1, 1], [1, -1]])) < 0.05
    True
    """
    y, _ = _decorrelated(_checked(outputs))
    return negentropy_sum(y) + _total_dependence(y)


def joint_likelihood(outputs: Any, densities: Iterable[Any]) -> float:
    """Estimate how well the outputs fit independent sources of known density (eq. 42).

    It is -D(p(y) || p_1 ... p_P) for the standardised outputs, computed by eq. 44.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.
    densities : list
        A SciPy distribution or a sample for each output. Only its shape counts.

    Returns
    -------
    float
        Minus the divergence, in nats. It is near 0 at a match, and lower elsewhere.

    Raises
    ------
    ValueError
        If there is not one density an output, a density is Gaussian, or there are more than 10
        outputs.

    Examples
    --------
    >>> from scipy import stats
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> densities = [stats.laplace(), stats.uniform()]
    >>> measures.joint_likelihood(y, densities) > measures.joint_likelihood(y, densities[::-1])
    True
    """
    y, contrast = _checked(outputs), MarginalLikelihood(densities)
    check_outputs(contrast, y.shape[1])
    with open_standardised(y) as samples:
        marginal = contrast.indices(samples, np.eye(y.shape[1])).sum()
    return float(marginal) - _total_dependence(y)


def infomax(outputs: Any, squash: Any = "logistic") -> float:
    """Estimate the joint entropy h(T(y)) of the squashed outputs (eq. 46), which is Phi_Infomax.

    Parameters
    ----------
    outputs : array
        Samples x P, with at least 20 samples.
    squash : "logistic", "own", SciPy distribution or list
        The continuous distribution whose distribution function is T, or a list with one for each
        output. With "own", each output is squashed by its own distribution function, which is the
        best that can be done blindly and gives minus the mutual information.

    Returns
    -------
    float
        The entropy, in nats. The true value is at most 0.

    Raises
    ------
    ValueError
        If `squash` is none of those, or there are more than 10 outputs.

    Examples
    --------
    >>> from simbec import datasets, measures
    >>> y = datasets.mixture(["laplace", "uniform"]).sources
    >>> measures.infomax(y) < measures.infomax(y, "own")
    True
    """
    y = _checked(outputs)
    if isinstance(squash, str) and squash == "own":
        return -_total_dependence(y)
    squash = scipy.stats.logistic if isinstance(squash, str) and squash == "logistic" else squash
    each = squash if isinstance(squash, list | tuple) else [squash] * y.shape[1]
    if len(each) != y.shape[1] or not all(hasattr(one, "logpdf") for one in each):
        raise ValueError(
            "squash must be 'logistic', 'own', a continuous SciPy distribution, or a list of"
            f" {y.shape[1]} of those; got {squash!r}."
        )
    slopes = sum(one.logpdf(column).mean() for one, column in zip(each, y.T, strict=True))
    return float(_marginal_entropies(y).sum() + slopes) - _total_dependence(y)


def _checked(outputs: Any) -> Float64:
    y = as_outputs("outputs", outputs)
    if len(y) < max(FEWEST_SAMPLES, y.shape[1]):
        raise ValueError(
            f"outputs has shape {y.shape}; expected (samples, outputs), with at least"
            f" {FEWEST_SAMPLES} samples and more samples than outputs."
        )
    return y


def _jittered(outputs: Float64) -> Float64:
    """Add a trace of noise, which parts tied values."""
    spread = abs(outputs - outputs.mean(axis=0)).mean(axis=0)
    return outputs + JITTER * spread * np.random.default_rng(0).standard_normal(outputs.shape)


def _marginal_entropies(outputs: Float64) -> Float64:
    """Vasicek's estimate from spacings, with the terms that make it exact for a uniform density."""
    n_samples, digamma = len(outputs), scipy.special.digamma
    window = round(n_samples ** (1 / 3))
    low, high = np.add.outer([-window, window], np.arange(n_samples)).clip(0, n_samples - 1)
    bias = np.log(n_samples / (2 * window)) - digamma(n_samples + 1) + digamma(high - low).mean()
    entropies = scipy.stats.differential_entropy(
        _jittered(outputs), window_length=window, method="vasicek"
    )
    return entropies - bias


def _total_dependence(outputs: Float64) -> float:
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
    ranks = _jittered(outputs).argsort(axis=0).argsort(axis=0)
    gaussian = scipy.special.ndtri((ranks + 0.5) / len(ranks))
    return _log_volume(generator.permuted(gaussian, axis=0)) - _log_volume(gaussian)


def _log_volume(points: Float64) -> float:
    """The joint entropy, up to a term that depends on the shape of the array alone."""
    # Round neighbourhoods suit a round cloud.
    points, log_stretch = _decorrelated(points)
    distances, _ = scipy.spatial.KDTree(points).query(points, [NEIGHBOURS + 1])
    return float(points.shape[1] * np.log(distances).mean()) + log_stretch


def _decorrelated(outputs: Float64) -> tuple[Float64, float]:
    """The white columns nearest to the standardised ones, and the log of the volume lost."""
    standardised = (outputs - outputs.mean(axis=0)) / outputs.std(axis=0)
    left, stretches, right = np.linalg.svd(standardised / len(outputs) ** 0.5, full_matrices=False)
    if stretches[-1] < 1e-9:
        raise ValueError("Some outputs are combinations of others, so they have no joint density.")
    return left @ right * len(outputs) ** 0.5, float(np.log(stretches).sum())
