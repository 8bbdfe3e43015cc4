"""The seam between the code that touches samples and the code that does not.

Every method of the samples is one pass that returns averages, as small float64 arrays. Below, z is
a whitened sample, `filters` is P x R, and y = filters @ z.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from simbec.backends.activations import Activation, Axis
from simbec.backends.frames import Frames
from simbec.basics.arrays import Array, Float32, Float64, Matrix

# For each value of X: the float32 whitened copy, with its subsamples.
BYTES_PER_VALUE = 5.4
# Besides the whitened copy, there are a few numbers for each sample.
BYTES_PER_SAMPLE = 24
# A filter with a larger weight than this is applied in float64.
LARGEST_SINGLE_FILTER = 1e30
# A scatter is summed about the mean of this many rows.
CENTRING_ROWS = 128
# A long recording is judged on this many blocks of time.
MOST_BLOCKS = 32
# What is quieter than the loudest run by more than this factor is more likely noise than source.
MOST_LEVELLING = 30


Adjust = Callable[[Float64, "RawSamples", int], object]
"""Changes outputs in place. It also gets their raw samples, and the number of the first row."""


class Averages(NamedTuple):
    """What one pass learns about an activation a."""

    correlation: Float64
    """E[a_i(y_i) z], P x R."""
    slope: Float64
    """E[a_i'(y_i)], one an output."""
    value: Float64
    """The mean of the antiderivative, for Tanh and Table. For Polynomial it is zero."""
    paired_slope: Float64 | None
    """E[a_i'(y_i) y_j^2], P x P, if it was asked for."""


class Sized(Protocol):
    @property
    def n_samples(self) -> int: ...

    @property
    def rank(self) -> int: ...


class Samples(Sized, Protocol):
    """All that a contrast or a solver asks of whitened samples."""

    @property
    def reach(self) -> float:
        """A bound on |z|, and so on any output of a unit filter."""

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages: ...

    def moments(self, filters: Float64, order: int) -> Float64:
        """E[y_i^k] at [i, k], for k from 0 to `order`."""

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        """E[B_k(y_i)] at [i, k], with B_k the quadratic B-spline on knot k of the axis."""


class StartSamples(Sized, Protocol):
    """The moments that a search starts from."""

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        """E[w z] and E[w z z'], with w a polynomial in |z|^2 - |excluded @ z|^2.

        The lowest power comes first. Where |w| <= cutoff, w counts as zero.
        """

    def directed_moments(self, direction: Float64, cutoff: float) -> Float64:
        """E[w z z'], with w = direction' z. Where |w| <= cutoff, w counts as zero."""


class RowSamples(Sized, Protocol):
    """Access to single rows."""

    def peek(self, rows: Array) -> Float64:
        """The values of a few rows."""

    def farthest(self, squared_norm: float, most: int) -> tuple[Array, Array]:
        """The rows with |z|^2 above this, or the `most` largest of them, and their |z|^2.

        It need find nothing below the rank, which is the mean of |z|^2.
        """

    def outputs(self, filters: Float64) -> Float32:
        """The outputs y, samples x P."""


class TimedSamples(Sized, Protocol):
    """The passes that depend on the order of the rows."""

    breaks: Array
    """The rows that do not follow on from the one before. A subsample has none."""
    room: float
    """The most values that frames may hold."""

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        """`Samples.averages` and E[y z] for each run between `edges`, along a new first axis."""

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        """E[r z] for each run between `edges`, where `signal` gives r for every sample."""

    def lagged_moments(self, rows: Array) -> Float64:
        """The mean of z(t) z(t + 1)' over these rows t."""

    def frames(self, starts: Array, length: int) -> Frames:
        """The `length` MDCT coefficients of the `2 * length` rows from each start."""


class WhitenedSamples(Samples, StartSamples, RowSamples, TimedSamples, Protocol):
    """What each back end implements."""

    free_rows: int
    """A pass over fewer rows than this is hardly quicker, so no subsample need be smaller."""

    def fourth_moments(self) -> Float64:
        """E[z_i z_j z_k z_l], with a row for each i <= j and a column for each k <= l."""

    places: Array | None
    """If the rows were shuffled, where each of them went."""

    def shuffled(self) -> "WhitenedSamples":
        """A `shuffled_copy`. Samples in parts stay as they are."""

    def levelled(self, edges: Array) -> "WhitenedSamples | None":
        """A copy with the gains of `levelling`, or None for samples in parts."""

    def take(self, rows: Array) -> "WhitenedSamples":
        """These rows alone, which must be in order. They are white only up to sampling error."""


class Scatter(NamedTuple):
    """The first two moments of a recording."""

    mean: Float64
    covariance: Float64

    def pooled(self, other: "Scatter", share: float) -> "Scatter":
        """The moments of a pool in which the other's samples have this share."""
        shift = other.mean - self.mean
        covariance = other.covariance + (1 - share) * np.outer(shift, shift)
        return Scatter(
            self.mean + share * shift, self.covariance + share * (covariance - self.covariance)
        )


class Footprint(NamedTuple):
    """How many whitened samples, and how many rows of outputs, a job holds in this process."""

    whitened: int
    outputs: int
    pilot: int | None = None
    """How many whitened samples there is room for, or None unless each pass reads the data anew."""


class RawSamples(Protocol):
    """Samples x channels, in the user's units. Never written to."""

    @property
    def n_samples(self) -> int: ...

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that its values are stored in."""

    @property
    def footprint(self) -> Footprint: ...

    def without(self, rows: Array) -> "RawSamples":
        """All but these rows, which must be in order. It makes no copy."""

    def peek(self, rows: Array) -> Float64:
        """The values of a few rows."""

    def unusable_rows(self) -> tuple[Array, Array]:
        """The rows that hold a NaN, and those that hold an infinity."""

    def scatter(self) -> Scatter: ...

    def whiten(self, mean: Float64, matrix: Float64, needs_double: bool) -> WhitenedSamples:
        """The samples (x - mean) @ matrix.T, which is quickest for a lower triangular matrix.

        A vector stands for a diagonal matrix.
        """

    def project(self, mean: Float64, filters: Float64) -> Matrix:
        """The outputs (x - mean) @ filters.T, for the user."""

    def rebuild(
        self,
        mean: Float64,
        filters: Float64,
        patterns: Float64,
        add_to_data: bool,
        adjust: Adjust,
        first_row: int = 0,
    ) -> Matrix:
        """y @ patterns.T, alone or added to x, for y = (x - mean) @ filters.T once it is adjusted.

        A cell that is missing in x is missing in the result.
        """


def spread_probe(recording: RawSamples, most: int) -> Array:
    """At most this many rows, evenly spread over the recording."""
    return recording.peek(np.arange(0, recording.n_samples, 1 + recording.n_samples // most))


def rough_centre(probe: Matrix) -> Matrix:
    """Any centre among the data avoids cancellation, and this one is exact on a flat channel."""
    return probe[0] + (probe - probe[0]).mean(axis=0)


def shuffled_copy(samples: WhitenedSamples) -> WhitenedSamples:
    """The rows in a fixed random order, for a back end that can take them in any order."""
    order = np.random.default_rng(0).permutation(samples.n_samples)
    copy = samples.take(order)
    copy.places = np.empty_like(order)
    copy.places[order] = np.arange(len(order))
    return copy


def levelling(squared_norms: Array, edges: Array) -> Float32:
    """A gain for each row, which gives every run between the edges about the same power."""
    # Unlike a mean, this is hardly raised by one source's few large samples.
    levels = np.add.reduceat(np.sqrt(squared_norms), edges[:-1]) / np.diff(edges)
    gains = (1 / levels.clip(levels.max() / MOST_LEVELLING)).repeat(np.diff(edges))
    gains *= np.sqrt(squared_norms.mean() / (squared_norms * gains**2).mean())
    return gains.astype(np.float32)


def original_rows(rows: Array, dropped: Array) -> Array:
    """Where these rows of `whole.without(dropped)` lie in the whole."""
    return rows + np.searchsorted(dropped - np.arange(len(dropped)), rows, "right")


def output_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64


def projection_type(filters: Float64, output: type) -> type:
    """A float32 product errs no more than the rounding of float32 data already does."""
    return output if abs(filters).max(initial=0) < LARGEST_SINGLE_FILTER else np.float64


class Mapped:
    """A view of whitened samples x as matrix @ x. No copy is made: the filters take the matrix."""

    def __init__(self, inner: WhitenedSamples, matrix: Float64, reach: float) -> None:
        self.inner, self.matrix, self.reach = inner, matrix, reach
        self.n_samples, self.rank, self.breaks = inner.n_samples, len(matrix), inner.breaks
        self.room, self.places = inner.room, inner.places

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        return self._back(self.inner.averages(filters @ self.matrix, activation, paired))

    def block_averages(
        self, filters: Float64, activation: Activation, edges: Array
    ) -> tuple[Averages, Float64]:
        averages, linear = self.inner.block_averages(filters @ self.matrix, activation, edges)
        return self._back(averages), linear @ self.matrix.T

    def block_regressions(self, signal: Array, edges: Array) -> Float64:
        return self.inner.block_regressions(signal, edges) @ self.matrix.T

    def moments(self, filters: Float64, order: int) -> Float64:
        return self.inner.moments(filters @ self.matrix, order)

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        return self.inner.histograms(filters @ self.matrix, axis)

    def peek(self, rows: Array) -> Float64:
        return self.inner.peek(rows) @ self.matrix.T

    def frames(self, starts: Array, length: int) -> Frames:
        frames = self.inner.frames(starts, length)
        frames.remix(self.matrix)
        return frames

    def _back(self, averages: Averages) -> Averages:
        return averages._replace(correlation=averages.correlation @ self.matrix.T)
