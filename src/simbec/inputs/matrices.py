"""Checking the user's data, and matching its channels to those of a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simbec.backends import is_elsewhere, sized, stored_type
from simbec.basics.arrays import Array, Float64, Matrix, to_numpy, with_gaps
from simbec.inputs import mne_objects
from simbec.inputs.channels import find_channels


def as_matrix(data: Any) -> Matrix:
    """The data as a real samples x channels array. One on disk or on a device is not loaded."""
    if hasattr(data, "toarray"):
        raise TypeError("X is a sparse matrix. Pass X.toarray(), since centring fills it anyway.")
    if mne_objects.is_mne(data):
        data = mne_objects.samples(data, mne_objects.fitted_picks(data, None))
    if hasattr(data, "columns") and hasattr(data, "select_dtypes"):
        data = _frame_values(data)
    try:
        matrix = sized(data) if is_elsewhere(data) else np.asarray(data)
    except ValueError as error:
        raise ValueError("The rows of X differ in length; it must be a matrix.") from error
    dtype, shape = stored_type(matrix), tuple(matrix.shape)
    if dtype.kind == "c":
        raise TypeError("X is complex. Pass real data, such as its real and imaginary parts.")
    if dtype.kind not in "biuf":
        held = "text" if dtype.kind in "SUT" else f"values of type {dtype}"
        raise TypeError(
            f"X must be a matrix of numbers, but this {type(data).__name__} holds {held}."
        )
    if len(shape) != 2:
        raise ValueError(f"X has shape {shape}; expected two axes, (samples, channels).")
    if 0 in shape:
        raise ValueError(f"X is empty: its shape is {shape}.")
    return with_gaps(data) if np.ma.isMaskedArray(data) else matrix


def as_outputs(name: str, value: Any) -> Float64:
    """A samples x sources array with nothing missing or constant. One source may be a vector."""
    array = to_numpy(value)
    matrix = finite_matrix(name, array[:, None] if array.ndim == 1 else array)
    if (constant := np.ptp(matrix, axis=0) == 0).any():
        raise ValueError(f"Column {constant.argmax()} of {name} is constant.")
    return matrix


def finite_matrix(name: str, value: Any) -> Float64:
    matrix = to_numpy(value)
    if matrix.dtype.kind not in "biuf" or matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"{name} must be a real matrix; got {matrix.dtype}, shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} holds a NaN or an infinity.")
    return matrix.astype(np.float64, copy=False)


def _frame_values(frame: Any) -> Any:
    others = list(frame.select_dtypes(exclude=["number", "bool"]).columns)
    if others:
        raise TypeError(f"These columns of X are not numbers: {others}. Drop them first.")
    if hasattr(frame, "to_dask_array"):
        return frame.to_dask_array(lengths=True)
    values = frame.to_numpy()
    # Mixed and nullable columns come out as objects.
    return frame.to_numpy(float, na_value=np.nan) if values.dtype == object else values


def column_names(data: Any) -> tuple[str, ...] | None:
    """The names of the channels of `as_matrix(data)`, or None unless they are all strings."""
    if mne_objects.is_mne(data):
        return mne_objects.signal_names(data)
    columns = getattr(data, "columns", None)
    if columns is None or not all(isinstance(name, str) for name in columns):
        return None
    return tuple(columns)


def checked_names(names: Sequence[str] | None, n_channels: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"channel_names must be a list of strings; got {names!r}.")
    if len(names) != n_channels:
        raise ValueError(f"There are {len(names)} channel names for {n_channels} channels.")
    return tuple(map(str, names))


def channel_labels(names: tuple[str, ...] | None, n_channels: int) -> Sequence[str]:
    """What to call each channel in a message."""
    return names or [f"channel {channel}" for channel in range(n_channels)]


def fitted_channels(data: Any, names: tuple[str, ...] | None, n_channels: int) -> Matrix:
    """The data as a matrix with the channels of a fit, in the fit's order."""
    if mne_objects.is_mne(data):
        data = mne_objects.samples(data, mne_objects.fitted_picks(data, names))
    columns = matching_columns(names, data)
    matrix = as_matrix(data if columns is None else data.iloc[:, columns])
    if matrix.shape[1] != n_channels:
        raise ValueError(
            f"X has shape {matrix.shape}; expected (samples, {n_channels}), with the channels of"
            " the fit."
        )
    return matrix


def with_channels(data: Any, names: tuple[str, ...] | None, values: Array) -> Any:
    """The reverse of `fitted_channels`: a copy of `data` in which those channels hold `values`."""
    if mne_objects.is_mne(data):
        return mne_objects.with_samples(data, mne_objects.fitted_picks(data, names), values)
    if hasattr(data, "to_dask_array"):
        return _with_lazy_columns(data, names, values)
    if not hasattr(data, "isetitem"):
        return values
    if (columns := matching_columns(names, data)) is None:
        return type(data)(values, data.index, data.columns, copy=False).__finalize__(data)
    import pandas as pd

    # Joining spares a copy of the columns that are replaced, and setting them one by one.
    others = np.delete(np.arange(data.shape[1]), columns)
    new = type(data)(values, data.index, copy=False)
    frame = pd.concat([new, data.iloc[:, others].copy()], axis=1)
    order = np.argsort(np.r_[columns, others])
    runs = np.split(order, 1 + np.flatnonzero(np.diff(order) != 1))
    frame = pd.concat([frame.iloc[:, run[0] : run[-1] + 1] for run in runs], axis=1)
    frame.columns = data.columns
    return frame.__finalize__(data)


def _with_lazy_columns(frame: Any, names: tuple[str, ...] | None, values: Matrix) -> Any:
    """`with_channels` for a Dask frame. `values` has a block for each of its partitions."""
    matched = list(names if names and column_names(frame) else frame.columns)
    new = values.to_dask_dataframe(columns=matched, index=frame.index)
    return frame.map_partitions(_with_columns, new, align_dataframes=False)


def _with_columns(part: Any, new: Any) -> Any:
    part = part.copy()
    part[list(new.columns)] = new.to_numpy()
    return part


def matching_columns(fitted: tuple[str, ...] | None, data: Any) -> list[int] | None:
    """Where each fitted channel is among the columns of `data`, or None if they go by position."""
    given = column_names(data)
    if fitted is None or given is None or given == fitted:
        return None
    return find_channels(fitted, given)
