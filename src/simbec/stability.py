"""Which steps of the natural gradient converge (Cruces, Cichocki and Amari 2004, section VIII)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simbec.backends import open_standardised
from simbec.basics.arrays import Float64, to_numpy
from simbec.contrasts import Contrast, Cumulants
from simbec.contrasts.likelihood import mean_and_deviation
from simbec.inputs import matrices, options

__all__ = ["adaptive_step", "cumulant_factors", "factors", "score_factor", "step_bound"]

# Keeps the adaptive step finite where every output is exactly Gaussian to the contrast.
SMALLEST_KAPPA = 1e-9


def factors(sources: Any, contrast: str | Contrast = "negentropy") -> Float64:
    """Estimate each source's stability factor from its samples (eq. 64).

    With phi the contrast's activation, kappa_i = E[phi_i'(s_i)] - E[s_i phi_i(s_i)]. A source is a
    maximum of the contrast where its kappa is positive.

    Parameters
    ----------
    sources : array
        Samples x P, at any scale. Each column is standardised.
    contrast : str or Contrast
        The contrast, as in `extract`.

    Returns
    -------
    ndarray
        One kappa a source.

    Examples
    --------
    >>> from simbec import datasets, stability
    >>> stability.factors(datasets.mixture(["binary"]).sources, "kurtosis").round()
    array([8.])
    """
    columns = matrices.as_outputs("sources", sources)
    contrast = options.checked_contrast(contrast)
    options.check_outputs(contrast, columns.shape[1])
    identity = np.eye(columns.shape[1])
    with open_standardised(columns) as samples:
        return contrast.climbed.evaluate(samples, identity).kappa(identity)


def score_factor(distribution: Any) -> float:
    """Give the stability factor of a source whose activation is its own score (eq. 66).

    It is kappa = Var(s) E[(p'/p)^2] - 1. Unlike eq. 64 taken point by point, it holds for a density
    with a kink.

    Parameters
    ----------
    distribution : SciPy distribution
        The source's distribution, at any scale.

    Returns
    -------
    float
        kappa. It is zero for a Gaussian, and infinite for a density with a jump or a discrete
        distribution.

    Raises
    ------
    TypeError
        If it is not a distribution with all its parameters. For a sample, use `factors`.
    ValueError
        If its variance is not finite.

    Examples
    --------
    >>> from scipy import stats
    >>> from simbec import stability
    >>> round(stability.score_factor(stats.laplace()), 2)
    1.0
    """
    if not hasattr(distribution, "cdf"):
        raise TypeError("Pass a SciPy distribution. For a sample, use factors.")
    mean, deviation = mean_and_deviation(distribution)
    if not hasattr(distribution, "pdf"):
        return math.inf

    def information(points: int) -> float:
        # E[(p'/p)^2] is 4 times the integral of the squared slope of sqrt(p).
        y = np.sinh(np.linspace(-7, 7, points))
        with np.errstate(all="ignore"):
            roots = np.sqrt(deviation * distribution.pdf(mean + deviation * y))
            return float(4 * (np.diff(roots) ** 2 / np.diff(y)).sum())

    coarse, fine = information(10_000), information(1_000_000)
    # A finite integral has settled by then.
    return max(0.0, fine - 1) if abs(fine - coarse) < 0.1 * coarse else math.inf


def cumulant_factors(cumulants: Mapping[int, Any], contrast: str | Contrast) -> Float64:
    """Give the stability factors of a cumulant contrast from the sources' cumulants (eq. 69).

    With w' the contrast's weights and alpha its exponents, kappa is the sum over the orders r of r
    alpha_r w'_r |C_r|^alpha_r.

    Parameters
    ----------
    cumulants : mapping
        For each order that the contrast uses, the cumulants of the standardised sources.
    contrast : str or Cumulants
        "kurtosis", "skewness" or a `simbec.contrasts.Cumulants` object.

    Returns
    -------
    ndarray
        One kappa a source.

    Raises
    ------
    TypeError
        If the contrast is of another kind.
    ValueError
        If `cumulants` lacks one of its orders.

    Examples
    --------
    >>> from simbec import stability
    >>> stability.cumulant_factors({4: [3, -2]}, "kurtosis")
    array([12.,  8.])
    """
    contrast = options.checked_contrast(contrast)
    if not isinstance(contrast, Cumulants):
        raise TypeError(f"Eq. 69 is for a Cumulants contrast, not {contrast.name}. Use factors.")
    if missing := sorted(set(contrast.weights) - set(cumulants)):
        raise ValueError(f"cumulants lacks the orders {missing}, which the contrast uses.")
    terms = []
    for order, weight in contrast.weights.items():
        size = abs(options.finite_numbers("cumulants", cumulants[order]))
        terms.append(order * contrast.exponents[order] * weight * size ** contrast.exponents[order])
    return np.sum(terms, axis=0)


def step_bound(kappa: Any, rank: int, weights: Any = None) -> float:
    """Give the step below which these sources attract the algorithm (Theorem 2, eq. 61-63).

    With a step mu, a small error is multiplied by 1 - mu (d_i kappa_i + d_j kappa_j) between two
    outputs, and by 1 - mu d_i kappa_i towards the remaining dimensions.

    Parameters
    ----------
    kappa : float or sequence of float
        Each source's stability factor.
    rank : int
        How many dimensions the whitened data have.
    weights : sequence of float, optional
        The d_i, which are positive and do not increase. By default they are 1.

    Returns
    -------
    float
        The bound on mu. It is 0 if no step converges, and infinite if `rank` is 1.

    Raises
    ------
    ValueError
        If there are more factors than `rank`, or the weights do not suit them.

    Examples
    --------
    >>> from simbec import stability
    >>> stability.step_bound([1, 3], rank=4)
    0.5
    """
    products = np.sort(_weighted(kappa, weights))
    if options.positive_integer("rank", rank) < len(products):
        raise ValueError(f"kappa has {len(products)} entries, which is more than rank={rank}.")
    rates = [*products] if len(products) < rank else []
    if len(products) > 1:
        rates += [products[:2].sum(), products[-2:].sum()]
    if not rates:
        return math.inf
    return float(2 / max(rates)) if min(rates) > 0 else 0.0


def adaptive_step(kappa: Any, weights: Any = None) -> float:
    """Give the step that the natural gradient takes by default, mu = 1 / (2 max d_i |kappa_i|).

    This is eq. 65, with the weights that the paper leaves out.

    Parameters
    ----------
    kappa : float or sequence of float
        Each source's stability factor.
    weights : sequence of float, optional
        The d_i, which are positive and do not increase. By default they are 1.

    Returns
    -------
    float
        The step mu.

    Examples
    --------
    >>> from simbec import stability
    >>> stability.adaptive_step([1, 2])
    0.25
    """
    return 1 / (2 * max(float(abs(_weighted(kappa, weights)).max()), SMALLEST_KAPPA))


def _weighted(kappa: Any, weights: Any) -> Float64:
    values = np.atleast_1d(to_numpy(kappa))
    if (
        values.dtype.kind not in "iuf"
        or values.ndim > 1
        or not values.size
        or np.isnan(values).any()
    ):
        raise ValueError(f"kappa must be one number for each source; got {kappa!r}.")
    return values * (1.0 if weights is None else options.checked_weights(weights, len(values)))
