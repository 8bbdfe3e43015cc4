import dask
import dask.array
import numpy as np
import pytest
import torch

from simbec.backends import Placement, opening
from simbec.backends.parts import cluster
from simbec.backends.parts import recording as streams
from simbec.backends.torch import samples

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


@pytest.fixture(
    params=[
        "numpy",
        "streamed",
        "dask",
        "torch",
        "torch in blocks",
        pytest.param("cuda", marks=needs_gpu),
        pytest.param("cuda in blocks", marks=needs_gpu),
    ]
)
def placed(request, monkeypatch):
    """Gives an array and a placement that lead to each back end in turn, in many ragged blocks."""
    kind = request.param
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ())
    monkeypatch.setattr(samples, "BLOCK_ROWS", 1700)
    monkeypatch.setattr(streams, "BLOCKS_IN_BUDGET", 15)
    monkeypatch.setattr(cluster, "POOLED_AT_ONCE", 2)

    def place(array):
        device = "cuda" if "cuda" in kind else "cpu" if "torch" in kind else None
        if kind == "dask":
            return dask.array.from_array(array, (len(array) // 3 + 1, 2)), Placement()
        if kind in ("torch", "cuda"):
            return torch.from_numpy(np.array(array)).to(device), Placement()
        return array, Placement(device, None if kind == "numpy" else 4.0 * array.size)

    with dask.config.set(scheduler="synchronous"):
        yield place
