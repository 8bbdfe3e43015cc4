"""Getting arrays to a device and back, and setting the device up for a job."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simbec.backends import algebra
from simbec.backends.base import BYTES_PER_VALUE, RawSamples
from simbec.basics.arrays import Float64, Matrix, to_numpy

# A pass needs room for a few blocks besides.
USABLE_SHARE = 0.8


def checked_device(device: Any) -> torch.device:
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            f"device must be a name such as 'cpu', 'cuda' or 'cuda:1'; got {device!r}."
        ) from error
    if chosen.type not in ("cpu", "cuda"):
        raise ValueError(
            f"simbec runs on 'cpu' and 'cuda' devices, not on {chosen.type!r}. Pass device='cpu'."
        )
    if chosen.type == "cuda" and (chosen.index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(
            f"device={str(device)!r} is not there: PyTorch {torch.__version__} sees {count} GPUs."
            " Check the driver with nvidia-smi, install a CUDA build of torch, or leave out device."
        )
    return chosen


def room_for(data: Matrix, device: torch.device) -> float:
    """The bytes that the whitened samples may take on the device, beside the data."""
    if device.type != "cuda":
        return math.inf
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = USABLE_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)
    is_there = isinstance(data, Tensor) and data.is_cuda
    return free if is_there else free * BYTES_PER_VALUE / (BYTES_PER_VALUE + data.dtype.itemsize)


def moved(block: Matrix, device: torch.device) -> Tensor:
    if isinstance(block, Tensor):
        return block.detach().to(device)
    array = to_numpy(block)
    # Torch knows no other byte order or odd strides, and does little with wide unsigned types.
    dtype = array.dtype.newbyteorder("=") if array.dtype.char in "bBhilqefd" else np.dtype(float)
    array = array.astype(dtype, copy=not (array.flags.forc and min(array.strides) >= 0))
    # It warns of a read-only array, which nothing here writes to.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array).to(device)


def fetched(*tensors: Tensor) -> list[Float64]:
    """Copy tensors to the host in one transfer, since each transfer waits for the device."""
    flat = torch.cat([tensor.double().reshape(-1) for tensor in tensors]).cpu().numpy()
    pieces = np.split(flat, np.cumsum([tensor.numel() for tensor in tensors])[:-1])
    return [piece.reshape(tensor.shape) for piece, tensor in zip(pieces, tensors, strict=True)]


def product(left: Tensor, right: Tensor, rough: bool = False) -> Tensor:
    """left @ right. It rounds to TF32 only if `rough`, whatever the user's program has chosen."""
    settings = torch.backends.cuda.matmul
    before, settings.fp32_precision = settings.fp32_precision, "tf32" if rough else "ieee"
    try:
        return left @ right
    finally:
        settings.fp32_precision = before


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    token = algebra.accelerator.set(partial(_run_on, device))
    try:
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            f"{device} ran out of memory. Free some, or pass a max_memory so that X goes in blocks."
        ) from error
    finally:
        algebra.accelerator.reset(token)


class GivingBack:
    """Raw samples whose outputs are of the same kind as `data`, and on its device."""

    def __init__(self, raw: RawSamples, data: Matrix) -> None:
        self.raw, self.home = raw, data.device if isinstance(data, Tensor) else None
        self.n_samples, self.dtype, self.footprint = raw.n_samples, raw.dtype, raw.footprint
        self.without, self.peek, self.unusable_rows = raw.without, raw.peek, raw.unusable_rows
        self.scatter, self.whiten = raw.scatter, raw.whiten

    def project(self, mean: Float64, filters: Float64) -> Matrix:
        return self._returned(self.raw.project(mean, filters))

    def rebuild(self, *arguments: Any, **settings: Any) -> Matrix:
        return self._returned(self.raw.rebuild(*arguments, **settings))

    def _returned(self, values: Matrix) -> Matrix:
        return to_numpy(values) if self.home is None else torch.as_tensor(values, device=self.home)


def _run_on(device: torch.device, function: Callable[[Any, Tensor], Any], matrix: Float64) -> Any:
    """Run a function of `simbec.backends.algebra` on the device, and fetch its result."""
    result = function(torch.linalg, moved(matrix, device))
    return fetched(result)[0] if isinstance(result, Tensor) else fetched(*result)
