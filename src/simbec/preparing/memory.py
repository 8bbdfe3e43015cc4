"""Refusing a job that cannot fit, before any work is spent on it."""

import mmap
from pathlib import Path

from simbec.backends.base import BYTES_PER_VALUE, Footprint

# Smaller jobs are not worth asking about.
SMALL_BYTES = 200_000_000
# Besides the whitened copy, there are a few numbers for each sample.
BYTES_PER_SAMPLE = 24
# How many float64 matrices are alive at once: N x N while whitening, and P x R while judging.
CHANNEL_MATRICES, FILTER_MATRICES = 8, 70
# Linux's control groups, version 2. It reads "max" if there is no limit.
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def needed_bytes(footprint: Footprint, n_channels: int, rank: int, n_outputs: int) -> int:
    """The peak, beyond the data. The whitened copy is gone by the time the sources are made."""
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


def _free_bytes(needed: int) -> int:
    if needed < SMALL_BYTES:
        return needed
    # It takes a while to load, and most jobs are small.
    import psutil

    free: int = psutil.virtual_memory().available
    if CONTAINER_LIMIT.is_file() and (limit := CONTAINER_LIMIT.read_text().strip()).isdecimal():
        # Pages of mapped files count against the limit too, but give way.
        own = psutil.Process().memory_info()
        free = min(free, max(int(limit) - own.rss + own.shared, 0))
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
