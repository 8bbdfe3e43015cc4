"""Indices made of cumulants (Cruces, Cichocki and Amari 2004, eq. 26, 33 and 60)."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from simbec.arrays import Float64
from simbec.contrasts.moments import ByOrder, CumulantContrast

ORDERS = range(3, 8)


class Cumulants(CumulantContrast):
    """The sum over orders r of weights[r] * |C_r(y)| ^ exponents[r] (eq. 26).

    `weights` maps orders from 3 to 7 to positive numbers. `exponents` is one number of at least 1,
    or a mapping with one for each order.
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
