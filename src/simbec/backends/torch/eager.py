"""The kernels of a pass in PyTorch's own operations, for devices on which Triton does not run.

Each takes a block of float32 samples or outputs, with a row a sample. Sums are float64.
"""

import torch
from torch import Tensor

from simbec.backends.activations import Axis
from simbec.backends.torch import formulas

Activated = tuple[Tensor, Tensor, tuple[Tensor, Tensor] | None]
"""a(y); the sums of a'(y) and of the value; and, if they were asked for, a'(y) and y^2."""

# A product sums no more than this many rows in float32.
RUN_ROWS = 4096


def product(block: Tensor, filters: Tensor, reach: float, out: Tensor | None = None) -> Tensor:
    """block @ filters.T, where no entry of the block exceeds `reach`."""
    result = (_exact(block) @ _exact(filters).T).float()
    return result if out is None else out.copy_(result)


def cross(left: Tensor, right: Tensor) -> Tensor:
    """left.T @ right."""
    left, right, cut = _exact(left), _exact(right), len(left) // RUN_ROWS * RUN_ROWS
    first, second = (each[:cut].reshape(-1, RUN_ROWS, each.shape[1]) for each in (left, right))
    return _total(first.mT @ second) + left[cut:].T @ right[cut:]


def tanh(y: Tensor, linear: float, paired: bool) -> Activated:
    return _activated(y, *formulas.tanh(y, y.new_full((), linear)), paired)


def polynomial(y: Tensor, coefficients: Tensor, paired: bool) -> Activated:
    """By Horner's rule. `coefficients` is P x powers, with the lowest power first."""
    out = slope = zero = torch.zeros_like(y)
    for coefficient in reversed(coefficients.unbind(1)):
        out, slope = out * y + coefficient, slope * y + out
    return _activated(y, out, slope, zero, paired)


def table(y: Tensor, terms: Tensor, axis: Axis, paired: bool) -> Activated:
    """`terms` has the three of `Table.terms` as columns."""
    knot, offset = _locate(y, axis)
    piece = terms[knot - 1].unbind(2)
    return _activated(y, *formulas.spline(y, axis.spacing * offset, *piece), paired)


def powers(y: Tensor, order: int) -> Tensor:
    """Sums of y to y^order. In float64, since a high power of an outlier can swamp float32."""
    wide = y.double()
    return torch.stack([_total(wide**power) for power in range(1, order + 1)])


def tally(y: Tensor, axis: Axis, tallies: Tensor) -> None:
    """Add each sample's B-splines to `tallies`, copies x P x knots, in `formulas.STEPS`."""
    knot, offset = _locate(y, axis)
    copy = torch.arange(len(y), device=y.device) % len(tallies)
    index = (knot + (copy * tallies[0].numel())[:, None]).ravel()
    for shift, bump in enumerate(formulas.bumps(offset.ravel()), -1):
        tallies.view(-1).index_add_(0, index + shift, (bump * formulas.STEPS + 0.5).long())


def _exact(factor: Tensor) -> Tensor:
    """If the user's program lets float32 products round to TF32, they are made in float64.

    That choice belongs to the process, so changing it for a while would upset other threads.
    """
    return factor.double() if torch.backends.cuda.matmul.fp32_precision == "tf32" else factor


def _locate(y: Tensor, axis: Axis) -> tuple[Tensor, Tensor]:
    """Each value's nearest knot, with those of all outputs numbered in one run, and its offset."""
    middle = axis.size // 2
    knot, offset = formulas.locate(y, y.new_full((), axis.spacing), y.new_full((), middle - 1))
    return knot + torch.arange(y.shape[1], device=y.device) * axis.size + middle, offset


def _activated(y: Tensor, out: Tensor, slope: Tensor, value: Tensor, paired: bool) -> Activated:
    return out, torch.stack([_total(slope), _total(value)]), (slope, y * y) if paired else None


def _total(values: Tensor) -> Tensor:
    return values.sum(dim=0, dtype=torch.float64)
