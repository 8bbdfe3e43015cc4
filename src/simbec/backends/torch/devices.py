"""Setting a device up for a job: whether it is there, how much fits, and which kernels it runs."""

import functools
import importlib.util
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simbec.backends import algebra
from simbec.backends.base import BYTES_PER_SAMPLE, BYTES_PER_VALUE, output_type
from simbec.backends.cpu.threads import blocks
from simbec.backends.kinds import stored_type
from simbec.backends.torch import eager
from simbec.backends.torch.resident import Resident
from simbec.backends.torch.transfers import held_type, moved
from simbec.basics.arrays import Float64, Matrix

# The kernels of `eager` take this many bytes for each value of a block, and the fused ones fewer.
WORKING_BYTES = 80
# A block works in this share of a card's memory. It does not depend on what is free, so that
# neither does the order of the sums.
WORKING_SHARE = 1 / 16
BLOCK_VALUES = 2**26
# The rest is for the solvers' matrices, and for what the allocator wastes.
USABLE_SHARE = 0.8
# Triton supports cards from this compute capability on.
OLDEST_FUSED = (8, 0)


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
    is_unnumbered = chosen.type == "cuda" and chosen.index is None
    return torch.device("cuda", torch.cuda.current_device()) if is_unnumbered else chosen


def row_blocks(start: int, stop: int, width: int, device: torch.device) -> Iterator[slice]:
    """Runs of rows, for work that makes `width` values a row. The kernels pad a narrow row."""
    return blocks(slice(start, stop), max(1, _block_values(device) // max(width, 16)))


def added(blocks: Iterator[list[Tensor]]) -> list[Tensor]:
    """The sums of each block's tensors."""
    sums = next(blocks)
    for block in blocks:
        sums = [*map(torch.add, sums, block)]
    return sums


def room_for(data: Matrix, device: torch.device) -> float:
    """The bytes that the whitened samples may take, if all else that a job holds is to fit too."""
    dtype, free = stored_type(data), _free_bytes(device)
    is_there = isinstance(data, Tensor) and data.device == device
    # The outputs are made once the whitened samples are gone, and may be as many as the channels.
    fitting = BYTES_PER_VALUE + BYTES_PER_SAMPLE / data.shape[1]
    each = max(fitting, np.dtype(output_type(dtype)).itemsize)
    each += 0 if is_there else held_type(dtype).itemsize
    # On a card that is nearly full, the blocks of a stream are small, and so is their work.
    room = max(free - WORKING_BYTES * _block_values(device), free / WORKING_BYTES)
    return USABLE_SHARE * room * BYTES_PER_VALUE / each


@functools.cache
def kernels_for(device: torch.device) -> ModuleType:
    """`fused` if Triton runs on this device, and otherwise `eager`. Windows builds lack Triton."""
    is_new = device.type == "cuda" and torch.cuda.get_device_capability(device) >= OLDEST_FUSED
    if not (is_new and importlib.util.find_spec("triton")):
        return eager
    # Triton builds its launchers with a C compiler, and has no one error for all that can lack.
    try:
        from simbec.backends.torch import fused

        trial = torch.ones((fused.LANES,) * 2, dtype=torch.float32, device=device)
        fused.product(trial, trial, math.inf)
    except Exception as error:
        warnings.warn(
            f"Triton cannot run here, so the GPU uses slower kernels. It said: {error}",
            stacklevel=2,
        )
        return eager
    return fused


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    def place(matrix: Float64, copies: int) -> Any:
        fits = copies * matrix.nbytes <= (1 - USABLE_SHARE) * _total_bytes(device)
        return Resident(moved(matrix, device)) if fits else matrix

    token = algebra.accelerator.set(place)
    # Triton launches on the current card. A negative number leaves that as it is.
    card = torch.cuda.device(device.index if device.type == "cuda" else -1)
    try:
        with card, torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            f"{device} ran out of memory. Free some, or pass a max_memory so that X goes in blocks."
        ) from error
    finally:
        algebra.accelerator.reset(token)


def _block_values(device: torch.device) -> int:
    return int(min(BLOCK_VALUES, WORKING_SHARE * _total_bytes(device) / WORKING_BYTES))


@functools.cache
def _total_bytes(device: torch.device) -> float:
    is_card = device.type == "cuda"
    return torch.cuda.get_device_properties(device).total_memory if is_card else math.inf


def _free_bytes(device: torch.device) -> float:
    """What the card has free or PyTorch has cached, within any limit set for this process."""
    if device.type != "cuda":
        return math.inf
    allowed = torch.cuda.get_per_process_memory_fraction(device) * _total_bytes(device)
    within_reach = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    return min(allowed, within_reach) - torch.cuda.memory_allocated(device)
