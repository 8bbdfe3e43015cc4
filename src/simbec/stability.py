"""Which steps of the natural gradient converge (Cruces, Cichocki and Amari 2004, section VIII)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simbec.backends import open_standardised
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast, Cumulants
from simbec.contrasts.likelihood import mean_and_deviation
from simbec.inputs import matrices, options

# Keeps the adaptive step finite where every output is exactly Gaussian to the contrast.
SMALLEST_KAPPA = 1e-9


def factors(sources: Any, contrast: str | Contrast = "negentropy") -> Float64:
    """kappa_i = E[phi_i'(s_i)] - E[s_i phi_i(s_i)] (eq. 64), with phi the contrast's activation.

    `sources` is samples x P, and each column is standardised. A source is a maximum of the contrast
    where its kappa is positive.
    """
    columns = matrices.as_outputs("sources", sources)
    contrast = options.checked_contrast(contrast)
    options.check_outputs(contrast, columns.shape[1])
    identity = np.eye(columns.shape[1])
    with open_standardised(columns) as samples:
        return contrast.climbed.evaluate(samples, identity).kappa(identity)


def score_factor(distribution: Any) -> float:
    """kappa when the activation is the source's own score: Var(s) E[(p'/p)^2] - 1 (eq. 66).

    Unlike eq. 64 taken point by point, it holds for a density with a kink. It is zero for a
    Gaussian, and infinite for a density with a jump or for a discrete SciPy distribution.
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
    """kappa = the sum over r of r alpha_r w'_r |C_r|^alpha_r (eq. 69), with w' the weights.

    `cumulants` maps each order of the contrast to the sources' cumulants of that order.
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
    """The step below which these sources attract the algorithm (Theorem 2, eq. 61-63).

    A small error shrinks by 1 - mu (d_i kappa_i + d_j kappa_j) between two outputs, and by
    1 - mu d_i kappa_i towards the rest of the `rank` dimensions. The bound is 0 if no step serves.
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
    """mu = 1 / (2 max d_i |kappa_i|): eq. 65, with the weights that it leaves out."""
    return 1 / (2 * max(float(abs(_weighted(kappa, weights)).max()), SMALLEST_KAPPA))


def _weighted(kappa: Any, weights: Any) -> Float64:
    values = np.atleast_1d(kappa)
    if (
        values.dtype.kind not in "iuf"
        or values.ndim > 1
        or not values.size
        or np.isnan(values).any()
    ):
        raise ValueError(f"kappa must be one number for each source; got {kappa!r}.")
    return values * (1.0 if weights is None else options.checked_weights(weights, len(values)))
