"""Compiled passes over whitened samples, block by block so that outputs never leave the cache.

Products run in float32 and totals in float64. See `activations` for stripes.

The caller supplies the arrays for results. Returning one would run Python inside Numba's wrapper,
where a Ctrl-C turns into a SystemError.
"""

import numpy as np

from simbec.arrays import Array, Float32, Float64
from simbec.backends.cpu import activations
from simbec.backends.cpu.elementary import compiled, inner, single

TANH, POLYNOMIAL, TABLE = range(3)
CACHE_LINE = 64


@inner
def _scratch(count: int, size: int) -> Float32:
    """Rows that start on cache lines, so that no vector load straddles two."""
    padded = (size + 15) // 16 * 16
    memory = np.empty(count * padded + 16, single)
    skip = -np.int64(memory.ctypes.data) % CACHE_LINE // 4
    return memory[skip : skip + count * padded].reshape(count, padded)


@inner
def _outputs(block: Float32, filters: Float32, scratch: Float32) -> Float32:
    y = scratch[: len(block) * filters.shape[1]]
    np.dot(block, filters, y.reshape(len(block), -1))
    return y


@inner
def _add_product(left: Float32, right: Float32, scratch: Float32, totals: Float64) -> None:
    """totals += left' right, where `left` is a flat block with as many rows as `right`."""
    product = scratch[: totals.size]
    np.dot(left.reshape(len(right), -1).T, right, product.reshape(totals.shape))
    activations.add_stripes(product, totals.reshape(-1))


@compiled
def activation_totals(
    z: Float32,
    edges: Array,
    filters: Float32,
    block_rows: int,
    centres: Array,
    form: int,
    number: single,
    table: Float32,
    correlation: Float64,
    sums: Float64,
    pairs: Float64,
    linear: Float64,
) -> None:
    """For each run of rows between `edges`: sums of a(y) z, of (a'(y), value), of a'(y_i) y_j^2,
    and of y z.

    The last two are skipped if their arrays are empty.
    `number` is the linear term of tanh or the spacing of a table.
    """
    rank, n_outputs = filters.shape
    scratch = _scratch(4, block_rows * n_outputs)
    product = _scratch(1, n_outputs * rank)[0]
    rows = _scratch(1, 4 * block_rows * n_outputs).reshape(-1)
    for run in range(len(edges) - 1):
        stripes = np.zeros((2, centres.size))
        for start in range(edges[run], edges[run + 1], block_rows):
            block = z[start : min(start + block_rows, edges[run + 1])]
            y = _outputs(block, filters, scratch[0])
            out, slope = scratch[1][: y.size], scratch[2][: y.size]
            if form == TANH:
                activations.apply_tanh(y, number, out, slope, stripes[1])
            elif form == POLYNOMIAL:
                activations.apply_polynomial(y, table, out, slope)
            else:
                knot, pieces = scratch[3].view(np.uint32), table.reshape(-1).view(np.complex128)
                activations.locate(y, number, len(table) // n_outputs, centres, knot, out)
                activations.look_up(knot[: y.size], pieces, rows.view(np.complex128))
                activations.apply_table(y, number, rows, out, slope, stripes[1])
            activations.add_stripes(slope, stripes[0])
            _add_product(out, block, product, correlation[run])
            if linear.size:
                _add_product(y, block, product, linear[run])
            if pairs.size:
                for j in range(y.size):
                    y[j] *= y[j]
                _add_product(slope, y.reshape(len(block), -1), product, pairs[run])
        for j in range(centres.size):
            sums[run, 0, j % n_outputs] += stripes[0, j]
            sums[run, 1, j % n_outputs] += stripes[1, j]


@compiled
def power_totals(z: Float32, filters: Float32, block_rows: int, stripes: Float64) -> None:
    """Stripes of the sums of y, y^2, ..., y^order."""
    order, width = stripes.shape
    scratch = _scratch(1, block_rows * filters.shape[1])[0]
    # float64, since the seventh power of an outlier can exceed what float32 resolves.
    power = np.empty(width)
    for start in range(0, len(z), block_rows):
        y = _outputs(z[start : start + block_rows], filters, scratch)
        for first in range(0, y.size, width):
            outputs, totals = y[first : first + width], stripes[0]
            for j in range(outputs.size):
                power[j] = outputs[j]
                totals[j] += outputs[j]
            for k in range(1, order):
                totals = stripes[k]
                for j in range(outputs.size):
                    power[j] *= outputs[j]
                    totals[j] += power[j]


@compiled
def spline_totals(
    z: Float32, filters: Float32, block_rows: int, centres: Array, spacing: single, out: Float64
) -> None:
    """Sums of each knot's quadratic B-spline, P x size."""
    n_outputs, size = out.shape
    powers, tallies = np.zeros((3, n_outputs * size)), np.zeros(n_outputs * size, np.uint64)
    words = _scratch(1, 2 * block_rows * n_outputs).reshape(-1).view(np.uint64)
    scratch = _scratch(3, block_rows * n_outputs)
    knot, offset = scratch[1].view(np.uint32), scratch[2]
    stretch = activations.MOST_TALLIED // block_rows * block_rows
    for first_row in range(0, len(z), stretch):
        for start in range(first_row, min(len(z), first_row + stretch), block_rows):
            y = _outputs(z[start : start + block_rows], filters, scratch[0])
            activations.locate(y, spacing, size, centres, knot, offset)
            activations.tally(knot[: y.size], offset, words, tallies)
        activations.empty_tallies(tallies, powers)
    # A sample at offset t gives (1/2 - t)^2 / 2, 3/4 - t^2 and (1/2 + t)^2 / 2 to three knots.
    totals = out.reshape(-1)
    for k in range(1, totals.size - 1):
        count, first, second = powers[0, k], powers[1, k], powers[2, k]
        totals[k - 1] += (0.25 * count - first + second) / 2
        totals[k] += 0.75 * count - second
        totals[k + 1] += (0.25 * count + first + second) / 2
