import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from simbec import measures

TURN = np.array([[1, 1], [1, -1]]) / 2**0.5
UNIFORM_NEGENTROPY = 0.5 * np.log(2 * np.pi * np.e / 12)
# Two uniform sources, turned by 45 degrees, each have a triangular density.
TURNED_DEPENDENCE = 1 - np.log(2)


@pytest.fixture
def uniform(generator):
    return generator.uniform(-(3**0.5), 3**0.5, (20_000, 4))


def test_per_output_measures_match_closed_forms(generator):
    distributions = [stats.norm(5, 3), stats.laplace(), stats.uniform(), stats.expon()]
    y = np.transpose([each.rvs(50_000, random_state=generator) for each in distributions])
    entropies = np.array([each.entropy() for each in distributions])
    gaussian = np.array([stats.norm(scale=each.std()).entropy() for each in distributions])
    assert_allclose(measures.entropy(y), entropies, atol=0.012)
    assert measures.negentropy_sum(y) == pytest.approx((gaussian - entropies).sum(), abs=0.015)
    assert_allclose(measures.kurtosis(y), stats.kurtosis(y), atol=1e-5)


def test_sums_over_outputs(uniform):
    excess = stats.uniform(-(3**0.5), 12**0.5).expect(lambda y: np.log(np.cosh(y))) - 0.374567
    assert measures.absolute_kurtosis_sum(uniform) == pytest.approx(4 * 1.2, rel=0.01)
    assert measures.squared_kurtosis_sum(uniform) == pytest.approx(4 * 1.2**2, rel=0.02)
    assert measures.fastica_contrast(uniform) == pytest.approx(4 * excess**2, rel=0.03)


def test_tied_values_give_finite_figures(uniform):
    binary = np.sign(uniform[:, :2])
    assert np.isfinite(measures.entropy(binary)).all()
    assert measures.mutual_information(binary[:, [0, 0]]) == pytest.approx(np.log(2), abs=0.04)


def test_jade_contrast_against_the_full_tensor(uniform, generator):
    y = stats.zscore(uniform[:2000] ** 3 @ generator.normal(size=(4, 4)))
    c = np.corrcoef(y.T)
    tensor = np.einsum("ti,tj,tk,tl->ijkl", y, y, y, y) / len(y)
    tensor -= sum(np.einsum(f"{pairs}->ijkl", c, c) for pairs in ("ij,kl", "ik,jl", "il,jk"))
    assert measures.jade_contrast(y) == pytest.approx(
        -(tensor**2 * (1 - np.eye(4))).sum(), rel=1e-4
    )


@pytest.mark.parametrize("correlation", [0, 0.8, 0.9999])
def test_mutual_information_of_gaussians(correlation, generator):
    y = generator.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 10_000)
    truth = -0.5 * np.log(1 - correlation**2)
    assert measures.mutual_information(y) == pytest.approx(truth, abs=0.03, rel=0.05)


def test_infomax_is_the_entropy_of_the_squashed_outputs(uniform):
    y = uniform[:, :2]
    truth = 2 * (np.log(12**0.5) + stats.logistic.logpdf(y).mean())
    assert measures.infomax(y) == pytest.approx(truth, abs=0.02)
    assert measures.infomax(y, stats.uniform(-2, 4)) == pytest.approx(np.log(12 / 16), abs=0.02)
    assert measures.infomax(y @ TURN, "own") == pytest.approx(-TURNED_DEPENDENCE, abs=0.03)


def test_three_joint_criteria_cannot_tell_an_extraction_from_a_mixture(uniform):
    extracted = uniform[:, :2]
    turned = extracted @ TURN
    grouped = np.c_[uniform[:, :2].sum(axis=1), uniform[:, 2:].sum(axis=1)]
    for measure, mixed, best in [
        (measures.mutual_information, grouped, 0),
        (lambda y: measures.infomax(y, "own"), grouped, 0),
        (measures.joint_negentropy, turned, 2 * UNIFORM_NEGENTROPY),
    ]:
        assert [measure(extracted), measure(mixed)] == pytest.approx([best, best], abs=0.03)
    # The likelihood and the marginal negentropy can.
    for mixed in turned, grouped:
        for measure in (
            measures.negentropy_sum,
            lambda y: measures.joint_likelihood(y, [stats.uniform()] * 2),
        ):
            assert measure(extracted) > measure(mixed) + 0.2


def test_joint_negentropy_ignores_any_invertible_mixing(uniform):
    mixed = uniform[:, :2] @ [[1, 1], [1, 1.01]]
    assert measures.joint_negentropy(mixed) == pytest.approx(2 * UNIFORM_NEGENTROPY, abs=0.03)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (np.eye(30)[:2], "constant"),
        (np.arange(200.0).reshape(2, 100), "more samples than outputs"),
        (np.random.default_rng(0).random((100, 11)), "at most 10"),
        (np.full((30, 2), np.nan), "NaN"),
    ],
)
def test_bad_outputs_are_named(outputs, cause):
    with pytest.raises(ValueError, match=cause):
        measures.mutual_information(outputs)
