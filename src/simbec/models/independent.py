"""The papers' model: a source is a run of independent samples that are not Gaussian.

In many dimensions a random direction sees almost nothing of any source, and no climb from it gets
anywhere. So the starts are read from matrices of higher moments. Each has the sources as
eigenvectors and Gaussian directions in the middle of its spectrum. All turn with the data, so the
search does not depend on channel order or units.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simbec.backends import (
    Polynomial,
    Samples,
    Sized,
    StartSamples,
    TimedSamples,
    WhitenedSamples,
    algebra,
)
from simbec.basics.arrays import Array, Float64
from simbec.contrasts import NAMED, Contrast, Evaluation, LogCosh, Negentropy
from simbec.models.base import Score, SourceModel, Start
from simbec.models.densities import DampedDensities, fit_densities
from simbec.models.tuning import (
    CLEAR_SKEW,
    FIRST_CUTOFF,
    SEARCH_GAIN,
    SKEW_CUTOFF,
    THOROUGH_CUTOFF,
)
from simbec.preparing.subsamples import Ladder, random_directions
from simbec.solvers.stiefel import without


class IndependentSamples(SourceModel):
    def starts(self, ladder: Ladder, known: Float64, count: int, thorough: bool) -> Iterator[Start]:
        moments, contrast = ladder.moments, self.contrast
        cutoff = THOROUGH_CUTOFF if thorough else FIRST_CUTOFF
        skew, kurtosis = fourth_order(moments, known, cutoff)
        ends = spectrum_ends(kurtosis, known, count)
        yield NAMED["logcosh"], ends
        if contrast.sees_outliers:
            # Log cosh would walk away from a maximum that a few samples make.
            yield contrast, ends
        if contrast.sees_skew:
            third = third_order(moments, known, skew, cutoff + SKEW_CUTOFF)
            yield ThirdMoment(), spectrum_ends(third, known, count)
        matrix = lagged(ladder.samples, ladder.rows(0)) if self._may_lag(ladder.samples) else None
        if matrix is not None:
            yield NAMED["logcosh"], spectrum_ends(matrix, known, count)
        if thorough:
            # High moments say little until the heavy-tailed sources are out of the way.
            if self.has_thorough_starts(moments):
                yield contrast, spectrum_ends(sixth_order(moments, known), known, count)
            yield contrast, random_directions(ladder.samples, known, count, ladder.generator)

    @property
    def guides(self) -> tuple[Contrast, ...]:
        """The third moment draws a filter to a skewed source from furthest away."""
        return (self.contrast, ThirdMoment()) if self.contrast.sees_skew else (self.contrast,)

    def _may_lag(self, samples: WhitenedSamples) -> bool:
        """Whether each sample may say something of the next."""
        return samples.places is None

    def has_thorough_starts(self, samples: Sized) -> bool:
        """Sampling noise in the sixth moments is about sqrt(8 R^3 / T); few cumulants exceed 10."""
        return 8 * samples.rank**3 < 100 * samples.n_samples

    def full_start(self, ladder: Ladder, known: Float64, level: int) -> Start:
        kurtosis = fourth_order(ladder.moments_at(level), known, 0)[1]
        return NAMED["logcosh"], spectrum_ends(kurtosis, known, len(kurtosis) - len(known))

    def second_full_start(self, ladder: Ladder, level: int, filters: Float64) -> Start | None:
        """Log cosh can settle between two skewed sources."""
        if not (self.contrast.sees_skew and skew_is_shared(ladder[level], filters)):
            return None
        nothing = filters[:0]
        skew = fourth_order(ladder.moments_at(0), nothing, 0)[0]
        third = third_order(ladder.moments_at(level), nothing, skew, 0)
        return ThirdMoment(), spectrum_ends(third, nothing, len(third))

    def for_all_sources(self) -> SourceModel:
        """A contrast that is blind to some sources would only mislead the refinement."""
        serves = self.contrast.n_outputs or isinstance(self.contrast, LogCosh)
        return self if serves else replace(self, contrast=Negentropy())

    def score(self, samples: WhitenedSamples, filters: Float64, last: Score | None = None) -> Score:
        return fit_densities(samples, filters)

    def damped_score(
        self, samples: WhitenedSamples, filters: Float64, shares: Float64, dimensions: float
    ) -> Score:
        return DampedDensities(fit_densities(samples, filters), shares, dimensions)

    def evidence(self, samples: WhitenedSamples, filters: Float64) -> Float64:
        """It allows for no autocorrelation."""
        negentropy = Negentropy().indices(samples, filters)
        return 2 * samples.n_samples * negentropy / (SEARCH_GAIN**2 * samples.rank)


def fourth_order(
    samples: StartSamples, excluded: Float64, cutoff: float
) -> tuple[Float64, Float64]:
    """E[w z] and E[w z z'] for w = |z|^2 - (n + 2), in the n dimensions left by `excluded`.

    A source appears in the vector with its skewness, and in the matrix with its kurtosis.
    Samples whose weight is within `cutoff` standard deviations of zero are skipped: at 1, that
    saves two thirds of the work and loses a fifth of the information.
    """
    n = samples.rank - len(excluded)
    return samples.radial_moments(excluded, np.array([-(n + 2), 1]) / math.sqrt(2 * n), cutoff)


def third_order(samples: StartSamples, excluded: Float64, skew: Float64, cutoff: float) -> Float64:
    """E[(v'z) z z'], which parts the skewed sources that the vector v holds together."""
    direction = without(skew, excluded)
    return samples.directed_moments(direction / (np.linalg.norm(direction) or 1), cutoff)


def sixth_order(samples: StartSamples, excluded: Float64) -> Float64:
    """E[w z z'] for the Laguerre polynomial w of degree 2, which leaves only sixth cumulants."""
    n = samples.rank - len(excluded)
    polynomial = np.array([(n + 2) * (n + 4), -2 * (n + 4), 1]) / n
    return samples.radial_moments(excluded, polynomial, 0)[1]


def lagged(samples: TimedSamples, rows: Array) -> Float64 | None:
    """E[z(t) z(t+1)'], made symmetric, or None if it is no more than sampling noise.

    It sets apart a periodic source in white noise, and a white source in coloured noise.
    """
    rows = rows[rows < samples.n_samples - 1]
    if len(samples.breaks):
        rows = rows[~np.isin(rows + 1, samples.breaks)]
    if not len(rows):
        return None
    matrix = samples.lagged_moments(rows)
    matrix = (matrix + matrix.T) / 2
    # For independent samples, this sum is chi-squared with one degree a free entry.
    degrees = samples.rank * (samples.rank + 1) / 2
    return matrix if len(rows) * (matrix**2).sum() > degrees + 5 * (2 * degrees) ** 0.5 else None


def spectrum_ends(matrix: Float64, excluded: Float64, count: int) -> Float64:
    """The `count` eigenvectors at the two ends of the spectrum, outside `excluded`."""
    matrix = algebra.placed(matrix)
    if len(excluded):
        # The excluded directions become the last eigenvectors, which needs no basis of the rest.
        beyond = 2 * np.linalg.norm(matrix) or 1.0
        matrix = without(without(matrix, excluded).T, excluded)
        matrix += beyond * excluded.T @ excluded
    vectors: Float64 = algebra.rough_eigh(matrix)[1].T[: len(matrix) - len(excluded)]
    return np.asarray(
        np.vstack([vectors[len(vectors) - (count + 1) // 2 :], vectors[: count // 2]])
    )


class ThirdMoment(Contrast):
    """|E[y^3 - 3 y]|. Unlike the cumulant's, its activation is fixed, so a step takes one pass."""

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        activation = Polynomial(np.full((len(filters), 3), [-3.0, 0.0, 3.0]))
        averages = samples.averages(filters, activation, paired)
        moment = (np.einsum("ij,ij->i", averages.correlation, filters) - averages.slope) / 3
        return Evaluation.of(moment, averages).scaled(np.copysign(1.0, moment))


def skew_is_shared(samples: Samples, filters: Float64) -> bool:
    """Whether some E[(y_i^2 - 1) y_j] is clearly not zero, as it would be between sources."""
    shared = ThirdMoment().evaluate(samples, filters).gradient @ filters.T / 3
    np.fill_diagonal(shared, 0)
    moments = samples.moments(filters, 4)
    variances = np.maximum(moments[:, 4] - 2 * moments[:, 2] + 1, 1) / samples.n_samples
    squares, count = shared**2 / variances[:, None], shared.size - len(shared)
    return bool(squares.sum() > count + CLEAR_SKEW * (2 * count) ** 0.5)
