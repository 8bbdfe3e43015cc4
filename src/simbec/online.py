"""`Online`: following the sources of a stream.

Each step updates a running whitening, and then follows the natural gradient (Cruces, Cichocki and
Amari 2004, eq. 59).
"""

import dataclasses
import math
import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from simbec import metrics
from simbec.backends import Activation, Averages, Axis, Samples, Scatter, open_recording
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.contrasts import Contrast
from simbec.extraction import ConvergenceWarning, extract
from simbec.inputs import matrices, mne_objects, options
from simbec.preparing.glitches import GLITCH_SIZE
from simbec.preparing.whitening import (
    find_whitening,
    patterns_of,
    rounding_errors,
    whitened_filters,
)
from simbec.results.result import Extraction
from simbec.solvers.natural_gradient import natural_step

# A fixed bound on the outputs. Histograms can be averaged only if every block gets the same axis.
REACH = 100.0

# An output with less curvature than this is close to noise, and must not leap.
SMALLEST_KAPPA = 0.05
# In radians. One stride with a burst in it must not throw an output off its source.
LARGEST_PULL = 0.5
# A density has the detail that this many samples support, since the filters move under it.
MOST_DENSITY_SAMPLES = 10_000
MOST_GLITCH_SHARE = 0.05

STRIDES_PER_MEMORY = 10
SHORTEST_STRIDE = 100
LONGEST_STRIDE = 2000
SHORTEST_MEMORY = 500
# The first fit searches on this many samples a channel, where the memory allows.
OPENING_PER_CHANNEL = 200


class Remembered:
    """A block of samples whose moments and histograms are running averages over the stream.

    One short block says little about a density, or even about the sign of a cumulant. So the past
    shapes the activation, and only the gradient comes from the new block alone.
    """

    def __init__(
        self, block: Samples, past: dict[Hashable, Float64], share: float, n_samples: int
    ) -> None:
        self.block = block
        self.past = past
        self.present: dict[Hashable, Float64] = {}
        self.share = share
        self.n_samples = n_samples
        self.rank, self.reach = block.rank, REACH

    def moments(self, filters: Float64, order: int) -> Float64:
        return self._blend(order, self.block.moments(filters, order))

    def histograms(self, filters: Float64, axis: Axis) -> Float64:
        return self._blend(axis, self.block.histograms(filters, axis))

    def averages(self, filters: Float64, activation: Activation, paired: bool) -> Averages:
        averages = self.block.averages(filters, activation, paired)
        return averages._replace(value=self._blend("value", averages.value))

    def _blend(self, key: Hashable, new: Float64) -> Float64:
        old = self.past.get(key, new)
        self.present[key] = old + self.share * (new - old)
        return self.present[key]


class Rules(NamedTuple):
    """The user's settings that every step needs."""

    contrast: Contrast
    memory: float
    step: float | None
    rank: int | None


class Track(NamedTuple):
    """All that is kept of the samples so far. Before the first sample, it has only filters."""

    filters: Float64
    scatter: Scatter
    whitening: Float64
    indices: Float64
    kappa: Float64
    statistics: dict[Hashable, Float64]
    weight: float
    """The sum of the samples' weights."""
    n_samples: int

    @classmethod
    def starting_at(cls, filters: Float64) -> "Track":
        n_sources, n_channels = filters.shape
        scatter = Scatter(np.zeros(n_channels), np.zeros((n_channels, n_channels)))
        return cls(
            filters,
            scatter,
            np.empty((0, n_channels)),
            np.zeros(n_sources),
            np.zeros(n_sources),
            {},
            0,
            0,
        )


