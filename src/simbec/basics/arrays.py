"""Names for the array types that the layers pass to each other, and the way to NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simbec.basics.extras import comes_from

Array = NDArray[Any]
Float32 = NDArray[np.float32]
Float64 = NDArray[np.float64]
Matrix = Any
"""Samples x channels in the user's own type: NumPy, Torch, Dask, HDF5 or Zarr."""


def to_numpy(value: Any) -> Array:
    """Convert any array to NumPy's, from any device or store. A large one is loaded whole."""
    if type(value) is not np.ndarray and comes_from("torch", value):
        # NumPy has no bfloat16.
        return (value.float() if "bfloat" in str(value.dtype) else value).numpy(force=True)
    return np.asarray(value)


def with_gaps(values: Any) -> Array:
    """A plain array, with NaN where a masked one is masked."""
    plain = np.asarray(values)
    return np.where(values.mask, np.nan, plain) if np.ma.is_masked(values) else plain
