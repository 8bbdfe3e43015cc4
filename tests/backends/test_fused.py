"""Triton's kernels against PyTorch's own, which `test_samples` holds to float64."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from simbec.backends import Axis, Spectra, Table
from simbec.backends.torch import eager, formulas
from simbec.backends.torch.frames import TorchFrames

language = pytest.importorskip("triton.language")
fused = pytest.importorskip("simbec.backends.torch.fused")
AXIS = Axis(0.1, 61)


@pytest.fixture(params=[(1, 2, 1), (3, 70, 300), (70, 131, 270)], ids=str)
def case(request, generator, device, monkeypatch):
    """Samples, filters and their outputs, in shapes that leave each kind of tile ragged."""
    if device.type == "cpu":
        # The interpreter cannot multiply bfloat16.
        monkeypatch.setattr(fused.programs, "UNBOUNDED", language.float16)
    n_outputs, rank, n_samples = request.param
    z, filters = (
        torch.tensor(values, dtype=torch.float32, device=device)
        for values in (
            generator.laplace(size=(n_samples, rank)),
            generator.normal(0, rank**-0.5, (n_outputs, rank)),
        )
    )
    return z, filters, fused.product(z, filters, 100)


def assert_near(found, truth, share):
    assert_close(found, truth, rtol=0, atol=share * float(truth.abs().max()))


@pytest.mark.parametrize("scale", [1, 1e9])
def test_a_product_is_as_exact_as_float32_at_any_scale(case, scale):
    z, filters, y = case
    truth, out = (scale * z.double() @ filters.double().T).float(), torch.empty_like(y)
    assert_near(fused.product(scale * z, filters, 100 * scale), truth, 2e-6)
    fused.product(scale * z, filters, 100 * scale, out)
    assert_near(out, truth, 2e-6)


@pytest.mark.parametrize(("many", "share"), [(1, 3e-5), (10**9, 1e-6)])
def test_a_cross_product_takes_padded_and_plain_blocks(case, monkeypatch, many, share):
    monkeypatch.setattr(fused, "MANY_ROWS", many)
    z, _, y = case
    for left, right in (y, z), (y, y), (z, z):
        assert_near(fused.cross(left, right), left.double().T @ right.double(), share)
    assert not fused.cross(z[:0], z[:0]).any()


@pytest.mark.parametrize("kind", ["tanh", "polynomial", "table"])
def test_an_activation(case, kind):
    _, filters, y = case
    heights = np.sin(np.outer(np.linspace(1, 2, len(filters)), AXIS.knots))
    terms = y.new_tensor(np.column_stack(Table(AXIS, heights).terms))
    settings = {"tanh": [0.6], "polynomial": [terms[: len(filters)]], "table": [terms, AXIS]}[kind]
    out, sums, pairs = getattr(fused, kind)(y, *settings, True)
    truth = getattr(eager, kind)(y, *settings, True)
    for found, wanted in zip((out, sums, *pairs), (*truth[:2], *truth[2]), strict=True):
        assert_near(found, wanted, 1e-5)
    assert_close(getattr(fused, kind)(y, *settings, False)[:2], (out, sums), rtol=0, atol=0)


def test_powers(case):
    assert_close(fused.powers(case[2], 7), eager.powers(case[2], 7))


# The interpreter is NumPy, which warns of a NaN.
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_tally_holds_every_value_even_far_off_its_axis(case):
    y = case[2][:20]
    y[0, 0], y[-1, -1] = -1e6, torch.nan
    found, truth = y.new_zeros((2, 3, y.shape[1], AXIS.size), dtype=torch.int64)
    fused.tally(y, AXIS, found)
    eager.tally(y, AXIS, truth)
    assert_near(found / formulas.STEPS, truth / formulas.STEPS, 2e-5)
    assert (found.sum(dim=(0, 2)) / formulas.STEPS - len(y)).abs().max() < 1e-4


def test_the_passes_over_frames_run_on_them(generator, device, monkeypatch):
    if device.type == "cpu":
        monkeypatch.setattr(fused.programs, "UNBOUNDED", language.float16)
    z = torch.tensor(generator.laplace(size=(200, 5)), dtype=torch.float32, device=device)
    filters, starts = generator.normal(size=(3, 5)), np.arange(0, 160, 16)
    spectra = Spectra(generator.uniform(1, 9, (4, 3)), np.array([2.0, 9, 500]), 0.1)
    results = []
    for kernels in fused, eager:
        frames = TorchFrames(z, starts, 16)
        frames.kernels = kernels
        frames.remix(np.tri(5))
        results.append(
            [
                *frames.block_averages(filters, spectra, np.array([0, 1, 10])),
                *frames.loudness_moments(filters, spectra),
                frames.covariances(np.array([0, 1, 16]), np.array([0, 4, 5])),
            ]
        )
    for found, truth in zip(*results, strict=True):
        assert_near(torch.tensor(found), torch.tensor(truth), 1e-4)
