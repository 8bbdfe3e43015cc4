"""Which sources are wanted. Each goal knows how to search for them, and how to order them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.basics.console import Status
from simbec.basics.pairing import best_pairs
from simbec.contrasts import Contrast, Negentropy
from simbec.contrasts.histograms import density_axis, gaussian_histogram
from simbec.contrasts.likelihood import KnownDensities, kernel
from simbec.models import SourceModel
from simbec.preparing.subsamples import Ladder
from simbec.search.references import Reference, assign_references, find_nearest
from simbec.search.strongest import (
    choose_strongest,
    find_significant,
    find_strongest,
    rough_stopping,
)
from simbec.search.tuning import (
    CLEAR_SKEWNESS,
    DENSITY_SHARE,
    LARGE_SHARE,
    MATCHING_GROWTH,
    MOST_SOURCES,
    NOISE_NEGENTROPY,
    OPENING_SAMPLES,
    TIE,
    WEAK_NEGENTROPY,
)
from simbec.solvers.climbing import Solution
from simbec.solvers.lbfgs import maximise


class Found(NamedTuple):
    """Where a search has ended."""

    filters: Float64
    level: int
    """Of the ladder: the subsample on which to climb on."""
    is_near: bool = False
    """Whether the refinement can take over from these filters, which need not be orthogonal."""


class Arranged(NamedTuple):
    solution: Solution
    unmatched: Array | None = None
    """Whether each source is unlike its reference or its density, if it has one."""
    closeness: Float64 | None = None
    nearest: Array | None = None
    """For each reference, the number of its source, or -1 if it is unlike the one it shares."""
    band_share: Float64 | None = None


class Goal(ABC):
    n_sources: int | None
    """None stands for as many as are significant."""
    climbs = True
    """Whether the contrast is to be climbed from where the search ends."""

    def accepted(self, found: Float64, refined: Float64) -> Float64:
        """The filters to go on with, given those before and after the refinement."""
        return refined

    def kept(self, significant: Array, non_gaussian: Array) -> Array:
        """The numbers of the arranged sources to return, once they have been judged."""
        return np.flatnonzero(significant | (self.n_sources is not None))

    @abstractmethod
    def search(self, ladder: Ladder, model: SourceModel, status: Status | None) -> Found:
        """Orthonormal filters near the wanted sources, and perhaps near some others."""

    @abstractmethod
    def arrange(self, samples: WhitenedSamples, model: SourceModel, solution: Solution) -> Arranged:
        """The wanted sources alone, in the order and signs that the user expects."""


@dataclass
class Strongest(Goal):
    n_sources: int | None
    weighted: bool = False
    """Whether their order counts in the climb, so that it must be right from the start."""
    is_open: bool = False
    """Whether the user named no number, so that more than the contrast decides what is a source."""

    def kept(self, significant: Array, non_gaussian: Array) -> Array:
        """Sources that only their spectra reveal come after the others, and before noise."""
        kept = super().kept(significant, non_gaussian)
        if not (self.is_open and (significant & ~non_gaussian).any()):
            return kept
        return kept[np.lexsort([~non_gaussian[kept], ~significant[kept]])]

    def search(self, ladder: Ladder, model: SourceModel, status: Status | None) -> Found:
        if self.n_sources is None:
            return Found(*find_significant(ladder, model, status))
        count, rank = self.n_sources, ladder.samples.rank
        # If the spectra are to move every output, it is quickest to refine them all alike.
        if MOST_SOURCES * count >= rank and not self.weighted and model.sees_most():
            count = rank
        return Found(*choose_strongest(ladder, model, count, self.weighted, status))

    def arrange(self, samples: WhitenedSamples, model: SourceModel, solution: Solution) -> Arranged:
        solution = conventional(samples, model.contrast, solution)
        order = np.argsort(-solution.index, kind="stable")[: self.n_sources]
        return Arranged(solution.reordered(order))


class LikeReferences(Goal):
    def __init__(self, references: list[Reference]) -> None:
        self.references, self.n_sources = references, len(references)

    def search(self, ladder: Ladder, model: SourceModel, status: Status | None) -> Found:
        return Found(find_nearest(ladder, model, self.references, status), ladder.top)

    def arrange(self, samples: WhitenedSamples, model: SourceModel, solution: Solution) -> Arranged:
        """A source that references share comes once, with the sign of the one it is most like."""
        outputs, closeness, matches = assigned = assign_references(
            self.references, solution.filters
        )
        order = np.array([*dict.fromkeys(outputs.tolist())])
        belongs = outputs == order[:, None]
        best = np.where(belongs, abs(closeness) + matches, -1).argmax(axis=1)
        numbers = np.where(assigned.numbers < 0, -1, belongs.argmax(axis=0))
        solution = _indexed(samples, model.contrast, solution.reordered(order))
        return Arranged(
            _signed(solution, closeness[best]), ~matches[best], abs(closeness[best]), numbers
        )


class WithDensities(Goal):
    def __init__(self, densities: KnownDensities) -> None:
        self.densities, self.n_sources = densities, densities.n_outputs

    def search(self, ladder: Ladder, model: SourceModel, status: Status | None) -> Found:
        return Found(find_matching(ladder, model, self.densities, status), ladder.top)

    def arrange(self, samples: WhitenedSamples, model: SourceModel, solution: Solution) -> Arranged:
        solution = _signed(solution, conventional_signs(samples, solution.filters))
        outputs, signs, doubtful = assign_densities(samples, self.densities, solution.filters)
        solution = _signed(solution.reordered(outputs), signs)
        index = self.densities.indices(samples, solution.filters)
        return Arranged(replace(solution, index=index), doubtful)


def choose_goal(
    contrast: Contrast,
    n_sources: int | None,
    weighted: bool,
    references: list[Reference],
    is_open: bool,
) -> Goal:
    if references:
        return LikeReferences(references)
    if isinstance(contrast, KnownDensities):
        return WithDensities(contrast)
    return Strongest(n_sources, weighted, is_open)


def conventional(samples: WhitenedSamples, contrast: Contrast, solution: Solution) -> Solution:
    """With each output's index, and with the signs of `conventional_signs`."""
    solution = _indexed(samples, contrast, solution)
    return _signed(solution, conventional_signs(samples, solution.filters))


