"""`Online`: cutting a stream into strides, and following its sources."""

import dataclasses
import math
import warnings
from typing import Any

import numpy as np

from simbec import metrics
from simbec.arrays import Array, to_numpy
from simbec.contrasts import Contrast
from simbec.contrasts.likelihood import KnownDensities
from simbec.extraction import ConvergenceWarning, extract
from simbec.inputs import matrices, mne_objects, options
from simbec.online.tracking import Rules, Track, advance
from simbec.preparing.coordinates import patterns_of
from simbec.result import Extraction

STRIDES_PER_MEMORY = 10
SHORTEST_STRIDE = 100
LONGEST_STRIDE = 2000
SHORTEST_MEMORY = 500
# The first fit searches on this many samples a channel, where the memory allows.
OPENING_PER_CHANNEL = 200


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
        solver: For the first fit, as in `extract`.
        tol: The same.
        max_iter: The same.
        random_state: The same.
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
        """Take in the next samples x channels. Samples with a NaN are skipped."""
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
        """Whether more samples than channels have arrived."""
        waiting = self._waiting
        return waiting is not None and (bool(self._track) or len(waiting) > waiting.shape[1])

    @property
    def result(self) -> Extraction:
        """The present filters, as a result with no stored sources. Use its `transform`.

        Its `converged` and `history` are those of the first fit, and it has no `quality`.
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
        if self._first and not isinstance(self._rules.contrast, KnownDensities):
            # The user has seen a fit on fewer samples, and may rely on its order and signs.
            pairs = metrics.match(self._first.transform(data), first.sources)
            filters = pairs.sign[:, None] * filters[pairs.estimated]
        # The gain of a stream may change, so its sizes say nothing of its units.
        self._first = dataclasses.replace(
            first, filters=filters, _sources=None, _quality=None, _sizes=None
        )
        kept = np.delete(data, first.left_out.glitches, axis=0)
        return advance(Track.starting_at(filters), kept, self._rules)
