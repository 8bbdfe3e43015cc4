"""The element-wise work between two matrix products, which is fused on a GPU.

Each takes a block of outputs, samples x P. An activation gives a(y), a'(y), and the sums over the
block of a'(y) and of the value. Unless it is `paired`, a'(y) is None, and so is never written out.
"""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Activated = tuple[Tensor, Tensor | None, Tensor, Tensor]

# Compiling takes seconds, which a smaller block would never repay.
SMALLEST_FUSED = 2**20
# Samples take turns among this many copies of a histogram, so that few add to one place at once.
COPIES = 64


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = functools.cache(lambda: torch.compile(function, dynamic=True))

    @functools.wraps(function)
    def call(y: Tensor, *arguments: Any) -> Any:
        return (compiled() if worth_fusing(y) else function)(y, *arguments)

    return call


def worth_fusing(y: Tensor) -> bool:
    """Whether to compile the work on this block. That needs Triton, which Windows builds lack."""
    return y.is_cuda and y.numel() >= SMALLEST_FUSED and bool(importlib.util.find_spec("triton"))


@kernel
def tanh(y: Tensor, linear: Tensor, paired: bool) -> Activated:
    """The tanh activation. Its value uses log cosh y = |y| - log(1 + |tanh y|)."""
    bent = y.tanh()
    slope = 1 - linear - bent * bent
    value = y.abs() - bent.abs().log1p() - linear * y * y / 2
    return _activated(bent - linear * y, slope, _total(value), paired)


@kernel
def polynomial(y: Tensor, coefficients: Tensor, paired: bool) -> Activated:
    """The polynomial activation, by Horner's rule. `coefficients` has the highest power first."""
    out, slope = coefficients[0].expand_as(y), torch.zeros_like(y)
    for power in range(1, len(coefficients)):
        out, slope = out * y + coefficients[power], slope * y + out
    return _activated(out, slope, y.new_zeros(y.shape[1], dtype=torch.float64), paired)


@kernel
def table(y: Tensor, spline: Tensor, spacing: Tensor, paired: bool) -> Activated:
    """The spline activation.

    `spline` is 3 x P x knots: its value and two derivatives in u = asinh y at each knot.
    """
    knot, offset = _locate(y, spacing, spline.shape[2])
    level, first, second = (each.reshape(-1)[knot] for each in spline.unbind())
    distance, stretch = spacing * offset, (y * y + 1).rsqrt()
    out = (first + second * distance) * stretch
    slope = (second - out * y) * stretch * stretch
    value = level + distance * (first + distance * second / 2)
    return _activated(out, slope, _total(value), paired)


@kernel
def powers(y: Tensor, order: int) -> Tensor:
    """Sums of y to y^order. In float64, since a high power of an outlier can swamp float32."""
    return torch.stack([(y.double() ** power).sum(dim=0) for power in range(1, order + 1)])


@kernel
def histograms(y: Tensor, totals: Tensor, spacing: Tensor) -> None:
    """Add each sample's three quadratic B-splines to `totals`, which is copies x P x knots."""
    copies, n_outputs, size = totals.shape
    knot, offset = _locate(y, spacing, size)
    turn = torch.arange(len(y), device=y.device) % copies
    indices, offset = (
        (knot + (turn * (n_outputs * size))[:, None]).reshape(-1),
        offset.reshape(-1).double(),
    )
    flat = totals.view(-1)
    flat.index_add_(0, indices - 1, (0.5 - offset) ** 2 / 2)
    flat.index_add_(0, indices, 0.75 - offset**2)
    flat.index_add_(0, indices + 1, (0.5 + offset) ** 2 / 2)


def _locate(y: Tensor, spacing: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Each value's nearest knot, with those of all outputs numbered in one run, and its offset."""
    position = (y.asinh() / spacing).clamp(1 - size // 2, size // 2 - 1)
    nearest = position.round()
    centres = torch.arange(y.shape[1], device=y.device) * size + size // 2
    return nearest.long() + centres, position - nearest


def _activated(out: Tensor, slope: Tensor, value_total: Tensor, paired: bool) -> Activated:
    return out, slope if paired else None, _total(slope), value_total


def _total(values: Tensor) -> Tensor:
    return values.sum(dim=0, dtype=torch.float64)
