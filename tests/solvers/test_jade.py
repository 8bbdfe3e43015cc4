import itertools

import numpy as np
import pytest

import simbec
from simbec.metrics import match

FAMILIES = ["laplace", "uniform", "sine", "exponential", "binary"]


def jacobi_jade(z):
    """The usual algorithm: plane rotations, each the best for all the cumulant matrices."""
    eye = np.eye(z.shape[1])
    matrices = np.einsum("ti,tj,tk,tl->ijkl", z, z, z, z, optimize=True) / len(z)
    matrices -= sum(np.einsum(f"{pairs}->ijkl", eye, eye) for pairs in ("ij,kl", "ik,jl", "il,jk"))
    for _, (p, q) in itertools.product(range(30), itertools.combinations(range(len(eye)), 2)):
        gap, cross = matrices[p, p] - matrices[q, q], 2 * matrices[p, q]
        angle = np.arctan2(2 * (gap * cross).sum(), (gap**2 - cross**2).sum()) / 4
        turn = eye.copy()
        turn[np.ix_([p, q], [p, q])] = (
            [np.cos(angle), np.sin(angle)],
            [-np.sin(angle), np.cos(angle)],
        )
        matrices, z = np.einsum("ai,bj,ijkl->abkl", turn, turn, matrices), z @ turn.T
    return z


@pytest.mark.parametrize("seed", range(3))
def test_it_ends_where_jacobi_rotations_do(seed, whitened):
    data = simbec.datasets.mixture(FAMILIES, n_samples=600, random_state=seed).data
    result = simbec.extract(data, "all", solver="jade", refine=False)
    assert result.converged
    assert match(jacobi_jade(whitened(data)), result.sources).correlation.min() > 1 - 1e-6


def test_equal_sources_are_separated():
    planted = simbec.datasets.mixture(["uniform"] * 16, n_samples=10_000)
    result = simbec.extract(planted.data, "all", solver="jade")
    assert match(planted.sources, result.sources).correlation.min() > 0.99


def test_the_contrast_picks_among_its_sources():
    planted = simbec.datasets.mixture(FAMILIES)
    result = simbec.extract(planted.data, 1, solver="jade", contrast="skewness")
    assert match(planted.sources, result.sources).true == [3]


def test_what_it_cannot_do_is_refused(generator):
    data = generator.normal(size=(200, 65))
    with pytest.raises(ValueError, match="at most 64 dimensions, and X has 65"):
        simbec.extract(data, "all", solver="jade")
    with pytest.raises(ValueError, match="takes no init"):
        simbec.extract(data, "all", solver="jade", init="random")