def _indexed(samples: WhitenedSamples, contrast: Contrast, solution: Solution) -> Solution:
    """It costs a pass, so it is done only if the last climb was on something else."""
    if not np.isnan(solution.index).any():
        return solution
    return replace(solution, index=contrast.indices(samples, solution.filters))


class DensityAssignment(NamedTuple):
    """For each density, in order."""

    outputs: Array
    signs: Float64
    doubtful: Array
    """Whether the output is hardly nearer to the density than a Gaussian is."""


def find_matching(
    ladder: Ladder, model: SourceModel, contrast: KnownDensities, status: Status | None
) -> Float64:
    """Extract every source that is non-Gaussian enough to be a wanted one, and choose among them.

    Climbing a likelihood from afar would not do: a mixture can resemble a density, and eq. 54 can
    score another source above the wanted one.
    """
    samples, blind = ladder.samples, replace(model, contrast=Negentropy())
    weakest = min(marginal.negentropy for marginal in contrast.marginals)
    floor = NOISE_NEGENTROPY * samples.rank / samples.n_samples
    enough = max(min(DENSITY_SHARE * weakest, WEAK_NEGENTROPY), floor)
    count = len(contrast.marginals) + 1
    while True:
        count = min(MATCHING_GROWTH * count, samples.rank)
        start = find_strongest(ladder, blind, count, status)
        found = maximise(samples, Negentropy(), start, rough_stopping(samples, status))
        if count == samples.rank or found.index.min() < enough:
            outputs, signs, _ = assign_densities(samples, contrast, found.filters)
            return signs[:, None] * found.filters[outputs]


def assign_densities(
    samples: WhitenedSamples, contrast: KnownDensities, filters: Float64
) -> DensityAssignment:
    """Give each density an output and a sign, for the largest marginal likelihood (eq. 45)."""
    axis = density_axis(samples)
    histogram = np.vstack([samples.histograms(filters, axis), gaussian_histogram(axis)])
    densities = histogram @ kernel(axis)
    log_models = np.log(contrast.smoothed_models(axis))
    entropies = -(densities * np.log(densities)).sum(axis=1)
    plain, mirrored = (-log_models @ each.T - entropies for each in (densities, densities[:, ::-1]))
    divergences = np.minimum(plain, mirrored)

    # Among equal densities, this gives the closest match to the first.
    priority = 1 - TIE * np.linspace(0, 1, len(log_models))[:, None]
    chosen = best_pairs(-priority * divergences[:, :-1])
    signs = np.where(mirrored[chosen] < plain[chosen] - TIE, -1.0, 1.0)
    sizes = np.array([min(marginal.size, samples.n_samples) for marginal in contrast.marginals])
    doubtful = divergences[chosen] > 0.6 * divergences[:, -1] + 10 / sizes
    return DensityAssignment(chosen[1], signs, doubtful)


def conventional_signs(samples: WhitenedSamples, filters: Float64) -> Float64:
    """The signs that make each source's skewness positive.

    A source with no clear skewness has its first large value positive instead. Both rules read the
    source alone, so neither depends on the order or the units of the channels.
    """
    signs = samples.moments(filters, 3)[:, 3]
    unclear = np.flatnonzero(abs(signs) < CLEAR_SKEWNESS)
    if len(unclear):
        rows = np.arange(min(OPENING_SAMPLES, samples.n_samples))
        opening = filters[unclear] @ samples.peek(rows).T
        large = abs(opening) >= LARGE_SHARE * abs(opening).max(axis=1, keepdims=True)
        signs[unclear] = opening[np.arange(len(unclear)), large.argmax(axis=1)]
    return np.copysign(1.0, signs)


def _signed(solution: Solution, signs: Float64) -> Solution:
    return replace(solution, filters=np.copysign(1.0, signs)[:, None] * solution.filters)
