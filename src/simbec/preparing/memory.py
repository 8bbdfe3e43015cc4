"""Refusing a job that cannot fit in memory or on disk, and making scratch arrays on disk."""

import errno
import math
import mmap
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from simbec.backends.base import BYTES_PER_SAMPLE, BYTES_PER_VALUE, Footprint
from simbec.basics.arrays import Array

# Smaller jobs are not worth asking about.
SMALL_BYTES = 200_000_000
# How many float64 matrices are alive at once: N x N while whitening, and P x R while judging.
CHANNEL_MATRICES, FILTER_MATRICES = 8, 70
# Linux's control groups: those of this process, and where their limits are.
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def needed_bytes(footprint: Footprint, n_channels: int, rank: int, n_outputs: int) -> int:
    """A job's peak memory beyond the data. The whitened copy and the sources never coexist."""
    fit = footprint.whitened * (BYTES_PER_VALUE * rank + BYTES_PER_SAMPLE)
    fit += 8 * FILTER_MATRICES * n_outputs * rank
    return int(max(fit, 8 * footprint.outputs * n_outputs) + 8 * CHANNEL_MATRICES * n_channels**2)


def check_memory(footprint: Footprint, n_channels: int, rank: int, n_outputs: int) -> None:
    sizes = n_channels, rank, min(n_outputs, rank)
    needed = needed_bytes(footprint, *sizes)
    if (free := _free_bytes(needed)) >= needed:
        return
    remedy = "Use fewer channels or sources, or a lower rank."
    if needed_bytes(Footprint(0, footprint.outputs), *sizes) < free:
        remedy = f"Pass max_memory={free // 2:.0e}, so that X is read in blocks."
    elif needed_bytes(Footprint(0, 0), *sizes) < free:
        remedy = "Pass out='sources.npy', so that the sources go to disk, and a max_memory."
    check_room(needed, remedy)


def check_room(needed: int, remedy: str) -> None:
    if (free := _free_bytes(needed)) < needed:
        raise MemoryError(
            f"This job needs about {needed / 1e9:.1f} GB beyond X, and {free / 1e9:.1f} GB is free."
            f" {remedy}"
        )


def check_disk(folder: Path, needed: int) -> None:
    """Check for room first, since writing to a memory map on a full disk kills the process."""
    if shutil.disk_usage(folder).free < needed:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def scratch_array(folder: Path | None, shape: tuple[int, ...], dtype: Any) -> Array:
    """An array in a temporary file, which the system deletes when the last view is gone."""
    if not (size := math.prod(shape) * np.dtype(dtype).itemsize):
        return np.empty(shape, dtype)
    check_disk(folder or Path(tempfile.gettempdir()), size)
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def _group_limit() -> int | None:
    """The memory limit of a container or scheduler: the least over this cgroup and its parents."""
    files = [GROUPS / "memory.max"]
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.is_file() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        # Version 2 names no controller, and version 1 has a tree for each.
        if not controllers:
            files += [GROUPS / each / "memory.max" for each in (group, *group.parents)]
        elif "memory" in controllers.split(","):
            root = GROUPS / "memory"
            files += [root / each / "memory.limit_in_bytes" for each in (group, *group.parents)]
    limits = (file.read_text().strip() for file in files if file.is_file())
    return min(map(int, filter(str.isdecimal, limits)), default=None)


def _free_bytes(needed: int) -> int:
    if needed < SMALL_BYTES:
        return needed
    # It takes a while to load, and most jobs are small.
    import psutil

    free: int = psutil.virtual_memory().available
    if (limit := _group_limit()) is not None:
        # Pages of mapped files count against the limit too, but give way.
        own = psutil.Process().memory_info()
        free = min(free, max(limit - own.rss + own.shared, 0))
    # A limit on the process shows only when memory is asked for. Untouched pages cost nothing.
    while not _can_reserve(min(free, needed)):
        free = min(free, needed) * 3 // 4
    return free


def _can_reserve(size: int) -> bool:
    try:
        mmap.mmap(-1, max(size, 1)).close()
    except OSError:
        return False
    return True
