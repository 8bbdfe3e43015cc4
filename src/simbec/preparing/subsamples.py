"""Subsamples of growing size, so that most iterations run on a small share of the data."""

from collections.abc import Iterator

import numpy as np

from simbec.backends import RowSamples, StartSamples, WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.contrasts import Contrast
from simbec.solvers.stiefel import nearest_orthonormal, without

GROWTH = 4
# With fewer samples a dimension, sampling noise holds a filter as strongly as a source does.
SAMPLES_PER_DIMENSION = 60
FEWEST_SAMPLES = 1500
# A subsample stands for the data while each output's moment on it is right within this factor.
MOMENT_FACTOR = 1.7
# With this many dimensions a filter, copying out the last subsample costs more than it saves.
NARROW = 16


class Ladder:
    """Subsamples that grow by `GROWTH`. Level 0 is the smallest, and `top` is all the samples."""

    def __init__(
        self,
        samples: WhitenedSamples,
        generator: np.random.Generator,
        moments: StartSamples | None = None,
    ) -> None:
        self.samples = samples
        self.moments = moments or samples
        """What the starts are read from, which may know of more samples than the ladder holds."""
        self.generator = generator
        fewest = max(FEWEST_SAMPLES, SAMPLES_PER_DIMENSION * samples.rank, samples.free_rows)
        self.top = 0
        while samples.n_samples // GROWTH ** (self.top + 1) >= fewest:
            self.top += 1
        self.levels = {self.top: samples}

    def __getitem__(self, level: int) -> WhitenedSamples:
        if level not in self.levels:
            if level == self.top - 1:
                # The largest subsample sets the peak of memory, so the others make room.
                self.levels = {self.top: self.samples}
            self.levels[level] = self.samples.take(self.rows(level))
        return self.levels[level]

    def moments_at(self, level: int) -> StartSamples:
        return self.moments if level == self.top else self[level]

    def after(self, level: int, n_outputs: int) -> int:
        """The next level that is worth a climb."""
        narrow = NARROW * n_outputs <= self.samples.rank
        return level + 1 + (narrow and level + 2 == self.top)

    def subsamples(self, level: int, n_outputs: int) -> Iterator[WhitenedSamples]:
        """The subsamples that are worth a climb, from this level up."""
        while level < self.top:
            yield self[level]
            level = self.after(level, n_outputs)

    def rows(self, level: int) -> Array:
        """One row from each stretch, at a random place so that no period is aliased."""
        stretch = GROWTH ** (self.top - level)
        count = self.samples.n_samples // stretch
        rows = self.generator.integers(stretch, size=count)
        rows += np.arange(0, count * stretch, stretch)
        return rows

    def faithful_level(self, filters: Float64, level: int, contrast: Contrast) -> int:
        """The first level from this one on that holds a fair share of each output's rare events."""
        order = 4 if contrast.sees_outliers else 2
        if level == self.top:
            return level
        truth = 1 if order == 2 else self.samples.moments(filters, order)[:, order]
        while level < self.top:
            ratio = self[level].moments(filters, order)[:, order] / truth
            if ratio.min() > 1 / MOMENT_FACTOR and ratio.max() < MOMENT_FACTOR:
                break
            level += 1
        return level


def random_directions(
    samples: RowSamples, excluded: Float64, count: int, generator: np.random.Generator
) -> Float64:
    """Random orthonormal filters, orthogonal to `excluded`.

    They are mixtures of samples, so that rotating the data rotates them too.
    """
    rows = samples.peek(generator.integers(samples.n_samples, size=2 * count + 16))
    mixtures = generator.standard_normal((count, len(rows))) @ rows
    return nearest_orthonormal(without(mixtures, excluded))
