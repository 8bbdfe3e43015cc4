"""Each pass against the same sums in plain float64."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from simbec.backends import Averages, Axis, Polynomial, Table, Tanh, open_recording
from simbec.backends.cpu import threads

SHAPES = [(1, 2, 7), (3, 5, 1001), (17, 40, 3000), (33, 33, 2049), (1, 9, 6), (5, 70, 1027)]


@pytest.fixture(params=SHAPES, ids=str)
def case(request, generator, placed, monkeypatch):
    """Shapes that leave ragged blocks and stripes, with every pass shared between threads."""
    monkeypatch.setattr(threads, "SMALLEST_SHARE", 1000)
    n_outputs, rank, n_samples = request.param
    if n_outputs < rank / 8:
        # The loops for few filters must be tested on a machine whose BLAS has no need of them too.
        monkeypatch.setattr("simbec.backends.cpu.samples.has_quick_small_products", lambda: False)
    z = generator.laplace(size=(n_samples, rank))
    filters = np.linalg.qr(generator.normal(size=(rank, n_outputs))).Q.T
    with open_recording(*placed(z)) as recording:
        yield recording.whiten(np.zeros(rank), np.eye(rank), False), filters, z, z @ filters.T


def check_averages(averages, z, y, activation, slope, tolerance=2e-5):
    for found, truth in [
        (averages.correlation, activation.T @ z / len(z)),
        (averages.slope, slope.mean(axis=0)),
        (averages.paired_slope, slope.T @ y**2 / len(z)),
    ]:
        assert_allclose(found, truth, atol=tolerance * max(1, abs(truth).max()))


def splines(axis):
    edges = (np.arange(axis.size + 3) - axis.size // 2 - 1.5) * axis.spacing
    return BSpline(edges, np.eye(axis.size), 2)


def test_tanh(case):
    samples, filters, z, y = case
    averages = samples.averages(filters, Tanh(0.3), True)
    check_averages(averages, z, y, np.tanh(y) - 0.3 * y, np.cosh(y) ** -2 - 0.3)
    assert_allclose(averages.value, (np.log(np.cosh(y)) - 0.15 * y**2).mean(axis=0), atol=2e-6)


def test_polynomial(case, generator):
    samples, filters, z, y = case
    a, b, c, d = coefficients = generator.normal(size=(4, len(filters)))
    averages = samples.averages(filters, Polynomial(coefficients.T), True)
    check_averages(averages, z, y, a + b * y + c * y**2 + d * y**3, b + 2 * c * y + 3 * d * y**2)


def test_table(case, generator):
    samples, filters, z, y = case
    axis = Axis.covering(samples.reach, 0.1, 2)
    heights = np.sin(generator.uniform(1, 2, (len(filters), 1)) * axis.knots)
    first, second = (
        np.einsum("tik,ik->ti", splines(axis)(np.arcsinh(y), order), heights) for order in (1, 2)
    )
    activation = first / np.hypot(1, y)
    averages = samples.averages(filters, Table(axis, heights), True)
    values = np.einsum("tik,ik->i", splines(axis)(np.arcsinh(y)), heights) / len(y)
    assert_allclose(averages.value, values, atol=1e-6)
    check_averages(averages, z, y, activation, (second - activation * y) / (1 + y**2), 3e-4)


def test_blocks_are_consecutive_runs(case):
    samples, filters, z, y = case
    runs = np.split(np.arange(len(z)), np.arange(1, 5) * len(z) // 5)
    edges = np.arange(6) * len(z) // 5
    averages, linear = samples.block_averages(filters, Tanh(0), edges)
    regressions = samples.block_regressions(y[:, 0], edges)
    for block, rows in enumerate(runs):
        bent = np.tanh(y[rows])
        check_averages(
            Averages(*(part[block] for part in averages)), z[rows], y[rows], bent, 1 - bent**2
        )
        assert_allclose(linear[block], y[rows].T @ z[rows] / len(rows), atol=1e-5)
        assert_allclose(regressions[block], y[rows, 0] @ z[rows] / len(rows), atol=1e-5)


def test_histograms(case):
    samples, filters, _, y = case
    axis = Axis.covering(samples.reach, 0.1, 2)
    truth = splines(axis)(np.arcsinh(y)).mean(axis=0)
    assert_allclose(samples.histograms(filters, axis), truth, atol=2e-6)


def test_moments(case):
    samples, filters, _, y = case
    powers = y[..., None] ** np.arange(8)
    error = samples.moments(filters, 7) - powers.mean(axis=0)
    assert (abs(error) < 1e-5 * abs(powers).mean(axis=0)).all()


@pytest.mark.parametrize("cutoff", [0, 0.5])
def test_weighted_moments(case, cutoff):
    samples, filters, z, y = case

    def truth(weights):
        weights = np.where(abs(weights) > cutoff, weights, 0) / len(z)
        return weights @ z, z.T * weights @ z

    vector, matrix = truth(0.1 * (z**2).sum(axis=1) - 0.1 * y[:, 0] ** 2 - 2)
    found = samples.radial_moments(filters[:1], np.array([-2, 0.1]), cutoff)
    assert_allclose(found[0], vector, atol=1e-4)
    assert_allclose(found[1], matrix, atol=1e-4)
    assert_allclose(samples.directed_moments(filters[0], cutoff), truth(y[:, 0])[1], atol=1e-4)


def test_fourth_moments(case):
    samples, _, z, _ = case
    first, second = np.triu_indices(samples.rank)
    products = z[:, first] * z[:, second]
    assert_allclose(samples.fourth_moments(), products.T @ products / len(z), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("offset", [-0.4999, 0, 0.4999])
def test_a_histogram_holds_when_every_sample_is_at_one_place(as_samples, offset):
    samples = as_samples(np.full((10_000, 1), np.sinh(0.1 * (3 + offset))))
    axis = Axis.covering(samples.reach, 0.1, 2)
    assert_allclose(
        samples.histograms(np.eye(1), axis)[0], splines(axis)(0.1 * (3 + offset)), atol=2e-5
    )


def test_rows(case):
    samples, filters, z, y = case
    rows = np.arange(0, len(z) - 1, 3)
    assert_allclose(samples.peek(rows), z[rows], rtol=1e-6)
    assert_allclose(samples.peek(rows[::-1]), z[rows[::-1]], rtol=1e-6)
    assert_allclose(samples.outputs(filters), y, atol=1e-5)
    assert_allclose(samples.lagged_moments(rows[:1]), np.outer(z[0], z[1]), atol=1e-5)
    # Parts skip the few pairs that straddle two of them.
    lagged = z[rows].T @ z[rows + 1] / len(rows)
    assert_allclose(samples.lagged_moments(rows), lagged, atol=40 / len(rows))
    largest = np.argsort((z**2).sum(axis=1))[-2:]
    assert set(samples.farthest(1.5 * z.shape[1], 2)[0]) <= set(largest) or len(z) < 10
    assert largest[-1] in samples.farthest(1.5 * z.shape[1], 2)[0]
    assert_allclose(samples.take(rows).moments(filters, 1)[:, 1], y[rows].mean(axis=0), atol=1e-6)


def test_no_pass_depends_on_those_before_it(placed, as_samples, generator):
    """A stream answers from its last read where it can."""
    z = generator.laplace(size=(4000, 12))
    first, second = np.linalg.qr(generator.normal(size=(12, 4))).Q.T.reshape(2, 2, 12)
    axis, edges = Axis(0.1, 101), np.arange(33) * 125
    one, other = (Table(axis, np.sin(np.outer(rates, axis.knots))) for rates in ([1, 2], [2, 1]))
    questions = [
        lambda samples: samples.averages(first, one, True).paired_slope,
        lambda samples: samples.averages(second, one, False).correlation,
        lambda samples: samples.block_averages(first, one, edges)[0].correlation,
        lambda samples: samples.block_averages(first, other, edges)[0].correlation,
        lambda samples: samples.block_averages(first, one, edges[::2])[1],
        lambda samples: samples.histograms(first, axis),
        lambda samples: samples.moments(first, 2),
        lambda samples: samples.moments(first, 4),
        lambda samples: samples.moments(-first[::-1], 3),
    ]
    truths = [question(as_samples(z)) for question in questions]
    with open_recording(*placed(z)) as recording:
        samples = recording.whiten(np.zeros(12), np.eye(12), False)
        for before, number in itertools.product((0, 1, 5), range(len(questions))):
            questions[before](samples)
            assert_allclose(questions[number](samples), truths[number], atol=2e-5)
