import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from simbec import datasets
from simbec.contrasts import (
    Cumulants,
    Custom,
    Edgeworth,
    EntropyLikelihood,
    GramCharlier,
    LogCosh,
    MarginalLikelihood,
    Negentropy,
)

DENSITIES = [stats.expon(), stats.logistic(), np.random.default_rng(0).gamma(2, size=500)]
CONTRASTS = [
    Negentropy(),
    LogCosh(),
    Edgeworth(),
    GramCharlier(),
    EntropyLikelihood(DENSITIES),
    MarginalLikelihood(DENSITIES),
    Custom(lambda y: np.exp(-((y - 0.5) ** 2))),
    *(Cumulants({order: 1}) for order in range(3, 8)),
    Cumulants({3: 0.5, 4: 2, 6: 0.1}, exponents={3: 2, 4: 1.5, 6: 1}),
]


@pytest.mark.parametrize("contrast", CONTRASTS, ids=lambda contrast: contrast.name)
@pytest.mark.parametrize("deviation", [0.7, 1.0, 1.4])
def test_gradient_matches_finite_differences(contrast, deviation, as_samples, generator):
    """At a variance other than 1, a lost power of the second moment shows."""
    z = datasets.mixture(["exponential", "bimodal", "lopsided", "laplace"], n_samples=4000).sources
    samples = as_samples(deviation * z)
    filters = np.linalg.qr((np.eye(3, 4) + 0.2 * generator.normal(size=(3, 4))).T).Q.T
    evaluation = contrast.evaluate(samples, filters)
    assert_allclose(evaluation.index, contrast.indices(samples, filters), rtol=1e-12)

    step = 2e-3
    for column, move in enumerate(step * np.eye(4)):
        rise = contrast.indices(samples, filters + move) - contrast.indices(samples, filters - move)
        error = evaluation.gradient[:, column] - rise / (2 * step)
        assert (abs(error) < 3e-3 * np.linalg.norm(evaluation.gradient, axis=1) + 1e-4).all()