def advance(track: Track, data: Array, rules: Rules) -> Track:
    """Update the running whitening with one stride of samples, and step the filters."""
    data = _without_glitches(track, data)
    weight = track.weight * math.exp(-len(data) / rules.memory) + len(data)
    share = len(data) / weight
    with open_recording(data) as recording:
        scatter = track.scatter.pooled(recording.scatter(), share)
        whitening = find_whitening(scatter, rounding_errors(recording, scatter), rules.rank)
        filters = whitened_filters("the stream", track.filters, scatter.covariance, whitening)
        block = recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)
        detail = int(min(rules.memory, MOST_DENSITY_SAMPLES))
        remembered = Remembered(block, track.statistics, share, detail)
        samples, climbed = remembered, rules.contrast.climbed
        evaluation = climbed.evaluate(samples, filters)
        same = climbed is rules.contrast
        index = evaluation.index if same else rules.contrast.indices(samples, filters)

    kappa = track.kappa + share * (evaluation.kappa(filters) - track.kappa)
    # The first samples have had a fit of their own, so they only start the averages.
    if track.n_samples and rules.step:
        filters = natural_step(filters, evaluation.gradient, rules.step)
    elif track.n_samples:
        along = np.einsum("ij,ij->i", evaluation.gradient, filters)[:, None]
        pulls = np.linalg.norm(evaluation.gradient - along * filters, axis=1)
        divisors = np.maximum(kappa, SMALLEST_KAPPA * climbed.scale).clip(pulls / LARGEST_PULL)
        filters = natural_step(filters, evaluation.gradient / divisors[:, None], share)
    filters = filters @ whitening.matrix
    n_samples = track.n_samples + len(data)
    return Track(
        filters, scatter, whitening.matrix, index, kappa, remembered.present, weight, n_samples
    )


def _without_glitches(track: Track, data: Array) -> Array:
    """Drop samples that would each outweigh the whole memory.

    If there are many, they are kept, since the stream's gain has probably changed.
    """
    if not track.n_samples:
        return data
    with open_recording(data) as recording:
        z = recording.project(track.scatter.mean, track.whitening).astype(np.float64)
    huge = np.einsum("ij,ij->i", z, z) > max(track.weight, GLITCH_SIZE * z.shape[1])
    return data[~huge] if 0 < huge.sum() <= MOST_GLITCH_SHARE * len(data) else data


