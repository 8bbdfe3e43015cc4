"""The natural gradient on blocks that arrive one at a time."""

import dataclasses
import math
import warnings
from typing import Any

import numpy as np

from simbec import inputs, options, stability
from simbec.arrays import Array, Float64
from simbec.backends import Recording, Scatter, open_recording
from simbec.contrasts import Contrast
from simbec.coordinates import patterns_of, whitened_filters
from simbec.extraction import ConvergenceWarning, extract
from simbec.result import Extraction
from simbec.solvers.natural_gradient import natural_step
from simbec.whitening import find_whitening

STEPS_PER_MEMORY = 10
# Fewer samples than this say too little about a density or the sign of a cumulant.
SHORTEST_STRIDE = 250
LONGEST_STRIDE = 2000
# The first fit searches on this many samples a channel, where the memory allows.
OPENING_PER_CHANNEL = 200
# An output with less curvature than this is close to noise, and must not leap.
SMALLEST_KAPPA = 0.05


class Online:
    """Follows the sources of a mixture that changes slowly.

    The first samples get an ordinary `extract`. After that, each stride of samples updates a
    running mean and covariance, and moves the filters by one step of eq. 59. The sources keep their
    order and signs, and how the stream is cut into blocks makes no difference.

    Args:
        n_sources: How many sources to follow.
        contrast: As in `extract`.
        memory: A sample's weight falls by a factor of e over this many samples. `math.inf` forgets
            nothing.
        step: A fixed step for each stride, with all d_i = 1. By default it is the stride's share of
            the memory, with d_i = 1 / kappa_i, so that all sources follow at one pace.
        rank: As in `extract`.
        init: Where the first fit starts. By default it searches.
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
    ) -> None:
        self._n_sources = options.positive_integer("n_sources", n_sources)
        self._contrast = options.checked_contrast(contrast)
        options.check_outputs(self._contrast, self._n_sources)
        self._memory = memory if memory == math.inf else options.positive_number("memory", memory)
        self._step = None if step is None else options.positive_number("step", step)
        self._rank = None if rank is None else options.positive_integer("rank", rank)
        self._init = init
        self._stride = int(np.clip(memory / STEPS_PER_MEMORY, SHORTEST_STRIDE, LONGEST_STRIDE))
        self._names: tuple[str, ...] | None = None
        self._waiting: Array | None = None
        self._state: _State | None = None

    def update(self, block: Any) -> None:
        """Take in the next samples x channels. Samples with a NaN are skipped."""
        if self._waiting is None:
            data = inputs.as_matrix(block)
            self._check_channels(data.shape[1])
            self._names, self._waiting = inputs.column_names(block), data[:0].copy()
        data = inputs.fitted_channels(block, self._names, self._waiting.shape[1])
        if np.isinf(data).any():
            raise ValueError("The block holds an infinity. Set it to NaN to skip its sample.")
        waiting = np.concatenate([self._waiting, data[~np.isnan(data).any(axis=1)]])

        # Nothing is stored until all has gone well, so a failed update can be tried again.
        state, opening = self._state, self._opening(data.shape[1])
        if state is None and len(waiting) >= opening:
            state, waiting = self._begin(waiting[:opening]), waiting[opening:]
        while state is not None and len(waiting) >= self._stride:
            state, waiting = self._advance(state, waiting[: self._stride]), waiting[self._stride :]
        self._state, self._waiting = state, waiting.copy()

    @property
    def result(self) -> Extraction:
        """The present filters, as a result with no stored sources. Use its `transform`."""
        if self._waiting is None or (self._state is None and self._too_few(self._waiting)):
            raise ValueError("There is no result until more samples than channels have arrived.")
        state = self._state or self._begin(self._waiting)
        mean, covariance = state.scatter
        return dataclasses.replace(
            state.first,
            filters=state.filters,
            patterns=patterns_of(state.filters, covariance),
            mean=mean,
            deviation=np.sqrt(covariance.diagonal().clip(0)),
            index=state.index,
            n_samples=state.n_samples,
        )

    def _too_few(self, samples: Array) -> bool:
        return len(samples) <= (self._rank or samples.shape[1])

    def _check_channels(self, n_channels: int) -> None:
        if self._memory < (least := max(2 * SHORTEST_STRIDE, 10 * n_channels)):
            raise ValueError(f"memory must be at least {least:,} samples; got {self._memory:g}.")
        options.check_shape((least, n_channels), self._rank)

    def _opening(self, n_channels: int) -> int:
        return int(min(self._memory, max(LONGEST_STRIDE, OPENING_PER_CHANNEL * n_channels)))

    def _begin(self, data: Array) -> "_State":
        # The steps that follow finish what a short first fit leaves undone.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            first = extract(
                data,
                self._n_sources,
                contrast=self._contrast,
                refine=False,
                rank=self._rank,
                init=self._init,
                channel_names=self._names,
            )
        kappa = stability.factors(first.sources, self._contrast)
        with open_recording(data) as recording:
            scatter = recording.scatter()
        first = dataclasses.replace(first, _sources=None)
        return _State(first, scatter, len(data), len(data), first.filters, first.index, kappa)

    def _advance(self, state: "_State", data: Array) -> "_State":
        weight = state.weight * math.exp(-len(data) / self._memory) + len(data)
        share = len(data) / weight
        with open_recording(data) as recording:
            scatter = _blend(state.scatter, recording, share)
            labels = inputs.channel_labels(self._names, data.shape[1])
            whitening = find_whitening(scatter, recording.precision, self._rank, labels)
            filters = whitened_filters("the stream", state.filters, scatter.covariance, whitening)
            samples = recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)
            climbed = self._contrast.climbed
            evaluation = climbed.evaluate(samples, filters)
            same = climbed is self._contrast
            index = evaluation.index if same else self._contrast.indices(samples, filters)

        kappa = state.kappa + share * (evaluation.kappa(filters) - state.kappa)
        if self._step is None:
            weights = 1 / np.maximum(kappa, SMALLEST_KAPPA * climbed.scale)
            filters = natural_step(filters, weights[:, None] * evaluation.gradient, share)
        else:
            filters = natural_step(filters, evaluation.gradient, self._step)
        index = state.index + share * (index - state.index)
        filters = filters @ whitening.matrix
        return _State(
            state.first, scatter, weight, state.n_samples + len(data), filters, index, kappa
        )


@dataclasses.dataclass(frozen=True)
class _State:
    first: Extraction
    scatter: Scatter
    weight: float
    """The sum of the weights of all samples so far."""
    n_samples: int
    filters: Float64
    index: Float64
    kappa: Float64


def _blend(old: Scatter, recording: Recording, share: float) -> Scatter:
    """The moments of a pool in which the new samples have this share."""
    mean, covariance = recording.scatter()
    shift = mean - old.mean
    covariance = covariance + (1 - share) * np.outer(shift, shift)
    return Scatter(old.mean + share * shift, old.covariance + share * (covariance - old.covariance))
