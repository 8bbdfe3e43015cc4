"""Getting arrays to a device and back.

A large one goes in pieces through pinned memory, which PyTorch's threads fill or empty. That is
several times as quick as the driver's own copy.
"""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simbec.basics.arrays import Array, Float64, Matrix, to_numpy

PIECE_BYTES, SMALLEST_PINNED_BYTES = 2**25, 2**20


def held_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Torch knows no other byte order, and does little with wide unsigned types."""
    if dtype.char in "?bBhilqefd":
        return dtype.newbyteorder("=")
    return np.dtype(np.int32 if dtype.char == "H" else float)


def moved(block: Matrix, device: torch.device) -> Tensor:
    if isinstance(block, Tensor) and (block.is_cuda or device.type == "cpu"):
        return block.detach().to(device)
    array = to_numpy(block)
    if array.nbytes < SMALLEST_PINNED_BYTES:
        # The driver has copied the values out by the time that this returns.
        small = np.array(array, held_type(array.dtype), order="C")
        return torch.from_numpy(small).to(device, non_blocking=True)
    if array.flags.f_contiguous and not array.flags.c_contiguous and array.ndim == 2:
        return moved(array.T, device).T
    out = torch.empty(array.shape, dtype=_viewed(array[:1]).dtype, device=device)
    for rows in _pieces(out):
        piece = _pinned(out[rows]).copy_(_viewed(array[rows]))
        # Waiting for the piece before keeps two buffers in use, however slow the bus is.
        if out.is_cuda:
            torch.cuda.current_stream(device).synchronize()
        out[rows].copy_(piece, non_blocking=True)
    return out


def to_host(tensor: Tensor) -> Array:
    """A copy as a NumPy array."""
    if tensor.nbytes < SMALLEST_PINNED_BYTES:
        return tensor.to("cpu", copy=True).numpy()
    out = np.empty(tensor.shape, tensor.new_empty(0, device="cpu").numpy().dtype)
    for rows in _pieces(tensor):
        torch.from_numpy(out[rows]).copy_(_pinned(tensor[rows]).copy_(tensor[rows]))
    return out


def fetched(*tensors: Tensor) -> list[Float64]:
    """Copy tensors to the host in one transfer, since each transfer waits for the device."""
    flat, start, arrays = to_host(torch.cat([each.ravel() for each in tensors]).double()), 0, []
    for each in tensors:
        arrays.append(flat[start : (start := start + each.numel())].reshape(each.shape))
    return arrays


def _viewed(array: Array) -> Tensor:
    is_plain = array.flags.aligned and all(s > 0 and not s % array.itemsize for s in array.strides)
    # It warns of a read-only array, which nothing here writes to.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array.astype(held_type(array.dtype), copy=not is_plain))


def _pieces(tensor: Tensor) -> list[slice]:
    rows = max(1, PIECE_BYTES * len(tensor) // max(tensor.nbytes, 1))
    return [slice(start, start + rows) for start in range(0, len(tensor), rows)]


def _pinned(like: Tensor) -> Tensor:
    """PyTorch keeps these buffers, and hands one out again only once its copy has ended."""
    return torch.empty(like.shape, dtype=like.dtype, device="cpu", pin_memory=like.is_cuda)
