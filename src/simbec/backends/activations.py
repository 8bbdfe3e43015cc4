"""The few shapes of activation that a back end can apply to outputs.

An activation a(y) is the derivative of what a contrast averages over the samples. It is minus
the paper's phi (eq. 57), so that the gradient of a contrast is E[a(y) z].
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from simbec.basics.arrays import Array, Float32, Float64


@dataclass(frozen=True)
class Tanh:
    """a(y) = tanh y - linear * y, the derivative of log cosh y - linear * y^2 / 2."""

    linear: float


@dataclass(frozen=True)
class Polynomial:
    """a_i(y) = sum over k of coefficients[i, k] * y^k."""

    coefficients: Float64


@dataclass(frozen=True)
class Axis:
    """Knots evenly spaced in asinh y: fine in the bulk of a density and coarse in its tails."""

    spacing: float
    size: int

    @classmethod
    def covering(cls, largest: float, spacing: float, margin: int) -> "Axis":
        """The axis that holds |y| <= largest, with `margin` spare knots at each end."""
        return cls(spacing, 2 * (math.ceil(math.asinh(largest) / spacing) + margin) + 1)

    @property
    def knots(self) -> Float64:
        """The value of asinh y at each knot."""
        return np.arange(-(self.size // 2), self.size // 2 + 1, dtype=float) * self.spacing


@dataclass(frozen=True)
class Table:
    """a_i(y) = d/dy of the sum over k of heights[i, k] * B_k(y).

    B_k is the quadratic B-spline centred on knot k of the axis, so the activation is continuous.
    """

    axis: Axis
    heights: Float64

    @property
    def terms(self) -> tuple[Float64, Float64, Float64]:
        """The spline's value and two derivatives in asinh y, at each knot.

        The knots of all outputs are in one run, which lacks its first and last.
        """
        heights, spacing = self.heights.ravel(), self.axis.spacing
        rises = heights[1:] - heights[:-1]
        bends = rises[1:] - rises[:-1]
        slopes = (rises[1:] + rises[:-1]) * (0.5 / spacing)
        return heights[1:-1] + bends / 8, slopes, bends * spacing**-2

    @functools.cached_property
    def pieces(self) -> Float32:
        """A row for every knot, with its `terms` and half of the last."""
        pieces = np.zeros((self.heights.size, 4), np.float32)
        pieces[1:-1, 0], pieces[1:-1, 1], pieces[1:-1, 2] = self.terms
        pieces[:, 3] = pieces[:, 2] / 2
        return pieces

    def at(self, y: Float32) -> tuple[Array, Array, Array]:
        """For a few samples of each output: the nearest row of `pieces`, a_i(y) and a_i'(y)."""
        size, spacing = self.axis.size, self.axis.spacing
        # NumPy vectorises these on any processor, and its own arcsinh on few.
        squares = 1 + y * y
        offsets = np.copysign(np.log(abs(y) + np.sqrt(squares)), y) / spacing
        knots = np.rint(offsets).clip(1 - size // 2, size // 2 - 1)
        offsets -= knots
        places = knots.astype(np.intp) + (size * np.arange(len(y)) + size // 2)[:, None]
        slopes, bends = self.pieces[:, 1].take(places), self.pieces[:, 2].take(places)
        squares = 1 / squares
        values = (slopes + spacing * offsets * bends) * np.sqrt(squares)
        return places, values, (bends - values * y) * squares


Activation = Tanh | Polynomial | Table
