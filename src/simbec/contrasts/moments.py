"""Contrasts that read an output through its moments. Their activations are polynomials."""

import functools
import math
from abc import abstractmethod

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Polynomial, Samples
from simbec.contrasts.base import Contrast, Evaluation

ByOrder = dict[int, Float64]


class CumulantContrast(Contrast):
    """Any function of the cumulants. A subclass gives `highest_order` and `of_cumulants`."""

    highest_order: int = 4

    @property
    def sees_outliers(self) -> bool:
        return True

    @abstractmethod
    def of_cumulants(self, cumulants: ByOrder) -> tuple[Float64, ByOrder]:
        """The index, and its derivative with respect to each cumulant that it uses.

        `cumulants` maps the orders from 2 up to arrays with one entry an output.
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
