"""The transform and its passes, against the MDCT's definition and SciPy's multivariate t."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import simbec
from simbec.backends import CELL, Spectra, open_recording
from simbec.backends.cpu import frames as cpu_frames
from simbec.backends.cpu import threads
from simbec.basics.arrays import to_numpy

LENGTH, RANK, OUTPUTS = 32, 5, 3
STARTS = np.r_[0:600:LENGTH, 777:1400:LENGTH]


def mdct(z):
    n, k = np.arange(2 * LENGTH) + 0.5, np.arange(LENGTH)[:, None] + 0.5
    basis = np.sin(np.pi * n / (2 * LENGTH)) * np.cos(np.pi / LENGTH * (n + LENGTH / 2) * k)
    return np.sqrt(2 / LENGTH) * basis @ z[np.add.outer(STARTS, np.arange(2 * LENGTH))]


@pytest.fixture
def case(generator, placed, monkeypatch):
    monkeypatch.setattr(threads, "SMALLEST_SHARE", 1000)
    monkeypatch.setattr(cpu_frames, "CACHED_VALUES", 700)
    z = signal.lfilter([1], [1, -0.5], generator.laplace(size=(1500, RANK)), axis=0)
    filters = generator.normal(size=(OUTPUTS, RANK)) / 2
    variances = generator.uniform(0.5, 3, (LENGTH // CELL, OUTPUTS))
    with open_recording(*placed(z)) as recording:
        frames = recording.whiten(np.zeros(RANK), np.eye(RANK), False).frames(STARTS, LENGTH)
        yield frames, mdct(z), filters, Spectra(variances, np.array([2.0, 9, 500]), 0.0)


def log_densities(y, spectra):
    """Frames x outputs, for one coefficient, without the constant."""
    shapes = spectra.variances.repeat(CELL, axis=0).T
    laws = [
        stats.multivariate_t(None, np.diag(v), df)
        for v, df in zip(shapes, spectra.freedom, strict=True)
    ]
    logs = [law.logpdf(y[..., i]) - law.logpdf(np.zeros(LENGTH)) for i, law in enumerate(laws)]
    return np.transpose(logs) / LENGTH


def test_band_covariances(case):
    frames, z, *_ = case
    found = frames.covariances(np.array([0, 1, 10, LENGTH]), np.array([0, 3, 4, 20]))
    bands = [band.reshape(-1, RANK) for band in np.split(z[[0, 3, 4, 20]], [1, 10], axis=1)]
    assert_allclose(found, [band.T @ band / len(band) for band in bands], atol=1e-4)


def test_the_likelihood_and_its_derivatives(case, generator):
    frames, z, filters, spectra = case
    averages = frames.averages(filters, spectra)

    def value(step):
        return log_densities(z @ (filters + step).T, spectra).mean(axis=0)

    assert_allclose(averages.log_density, value(0), rtol=1e-5)
    step = 1e-5 * generator.normal(size=filters.shape)
    assert_allclose(-np.vecdot(averages.correlation, step), (value(step) - value(-step)) / 2, 1e-3)
    # The curvature is that for independent outputs, which these are only roughly.
    other = np.roll(filters, 1, axis=0)
    other -= np.vecdot(other, filters)[:, None] / np.vecdot(filters, filters)[:, None] * filters
    both = Spectra(np.tile(spectra.variances, 2), np.tile(spectra.freedom, 2), 0.0)
    pairs = frames.averages(np.vstack([filters, other]), both).paired_slope.diagonal(OUTPUTS)
    assert_allclose(pairs, (2 * value(0) - value(other / 100) - value(-other / 100)) * 1e4, 0.2)


def test_blocks_add_up_and_an_empty_one_is_zero(case):
    frames, z, filters, spectra = case
    edges = np.array([0, 5, 5, 6, len(STARTS)])
    blocks, whole = (
        frames.block_averages(filters, spectra, edges),
        frames.averages(filters, spectra),
    )
    for each, mean in zip(blocks[:-1], whole[:-1], strict=True):
        assert not each[1].any()
        assert_allclose(np.tensordot(np.diff(edges) / edges[-1], each, 1), mean, atol=1e-4)
    assert_allclose(blocks.covariance[2], filters @ z[5].T @ z[5] / LENGTH, atol=1e-4)


def test_a_step_of_the_variances_raises_the_likelihood(case):
    frames, z, filters, spectra = case
    fitted = spectra._replace(variances=frames.loudness_moments(filters, spectra).variances)
    before, after = (
        log_densities(z @ filters.T, each).mean(axis=0) - np.log(each.variances).mean(axis=0) / 2
        for each in (spectra, fitted)
    )
    assert (after > before + 0.05).all()


@pytest.mark.parametrize(
    "settings", [{}, {"n_sources": 1}, {"band": (0.15, 0.25), "rate": 1}], ids=str
)
def test_every_back_end_separates_by_spectrum(placed, settings, generator, true_db):
    sources = generator.normal(size=(30_000, 4))
    sources[:, 0] = generator.laplace(size=30_000)
    for column, poles in (1, [1, -0.9]), (2, [1, -0.6, 0.9]):
        sources[:, column] = signal.lfilter([1], poles, sources[:, column])
    X, (device, max_memory, _) = placed(sources @ generator.normal(size=(4, 4)))
    result = simbec.extract(X, device=device, max_memory=max_memory, **settings)
    wanted = sources[:, [2] if "band" in settings else range(settings.get("n_sources", 3))]
    assert result.n_sources == wanted.shape[1]
    truth = true_db(wanted, to_numpy(result.sources))
    assert truth.min() > 25
    assert (result.quality.interval_db[:, 0] < truth + 3).all()
