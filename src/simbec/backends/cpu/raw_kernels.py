"""Compiled work on one block of a recording, before it is whitened."""

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends.cpu.elementary import compiled

TILE = 32
# A tile of this many values stays in the cache, and on the quick path of BLAS.
TILE_VALUES = 12_288


@compiled
def subtract_rows(block: Array, centre: Float64, out: Array) -> None:
    """out = block - centre. NumPy takes twice as long when `out` is of another type."""
    for row in range(block.shape[0]):
        for j in range(block.shape[1]):
            out[row, j] = block[row, j] - centre[j]


@compiled
def add_tiled_scatter(block: Float64, first: Float64, second: Float64) -> None:
    """Add the sum of the rows to `first`, and block' block to the lower triangle of `second`.

    Where BLAS has a quick path for small products, tiles that fit it beat its symmetric product.
    """
    n_channels = block.shape[1]
    width = TILE if n_channels > 1.5 * TILE else n_channels
    height = TILE_VALUES // width
    panels = np.empty((-(-n_channels // width), min(height, len(block)), width))
    product = np.empty((width, width))
    for start in range(0, len(block), height):
        n_rows = min(height, len(block) - start)
        for panel in range(len(panels)):
            top = panel * width
            totals = first[top : top + width]
            for row in range(n_rows):
                values, copies = block[start + row, top : top + width], panels[panel, row]
                for j in range(values.size):
                    copies[j] = values[j]
                    totals[j] += values[j]
                copies[values.size :] = 0
            for other in range(panel + 1):
                np.dot(panels[panel, :n_rows].T, panels[other, :n_rows], product)
                for i in range(totals.size):
                    sums = second[top + i, other * width : (other + 1) * width]
                    for j in range(sums.size):
                        sums[j] += product[i, j]
