"""Whitened samples that are never all in memory, with as few reads as can be."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simbec.arrays import Array, Float32, Float64
from simbec.backends.base import Averages, Samples
from simbec.backends.cpu.samples import CpuSamples
from simbec.backends.cpu.threads import ALONE
from simbec.backends.forms import Activation, Axis
from simbec.backends.mapped import Mapped
from simbec.backends.parts.base import Parts, starts_of
from simbec.backends.parts.samples import PartedSamples

# The outputs of the last pass are kept if they are at most this share of the data and the budget.
KEPT_SHARE = 0.5


class StreamedSamples:
    """See `simbec.backends.Samples`.

    Whitening each block anew would cost N / P times as much as the pass, so a pass only scales the
    channels, and the rest of the whitening goes into the filters. A climb's last outputs are kept,
    since their histograms and moments are asked for next.
    """

    def __init__(
        self,
        whitened: Callable[[Float64], Parts],
        peek: Callable[[Array], Float64],
        matrix: Float64,
        needs_double: bool,
        budget: float,
    ) -> None:
        self.white, self.peek, self.budget = (
            PartedSamples(whitened(matrix), len(matrix)),
            peek,
            budget,
        )
        self.last: tuple[Float64, Float32] | None = None
        scales = np.linalg.norm(matrix, axis=0)
        # In float32, a weak dimension would be lost between the large channels.
        self.parts = self.white.parts if needs_double else whitened(scales)
        self.matrix = (
            np.eye(len(matrix)) if needs_double else matrix / np.where(scales > 0, scales, 1)
        )

    def __getattr__(self, name: str) -> Any:
        quick = name in ("block_averages", "block_regressions")
        return getattr(self._mapped(self.parts) if quick else self.white, name)

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        return self._keeping(filters).averages(filters, activation, paired)

    def moments(self, filters: Float64, order: int) -> Float64:
        return self._of_outputs("moments", filters, order)

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        return self._of_outputs("histograms", filters, axis)

    def _of_outputs(self, name: str, filters: Float64, argument: object) -> Float64:
        if self.last:
            basis, outputs = self.last
            weights = np.linalg.lstsq(basis.T, filters.T)[0].T
            if np.allclose(weights @ basis, filters, rtol=0, atol=1e-9):
                return getattr(_held(outputs), name)(weights, argument)
        return getattr(self._keeping(filters), name)(filters, argument)

    def _keeping(self, filters: Float64) -> Mapped:
        """Samples whose next pass leaves these filters' outputs in `last`."""
        self.last, shape = None, (self.white.n_samples, len(filters))
        if shape[1] > KEPT_SHARE * self.white.rank or 4 * np.prod(shape) > KEPT_SHARE * self.budget:
            return self._mapped(self.parts)
        outputs, mapped = np.empty(shape, np.float32), filters @ self.matrix

        def tap(start: int, part: Samples) -> Samples:
            outputs[start : start + part.n_samples] = part.outputs(mapped)
            return part

        self.last = filters, outputs
        taps = dict(enumerate(partial(tap, start) for start in starts_of(self.parts)[:-1]))
        return self._mapped(self.parts.derive(taps, self.parts.sizes, keep=False))

    def _mapped(self, parts: Parts) -> Mapped:
        reach = self.white.reach
        return Mapped(PartedSamples(parts, self.matrix.shape[1], reach), self.matrix, reach)


def _held(outputs: Float32) -> Samples:
    """For passes that need no norms."""
    return CpuSamples(outputs, np.zeros(1, np.float32), ALONE)
