import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.backends.cuda import matmul

import simbec
from simbec.backends import open_recording, opening
from simbec.backends.base import BYTES_PER_VALUE
from simbec.backends.torch import devices, eager, transfers
from simbec.basics.arrays import to_numpy

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("on_host", [False, True])
def test_a_tensor_with_gradients_gives_a_plain_one(mixture, device, monkeypatch, dtype, on_host):
    monkeypatch.setattr(opening, "NUMBA_DEVICES", ("cpu",) * on_host)
    X = torch.tensor(mixture.data, dtype=dtype, requires_grad=True).to("cpu" if on_host else device)
    with torch.autocast(X.device.type):
        sources = simbec.extract(X, reference=torch.tensor(mixture.sources[:, 1])).sources
    assert (sources.dtype, sources.requires_grad) == (torch.float32, False)
    assert np.mean(to_numpy(sources)[:, 0] * mixture.sources[:, 1]) > 0.99


class Stranded(torch.Tensor):
    """NumPy cannot read it, just as it cannot read a tensor on a GPU."""

    def __array__(self, *arguments, **settings):
        raise TypeError("This tensor stays on its device.")


@pytest.fixture
def stranded(device):
    return lambda values: torch.tensor(np.array(values), device=device).as_subclass(Stranded)


def test_any_array_parameter_may_be_a_tensor(mixture, stranded, tmp_path):
    X, S, truth = stranded(mixture.data), stranded(mixture.sources), simbec.extract(mixture.data)
    settings = {
        "mask": np.arange(5000) > 99,
        "breaks": [2000],
        "weights": [2, 1],
        "init": truth.filters[1:],
        "exclude": truth.filters[:1],
    }
    found = simbec.extract(X, **{name: stranded(value) for name, value in settings.items()})
    assert_allclose(found.filters, simbec.extract(mixture.data, **settings).filters, atol=5e-3)
    density = simbec.contrasts.EntropyLikelihood([S[:, 1]])
    for result in simbec.extract(X, reference=[S[:, 1]]), simbec.extract(X, contrast=density):
        assert simbec.metrics.match(S[:, 1], result.sources[:, 0]).correlation > 0.99
    for which in stranded([0, 2]), [stranded(0), stranded(2)]:
        assert_allclose(to_numpy(truth.remove(X, which)), truth.remove(mixture.data, [0, 2]))
    truth.report(tmp_path / "page.html", X, remove=stranded(0), positions=X[:8, :2])
    assert "Removed source 0" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (simbec.metrics.interference_ratio, "sources data"),
        (simbec.metrics.amari_index, "filters patterns"),
        (simbec.measures.entropy, "signal"),
        (simbec.measures.mutual_information, "sources"),
        (simbec.stability.factors, "sources"),
        (simbec.stability.adaptive_step, "signal"),
        (lambda X, filters: simbec.assess(X, filters).sinr_db.clip(max=40), "data filters"),
        (lambda X: simbec.choose_sensors(X, simbec.extract(X), 0, count=4).channels, "data"),
        (lambda X: simbec.PursuitDensity(X, simbec.extract(X)).log_density(X).mean(), "data"),
        (lambda X: simbec.SIMBEC(2).partial_fit(X).components_, "data"),
    ],
)
def test_the_tools_take_tensors(mixture, stranded, function, inputs):
    known = {"filters": np.linalg.pinv(mixture.patterns), "signal": mixture.sources[:, 1]}
    arrays = [(mixture._asdict() | known)[name] for name in inputs.split()]
    assert_allclose(function(*map(stranded, arrays)), function(*arrays), rtol=0.01, atol=1e-3)


def test_the_estimator_works_on_the_tensors_device(mixture, stranded):
    X, model, truth = stranded(mixture.data + 5), simbec.SIMBEC(3), simbec.SIMBEC(3)
    sources, expected = model.fit_transform(X), truth.fit_transform(mixture.data + 5)
    for found, wanted in [
        (sources, expected),
        (model.transform(X), expected),
        (model.inverse_transform(sources), truth.inverse_transform(expected)),
    ]:
        assert found.device == X.device
        assert_allclose(to_numpy(found), wanted, atol=0.01)
    with pytest.raises(ValueError, match="X has 7 features"):
        model.transform(X[:, :7])


def test_a_tensor_beyond_max_memory_is_searched_on_its_device(mixture, stranded, monkeypatch):
    monkeypatch.setattr(opening, "_on_cpu", None)
    result = simbec.extract(stranded(mixture.data), max_memory=1e5)
    assert simbec.metrics.match(mixture.sources, result.sources).correlation.min() > 0.999


def test_rows_can_be_left_out_twice(device):
    with open_recording(torch.arange(10.0, device=device)[:, None]) as recording:
        left = recording.without(np.array([0, 4])).without(np.array([1, 7]))
        assert left.peek(np.arange(left.n_samples))[:, 0].tolist() == [1, 3, 5, 6, 7, 8]


