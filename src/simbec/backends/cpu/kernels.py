"""Compiled passes over whitened samples, block by block so that outputs never leave the cache.

A block is samples x P, the layout in which BLAS runs the products around it fastest. To vectorise
for any P, loops treat it as one flat run cut into stripes. A stripe holds a whole number of
samples, so entry j of every stripe belongs to output j mod P. Several short loops beat one long
one, since a long chain of dependent operations stalls the core.

Filters come as columns for BLAS, and as rows if they are `narrow`.

Products run in float32 and totals in float64. The caller supplies the arrays for results. Returning
one would run Python inside Numba's wrapper, where a Ctrl-C turns into a SystemError.
"""

import numpy as np

from simbec.backends.cpu.elementary import ONE, compiled, inner, log, single, tanh
from simbec.backends.cpu.narrow import narrow_outputs, narrow_sums
from simbec.basics.arrays import Array, Float32, Float64

HALF = single(0.5)
# A product of this many factors in [1, 2] cannot overflow float32.
STRIPES_PER_LOGARITHM = 64
# A tally packs three sums into one word: 11 bits count the samples, 27 hold t + 1/2 in steps of
# 2^-16, and 26 hold t^2 in steps of 2^-17. Scattered additions are slow, and this needs only one.
MOST_TALLIED = 2**11 - 1
COUNT_SHIFT, OFFSET_SHIFT = np.uint64(53), np.uint64(26)
OFFSET_STEPS, SQUARE_STEPS = single(2**16), single(2**17)

TANH, POLYNOMIAL, TABLE = range(3)
CACHE_LINE = 64


@inner
def add_stripes(values: Float32, totals: Float64) -> None:
    for start in range(0, values.size, totals.size):
        stripe = values[start : start + totals.size]
        for j in range(stripe.size):
            totals[j] += stripe[j]


@inner
def apply_tanh(y: Float32, linear: single, out: Float32, slope: Float32, value: Float64) -> None:
    """Apply tanh, and add up log cosh y = |y| - log(1 + |tanh y|) with one log for many samples."""
    width = value.size
    total, product = np.empty(width, single), np.empty(width, single)
    for j in range(y.size):
        out[j] = tanh(y[j])
    for first in range(0, y.size, width * STRIPES_PER_LOGARITHM):
        total[:] = 0
        product[:] = 1
        for start in range(first, min(y.size, first + width * STRIPES_PER_LOGARITHM), width):
            outputs = y[start : start + width]
            outs, slopes = out[start : start + width], slope[start : start + width]
            for j in range(outputs.size):
                output, bent = outputs[j], outs[j]
                total[j] += abs(output) - HALF * linear * output * output
                product[j] *= ONE + abs(bent)
                outs[j] = bent - linear * output
                slopes[j] = ONE - linear - bent * bent
        for j in range(width):
            value[j] += total[j] - log(product[j])


@inner
def apply_polynomial(y: Float32, coefficients: Float32, out: Float32, slope: Float32) -> None:
    """Apply polynomials by Horner's rule. `coefficients` has a stripe a power, highest first."""
    width = coefficients.shape[1]
    highest, second = coefficients[0], coefficients[1]
    for start in range(0, y.size, width):
        outputs = y[start : start + width]
        outs, slopes = out[start : start + width], slope[start : start + width]
        for j in range(outputs.size):
            slopes[j] = highest[j]
            outs[j] = highest[j] * outputs[j] + second[j]
        for power in range(2, len(coefficients)):
            coefficient = coefficients[power]
            for j in range(outputs.size):
                slopes[j] = slopes[j] * outputs[j] + outs[j]
                outs[j] = outs[j] * outputs[j] + coefficient[j]


