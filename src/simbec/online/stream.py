"""`Online`: cutting a stream into strides, and giving its present result."""

import dataclasses
import math
import warnings
from functools import partial
from typing import Any, Literal

import numpy as np

from simbec import metrics
from simbec.assessment import assess
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.contrasts import Contrast
from simbec.extraction import ConvergenceWarning, extract
from simbec.inputs import matrices, mne_objects, options
from simbec.online.recovery import Watch, checked, silent_start
from simbec.online.tracking import Rules, Track, advance
from simbec.preparing.whitening import (
    patterns_of,
)
from simbec.results.result import Extraction

STRIDES_PER_MEMORY = 10
SHORTEST_STRIDE = 100
LONGEST_STRIDE = 2000
SHORTEST_MEMORY = 500
# The first fit searches on this many samples a channel, where the memory allows.
OPENING_PER_CHANNEL = 200
# An output that correlates less than this with its start has left it.
STAYING = 0.9
UPSET = (
    "Times that the stream changed too much to follow and was fitted afresh: {}, last after {:,}"
    " samples. If the mixing changed, so may the order and the signs of the sources."
)


class Online:
    """Follow the sources of a mixture that changes slowly.

    The first samples get an ordinary `extract`, with no refinement. After that, each stride of
    samples updates a running mean and covariance, and moves the filters by one step of the natural
    gradient (eq. 59). A stride is a tenth of the memory, but from 100 to 2,000 samples. The sources
    keep their order and signs, and how the stream is cut into blocks makes no difference.

    A silent start is skipped. If the variance in some direction changes a thousandfold within a
    memory, the stream starts afresh one memory later, and the result's notes say so.

    Parameters
    ----------
    n_sources : int
        How many sources to follow.
    contrast : str or Contrast
        The index of non-Gaussianity, as in `extract`.
    time_structure : "auto" or False
        Let each step use the sources' spectra too, if the stream has any and `step` is not given.
        A rhythm that is in `init` can then be followed, even if it is Gaussian.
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
        time_structure: Literal["auto", False] = "auto",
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
            bool(time_structure := options.checked_time_structure(time_structure)) and step is None,
        )
        options.check_outputs(self._rules.contrast, self._n_sources)
        options.check_solver(solver, init=init)
        self._opening: dict[str, Any] = {"init": init, "solver": solver, "tol": tol}
        self._opening |= {"max_iter": max_iter, "random_state": random_state}
        self._opening["time_structure"] = time_structure
        self._stride = int(np.clip(memory / STRIDES_PER_MEMORY, SHORTEST_STRIDE, LONGEST_STRIDE))
        self._names: tuple[str, ...] | None = None
        self._waiting: Array | None = None
        self._first: Extraction | None = None
        self._track: Track | None = None
        self._watch: Watch | None = None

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
        track, watch, rules = self._track, self._watch, self._rules
        opening = int(min(rules.memory, max(LONGEST_STRIDE, OPENING_PER_CHANNEL * data.shape[1])))
        while track is None and len(waiting) >= opening:
            if not (used := silent_start(waiting[:opening])):
                track, used = self._begin(waiting[:opening]), opening
                watch = Watch(track)
            waiting = waiting[used:]
        while track and watch and len(waiting) >= self._stride:
            stride, waiting = waiting[: self._stride].copy(), waiting[self._stride :]
            track = advance(track, stride, rules)
            watch = watch._replace(recent=(*watch.recent, stride)[-opening // self._stride :])
            if track.n_lately >= rules.memory:
                track, watch = checked(track, watch, rules, partial(self._search, watch.calm))
        self._track, self._watch, self._waiting = track, watch, waiting.copy()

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
        restarts = self._watch.restarts if self._watch else ()
        notes = [UPSET.format(len(restarts), each) for each in restarts[-1:]]
        return dataclasses.replace(
            self._first,
            filters=track.filters,
            patterns=patterns_of(track.filters, covariance),
            mean=mean,
            deviation=np.sqrt(covariance.diagonal().clip(0)),
            index=track.indices,
            n_samples=track.n_samples,
            _notes=(*self._first._notes, *notes),
        )

    def _check_channels(self, n_channels: int) -> None:
        memory, least = self._rules.memory, max(SHORTEST_MEMORY, 10 * n_channels)
        if memory < least:
            raise ValueError(f"memory must be at least {least:,} samples; got {memory:g}.")
        options.check_shape((least, n_channels), self._rules.rank)

    def _fit(self, data: Array, earlier: Float64 | None, **settings: Any) -> Extraction:
        """The user may rely on the order and signs of any `earlier` filters, so they are kept."""
        # The steps that follow finish what a short fit leaves undone.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = extract(
                data,
                self._n_sources,
                contrast=self._rules.contrast,
                refine=False,
                rank=self._rules.rank,
                channel_names=self._names,
                **self._opening | settings,
            )
        if earlier is None or self._rules.contrast.n_outputs:
            return fit
        pairs = metrics.match((data - fit.mean) @ earlier.T, fit.sources)
        return dataclasses.replace(fit, filters=pairs.sign[:, None] * fit.filters[pairs.estimated])

    def _search(self, calm: Track, data: Array) -> Float64:
        return self._fit(data, calm.filters, init=None).filters

    def _begin(self, data: Array) -> Track:
        first = self._fit(data, self._first.filters if self._first else None)
        if (
            self._rules.uses_time
            and (init := first.settings["init"]) is not None
            and not isinstance(init, str)
        ):
            first = _with_rhythms(first, init, data)
        # The gain of a stream may change, so its sizes say nothing of its units.
        self._first = dataclasses.replace(first, _sources=None, _quality=None, _sizes=None)
        kept = np.delete(data, first.left_out.glitches, axis=0)
        return advance(Track.starting_at(first.filters), kept, self._rules)


def _with_rhythms(fit: Extraction, init: Float64, data: Array) -> Extraction:
    """Give back any starts that are sources by their spectra, since the contrast leaves those."""
    starts = (data - fit.mean) @ init.T
    filters = init / starts.std(axis=0)[:, None]
    pairs = metrics.match(starts, fit.sources)
    if not (left := pairs.correlation < STAYING).any():
        return fit
    quality = assess(data, filters, fit.settings["rank"])
    rhythms = (left & quality.significant[pairs.true] & (quality.sinr_db[pairs.true] > 0))[:, None]
    if not rhythms.any():
        return fit
    fitted = pairs.sign[:, None] * fit.filters[pairs.estimated]
    return dataclasses.replace(fit, filters=np.where(rhythms, filters[pairs.true], fitted))