@pytest.mark.parametrize("pinned_from", [1, 10**9])
@pytest.mark.parametrize(
    "view",
    [
        np.asfortranarray,
        lambda array: array[::-1, ::2],
        lambda array: array.astype(">f4"),
        lambda array: array.astype(np.uint16),
        lambda array: array.astype(np.uint32) * 70_000,
        lambda array: array > 30_000,
        lambda array: np.broadcast_to(array[0], array.shape),
        lambda array: np.rec.fromarrays([array, array > 0]).f0,
    ],
)
def test_any_array_goes_to_the_device_and_back(device, generator, monkeypatch, view, pinned_from):
    monkeypatch.setattr(transfers, "SMALLEST_PINNED_BYTES", pinned_from)
    monkeypatch.setattr(transfers, "PIECE_BYTES", 500)
    array = view(generator.uniform(0, 60_000, (301, 7)))
    assert_array_equal(transfers.to_host(transfers.moved(array, device)), array)


@pytest.mark.parametrize("kernels", ["best", "eager"])
def test_concurrent_fits_repeat_exactly_and_ignore_tf32(device, monkeypatch, request, kernels):
    """The flag belongs to the process, so a fit must neither obey it nor change it."""
    if kernels == "eager":
        monkeypatch.setattr(devices, "kernels_for", lambda device: eager)
    planted = simbec.datasets.mixture(["binary", "laplace", "uniform"], 32, 30_000)
    X = torch.tensor(planted.data, dtype=torch.float32, device=device)
    plain, flags = simbec.extract(X, 3), []
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    request.addfinalizer(lambda: setattr(matmul, "fp32_precision", before))

    def fit(_):
        return simbec.extract(X, 3, progress=lambda _: flags.append(matmul.fp32_precision))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, range(2))
    assert set(flags) == {"tf32"} == {matmul.fp32_precision}
    assert torch.equal(first.sources, second.sources)
    assert (first.sources - plain.sources).std(dim=0).max() < 1e-4


def test_the_users_choice_of_precision_comes_back(mixture, device):
    """PyTorch has this older flag too, and refuses some mixes of the two."""
    matmul.allow_tf32 = True
    try:
        simbec.extract(mixture.data, 1, device=device)
        assert matmul.allow_tf32
    finally:
        matmul.allow_tf32 = False


@pytest.mark.parametrize(("dtype", "bytes_each"), [("f4", 4 + 5.4), ("i2", 2 + 8), ("u2", 4 + 8)])
def test_room_is_left_for_the_data_and_the_outputs(device, monkeypatch, dtype, bytes_each):
    monkeypatch.setattr(devices, "_free_bytes", lambda device: 1e12)
    values = devices.room_for(np.empty((10, 1000), dtype), device) / BYTES_PER_VALUE
    assert 0.79e12 < values * bytes_each <= 0.8e12


@needs_gpu
@pytest.mark.parametrize("kernels", ["best", "eager"])
@pytest.mark.parametrize("n_samples", [700_000, 4_000_000], ids=["just whole", "in blocks"])
def test_a_small_card_does_not_run_out(device, monkeypatch, generator, kernels, n_samples):
    if kernels == "eager":
        monkeypatch.setattr(devices, "kernels_for", lambda device: eager)
    X = np.int16(500 * generator.laplace(size=(n_samples, 32)))
    torch.cuda.empty_cache()
    total, small = devices._total_bytes(device), 3.2e8 + torch.cuda.memory_reserved(device)
    monkeypatch.setattr(devices, "WORKING_SHARE", devices.WORKING_SHARE * small / total)
    torch.cuda.set_per_process_memory_fraction(small / total, device)
    try:
        assert (BYTES_PER_VALUE * X.size < devices.room_for(X, device)) == (n_samples < 10**6)
        sources = simbec.extract(X, "all", device=device).sources
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, device)
    assert simbec.metrics.match(X[:20_000], sources[:20_000]).correlation.min() > 0.999


@needs_gpu
def test_a_fit_goes_on_where_triton_has_no_c_compiler(tmp_path):
    pytest.importorskip("triton")
    code = """import simbec
X = simbec.datasets.mixture(["spikes", "sine"], 8).data
print(*simbec.extract(X, device="cuda").quality.verdict)"""
    broken = os.environ | {"CC": str(tmp_path / "cc"), "TRITON_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", code], env=broken, capture_output=True, text=True)
    assert (run.stdout, "slower kernels" in run.stderr) == ("good good\n", True)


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
def test_a_saved_model_is_judged_there(mixture, command, device, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    data = mixture.data + 9 * np.outer(mixture.sources[:, 0], np.eye(8)[0])
    np.save("data.npy", data)
    (result := simbec.extract(data)).save("model.npz")
    moved, move = [], transfers.moved
    monkeypatch.setattr(transfers, "moved", lambda *call: moved.append(len(call[0])) or move(*call))
    run = command(*words.split(), "data.npy", "--device", device, "-o", "out", "--json")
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
