"""The seam for a model of a source: what it is that makes an output a source.

The search, the refinement and the quality figures know a model only through these two classes. A
model gives the search its starts, the refinement its score, and the count its null test.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simbec.backends import MOST_BLOCKS, Sized, WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.contrasts import Contrast
from simbec.models.tuning import (
    FEWEST_BLOCKS,
    SAMPLES_PER_OUTPUT,
    SHORTEST_BLOCK,
    SIGNIFICANCE_LEVEL,
)
from simbec.preparing.subsamples import Ladder

Start = tuple[Contrast, Float64]
"""Orthonormal filters, after the contrast that suits their first climb."""


class BlockScores(NamedTuple):
    """Averages with a first axis for the block. Below, a_i = y_i - psi_i, with psi_i the score."""

    gradient: Float64
    """E[a_i z]."""
    covariance: Float64
    """E[y_i z]."""
    variance: Float64
    information: Float64
    """E[psi_i'], which is the Fisher information."""
    paired_information: Float64
    """E[psi_i' y_j^2]."""
    log_density: Float64


class Score(Contrast):
    """Each output's fitted log likelihood, as a contrast. Its activation is minus the score psi."""

    @abstractmethod
    def by_block(self, samples: WhitenedSamples, filters: Float64) -> BlockScores:
        """The one pass behind every quality figure.

        Blocks that are long against the recording's memory are nearly independent, so their scatter
        gives sampling errors that hold for autocorrelated and non-stationary data too.
        """

    @abstractmethod
    def p_values(self, samples: WhitenedSamples, blocks: BlockScores) -> Float64:
        """The null test: the chance that a search in noise finds an output as good as each."""

    @abstractmethod
    def look_like_noise(self, samples: WhitenedSamples) -> Array:
        """Whether each output is so near the null that it has no maximum to climb to."""

    @abstractmethod
    def kurtoses(self) -> Float64:
        """E[y^4], which says how few samples hold an output's power."""

    @abstractmethod
    def rank_covariances(self) -> tuple[Float64, Float64]:
        """E[g y] and E[g psi], where g = Phi^-1(F(y)) is the output's normal score."""


@dataclasses.dataclass(frozen=True)
class SourceModel(ABC):
    contrast: Contrast
    """What ranks the sources."""

    @abstractmethod
    def starts(self, ladder: Ladder, known: Float64, count: int, thorough: bool) -> Iterator[Start]:
        """Sets of `count` starts outside the known sources. A first round is not `thorough`."""

    @abstractmethod
    def has_thorough_starts(self, samples: Sized) -> bool:
        """Whether a thorough round can see sources of a kind that the first cannot."""

    @abstractmethod
    def full_start(self, ladder: Ladder, known: Float64, level: int) -> Start:
        """A start for all the sources outside the known ones, read from this level."""

    @abstractmethod
    def second_full_start(self, ladder: Ladder, level: int, filters: Float64) -> Start | None:
        """Another, if the first has led to these filters at this level and left sources mixed."""

    @abstractmethod
    def for_all_sources(self) -> "SourceModel":
        """The model to climb by if every source is wanted, and will then be refined."""

    @abstractmethod
    def score(self, samples: WhitenedSamples, filters: Float64) -> Score:
        """Fit the model to these outputs."""

    @abstractmethod
    def evidence(self, samples: WhitenedSamples, filters: Float64) -> Float64:
        """Each output's gain in likelihood, over the least that a search in noise would gain."""

    def could_be_significant(self, samples: WhitenedSamples, filters: Float64) -> Array:
        """A quick null test that passes too many."""
        return self.evidence(samples, filters) > 1

    def are_significant(self, samples: WhitenedSamples, filters: Float64) -> Array:
        """The null test, for outputs that have not been refined."""
        if not len(filters):
            return np.empty(0, bool)
        score = self.score(samples, filters)
        return score.p_values(samples, score.by_block(samples, filters)) < SIGNIFICANCE_LEVEL


def block_count(samples: Sized, n_outputs: int) -> int:
    length = max(SHORTEST_BLOCK, SAMPLES_PER_OUTPUT * n_outputs)
    return min(max(FEWEST_BLOCKS, samples.n_samples // length), MOST_BLOCKS, samples.n_samples)


def as_equal_blocks(averages: Float64, edges: Array) -> Float64:
    """Weigh each block's departure by its length, so that plain means and variances are right."""
    weights = np.diff(edges) * (len(averages) / edges[-1])
    mean = np.tensordot(weights, averages, 1) / len(averages)
    return mean + ((averages - mean).T * weights).T
