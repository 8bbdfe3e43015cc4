import os

import dask
import dask.array
import numpy as np
import pytest
import torch

from simbec.backends import Placement, algebra, opening
from simbec.backends.parts import cluster
from simbec.backends.parts import recording as streams
from simbec.backends.torch import devices, eager, samples

HAS_GPU = torch.cuda.is_available()
# Triton reads this as it loads. With no GPU, it then runs its programs on NumPy.
os.environ["TRITON_INTERPRET"] = str(int(not HAS_GPU))


KINDS = ["numpy", "streamed", "dask", "torch", "torch in blocks"]
GPU_KINDS = ["cuda", "cuda in blocks", "cuda without Triton"]


@pytest.fixture(params=KINDS + (GPU_KINDS if HAS_GPU else []))
def placed(request, monkeypatch):
    """Gives an array and a placement that lead to each back end in turn, in many ragged blocks.

    On a device, all but the smallest matrices stay there, as those of a wide recording do.
    """
    kind = request.param
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ())
    monkeypatch.setattr(devices, "BLOCK_VALUES", 16 * 1700)
    monkeypatch.setattr(eager, "RUN_ROWS", 500)
    monkeypatch.setattr(samples, "FREE_VALUES", 0)
    monkeypatch.setattr(algebra, "LARGE", 16)
    monkeypatch.setattr(streams, "BLOCKS_IN_BUDGET", 15)
    monkeypatch.setattr(cluster, "POOLED_AT_ONCE", 2)
    if "without Triton" in kind:
        monkeypatch.setattr(devices, "kernels_for", lambda device: eager)

    def place(array):
        device = "cuda" if "cuda" in kind else "cpu" if "torch" in kind else None
        if kind == "dask":
            return dask.array.from_array(array, (len(array) // 3 + 1, 2)), Placement()
        if device and "blocks" not in kind:
            return torch.from_numpy(np.array(array)).to(device), Placement()
        return array, Placement(device, None if kind == "numpy" else 4.0 * array.size)

    with dask.config.set(scheduler="synchronous"):
        yield place


@pytest.fixture
def device(monkeypatch):
    """A GPU if there is one, and otherwise the CPU, which is then treated as one."""
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ())
    return devices.checked_device("cuda" if HAS_GPU else "cpu")
