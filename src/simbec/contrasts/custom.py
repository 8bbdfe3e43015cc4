"""A contrast from one function of the user's."""

from collections.abc import Callable

import numpy as np

from simbec.backends import Axis, Samples
from simbec.basics.arrays import Array, Float64
from simbec.contrasts.histograms import (
    FINE_AXIS,
    HistogramContrast,
    cropped,
    fine_axis,
    spline_heights,
)

# The function must be finite out to here. Further out, only if an output can get there.
CORE = 10
# The share by which the table's derivative may miss the function's. A kink stays within it.
DERIVATIVE_TOLERANCE = 0.05
# With this, a function of the size of log cosh has a scale near 1.
USUAL_SPREAD = 0.07


class Custom(HistogramContrast):
    """A contrast made from any function G of yours.

    The index is |E[G(y)] - E[G(n)]|, with n a standard Gaussian. If G is neither even nor odd, y
    takes the sign that scores more.

    Parameters
    ----------
    function : callable
        Maps an array to G of each entry. It is tabulated once, so it need not be quick, and the
        table gives its derivative.

    Raises
    ------
    ValueError
        If the function jumps, is a quadratic, or is not finite somewhere between -10 and 10.
    TypeError
        If it does not return a real number for each entry.

    Examples
    --------
    >>> import numpy as np, simbec
    >>> X = simbec.datasets.mixture(["laplace", "uniform"], 4).data
    >>> bell = simbec.contrasts.Custom(lambda y: np.exp(-(y**2) / 2))
    >>> simbec.extract(X, 2, contrast=bell).quality.verdict
    ('good', 'good')
    """

    name = "custom"

    def __init__(self, function: Callable[[Array], Array]) -> None:
        y = np.sinh(FINE_AXIS.knots)
        values, core = _values(function, y), abs(y) <= CORE
        if len(bad := y[core & ~np.isfinite(values)]):
            raise ValueError(f"The function is not finite at y = {bad[abs(bad).argmin()]:.3g}.")
        gaussian = np.exp(-(y[core] ** 2) / 2) * np.hypot(1, y[core])
        gaussian /= gaussian.sum()

        # Whitening fixes the means of 1, y and y^2. Without them, subsamples score as the whole.
        fit = np.polyfit(y[core], values[core], 2, w=np.sqrt(gaussian))
        rest = values - np.polyval(fit, y)
        spread = np.sqrt(gaussian @ rest[core] ** 2)
        if spread <= 1e-9 * np.sqrt(gaussian @ values[core] ** 2):
            raise ValueError("The function is a quadratic, which has one mean for every output.")
        _check_smoothness(lambda x: _values(function, x) - np.polyval(fit, x), y[core], gaussian)

        with np.errstate(all="ignore"):
            self.parts = spline_heights(np.array([rest + rest[::-1], rest - rest[::-1]]) / 2)
        self._scale = float(spread / USUAL_SPREAD)
        self._sees_skew = bool(gaussian @ abs(self.parts[1, core]) > 1e-6 * spread)
        near, far = (abs(values[abs(y) <= limit]).max() for limit in (CORE, 3 * CORE))
        self._sees_outliers = not far < 3**2.2 * near

    @property
    def sees_skew(self) -> bool:
        return self._sees_skew

    @property
    def sees_outliers(self) -> bool:
        return self._sees_outliers

    @property
    def scale(self) -> float:
        return self._scale

    def axis(self, samples: Samples) -> Axis:
        return fine_axis(samples)

    def of_histograms(
        self, histogram: Float64, axis: Axis, samples: Samples
    ) -> tuple[Float64, Float64]:
        """With e the even part and o the odd, the larger of |e + o| and |e - o| is |e| + |o|."""
        parts = cropped(self.parts, axis)
        if not abs(parts).max() < 1e30:
            raise ValueError(
                f"The function overflows before |y| = {samples.reach:.3g}, which these data reach."
            )
        means = histogram @ parts.T
        return abs(means).sum(axis=1), np.copysign(1.0, means) @ parts


def _values(function: Callable[[Array], Array], y: Float64) -> Float64:
    with np.errstate(all="ignore"):
        values = np.asarray(function(y.copy()))
    if values.shape != y.shape or values.dtype.kind not in "biuf":
        raise TypeError("The function must return a real number for each entry of its array.")
    return values.astype(np.float64)


def _check_smoothness(function: Callable[[Array], Array], y: Float64, weights: Float64) -> None:
    """Between two knots, the table's slope must be the function's."""
    middles, step = (y[1:] + y[:-1]) / 2, 1e-5
    truth = (function(middles + step) - function(middles - step)) / (2 * step)
    errors = weights[1:] * abs(np.diff(function(y)) / np.diff(y) - truth)
    if not errors.sum() < DERIVATIVE_TOLERANCE * (weights[1:] @ abs(truth)):
        raise ValueError(
            f"The function jumps or wiggles near y = {middles[errors.argmax()]:.2g}, so it has no"
            " derivative to climb. Smooth it."
        )