@inner
def locate(
    y: Float32, spacing: single, size: int, centres: Array, knot: Array, offset: Float32
) -> None:
    """Find each output's nearest knot and its offset from it, in knots.

    Knots of all outputs are numbered in one run; `centres` is a stripe of the numbers of y = 0.
    The clamp keeps every later look-up inside its table.
    """
    last = single(size // 2 - 1)
    for j in range(y.size):
        offset[j] = abs(y[j]) + np.sqrt(y[j] * y[j] + ONE)
    for j in range(y.size):
        offset[j] = log(offset[j]) / spacing
    for start in range(0, y.size, centres.size):
        outputs = y[start : start + centres.size]
        offsets, knots = offset[start : start + centres.size], knot[start : start + centres.size]
        for j in range(outputs.size):
            distance = min(offsets[j], last)
            position = distance if outputs[j] >= 0 else -distance
            nearest = np.floor(position + HALF)
            offsets[j] = position - nearest
            knots[j] = centres[j] + np.int32(nearest)


@inner
def tally(knot: Array, offset: Float32, words: Array, tallies: Array) -> None:
    """Add 1, t and t^2 to the tally of each sample's knot, where t is its offset."""
    for j in range(knot.size):
        first = np.uint64(np.int32((offset[j] + HALF) * OFFSET_STEPS + HALF))
        second = np.uint64(np.int32(offset[j] * offset[j] * SQUARE_STEPS + HALF))
        words[j] = np.uint64(1) << COUNT_SHIFT | first << OFFSET_SHIFT | second
    for j in range(knot.size):
        tallies[knot[j]] += words[j]


@inner
def empty_tallies(tallies: Array, powers: Float64) -> None:
    """Move the three sums to the rows of `powers`."""
    counts, firsts, seconds = powers[0], powers[1], powers[2]
    for k in range(tallies.size):
        count = np.int32(tallies[k] >> COUNT_SHIFT)
        counts[k] += count
        firsts[k] += np.int32(tallies[k] >> OFFSET_SHIFT & np.uint64(2**27 - 1)) / 2**16 - count / 2
        seconds[k] += np.int32(tallies[k] & np.uint64(2**26 - 1)) / 2**17
        tallies[k] = 0


@inner
def look_up(knot: Array, pieces: Array, rows: Array) -> None:
    """Fetch each sample's spline piece. Its four float32 numbers move as one complex128."""
    for j in range(knot.size):
        rows[j] = pieces[knot[j]]


@inner
def apply_table(
    y: Float32, spacing: single, rows: Float32, out: Float32, slope: Float32, value: Float64
) -> None:
    """Differentiate a spline in u = asinh y twice with respect to y, and add up its values.

    `rows` comes from `look_up`. On entry `out` holds the offsets from `locate`.
    """
    width = value.size
    total = np.zeros(width, single)
    for start in range(0, y.size, width):
        outputs, pieces = y[start : start + width], rows[4 * start : 4 * (start + width)]
        outs, slopes = out[start : start + width], slope[start : start + width]
        for j in range(outputs.size):
            first, second, distance = pieces[4 * j + 1], pieces[4 * j + 2], spacing * outs[j]
            total[j] += pieces[4 * j] + distance * (first + distance * pieces[4 * j + 3])
            stretch = ONE / np.sqrt(outputs[j] * outputs[j] + ONE)
            activation = (first + second * distance) * stretch
            slopes[j] = (second - activation * outputs[j]) * stretch * stretch
            outs[j] = activation
    add_stripes(total, value)


@inner
def _scratch(count: int, size: int) -> Float32:
    """Rows that start on cache lines, so that no vector load straddles two."""
    padded = (size + 15) // 16 * 16
    memory = np.empty(count * padded + 16, single)
    skip = -np.int64(memory.ctypes.data) % CACHE_LINE // 4
    return memory[skip : skip + count * padded].reshape(count, padded)


@inner
def _outputs(block: Float32, filters: Float32, narrow: bool, scratch: Float32) -> Float32:
    y = scratch[: filters.size // block.shape[1] * len(block)]
    if narrow:
        narrow_outputs(block, filters, y.reshape(len(block), -1))
    else:
        np.dot(block, filters, y.reshape(len(block), -1))
    return y


@inner
def _add_product(
    left: Float32, right: Float32, narrow: bool, scratch: Float32, totals: Float64
) -> None:
    """totals += left' right, where `left` is a flat block with as many rows as `right`."""
    weights, product, width = left.reshape(len(right), -1), scratch[: totals.size], right.shape[1]
    if narrow:
        narrow_sums(weights, right, scratch[: totals.size + width].reshape(-1, width))
    else:
        np.dot(weights.T, right, product.reshape(totals.shape))
    add_stripes(product, totals.reshape(-1))


@compiled
def all_outputs(z: Float32, filters: Float32, narrow: bool, y: Float32) -> None:
    _outputs(z, filters, narrow, y.reshape(-1))


@compiled
def activation_totals(
    z: Float32,
    edges: Array,
    filters: Float32,
    narrow: bool,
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
    _, n_outputs, rank = correlation.shape
    scratch = _scratch(4, block_rows * n_outputs)
    product = _scratch(1, (n_outputs + 1) * rank)[0]
    rows = _scratch(1, 4 * block_rows * n_outputs).reshape(-1)
    for run in range(len(edges) - 1):
        stripes = np.zeros((2, centres.size))
        for start in range(edges[run], edges[run + 1], block_rows):
            block = z[start : min(start + block_rows, edges[run + 1])]
            y = _outputs(block, filters, narrow, scratch[0])
            out, slope = scratch[1][: y.size], scratch[2][: y.size]
            if form == TANH:
                apply_tanh(y, number, out, slope, stripes[1])
            elif form == POLYNOMIAL:
                apply_polynomial(y, table, out, slope)
            else:
                knot, pieces = scratch[3].view(np.uint32), table.reshape(-1).view(np.complex128)
                locate(y, number, len(table) // n_outputs, centres, knot, out)
                look_up(knot[: y.size], pieces, rows.view(np.complex128))
                apply_table(y, number, rows, out, slope, stripes[1])
            add_stripes(slope, stripes[0])
            _add_product(out, block, narrow, product, correlation[run])
            if linear.size:
                _add_product(y, block, narrow, product, linear[run])
            if pairs.size:
                for j in range(y.size):
                    y[j] *= y[j]
                _add_product(slope, y.reshape(len(block), -1), False, product, pairs[run])
        for j in range(centres.size):
            sums[run, 0, j % n_outputs] += stripes[0, j]
            sums[run, 1, j % n_outputs] += stripes[1, j]


@compiled
def power_totals(
    z: Float32, filters: Float32, narrow: bool, block_rows: int, stripes: Float64
) -> None:
    """Stripes of the sums of y, y^2, ..., y^order."""
    order, width = stripes.shape
    scratch = _scratch(1, filters.size // z.shape[1] * block_rows)[0]
    # float64, since the seventh power of an outlier can exceed what float32 resolves.
    power = np.empty(width)
    for start in range(0, len(z), block_rows):
        y = _outputs(z[start : start + block_rows], filters, narrow, scratch)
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
    z: Float32,
    filters: Float32,
    narrow: bool,
    block_rows: int,
    centres: Array,
    spacing: single,
    out: Float64,
) -> None:
    """Sums of each knot's quadratic B-spline, P x size."""
    n_outputs, size = out.shape
    powers, tallies = np.zeros((3, n_outputs * size)), np.zeros(n_outputs * size, np.uint64)
    words = _scratch(1, 2 * block_rows * n_outputs).reshape(-1).view(np.uint64)
    scratch = _scratch(3, block_rows * n_outputs)
    knot, offset = scratch[1].view(np.uint32), scratch[2]
    stretch = MOST_TALLIED // block_rows * block_rows
    for first_row in range(0, len(z), stretch):
        for start in range(first_row, min(len(z), first_row + stretch), block_rows):
            y = _outputs(z[start : start + block_rows], filters, narrow, scratch[0])
            locate(y, spacing, size, centres, knot, offset)
            tally(knot[: y.size], offset, words, tallies)
        empty_tallies(tallies, powers)
    # A sample at offset t gives (1/2 - t)^2 / 2, 3/4 - t^2 and (1/2 + t)^2 / 2 to three knots.
    totals = out.reshape(-1)
    for k in range(1, totals.size - 1):
        count, first, second = powers[0, k], powers[1, k], powers[2, k]
        totals[k - 1] += (0.25 * count - first + second) / 2
        totals[k] += 0.75 * count - second
        totals[k + 1] += (0.25 * count + first + second) / 2
