"""Negentropy from the third and fourth cumulants (Cruces, Cichocki and Amari 2004, section VII).

Both series hold only near the Gaussian, which is where a well separated source is not.
"""

from abc import abstractmethod

from simbec.arrays import Float64
from simbec.contrasts.moments import ByOrder, CumulantContrast


class _Expansion(CumulantContrast):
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
    """J = k3^2 / 12 + k4^2 / 48 - k3^2 k4 / 8 + 7 k3^4 / 48, with k the standardised cumulants."""

    name = "edgeworth"

    def last_term(self, skew: Float64, kurtosis: Float64) -> tuple[Float64, Float64, Float64]:
        return 7 * skew**4 / 48, 7 * skew**3 / 12, 0 * kurtosis


class GramCharlier(_Expansion):
    """J = k3^2 / 12 + k4^2 / 48 - k3^2 k4 / 8 - k4^3 / 48. It is negative for a spiky source."""

    name = "gram-charlier"

    def last_term(self, skew: Float64, kurtosis: Float64) -> tuple[Float64, Float64, Float64]:
        return -(kurtosis**3) / 48, 0 * skew, -(kurtosis**2) / 16
