"""The two products of a pass, for a few filters on many dimensions.

BLAS first copies each block of samples into a layout of its own, which costs more than the product
if the filters are few. These loops read the block where it lies, four rows and two filters at a
time, so that their sums stay in registers.
"""

from simbec.backends.cpu.elementary import inner, single
from simbec.basics.arrays import Float32

# They beat OpenBLAS with this many dimensions a filter, up to this many filters.
DIMENSIONS_PER_FILTER, MOST_FILTERS = 6, 32


@inner
def narrow_outputs(block: Float32, filters: Float32, y: Float32) -> None:
    """y = block @ filters.T. At a ragged end, the last row or filter is worked out twice."""
    last, final = len(block) - 1, len(filters) - 1
    for r0 in range(0, len(block), 4):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        a, b, c, d = block[r0], block[r1], block[r2], block[r3]
        for p in range(0, len(filters), 2):
            q = min(p + 1, final)
            u, v = filters[p], filters[q]
            au = bu = cu = du = av = bv = cv = dv = single(0)
            for k in range(u.size):
                au += a[k] * u[k]
                bu += b[k] * u[k]
                cu += c[k] * u[k]
                du += d[k] * u[k]
                av += a[k] * v[k]
                bv += b[k] * v[k]
                cv += c[k] * v[k]
                dv += d[k] * v[k]
            y[r0, p], y[r1, p], y[r2, p], y[r3, p] = au, bu, cu, du
            y[r0, q], y[r1, q], y[r2, q], y[r3, q] = av, bv, cv, dv


@inner
def narrow_sums(weights: Float32, block: Float32, sums: Float32) -> None:
    """sums = weights.T @ block. `sums` has one spare row, which a ragged end may write to."""
    last, final = len(block) - 1, weights.shape[1] - 1
    sums[:] = 0
    for r0 in range(0, len(block), 4):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        a, b, c, d = block[r0], block[r1], block[r2], block[r3]
        has_b, has_c, has_d = single(r1 > r0), single(r2 > r1), single(r3 > r2)
        for p in range(0, final + 1, 2):
            q, u, v = min(p + 1, final), sums[p], sums[p + 1]
            au, av = weights[r0, p], weights[r0, q]
            bu, bv = has_b * weights[r1, p], has_b * weights[r1, q]
            cu, cv = has_c * weights[r2, p], has_c * weights[r2, q]
            du, dv = has_d * weights[r3, p], has_d * weights[r3, q]
            for k in range(u.size):
                first, second, third, fourth = a[k], b[k], c[k], d[k]
                u[k] += au * first + bu * second + cu * third + du * fourth
                v[k] += av * first + bv * second + cv * third + dv * fourth
