"""The Triton programs that `fused` launches. Matrices are stored by rows, and sums in float64.

Tensor cores multiply only short numbers. So a product splits each factor into a high and a low
part, and adds the three products that matter. That is about as exact as float32, and quicker.
"""

import types
from typing import Any

import triton
import triton.language as tl

from simbec.backends.torch import formulas

STEPS = tl.constexpr(formulas.STEPS)
# An activation has no bound, so it is split into this type, which has the range of float32.
UNBOUNDED = tl.constexpr(tl.bfloat16)


def _compiled(formula: Any) -> Any:
    """The same code, with Triton's functions in place of PyTorch's."""
    names = {"__name__": formula.__module__, "xp": tl, "Tensor": tl.tensor}
    return triton.jit(types.FunctionType(formula.__code__, names))


def _program(*changing: str) -> Any:
    """Triton would compile anew whenever one of these numbers is 1 or a multiple of 16."""
    return triton.jit(do_not_specialize=changing)


tanh, locate = _compiled(formulas.tanh), _compiled(formulas.locate)
spline, bumps = _compiled(formulas.spline), _compiled(formulas.bumps)


@triton.jit
def _split_product(left: tl.tensor, right: tl.tensor, SHORT: tl.constexpr) -> tl.tensor:
    left_high, right_high = left.to(SHORT), right.to(SHORT)
    small = tl.dot((left - left_high.to(tl.float32)).to(SHORT), right_high)
    small = tl.dot(left_high, (right - right_high.to(tl.float32)).to(SHORT), small)
    return tl.dot(left_high, right_high, small)


@_program("n_rows", "count")
def product(
    block: tl.tensor,
    filters: tl.tensor,
    y: tl.tensor,
    n_rows: tl.tensor,
    count: tl.tensor,
    depth: tl.tensor,
    width: tl.tensor,
    BOUNDED: tl.constexpr,
    TALL: tl.constexpr,
    WIDE: tl.constexpr,
    DEEP: tl.constexpr,
) -> None:
    """y = block @ filters.T, with zeros from column `count` on. float16 needs `BOUNDED` values."""
    rows, columns = _tile(width, TALL, WIDE)
    total = tl.zeros((TALL, WIDE), tl.float32)
    for start in range(0, depth, DEEP):
        inner = start + tl.arange(0, DEEP)
        held = inner < depth
        left = tl.load(block + rows * depth + inner[None, :], (rows < n_rows) & held[None, :], 0.0)
        right = tl.load(
            filters + columns * depth + inner[:, None], (columns < count) & held[:, None], 0.0
        )
        # Tensor cores round towards zero, so the long sum is kept outside them.
        if BOUNDED:
            total += _split_product(left, right, tl.float16)
        else:
            total += tl.dot(left, right, input_precision="tf32x3")
    tl.store(y + rows * width + columns, total, (rows < n_rows) & (columns < width))


@_program("n_rows")
def cross(
    left: tl.tensor,
    right: tl.tensor,
    sums: tl.tensor,
    n_rows: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    height: tl.tensor,
    MANY: tl.constexpr,
    TALL: tl.constexpr,
    WIDE: tl.constexpr,
    DEEP: tl.constexpr,
) -> None:
    """left.T @ right for each run of `length` rows.

    Two bfloat16 parts keep only 16 bits of a factor. Over `MANY` rows, what is lost averages out.
    """
    across = tl.program_id(0) * WIDE + tl.arange(0, WIDE)[None, :]
    down = tl.program_id(1) * TALL + tl.arange(0, TALL)[:, None]
    run = tl.program_id(2).to(tl.int64)
    total = tl.zeros((TALL, WIDE), tl.float32)
    for start in range(0, length, DEEP):
        rows = run * length + start + tl.arange(0, DEEP)
        held = rows < n_rows
        first = tl.load(right + rows[None, :] * height + down, held[None, :] & (down < height), 0.0)
        second = tl.load(
            left + rows[:, None] * width + across, held[:, None] & (across < width), 0.0
        )
        if MANY:
            total += _split_product(first, second, UNBOUNDED)
        else:
            total += tl.dot(first, second, input_precision="tf32x3")
    tl.store(
        sums + (run * width + across) * height + down, total, (across < width) & (down < height)
    )


