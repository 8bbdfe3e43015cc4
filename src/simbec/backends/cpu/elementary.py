"""float32 functions written without branches or calls, so that loops over them vectorise.

Numba's own tanh and log call the C library once an element.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
single = np.float32

ONE = single(1)
LOG_TWO = single(np.log(2))
ROOT_HALF_BITS = single(np.sqrt(0.5)).view(np.int32)
OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls. With no Python wrapper, that is quicker."""
    return cast("Function", numba.njit(**OPTIONS, no_cpython_wrapper=True)(function))


def compiled(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    kernel = numba.njit(**OPTIONS)(function)
    # Numba raises this if it finds nowhere to write. The kernel is then compiled in each process.
    with contextlib.suppress(RuntimeError):
        kernel.enable_caching()
    return cast("Function", kernel)


@compiled
def tanh(y: single) -> single:
    """A 9/8 rational minimax fit on |y| <= 8.5, good to 1.2e-8 before rounding."""
    y = min(max(y, single(-8.5)), single(8.5))
    square = y * y
    above = single(1.4249956925717028e-08) * square + single(2.123675275705565e-05)
    above = above * square + single(0.0035331420892146816)
    above = above * square + single(0.13412498382390217)
    below = single(8.137124400073668e-07) * square + single(0.0003347428875971488)
    below = below * square + single(0.026019371915747092)
    below = below * square + single(0.4674582213461518)
    return y * (above * square + ONE) / (below * square + ONE)


@compiled
def log(x: single) -> single:
    """With x = 2^e m and m near 1, log x = e log 2 + 2 atanh((m - 1) / (m + 1))."""
    bits = single(x).view(np.int32)
    exponent = np.int32(np.int32(bits - ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(single)
    ratio = (mantissa - ONE) / (mantissa + ONE)
    square = ratio * ratio
    series = (single(2 / 7) * square + single(2 / 5)) * square + single(2 / 3)
    return single(exponent) * LOG_TWO + ratio * (series * square + single(2))
