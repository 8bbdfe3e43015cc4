"""The widest Gaussian that can be deconvolved from each output's density.

If p is any density blurred by a Gaussian of variance v, then -(log p)'' <= 1 / v everywhere. So
under a Gaussian window of width w, the samples have a variance of at least 1 / (1/v + 1/w^2), by
the Cramer-Rao bound. The window in which they are narrowest gives the least v that is ruled out.
"""

import math

import numpy as np

from simbec.backends.cpu.elementary import compiled, inner
from simbec.basics.arrays import Float64

# Windows are from one knot to this many wide, and reach this many widths.
WIDEST, REACH = 64, 4.0
# A window needs this many samples, and its variance is taken this many standard errors high.
FEWEST_SAMPLES, CAUTION = 20, 3.0
# Windows are blended by this power of their cautious precisions, so that the result is continuous.
BLEND_POWER = 12
# The knots' own blur is taken off, down to this share.
FINEST = 0.1


@compiled
def widest_gaussians(histogram: Float64, y: Float64, n_samples: float) -> Float64:
    """The variance for each output. Both matrices are outputs x knots."""
    size, variances = histogram.shape[1], np.empty(len(histogram))
    for i in range(len(histogram)):
        share, position = histogram[i], y[i]
        votes, logs, knots = 1.0, 0.0, 1
        while knots <= WIDEST:
            for centre in range(1 + (size // 2 - 1) % knots, size - 1, knots):
                # A window just outside the samples sees how sharp their edge is.
                near = share[max(centre - knots, 0)] + share[min(centre + knots, size - 1)]
                if (share[centre] + near) * knots * n_samples < FEWEST_SAMPLES / 10:
                    continue
                cell = (position[centre + 1] - position[centre - 1]) / 2
                width = knots * cell
                count, variance, error = _in_window(share, position, centre, width, n_samples)
                if count < FEWEST_SAMPLES:
                    continue
                cautious = (math.exp(-CAUTION * error) / variance - 1) / width**2
                if cautious > 0:
                    blur, vote = width**2 / (1 / variance - 1), min(cautious, 1e12) ** BLEND_POWER
                    votes += vote
                    logs += vote * math.log(max(blur - cell**2 / 4, FINEST * blur))
            knots *= 2
        variances[i] = math.exp(min(logs / votes, 0.0))
    return variances


@inner
def _in_window(
    share: Float64, position: Float64, centre: int, width: float, n_samples: float
) -> tuple[float, float, float]:
    """How many samples it holds in effect, their variance over width^2, and its relative error."""
    middle = position[centre]
    first = np.searchsorted(position, middle - REACH * width)
    stop = np.searchsorted(position, middle + REACH * width)
    shares, positions = share[first:stop], position[first:stop]
    # Sums of d^k, with the window's weight and with its square.
    s0 = s1 = s2 = q0 = q1 = q2 = q3 = q4 = 0.0
    for k in range(stop - first):
        d = (positions[k] - middle) / width
        # exp(-d^2 / 2) as a power of a short series, so that the loop vectorises.
        u = d * d / 64
        weight = (1 - u * (1 - u / 2 * (1 - u / 3))) ** 32
        once, twice = shares[k] * weight, shares[k] * weight**2
        s0, s1, s2 = s0 + once, s1 + once * d, s2 + once * d * d
        q0, q1, q2 = q0 + twice, q1 + twice * d, q2 + twice * d * d
        q3, q4 = q3 + twice * d**3, q4 + twice * d**4
    if s0 * n_samples < 1e-3:
        return 0.0, 1.0, 1.0
    mean = s1 / s0
    variance = max(s2 / s0 - mean**2, 1e-9)
    # The weighted sum of (d^2 + b d + c)^2, where the bracket is (d - mean)^2 - variance.
    b, c = -2 * mean, mean**2 - variance
    scatter = q4 + 2 * b * q3 + (b * b + 2 * c) * q2 + 2 * b * c * q1 + c * c * q0
    error = math.sqrt(max(scatter / variance**2, q0) / n_samples) / s0
    return n_samples * s0**2 / q0, variance, error
