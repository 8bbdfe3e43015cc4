"""The seam for a model of a source: what it is that makes an output a source.

The search, the refinement and the quality figures know a model only through these two classes. A
model gives the search its starts, the refinement its score, and the count its null test.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from simbec.backends import MOST_BLOCKS, Samples, Sized, WhitenedSamples
from simbec.basics.arrays import Array, Float32, Float64
from simbec.basics.segments import NO_BREAKS, block_edges
from simbec.contrasts import Contrast
from simbec.models.tuning import (
    FEWEST_BLOCKS,
    SAMPLES_PER_OUTPUT,
    SHORTEST_BLOCK,
    SIGNIFICANCE_LEVEL,
)
from simbec.preparing.subsamples import Ladder
from simbec.solvers.oblique import Oblique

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
    independent_information: Float64
    """What that would be if the outputs rose and fell independently."""
    log_density: Float64
    responses: Callable[[], tuple[Float64, Float64]]
    """Gives E[y_i y_j] and E[psi_i y_j], for each unit of two sources' rank correlation."""


class PValues(NamedTuple):
    """The chance that a search in Gaussian noise with one spectrum finds as good an output."""

    overall: Float64
    shape: Float64
    """If only the shape of the output's density counts."""


class ScorePairs(NamedTuple):
    """The correlations between the outputs' activations, each made uncorrelated with its output.

    They are zero for independent sources, however poor the filters. Gaussian noise with a
    covariance S between the outputs makes them `gains * S`, by Stein's lemma.
    """

    correlations: Float64
    chance: Float64
    """Their sampling variances."""
    gains: Float64


class Steadiness(NamedTuple):
    """What a model sees of steady noise in its outputs. Shares are of an output's power."""

    blur: Float64
    """The share that the widest Gaussian in the output's density has."""
    spectral: Float64
    """The largest share that the recording's mean spectrum can have in the output's, or 1."""
    is_discrete: Array
    """Whether the output has a few levels, each of them finer than its density's knots."""
    pairs: tuple[ScorePairs, ...]
    """One for each kind of score. It may leave out the last outputs."""


class Widened(NamedTuple):
    model: "SourceModel"
    """What to refine and judge by."""
    filters: Float64
    """Where to start: a row for each filter that was given, and then any that join them."""


class Score(Contrast):
    """Each output's fitted log likelihood, as a contrast. Its activation is minus the score psi."""

    has_frames = False
    misfit = 0.0
    """A gain in likelihood that the model's own errors outweigh, however many the samples."""

    def objective(self, samples: Samples) -> Oblique:
        return Oblique(samples, self)

    @abstractmethod
    def by_block(self, samples: WhitenedSamples, filters: Float64) -> BlockScores:
        """The one pass behind every quality figure.

        Blocks that are long against the recording's memory are nearly independent, so their scatter
        gives sampling errors that hold for autocorrelated and non-stationary data too.
        """

    @abstractmethod
    def p_values(self, samples: WhitenedSamples, filters: Float64, blocks: BlockScores) -> PValues:
        """The null test."""

    @abstractmethod
    def steadiness(self, filters: Float64, outputs: Float32) -> Steadiness:
        """`outputs` are those of the filters, P x runs x length, in some runs of the samples."""

    @abstractmethod
    def look_like_noise(self, samples: WhitenedSamples) -> Array:
        """Whether each output is so near the null that it has no maximum to climb to."""

    @abstractmethod
    def kurtoses(self) -> Float64:
        """E[y^4], which says how few samples hold an output's power."""

    def least_leakage(self, blocks: BlockScores) -> Float64 | float:
        """P x P: a leak that each pair has whatever the scatter of the blocks shows."""
        return 0.0


@dataclasses.dataclass(frozen=True)
class SourceModel(ABC):
    contrast: Contrast
    """What ranks the sources."""

    def of(self, samples: WhitenedSamples, in_time: bool) -> tuple["SourceModel", WhitenedSamples]:
        """The model for these samples alone, and the samples in the order that it is to read.

        `in_time` says that the rows are known to be times.
        """
        return self, samples

    @property
    def guides(self) -> tuple[Contrast, ...]:
        """What to climb from a start that knows nothing of the sources."""
        return (self.contrast,)

    def sees_most(self) -> bool:
        """Whether `widened` will fill most of the space, so that a search need only be rough."""
        return False

    def silence(self, samples: WhitenedSamples, filters: Float64) -> Array:
        """The rows that say nothing of the sources that these filters are near."""
        return NO_BREAKS

    def widened(
        self, samples: WhitenedSamples, filters: Float64, *, wanted: bool, settled: bool
    ) -> Widened:
        """Add the outputs that the contrast cannot see, and that a refinement needs.

        If they are not `wanted` as sources, a rough model of them serves. Filters that are
        `settled` come back as they are.
        """
        return Widened(self, filters)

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
    def score(self, samples: WhitenedSamples, filters: Float64, last: Score | None = None) -> Score:
        """Fit the model to these outputs. `last` is its fit to outputs that were much like them."""

    @abstractmethod
    def damped_score(
        self, samples: WhitenedSamples, filters: Float64, shares: Float64, dimensions: float
    ) -> Score:
        """The `score` of outputs that were found under a ridge, which leaves so many `dimensions`.

        The ridge acts as added noise, beside which each output has its share of the variance.
        """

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
        p_values = score.p_values(samples, filters, score.by_block(samples, filters))
        return p_values.overall < SIGNIFICANCE_LEVEL


def block_count(samples: Sized, n_outputs: int) -> int:
    length = max(SHORTEST_BLOCK, SAMPLES_PER_OUTPUT * n_outputs)
    return min(max(FEWEST_BLOCKS, samples.n_samples // length), MOST_BLOCKS, samples.n_samples)


def judging_edges(samples: WhitenedSamples, n_outputs: int) -> Array:
    return block_edges(samples.n_samples, block_count(samples, n_outputs), samples.breaks)


def as_equal_blocks(averages: Float64, edges: Array) -> Float64:
    """Weigh each block's departure by its length, so that plain means and variances are right."""
    weights = np.diff(edges) * (len(averages) / edges[-1])
    mean = np.tensordot(weights, averages, 1) / len(averages)
    return mean + ((averages - mean).T * weights).T
