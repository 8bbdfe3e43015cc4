"""A float64 array that stays on a device while NumPy code works on it.

With hundreds of outputs, a solver's own algebra on the host would take ten times as long as its
passes. This class answers NumPy's dispatch protocols (NEP 13 and 18), so the solvers and contrasts
run on it unchanged. Operands on the host go to the device, and small results come back.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor

from simbec.backends import algebra
from simbec.backends.torch.transfers import moved, to_host
from simbec.basics.arrays import Array

# These have the same name and meaning in both libraries.
ALIKE = """
    absolute add bitwise_and bitwise_or clip copysign divide einsum exp greater greater_equal hstack
    isfinite less less_equal log matmul maximum minimum multiply negative sqrt square subtract
    vstack where
"""
ALIKE_IN_LINALG = "cholesky eigh eigvalsh inv norm solve svd"
OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(torch, name) for name in ALIKE.split()},
    **{getattr(np.linalg, name): getattr(torch.linalg, name) for name in ALIKE_IN_LINALG.split()},
    np.empty_like: lambda like, shape: like.new_empty(shape),
    np.fill_diagonal: lambda matrix, value: matrix.diagonal().fill_(value).new_empty(0),
    np.flip: lambda array, axis=None: array.flip([*range(array.ndim)] if axis is None else [axis]),
    np.linalg.qr: lambda matrix, mode="reduced": torch.linalg.qr(matrix, mode)[
        1 if mode == "r" else slice(2)
    ],
    np.invert: torch.bitwise_not,
    np.power: torch.pow,
    np.vdot: lambda one, other: one.ravel() @ other.ravel(),
    np.vecdot: torch.linalg.vecdot,
}
ARITHMETIC = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
}
# `polar_factor` reaches singular values down to this share of their root sum of squares.
SMALLEST_SINGULAR_VALUE = 1e-9


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Any]:
    def method(self: "Resident", axis: Any = None, keepdims: bool = False, ddof: Any = None) -> Any:
        spread = {"correction": ddof or 0} if reduce in (torch.var, torch.std) else {}
        axes = tuple(range(self.ndim)) if axis is None else axis
        return kept_if_large(reduce(self.tensor, dim=axes, keepdim=keepdims, **spread))

    return method


class Resident(NDArrayOperatorsMixin):
    """Slices are views, as NumPy's are. Any function that is not listed above runs on the host."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    sum, mean, var, std, max, min, any = (
        _reduction(getattr(torch, name))
        for name in ["sum", "mean", "var", "std", "amax", "amin", "any"]
    )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return self.tensor.ndim

    @property
    def size(self) -> int:
        return self.tensor.numel()

    @property
    def T(self) -> "Resident":
        return self.transpose(*reversed(range(self.ndim)))

    @property
    def mT(self) -> "Resident":
        return Resident(self.tensor.mT)

    def transpose(self, *axes: int) -> "Resident":
        return Resident(self.tensor.permute(axes))

    def reshape(self, *shape: Any) -> "Resident":
        return Resident(self.tensor.reshape(*shape))

    def ravel(self) -> "Resident":
        return self.reshape(-1)

    def repeat(self, count: int, axis: int) -> "Resident":
        return Resident(self.tensor.repeat_interleave(count, axis))

    def diagonal(self) -> Array:
        return to_host(self.tensor.diagonal())

    def clip(self, min: float | None = None, max: float | None = None) -> Any:
        return kept_if_large(self.tensor.clip(min, max))

    def solve_lower(self, right: "Resident") -> "Resident":
        return Resident(torch.linalg.solve_triangular(self.tensor, right.tensor, upper=False))

    def polar_factor(self) -> "Resident | None":
        """The nearest orthonormal rows, or None if the rows are too close to dependent.

        Newton-Schulz steps need only products, so a GPU makes them all in less time than one
        decomposition. Each is scaled to raise the lower bound on the singular values most.
        """
        rows, low = self.tensor / torch.linalg.matrix_norm(self.tensor), SMALLEST_SINGULAR_VALUE
        while low < 1 - 1e-15:
            scale = math.sqrt(3 / (1 + low + low**2))
            keep, cut = 1.5 * scale, 0.5 * scale**3
            rows = torch.addmm(rows, rows @ rows.T, rows, beta=keep, alpha=-cut)
            low *= keep - cut * low**2
        return Resident(rows) if abs(float(rows.square().sum()) - len(rows)) < 1e-9 else None

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, key: Any) -> Any:
        part = self.tensor[self._key(key)]
        return Resident(part) if part.ndim else kept_if_large(part)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.tensor[self._key(key)] = self._operand(value).to(self.tensor.dtype)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(to_host(self.tensor), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **settings: Any) -> Any:
        (out,) = settings.pop("out", [None])
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        result = self.__array_function__(function, (), operands, settings)
        if out is None:
            return result
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, operands: Any, settings: Any) -> Any:
        if function not in OPERATIONS:
            return function(*_on_host(operands), **settings)
        if function in ARITHMETIC and self.tensor.is_floating_point():
            # A number can go with the launch, which spares making a tensor of it.
            first, second = (
                float(each) if isinstance(each, int | float) else self._operand(each)
                for each in operands
            )
            return kept_if_large(ARITHMETIC[function](first, second))
        try:
            result = OPERATIONS[function](*map(self._operand, operands), **settings)
        except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
            raise np.linalg.LinAlgError(*error.args) from None
        return (
            kept_if_large(result)
            if isinstance(result, Tensor)
            else tuple(map(kept_if_large, result))
        )

    def _operand(self, value: Any) -> Any:
        if isinstance(value, Resident):
            return value.tensor
        if isinstance(value, str) or value is None:
            return value
        if isinstance(value, list):
            return [*map(self._operand, value)]
        if isinstance(value, int | float):
            return self.tensor.new_full((), value, dtype=torch.float64)
        array = np.asarray(value)
        return moved(array if array.dtype == bool else np.asarray(array, float), self.tensor.device)

    def _key(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return tuple(map(self._key, key))
        if isinstance(key, np.ndarray | range | list):
            return moved(key, self.tensor.device)
        return key.tensor if isinstance(key, Resident) else key


def kept_if_large(tensor: Tensor) -> Any:
    return Resident(tensor) if tensor.numel() >= algebra.LARGE else to_host(tensor)[()]


def _on_host(value: Any) -> Any:
    """The copies are read-only, so that a function that writes to its argument fails aloud."""
    if isinstance(value, list | tuple):
        return type(value)(map(_on_host, value))
    if not isinstance(value, Resident):
        return value
    array = np.asarray(value)
    array.flags.writeable = False
    return array


def single(array: Any, device: torch.device) -> Tensor:
    """A matrix from the host or from the device, as contiguous float32 on the device."""
    if isinstance(array, Resident):
        return array.tensor.float().contiguous()
    return moved(np.ascontiguousarray(array, np.float32), device)
