"""JADE (Cardoso and Souloumiac 1993): making all fourth-order cumulant matrices diagonal."""

import numpy as np

from simbec.backends import Samples, WhitenedSamples
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast, Evaluation
from simbec.solvers import lbfgs
from simbec.solvers.climbing import Solution, Stopping
from simbec.solvers.fixed_point import explore

EXPLORING_STEPS = 20


class DiagonalCumulants(Contrast):
    """The sum over k and l of C(y, y, z_k, z_l)^2.

    The sum of all squared cumulants does not change under rotation. So to raise this index over a
    full set of outputs is to lower the cross-cumulants, which is JADE's contrast.
    """

    def __init__(self, samples: WhitenedSamples) -> None:
        self.rank = samples.rank
        self.first, self.second = np.triu_indices(self.rank)
        self.norms = _norms(self.rank)
        self.cumulants = packed_cumulants(samples, np.eye(self.rank))

    def matrices(self, packed: Float64) -> Float64:
        full = np.empty((len(packed), self.rank, self.rank))
        full[:, self.first, self.second] = full[:, self.second, self.first] = packed / self.norms
        return full

    def start(self) -> Float64:
        """The eigenvectors of the cumulant matrix of the identity, which has each source as one."""
        trace = self.cumulants[self.first == self.second].sum(axis=0)
        return np.linalg.eigh(self.matrices(trace[None])[0]).eigenvectors.T

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        images = (filters[:, self.first] * filters[:, self.second] * self.norms) @ self.cumulants
        gradient = 4 * np.einsum("ijk,ik->ij", self.matrices(images @ self.cumulants), filters)
        return Evaluation((images**2).sum(axis=1), gradient, np.zeros(len(filters)), None)


def packed_cumulants(samples: WhitenedSamples, covariance: Float64) -> Float64:
    """C(z_i, z_j, z_k, z_l), with a row for each i <= j and a column for each k <= l.

    Entries are scaled so that sums of their squares equal those over the full tensor.
    """
    first, second = np.triu_indices(samples.rank)
    cumulants, pairs = samples.fourth_moments(), covariance[first, second]
    cumulants -= np.outer(pairs, pairs)
    cumulants -= covariance[first][:, first] * covariance[second][:, second]
    cumulants -= covariance[first][:, second] * covariance[second][:, first]
    norms = _norms(samples.rank)
    return norms * cumulants * norms[:, None]


def _norms(rank: int) -> Float64:
    return np.where(np.equal(*np.triu_indices(rank)), 1, np.sqrt(2))


def separate(samples: WhitenedSamples, stopping: Stopping) -> Solution:
    """All the sources. One pass gathers the cumulants, and the climb reads only those.

    It climbs by L-BFGS, which is much quicker than sweeps of Jacobi rotations on the same contrast.
    """
    contrast = DiagonalCumulants(samples)
    nothing = np.empty((0, samples.rank))
    filters = explore(samples, contrast, contrast.start(), nothing, EXPLORING_STEPS)
    return lbfgs.maximise(samples, contrast, filters, stopping)