class Online:
    """Follow the sources of a mixture that changes slowly.

    The first samples get an ordinary `extract`, with no refinement. After that, each stride of
    samples updates a running mean and covariance, and moves the filters by one step of the natural
    gradient (eq. 59). A stride is a tenth of the memory, but from 100 to 2,000 samples. The sources
    keep their order and signs, and how the stream is cut into blocks makes no difference.

    Parameters
    ----------
    n_sources : int
        How many sources to follow.
    contrast : str or Contrast
        The index of non-Gaussianity, as in `extract`.
    memory : float
        A sample's weight falls by a factor of e over this many samples. It must be at least 500,
        and 10 a channel. `math.inf` forgets nothing.
    step : float, optional
        A fixed step for each stride, with all d_i = 1. By default it is the stride's share of the
        memory, with d_i = 1 / kappa_i, so that all sources follow at one pace.
    rank : int, optional
        Keep only this many principal components of the standardised channels.
    init : array, Extraction or "random", optional
        The filters that the first fit starts from. By default it searches.
    solver : str
        The solver of the first fit, as in `extract`.
    tol : float, optional
        The first fit's tolerance on the gradient.
    max_iter : int
        The most iterations of the first fit.
    random_state : int, optional
        Seeds the first fit. The default is a fixed seed.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> online = simbec.Online(2, memory=5000)
    >>> for start in range(0, len(X), 500):
    ...     online.update(X[start : start + 500])
    >>> online.result.transform(X[-500:]).shape
    (500, 2)
    """

    def __init__(
        self,
        n_sources: int,
        *,
        contrast: str | Contrast = "negentropy",
        memory: float = 10_000,
        step: float | None = None,
        rank: int | None = None,
        init: Any = None,
        solver: str = "lbfgs",
        tol: float | None = None,
        max_iter: int = 1000,
        random_state: int | None = None,
    ) -> None:
        self._n_sources = options.positive_integer("n_sources", n_sources)
        self._rules = Rules(
            options.checked_contrast(contrast),
            memory if memory == math.inf else options.positive_number("memory", memory),
            None if step is None else options.positive_number("step", step),
            None if rank is None else options.positive_integer("rank", rank),
        )
        options.check_outputs(self._rules.contrast, self._n_sources)
        options.check_solver(solver, init=init)
        self._opening: dict[str, Any] = {"init": init, "solver": solver, "tol": tol}
        self._opening |= {"max_iter": max_iter, "random_state": random_state}
        self._stride = int(np.clip(memory / STRIDES_PER_MEMORY, SHORTEST_STRIDE, LONGEST_STRIDE))
        self._names: tuple[str, ...] | None = None
        self._waiting: Array | None = None
        self._first: Extraction | None = None
        self._track: Track | None = None

    def update(self, block: Any) -> None:
        """Take in the next block of the stream. Samples short of a stride wait for the next.

        Parameters
        ----------
        block : array, DataFrame or Raw
            Samples x channels, of any length. Samples with a NaN are skipped.

        Raises
        ------
        ValueError
            If the block holds an infinity or lacks a channel of the first block, or `memory` is too
            short. The earlier samples are not lost.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> online = simbec.Online(2)
        >>> online.update(X[:3000])
        >>> online.has_result
        True
        """
        if self._waiting is None:
            data = to_numpy(matrices.as_matrix(block))
            self._check_channels(data.shape[1])
            self._names, self._waiting = matrices.column_names(block), data[:0].copy()
        data = to_numpy(matrices.fitted_channels(block, self._names, self._waiting.shape[1]))
        if mne_objects.is_mne(block) and (good := mne_objects.good_samples(block)) is not None:
            data = data[good]
        if np.isinf(data).any():
            raise ValueError("The block holds an infinity. Set it to NaN to skip its sample.")
        waiting = np.concatenate([self._waiting, data[~np.isnan(data).any(axis=1)]])

        # Nothing is stored until all has gone well, so a failed update loses no earlier sample.
        track, wanted = self._track, max(LONGEST_STRIDE, OPENING_PER_CHANNEL * data.shape[1])
        if track is None and len(waiting) >= (opening := int(min(self._rules.memory, wanted))):
            track, waiting = self._begin(waiting[:opening]), waiting[opening:]
        while track is not None and len(waiting) >= self._stride:
            track, waiting = (
                advance(track, waiting[: self._stride], self._rules),
                waiting[self._stride :],
            )
        self._track, self._waiting = track, waiting.copy()

    @property
    def has_result(self) -> bool:
        """Whether `result` can be read, which needs more samples than channels to have arrived."""
        waiting = self._waiting
        return waiting is not None and (bool(self._track) or len(waiting) > waiting.shape[1])

    @property
    def result(self) -> Extraction:
        """The present filters, as an `Extraction` with no `sources` and no `quality`.

        Use its `transform` for the sources, and `simbec.assess` for their quality. Its `converged`
        and `history` are those of the first fit. It raises a ValueError until `has_result` is True.
        """
        if self._waiting is None or not self.has_result:
            raise ValueError("There is no result until more samples than channels have arrived.")
        track = self._track or self._begin(self._waiting)
        assert self._first
        mean, covariance = track.scatter
        return dataclasses.replace(
            self._first,
            filters=track.filters,
            patterns=patterns_of(track.filters, covariance),
            mean=mean,
            deviation=np.sqrt(covariance.diagonal().clip(0)),
            index=track.indices,
            n_samples=track.n_samples,
        )

    def _check_channels(self, n_channels: int) -> None:
        memory, least = self._rules.memory, max(SHORTEST_MEMORY, 10 * n_channels)
        if memory < least:
            raise ValueError(f"memory must be at least {least:,} samples; got {memory:g}.")
        options.check_shape((least, n_channels), self._rules.rank)

    def _begin(self, data: Array) -> Track:
        # The steps that follow finish what a short first fit leaves undone.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            first = extract(
                data,
                self._n_sources,
                contrast=self._rules.contrast,
                refine=False,
                rank=self._rules.rank,
                channel_names=self._names,
                **self._opening,
            )
        filters = first.filters
        if self._first and not self._rules.contrast.n_outputs:
            # The user has seen a fit on fewer samples, and may rely on its order and signs.
            pairs = metrics.match(self._first.transform(data), first.sources)
            filters = pairs.sign[:, None] * filters[pairs.estimated]
        # The gain of a stream may change, so its sizes say nothing of its units.
        self._first = dataclasses.replace(
            first, filters=filters, _sources=None, _quality=None, _sizes=None
        )
        kept = np.delete(data, first.left_out.glitches, axis=0)
        return advance(Track.starting_at(filters), kept, self._rules)
