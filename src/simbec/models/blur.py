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
# In each half, a window needs this many samples, and its variance is taken this many errors high.
FEWEST_SAMPLES, CAUTION = 10, 2.2
# A window counts only if the samples are narrower than it is by this share more. A true blur always
# is at some width, and a ripple is not.
MARGIN = 0.12
# Windows are blended by this power of their cautious precisions, so that the result is continuous.
BLEND_POWER = 12
# Counting at knots and smoothing add this variance, in squared knots. It is taken off, down to the
# second.
KNOT_BLUR, FINEST = 1 / 12 + 1 / 3, 0.04


@compiled
def widest_gaussians(counts: Float64, y: Float64) -> Float64:
    """The variance for each output. `y` is outputs x knots, and `counts` is that for two halves.

    Among so many windows, chance makes some narrow. One counts only as far as both halves show it.
    """
    size, variances = y.shape[1], np.empty(len(y))
    for i in range(len(y)):
        halves, position = 4 / 6 * counts[:, i], y[i]
        halves[:, 1:-1] += (counts[:, i, 2:] + counts[:, i, :-2]) / 6
        votes, logs, knots = 1.0, 0.0, 1
        while knots <= WIDEST:
            for centre in range(1 + (size // 2 - 1) % knots, size - 1, knots):
                # A window just outside the samples sees how sharp their edge is.
                if halves[0, max(centre - knots, 0) : centre + knots + 1].sum() < 1:
                    continue
                cell = (position[centre + 1] - position[centre - 1]) / 2
                width, excess, mean = knots * cell, 1e30, 0.0
                for held in halves:
                    if excess > 0:
                        count, variance, error = _in_window(held, position, centre, width)
                        own = math.exp(-CAUTION * error) / variance - 1 - MARGIN
                        excess = min(excess, own) if count >= FEWEST_SAMPLES else 0.0
                        mean += variance / 2
                if excess > 0:
                    vote = min(excess / width**2, 1e12) ** BLEND_POWER
                    blur = width**2 / (1 / mean - 1) - KNOT_BLUR * cell**2
                    votes += vote
                    logs += vote * math.log(max(blur, FINEST * cell**2))
            knots *= 2
        variances[i] = math.exp(min(logs / votes, 0.0))
    return variances


@inner
def _in_window(
    held: Float64, position: Float64, centre: int, width: float
) -> tuple[float, float, float]:
    """How many samples it holds in effect, their variance over width^2, and its relative error."""
    middle = position[centre]
    first = np.searchsorted(position, middle - REACH * width)
    stop = np.searchsorted(position, middle + REACH * width)
    counts, positions = held[first:stop], position[first:stop]
    # Sums of d^k, with the window's weight and with its square.
    s0 = s1 = s2 = q0 = q1 = q2 = q3 = q4 = 0.0
    for k in range(stop - first):
        d = (positions[k] - middle) / width
        # exp(-d^2 / 2) as a power of a short series, so that the loop vectorises.
        u = d * d / 64
        weight = (1 - u * (1 - u / 2 * (1 - u / 3))) ** 32
        once, twice = counts[k] * weight, counts[k] * weight**2
        s0, s1, s2 = s0 + once, s1 + once * d, s2 + once * d * d
        q0, q1, q2 = q0 + twice, q1 + twice * d, q2 + twice * d * d
        q3, q4 = q3 + twice * d**3, q4 + twice * d**4
    if s0 < 1e-3:
        return 0.0, 1.0, 1.0
    mean = s1 / s0
    variance = max(s2 / s0 - mean**2, 1e-9)
    # The weighted sum of (d^2 + b d + c)^2, where the bracket is (d - mean)^2 - variance.
    b, c = -2 * mean, mean**2 - variance
    scatter = q4 + 2 * b * q3 + (b * b + 2 * c) * q2 + 2 * b * c * q1 + c * c * q0
    error = math.sqrt(max(scatter / variance**2, q0)) / s0
    return s0**2 / q0, variance, error
