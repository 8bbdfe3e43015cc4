"""The work on one output value. PyTorch runs it as it stands, and Triton compiles it into kernels.

So it may use only operators, and the functions of `xp` that both libraries have.
"""

import torch as xp
from torch import Tensor

# Histograms are summed as whole numbers of this many steps a sample. Unlike floats, those add up
# to the same total in any order, so a fit repeats exactly.
STEPS = 2**30


def tanh(y: Tensor, linear: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The activation, its slope and its value, with log cosh y = |y| + log((1 + e^-2|y|) / 2)."""
    size = xp.abs(y)
    decay = xp.exp(-2 * size)
    bent = (1 - decay) / (1 + decay)
    value = size + xp.log(0.5 + 0.5 * decay) - 0.5 * linear * y * y
    return xp.where(y < 0, -bent, bent) - linear * y, 1 - linear - bent * bent, value


def locate(y: Tensor, spacing: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest knot, counted from that of y = 0, and the offset from it, in knots."""
    distance = xp.log(xp.abs(y) + xp.sqrt(y * y + 1)) / spacing
    # Unlike a clamp, this keeps even a NaN inside the table.
    distance = xp.where(distance < last, distance, last)
    position = xp.where(y < 0, -distance, distance)
    nearest = xp.floor(position + 0.5)
    return nearest.to(xp.int32), position - nearest


def spline(
    y: Tensor, distance: Tensor, level: Tensor, first: Tensor, second: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The activation, its slope and its value, at this distance in asinh y from a knot."""
    stretch = xp.rsqrt(y * y + 1)
    out = (first + second * distance) * stretch
    slope = (second - out * y) * stretch * stretch
    return out, slope, level + distance * (first + 0.5 * distance * second)


def bumps(offset: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The quadratic B-splines of the nearest knot and its two neighbours, from the lowest up."""
    below, above = 0.5 - offset, 0.5 + offset
    return 0.5 * below * below, 0.75 - offset * offset, 0.5 * above * above
