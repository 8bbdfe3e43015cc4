"""Refusing a job that cannot fit, before any work is spent on it."""

import mmap

import numpy as np

# Smaller jobs are not worth asking about.
SMALL_BYTES = 200_000_000
# The float32 whitened copy, with its subsamples and a few numbers for each sample.
BYTES_PER_VALUE, BYTES_PER_SAMPLE = 5.4, 24
# How many float64 matrices are alive at once: N x N while whitening, and P x R while judging.
CHANNEL_MATRICES, FILTER_MATRICES = 8, 70


def needed_bytes(n_samples: int, n_channels: int, rank: int, n_outputs: int) -> int:
    """The peak, beyond the data. The whitened copy is gone by the time the sources are made."""
    fit = n_samples * (BYTES_PER_VALUE * rank + BYTES_PER_SAMPLE)
    fit += 8 * FILTER_MATRICES * n_outputs * rank
    return int(max(fit, 8 * n_samples * n_outputs) + 8 * CHANNEL_MATRICES * n_channels**2)


def check_memory(n_samples: int, n_channels: int, rank: int, n_outputs: int) -> None:
    n_outputs = min(n_outputs, rank)
    needed = needed_bytes(n_samples, n_channels, rank, n_outputs)
    if needed < SMALL_BYTES:
        return
    # It takes a while to load, and most jobs are small.
    import psutil

    free = psutil.virtual_memory().available
    # A limit on the process shows only when memory is asked for. Untouched pages cost nothing.
    while not _can_reserve(min(free, needed)):
        free = min(free, needed) * 3 // 4
    if needed <= free:
        return
    remedy = "Use fewer channels or sources, or a lower rank."
    for stride in 2 ** np.arange(1, max(1, int(np.log2(n_samples / rank / 10)))):
        if needed_bytes(n_samples // int(stride), n_channels, rank, n_outputs) < free:
            remedy = f"Fit on X[::{stride}], and transform the rest in parts."
            break
    raise MemoryError(
        f"This job needs about {needed / 1e9:.1f} GB beyond X, and {free / 1e9:.1f} GB is free."
        f" {remedy}"
    )


def _can_reserve(size: int) -> bool:
    try:
        mmap.mmap(-1, max(size, 1)).close()
    except OSError:
        return False
    return True
