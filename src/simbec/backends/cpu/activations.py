"""Compiled element-wise work on one block of outputs.

A block is samples x P, the layout in which BLAS runs the products around it fastest. To vectorise
for any P, loops treat it as one flat run cut into stripes. A stripe holds a whole number of
samples, so place j of every stripe belongs to output j mod P.

Several short loops beat one long one here: a long chain of dependent operations stalls the core.
"""

import numpy as np

from simbec.arrays import Array, Float32, Float64
from simbec.backends.cpu.elementary import ONE, inner, log, single, tanh

HALF = single(0.5)
# A product of this many factors in [1, 2] cannot overflow float32.
STRIPES_PER_LOGARITHM = 64
# A tally packs three sums into one word: 11 bits count the samples, 27 hold t + 1/2 in steps of
# 2^-16, and 26 hold t^2 in steps of 2^-17. Scattered additions are slow, and this needs only one.
MOST_TALLIED = 2**11 - 1
COUNT_SHIFT, OFFSET_SHIFT = np.uint64(53), np.uint64(26)
OFFSET_STEPS, SQUARE_STEPS = single(2**16), single(2**17)


@inner
def add_stripes(values: Float32, totals: Float64) -> None:
    for start in range(0, values.size, totals.size):
        stripe = values[start : start + totals.size]
        for j in range(stripe.size):
            totals[j] += stripe[j]


@inner
def apply_tanh(y: Float32, linear: single, out: Float32, slope: Float32, value: Float64) -> None:
    """Also adds up log cosh y = |y| - log(1 + |tanh y|), with one logarithm for many samples."""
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
    """Horner's rule. `coefficients` has a stripe for each power, highest first."""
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
    """Each piece is four float32 numbers, which move as one complex128."""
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
