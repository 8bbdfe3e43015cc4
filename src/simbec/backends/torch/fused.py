"""The kernels of `eager`, each as one launch of a Triton program.

Blocks of outputs have their rows padded to a multiple of `LANES`, so that loads are aligned and one
compiled program serves any number of outputs. Every sum is made in a fixed order.
"""

import torch
from torch import Tensor

from simbec.backends.activations import Axis
from simbec.backends.torch import programs
from simbec.backends.torch.eager import Activated

LANES = 16
# An element-wise program takes this many rows of `LANES` outputs, and a tally this many values.
TILE_ROWS = 256
# float16 overflows a little above this.
LARGEST_HALF = 6e4
# Over this many rows, the mean of 16-bit products is as exact as one in float32.
MANY_ROWS = 2**14
# Triton's default for fused multiply-adds differs between its releases.
OPTIONS = {"enable_fp_fusion": True}
# The tiles of a product with few and with many outputs. They fit the shared memory of any card.
NARROW = {"TALL": 64, "WIDE": 16, "DEEP": 64, "num_stages": 3, **OPTIONS}
BROAD = {"TALL": 128, "WIDE": 64, "DEEP": 32, "num_stages": 3, **OPTIONS}
# Rows are summed in runs, which are short enough for float32 and many enough to fill the card.
SHORTEST_RUN, LONGEST_RUN, BUSY_PROGRAMS = 256, 4096, 1024


def product(block: Tensor, filters: Tensor, reach: float, out: Tensor | None = None) -> Tensor:
    (n_rows, depth), count = block.shape, len(filters)
    y = block.new_empty((n_rows, _parts(count, LANES) * LANES)) if out is None else out
    tile = NARROW if count <= LANES else BROAD
    grid = _parts(n_rows, tile["TALL"]) * _parts(y.shape[1], tile["WIDE"])
    programs.product[grid,](
        block, filters, y, n_rows, count, depth, y.shape[1], reach < LARGEST_HALF, **tile
    )
    return y[:, :count]


def cross(left: Tensor, right: Tensor) -> Tensor:
    """Each is contiguous, or a block of outputs with its padding."""
    n_rows, width, height = len(left), _padded(left), _padded(right)
    tile = NARROW if width <= LANES else BROAD
    across, down = _parts(width, tile["WIDE"]), _parts(height, tile["TALL"])
    length = SHORTEST_RUN * _parts(n_rows * across * down, SHORTEST_RUN * BUSY_PROGRAMS)
    length = min(max(length, SHORTEST_RUN), LONGEST_RUN)
    sums = left.new_empty((_parts(n_rows, length), width, height), dtype=torch.float64)
    programs.cross[across, down, len(sums)](
        left, right, sums, n_rows, length, width, height, n_rows >= MANY_ROWS, **tile
    )
    return sums.sum(dim=0)[: left.shape[1], : right.shape[1]]


def tanh(y: Tensor, linear: float, paired: bool) -> Activated:
    return _activated(y, "tanh", y, float(linear), 0, paired)


def polynomial(y: Tensor, coefficients: Tensor, paired: bool) -> Activated:
    return _activated(y, "polynomial", coefficients, 0.0, coefficients.shape[1], paired)


def table(y: Tensor, terms: Tensor, axis: Axis, paired: bool) -> Activated:
    return _activated(y, "table", terms, float(axis.spacing), axis.size, paired)


def powers(y: Tensor, order: int) -> Tensor:
    width, tiles = _padded(y), _parts(len(y), TILE_ROWS)
    sums = y.new_empty((tiles, order, width), dtype=torch.float64)
    programs.powers[tiles * width // LANES,](
        y, sums, len(y), width, order, TILE_ROWS, LANES, num_warps=8, **OPTIONS
    )
    return sums.sum(dim=0)[:, : y.shape[1]]


def tally(y: Tensor, axis: Axis, tallies: Tensor) -> None:
    programs.tally[_parts(y.numel(), TILE_ROWS),](
        y,
        tallies,
        *y.shape,
        _padded(y),
        float(axis.spacing),
        axis.size,
        len(tallies),
        TILE_ROWS,
        **OPTIONS,
    )


def _activated(
    y: Tensor, kind: str, settings: Tensor, number: float, size: int, paired: bool
) -> Activated:
    (n_rows, count), width = y.shape, _padded(y)
    out = y.new_empty((3 if paired else 1, n_rows, width))
    sums = y.new_empty((_parts(n_rows, TILE_ROWS), 2, width), dtype=torch.float64)
    sizes = n_rows, count, width, size, int(paired)
    programs.activation[len(sums) * width // LANES,](
        y, out, sums, settings, number, *sizes, kind, TILE_ROWS, LANES, num_warps=8, **OPTIONS
    )
    planes = out[..., :count].unbind()
    totals = sums.sum(dim=0)[:, :count]
    return planes[0], totals, (planes[1], planes[2]) if paired else None


def _padded(block: Tensor) -> int:
    """The length of a row with its padding. A lone row may state any stride."""
    return max(block.stride(0), block.shape[1])


def _parts(whole: int, part: int) -> int:
    return -(-whole // part)
