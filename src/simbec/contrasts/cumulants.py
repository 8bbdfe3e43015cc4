"""Contrasts that read an output through its cumulants. Their activations are polynomials.

They are those of Cruces, Cichocki and Amari (2004): eq. 26, 33 and 60, and the two series for
negentropy of section VII. The series hold only near the Gaussian, which a good source is not.
"""

import functools
import math
from abc import abstractmethod
from collections.abc import Mapping
from numbers import Real

import numpy as np

from simbec.backends import Polynomial, Samples
from simbec.basics.arrays import Array, Float64
from simbec.contrasts.base import Contrast, Evaluation

ByOrder = dict[int, Float64]

ORDERS = range(3, 8)


class CumulantContrast(Contrast):
    """The base of any contrast that is a function of an output's cumulants.

    A subclass gives `highest_order` and `of_cumulants`. The activation follows from them by eq. 60.

    Attributes
    ----------
    highest_order : int
        The highest order of cumulant that the index uses. By default it is 4.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> class JarqueBera(simbec.contrasts.CumulantContrast):
    ...     def of_cumulants(self, c):
    ...         return c[3] ** 2 / 6 + c[4] ** 2 / 24, {3: c[3] / 3, 4: c[4] / 12}
    >>> simbec.extract(X, 1, contrast=JarqueBera()).contrast
    'JarqueBera'
    """

    highest_order: int = 4

    @property
    def sees_outliers(self) -> bool:
        return True

    @abstractmethod
    def of_cumulants(self, cumulants: ByOrder) -> tuple[Float64, ByOrder]:
        """Give each output's index, and its derivatives with respect to the cumulants.

        Parameters
        ----------
        cumulants : dict
            For each order from 2 to `highest_order`, an array with one cumulant an output.

        Returns
        -------
        index : ndarray
            One value an output.
        derivatives : dict
            For each order that the index uses, an array with one derivative an output.

        Examples
        --------
        >>> import numpy as np
        >>> from simbec.contrasts import Cumulants
        >>> Cumulants({3: 1}, exponents=2).of_cumulants({2: np.ones(1), 3: np.array([-3.0])})
        (array([9.]), {3: array([-6.])})
        """

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self._expand(samples, filters)[0]

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        """By eq. 60, the activation is the sum over orders of r g_r times the derivative."""
        index, derivatives, polynomials = self._expand(samples, filters)
        factors = np.zeros((len(filters), 1, self.highest_order))
        for order, derivative in derivatives.items():
            factors[:, 0, order - 1] = order * derivative
        coefficients = (factors @ polynomials)[:, 0]
        # High orders and exponents can give coefficients beyond the range of float32.
        sizes = np.maximum(abs(coefficients).max(axis=1), 1e-100)
        averages = samples.averages(filters, Polynomial(coefficients / sizes[:, None]), paired)
        return Evaluation.of(index / sizes, averages).scaled(sizes)

    def _expand(self, samples: Samples, filters: Float64) -> tuple[Float64, ByOrder, Float64]:
        moments = samples.moments(filters, self.highest_order)
        polynomials = cumulant_polynomials(moments)
        cumulants = np.einsum("irk,ik->ri", polynomials, moments[:, 1:])
        return *self.of_cumulants(dict(enumerate(cumulants[1:], 2))), polynomials


def cumulant_polynomials(moments: Float64) -> Array:
    """The coefficient of y^k in g_r at [i, r - 1, k], from the moments m_0, m_1, ... of output i.

    g_r satisfies C_r = E[y g_r(y)] and dC_r = r E[g_r(y) dy] (Table II). It is also the polynomial
    with E[g_r(x + y)] = x^(r-1), so the matrix of coefficients is the inverse of the one that
    expands E[(x + y)^n] in powers of x.
    """
    binomials, gaps = _binomials(moments.shape[1] - 1)
    # Transposed, it is upper triangular and needs no pivots, which large moments would upset.
    return np.linalg.inv((binomials * moments[:, gaps]).mT).mT


@functools.cache
def _binomials(size: int) -> tuple[Array, Array]:
    binomials = np.array([[math.comb(n, k) for k in range(size)] for n in range(size)], float)
    return binomials, np.subtract.outer(range(size), range(size)).clip(0)


