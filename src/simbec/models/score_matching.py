"""The least-squares fit of each output's log density. `densities` says what is fitted, and why.

It is compiled, since it runs many times in a fit and needs only the knots that hold samples.
"""

import numpy as np

from simbec.backends.cpu.elementary import compiled, inner, log, single
from simbec.basics.arrays import Float64

# The kernels to choose from, in knots, and how many of those widths each one reaches.
WIDTHS = np.array([16.0, 8.0, 4.0, 2.0, 1.0])
REACHES = (4.5 * WIDTHS + 1).astype(np.int64)
MARGIN = int(REACHES[0])
KERNELS = np.exp(-0.5 * (np.arange(-MARGIN, MARGIN + 1) / WIDTHS[:, None]) ** 2)
KERNELS /= KERNELS.sum(axis=1, keepdims=True)
N_PLAIN, N_TERMS = 3, 3 + len(WIDTHS)
# An atom would otherwise draw an infinite weight.
MOST_WEIGHT = 20.0
# Kernels are blended by this power of their gains, so that a small change in the data stays small.
BLEND_POWER = 4


@compiled
def fit_heights(
    histogram: Float64,
    y: Float64,
    log_cosh: Float64,
    widths: Float64,
    widening: Float64,
    floor: float,
    caution: Float64,
    heights: Float64,
) -> None:
    """Fill `heights`. All the matrices are outputs x knots, and `widths` are the knots' in y.

    `widening` is the relative growth of the width from knot to knot, `floor` the mass of a Cauchy
    density under every estimate, and `caution` what each kernel pays for a sample's own bump.
    """
    size = histogram.shape[1]
    masses, terms = np.empty((len(WIDTHS), size + 2 * MARGIN)), np.empty((N_TERMS, size))
    slopes, system = np.empty((N_TERMS + 1, size)), np.empty((N_TERMS, N_TERMS + 1))
    weights = np.empty(N_TERMS)
    for i in range(len(histogram)):
        share, position, width, height = histogram[i], y[i], widths[i], heights[i]
        first, stop = 1, size - 1
        while first < stop and share[first] <= 0:
            first += 1
        while first < stop and share[stop - 1] <= 0:
            stop -= 1
        _smooth(share[first:stop], first, masses)
        for k in range(size):
            terms[0, k], terms[1, k], terms[2, k] = position[k], position[k] ** 2, log_cosh[i, k]
        for kernel in range(len(WIDTHS)):
            mass, term = masses[kernel, MARGIN:], terms[N_PLAIN + kernel]
            for k in range(size):
                mass[k] += floor * width[k] / (1 + position[k] ** 2)
            for k in range(size):
                term[k] = log(single(mass[k] / width[k]))

        _normal_equations(terms, share, width, widening, first, stop, slopes, system)
        for kernel in range(len(WIDTHS)):
            mass, precision, bumps = masses[kernel, MARGIN + first :], slopes[N_TERMS], 0.0
            for k in range(stop - first):
                bumps += precision[k] / mass[k]
            peak = 2 * (KERNELS[kernel, MARGIN] - KERNELS[kernel, MARGIN + 1])
            system[N_PLAIN + kernel, N_TERMS] -= caution[kernel] * peak * bumps
        _blend(system, weights)

        for m in range(N_TERMS):
            for k in range(size):
                height[k] += weights[m] * terms[m, k]
        # The fit says nothing where there are no samples, and must not tempt any to go there.
        envelope, lift = terms[N_PLAIN + len(WIDTHS) // 2], -1e300
        for k in range(first, stop):
            lift = max(lift, height[k] - envelope[k] if share[k] > 0 else lift)
        for k in range(size):
            height[k] = min(height[k], envelope[k] + lift)


@inner
def _smooth(held: Float64, first: int, masses: Float64) -> None:
    """Each kernel's estimate from shares that start at knot `first`, with `MARGIN` spare knots."""
    for kernel in range(len(WIDTHS)):
        for k in range(masses.shape[1]):
            masses[kernel, k] = 0
        for tap in range(MARGIN - REACHES[kernel], MARGIN + REACHES[kernel] + 1):
            mass, weight = masses[kernel, first + tap :], KERNELS[kernel, tap]
            for k in range(held.size):
                mass[k] += weight * held[k]


@inner
def _normal_equations(
    terms: Float64,
    histogram: Float64,
    widths: Float64,
    widening: Float64,
    first: int,
    stop: int,
    slopes: Float64,
    system: Float64,
) -> None:
    """E[a_m a_n], and then a column of -E[a_m'], where a_m is term m's derivative in y.

    It leaves shares / widths^2 in the last row of `slopes`, from knot `first` on.
    """
    precision = slopes[N_TERMS]
    histogram, widths, widening = histogram[first:], widths[first:], widening[first:]
    for k in range(stop - first):
        precision[k] = histogram[k] / widths[k] ** 2
    for m in range(N_TERMS):
        term, slope, bend = terms[m, first - 1 :], slopes[m], 0.0
        for k in range(stop - first):
            slope[k] = (term[k + 2] - term[k]) / 2
            before, after = term[k + 1] - term[k], term[k + 2] - term[k + 1]
            bend += precision[k] * (after - before - slope[k] * widening[k])
        system[m, N_TERMS] = -bend
        for n in range(m + 1):
            other, product = slopes[n], 0.0
            for k in range(stop - first):
                product += precision[k] * slope[k] * other[k]
            system[m, n] = system[n, m] = product


@inner
def _blend(system: Float64, weights: Float64) -> None:
    """Fit the plain terms with each kernel in turn, and blend the fits that gain most."""
    # Eliminating the plain terms leaves each kernel with what they cannot explain.
    for pivot in range(N_PLAIN):
        # A binary output makes y and tanh y the same function.
        scale = 1 / (system[pivot, pivot] + 1e-6)
        for n in range(pivot + 1, N_TERMS + 1):
            system[pivot, n] *= scale
            for m in range(N_TERMS):
                if m != pivot:
                    system[m, n] -= system[m, pivot] * system[pivot, n]
    votes = 0.0
    for m in range(N_PLAIN, N_TERMS):
        signal, power = max(system[m, N_TERMS], 0.0), system[m, m]
        weight = min(signal / (abs(power) + 1e-9), MOST_WEIGHT)
        vote = (weight * (2 * signal - weight * power) + 1e-30) ** BLEND_POWER
        weights[m], votes = weight * vote, votes + vote
    for m in range(N_PLAIN, N_TERMS):
        weights[m] /= votes
    for m in range(N_PLAIN):
        weights[m] = system[m, N_TERMS]
        for n in range(N_PLAIN, N_TERMS):
            weights[m] -= system[m, n] * weights[n]