@_program("n_rows", "count", "size", "paired")
def activation(
    outputs: tl.tensor,
    planes: tl.tensor,
    sums: tl.tensor,
    settings: tl.tensor,
    number: tl.tensor,
    n_rows: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    size: tl.tensor,
    paired: tl.tensor,
    KIND: tl.constexpr,
    TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Write a(y) to `planes`, then a'(y) and y^2 if `paired`, and sum a'(y) and the value by tile.

    `number` is the linear term of tanh or the spacing of a table, and `size` is the number of
    coefficients or of knots.
    """
    rows, columns = _tile(width, TALL, WIDE)
    held, index = rows < n_rows, rows * width + columns
    y = tl.load(outputs + index, held, 0.0)
    # The padding borrows the last output's settings.
    own = tl.minimum(columns, count - 1) * size
    if KIND == "tanh":
        out, slope, value = tanh(y, number)
    elif KIND == "polynomial":
        value = tl.zeros((TALL, WIDE), tl.float32)
        out, slope = value, value
        for power in range(size):
            slope = slope * y + out
            out = out * y + tl.load(settings + own + (size - 1 - power))
    else:
        knot, offset = locate(y, number, (size // 2 - 1).to(tl.float32))
        piece = settings + 3 * (own + size // 2 - 1 + knot)
        out, slope, value = spline(
            y, number * offset, tl.load(piece), tl.load(piece + 1), tl.load(piece + 2)
        )
    tl.store(planes + index, out, held)
    if paired:
        plane = n_rows.to(tl.int64) * width
        tl.store(planes + plane + index, slope, held)
        tl.store(planes + 2 * plane + index, y * y, held)
    totals = sums + tl.program_id(0) // (width // WIDE) * 2 * width + columns
    tl.store(totals, tl.sum(tl.where(held, slope, 0.0), 0)[None, :])
    tl.store(totals + width, tl.sum(tl.where(held, value, 0.0), 0)[None, :])


@_program("n_rows", "order")
def powers(
    outputs: tl.tensor,
    sums: tl.tensor,
    n_rows: tl.tensor,
    width: tl.tensor,
    order: tl.tensor,
    TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Sum y to y^order by tile, in float64."""
    rows, columns = _tile(width, TALL, WIDE)
    y = tl.load(outputs + rows * width + columns, rows < n_rows, 0.0).to(tl.float64)
    power, totals = y, sums + tl.program_id(0) // (width // WIDE) * order * width + columns
    for number in range(order):
        tl.store(totals + number * width, tl.sum(power, 0)[None, :])
        power *= y


@_program("n_rows", "count", "size", "copies")
def tally(
    outputs: tl.tensor,
    tallies: tl.tensor,
    n_rows: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    spacing: tl.tensor,
    size: tl.tensor,
    copies: tl.tensor,
    TALL: tl.constexpr,
) -> None:
    """Add each value's three B-splines. They go side by side, to share one trip to the cache."""
    number = tl.program_id(0) * TALL + tl.arange(0, TALL)[:, None]
    row, column, side = number // count, number % count, tl.arange(0, 4)[None, :]
    y = tl.load(outputs + row * width + column, row < n_rows, 0.0)
    knot, offset = locate(y, spacing, (size // 2 - 1).to(tl.float32))
    below, middle, above = bumps(offset)
    bump = tl.where(side == 0, below, tl.where(side == 1, middle, above))
    lowest = (row % copies * count + column) * size + size // 2 - 1 + knot
    steps = (bump * STEPS + 0.5).to(tl.int32).to(tl.int64)
    tl.atomic_add(tallies + lowest + side, steps, (row < n_rows) & (side < 3), sem="relaxed")


@triton.jit
def _tile(width: tl.tensor, TALL: tl.constexpr, WIDE: tl.constexpr) -> tl.tuple:
    """This program's rows and columns. Programs that read the same rows run together."""
    across = tl.cdiv(width, WIDE)
    rows = (tl.program_id(0) // across).to(tl.int64) * TALL + tl.arange(0, TALL)
    return rows[:, None], (tl.program_id(0) % across * WIDE + tl.arange(0, WIDE))[None, :]