class Cumulants(CumulantContrast):
    """A weighted sum of the sizes of an output's cumulants C_r (eq. 26).

    The index is the sum over the orders r of `weights[r] * abs(C_r) ** exponents[r]`. "kurtosis" is
    `Cumulants({4: 1})`, and "skewness" is `Cumulants({3: 1})`. A few outliers can decide it.

    Parameters
    ----------
    weights : mapping
        A positive weight for each order that is used, from 3 to 7. These are the w' of eq. 26.
    exponents : float or mapping
        One exponent of at least 1 for all the orders, or a mapping with one for each.

    Attributes
    ----------
    weights, exponents : dict
        The weight and the exponent of each order.

    Raises
    ------
    ValueError or TypeError
        If an order, a weight or an exponent is not as described.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> blend = simbec.contrasts.Cumulants({3: 1 / 12, 4: 1 / 48}, exponents=2)
    >>> simbec.extract(X, 2, contrast=blend).quality.verdict
    ('good', 'good')
    """

    def __init__(
        self, weights: Mapping[int, float], exponents: float | Mapping[int, float] = 1
    ) -> None:
        if not isinstance(weights, Mapping) or not weights:
            raise TypeError(f"weights must map orders to weights, like {{4: 1}}; got {weights!r}.")
        if not isinstance(exponents, Mapping):
            exponents = dict.fromkeys(weights, exponents)
        if set(exponents) != set(weights):
            raise ValueError(
                f"exponents has the orders {list(exponents)}, but weights has {list(weights)}."
            )
        for order, weight in weights.items():
            exponent = exponents[order]
            if order not in ORDERS:
                raise ValueError(f"The order of a cumulant must be from 3 to 7; got {order!r}.")
            if not (isinstance(weight, Real) and 0 < weight < math.inf):
                raise ValueError(f"The weight of order {order} must be positive; got {weight!r}.")
            if not (isinstance(exponent, Real) and 1 <= exponent < math.inf):
                raise ValueError(
                    f"The exponent of order {order} must be at least 1; got {exponent!r}."
                )
        self.weights = {int(order): float(weights[order]) for order in sorted(weights)}
        self.exponents = {order: float(exponents[order]) for order in self.weights}
        self.highest_order = max(self.weights)

    def __repr__(self) -> str:
        return f"Cumulants({self.weights}, exponents={self.exponents})"

    @property
    def name(self) -> str:
        if self.weights == self.exponents == {3: 1}:
            return "skewness"
        if self.weights == self.exponents == {4: 1}:
            return "kurtosis"
        return repr(self)

    @property
    def sees_skew(self) -> bool:
        return any(order % 2 for order in self.weights)

    @property
    def scale(self) -> float:
        return sum(self.weights.values())

    def of_cumulants(self, cumulants: ByOrder) -> tuple[Float64, ByOrder]:
        index, derivatives = np.zeros_like(cumulants[2]), {}
        for order, weight in self.weights.items():
            cumulant, exponent = cumulants[order], self.exponents[order]
            factor = weight * np.copysign(abs(cumulant) ** (exponent - 1), cumulant)
            index += factor * cumulant
            derivatives[order] = exponent * factor
        return index, derivatives


class _Expansion(CumulantContrast):
    """The terms that the Edgeworth and Gram-Charlier series for negentropy share."""

    @abstractmethod
    def last_term(self, skew: Float64, kurtosis: Float64) -> tuple[Float64, Float64, Float64]:
        """The term in which the two series differ, and its derivatives by k3 and k4."""

    def of_cumulants(self, cumulants: ByOrder) -> tuple[Float64, ByOrder]:
        variance = cumulants[2].clip(1e-12)
        skew, kurtosis = cumulants[3] / variance**1.5, cumulants[4] / variance**2
        index, by_skew, by_kurtosis = self.last_term(skew, kurtosis)
        index = index + skew**2 / 12 + kurtosis**2 / 48 - skew**2 * kurtosis / 8
        by_skew = by_skew + skew / 6 - skew * kurtosis / 4
        by_kurtosis = by_kurtosis + kurtosis / 24 - skew**2 / 8
        return index, {
            2: -(1.5 * skew * by_skew + 2 * kurtosis * by_kurtosis) / variance,
            3: by_skew / variance**1.5,
            4: by_kurtosis / variance**2,
        }


class Edgeworth(_Expansion):
    """The Edgeworth series for negentropy, in nats. It holds only near the Gaussian.

    With k3 the skewness and k4 the excess kurtosis,

        J = k3^2 / 12 + k4^2 / 48 - k3^2 k4 / 8 + 7 k3^4 / 48.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> simbec.extract(X, 1, contrast=simbec.contrasts.Edgeworth()).contrast
    'edgeworth'
    """

    name = "edgeworth"

    def last_term(self, skew: Float64, kurtosis: Float64) -> tuple[Float64, Float64, Float64]:
        return 7 * skew**4 / 48, 7 * skew**3 / 12, 0 * kurtosis


class GramCharlier(_Expansion):
    """The Gram-Charlier series for negentropy, in nats. It holds only near the Gaussian.

    With k3 the skewness and k4 the excess kurtosis,

        J = k3^2 / 12 + k4^2 / 48 - k3^2 k4 / 8 - k4^3 / 48.

    It is negative for a spiky source.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> simbec.extract(X, 1, contrast=simbec.contrasts.GramCharlier()).contrast
    'gram-charlier'
    """

    name = "gram-charlier"

    def last_term(self, skew: Float64, kurtosis: Float64) -> tuple[Float64, Float64, Float64]:
        return -(kurtosis**3) / 48, 0 * skew, -(kurtosis**2) / 16
