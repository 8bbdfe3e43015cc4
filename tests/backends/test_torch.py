import json
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import simbec
from simbec.backends import algebra, opening
from simbec.backends.torch import devices, kernels


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("numba_devices", [(), ("cpu",)])
def test_a_tensor_with_gradients_gives_a_plain_one(mixture, monkeypatch, dtype, numba_devices):
    monkeypatch.setattr(opening, "NUMBA_DEVICES", numba_devices)
    X = torch.tensor(mixture.data, dtype=dtype, requires_grad=True)
    with torch.autocast("cpu"):
        sources = simbec.extract(X, reference=torch.tensor(mixture.sources[:, 1])).sources
    assert (sources.dtype, sources.requires_grad) == (torch.float32, False)
    assert np.mean(sources.numpy()[:, 0] * mixture.sources[:, 1]) > 0.99


def test_large_algebra_on_the_device_gives_the_same_fit(mixture, monkeypatch):
    truth, calls = simbec.extract(mixture.data, 3, refine=False).sources, set()
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ())
    monkeypatch.setattr(algebra, "LARGE", 2)
    run = devices._run_on
    monkeypatch.setattr(devices, "_run_on", lambda *call: calls.add(call[1].__name__) or run(*call))
    assert_allclose(
        simbec.extract(mixture.data, 3, refine=False, device="cpu").sources, truth, atol=5e-3
    )
    assert calls >= {"eigh", "polar", "gram_schmidt"}
    assert algebra.accelerator.get() is None


def test_the_users_choice_of_precision_comes_back(mixture, monkeypatch):
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ())
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        simbec.extract(mixture.data, 1, device="cpu")
        assert torch.backends.cuda.matmul.allow_tf32
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


@pytest.mark.filterwarnings("ignore")
def test_each_kernel_is_one_graph_for_any_size():
    """A break in the graph, or a new one for each size, would undo the fusing on a GPU."""
    graphs, step = [], torch.tensor(0.1)

    def record(graph, inputs):
        graphs.append(graph)
        return graph

    arguments = {
        kernels.tanh: lambda outputs, knots: [step, False],
        kernels.polynomial: lambda outputs, knots: [torch.ones(4, outputs), True],
        kernels.table: lambda outputs, knots: [torch.ones(3, outputs, knots), step, False],
        kernels.powers: lambda outputs, knots: [4],
        kernels.histograms: lambda outputs, knots: [torch.zeros(64, outputs, knots).double(), step],
    }
    for kernel, make in arguments.items():
        compiled = torch.compile(kernel.__wrapped__, backend=record, dynamic=True, fullgraph=True)
        for rows, outputs, knots in (100, 5, 71), (300, 9, 91):
            compiled(torch.ones(rows, outputs), *make(outputs, knots))
    assert len(graphs) == len(arguments)


@pytest.mark.parametrize(
    ("device", "cause"), [("cuda:99", "is not there"), ("gpu", "such as"), ("mps", "not on 'mps'")]
)
@pytest.mark.parametrize("words", ["extract", "clean --remove 0", "apply model.npz", "assess"])
def test_a_missing_device_is_refused_before_any_file(command, tmp_path, words, device, cause):
    run = command(*words.split(), tmp_path / "data.npy", "--device", device, "-o", tmp_path / "out")
    assert (run.exit_code, cause in run.stderr) == (1, True)


@pytest.mark.parametrize(
    "words",
    ["apply model.npz", "assess --filters model.npz", "clean --model model.npz --reference 1"],
)
def test_a_saved_model_is_judged_on_the_device(mixture, command, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ())
    data = mixture.data + 9 * np.outer(mixture.sources[:, 0], np.eye(8)[0])
    np.save("data.npy", data)
    (result := simbec.extract(data)).save("model.npz")
    moved, move = [], devices.moved
    monkeypatch.setattr(devices, "moved", lambda *call: moved.append(len(call[0])) or move(*call))
    run = command(*words.split(), "data.npy", "--device", "cpu", "-o", "out", "--json")
    figures = [source["sinr_db"] for source in json.loads(run.stdout)["sources"]]
    assert len(data) in moved
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ("cpu",))
    assert_allclose(figures[1:], simbec.assess(data, result).sinr_db[1:], atol=0.1)
    assert_allclose(figures[1:], result.quality.sinr_db[1:], atol=1.5)


def test_missing_torch_gives_its_install_command(mixture, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match='pip install "torch"'):
        simbec.extract(mixture.data, device="cuda")
    assert simbec.extract(mixture.data, device="cpu").n_sources == 3
