"""The linear map between channels and sources, and its use on any recording of those channels."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from simbec.backends import Placement, open_recording
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.extras import comes_from
from simbec.basics.segments import spread_rows
from simbec.files.writing import Destination
from simbec.inputs import channels, matrices, mne_objects
from simbec.inputs.mne_objects import after_projection, are_absent, blind_to
from simbec.inputs.recording import Band, Recording, as_recording
from simbec.preparing.preparation import filtered
from simbec.results.cleaning import Cleaner

Which = int | str | Iterable[int | str]
PROBE_ROWS = 256


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Unmixing:
    """The part of a result that finds P sources in N channels, and takes them out.

    `Extraction` describes the public fields.
    """

    filters: Float64
    patterns: Float64
    mean: Float64
    deviation: Float64
    channel_names: tuple[str, ...] | None
    units: tuple[str, ...] | None
    rate: float | None
    highpass: float | None
    lowpass: float | None
    mask: Array | None
    breaks: Array
    _length: int
    """How many samples the fit's recording had, counting those that were left out."""
    _sizes: Float64 | None
    """The typical sizes of the unfiltered channels, which reveal a recording in other units."""
    _covariance: Float64 | None
    """The channels' covariance. It is kept for an MNE object, whose projectors may change."""

    @property
    def n_sources(self) -> int:
        """The number of sources, P."""
        return len(self.filters)

    def transform(self, X: Any, *, breaks: Any = None, force: bool = False, out: Any = None) -> Any:
        """Give the sources in a recording of the same channels, behind the fit's filter.

        Parameters
        ----------
        X : array, DataFrame, Raw, Epochs or Evoked
            Samples x channels. Named channels are matched by name, and stated units are converted.
        breaks : sequence of int, optional
            The samples of X that follow a join or a pause, as in `extract`.
        force : bool
            Go on even if the size of the channels says that their units differ from the fit's.
        out : path or array, optional
            Where to write the sources, as in `extract`.

        Returns
        -------
        array
            Samples x P, in the same kind of array as X. They are NaN where X has a gap.

        Raises
        ------
        ValueError
            If X lacks a channel of the fit, or is in other units.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> simbec.extract(X).transform(X[:500]).shape
        (500, 2)
        """
        recording = self._recording(X, breaks, like_the_fit=True)
        return self._suited(recording, force)._sources_in(recording, out)

    def remove(
        self, X: Any, which: Which, *, breaks: Any = None, force: bool = False, out: Any = None
    ) -> Any:
        """Give the recording without some sources.

        It subtracts `sources @ patterns.T` of those sources from the unfiltered recording. A sample
        with a gap or a glitch stays as it was.

        Parameters
        ----------
        X : array, DataFrame, Raw, Epochs or Evoked
            Samples x channels, as for `transform`. It is not changed.
        which : int, str or a sequence of them
            The numbers of the sources, from 0, or labels such as "eye,heart". A label takes only
            the artefact's own part of its sources, and leaves the doubtful ones.
        breaks : sequence of int, optional
            The samples of X that follow a join or a pause, as in `extract`.
        force : bool
            Go on in spite of any refusal below.
        out : path or array, optional
            A new .npy file, or an array, to write the cleaned channels to.

        Returns
        -------
        array, DataFrame, Raw, Epochs or Evoked
            A copy of X, with the channels that the fit did not use as they were.

        Raises
        ------
        ValueError
            If a source has the verdict "no match" or "one channel", or X is in other units.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> simbec.extract(X).remove(X, [0]).shape
        (20000, 8)
        """
        return self._rebuild(X, which, breaks, force, out, removing=True)

    def keep(
        self, X: Any, which: Which, *, breaks: Any = None, force: bool = False, out: Any = None
    ) -> Any:
        """Give what some sources add to each channel, which is `X - remove(X, which)`.

        Parameters
        ----------
        X : array, DataFrame, Raw, Epochs or Evoked
            Samples x channels, as for `transform`. It is not changed.
        which : int, str or a sequence of them
            The numbers of the sources, from 0, or labels such as "eye,heart". A label takes only
            the artefact's own part of its sources, and leaves the doubtful ones.
        breaks : sequence of int, optional
            The samples of X that follow a join or a pause, as in `extract`.
        force : bool
            Go on in spite of any refusal below.
        out : path or array, optional
            A new .npy file, or an array, to write the channels to.

        Returns
        -------
        array, DataFrame, Raw, Epochs or Evoked
            An object like X, in the channels' own units. It is zero in the samples that `remove`
            leaves as they were.

        Raises
        ------
        ValueError
            If a source has the verdict "no match", or X is in other units.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> simbec.extract(X).keep(X, [1]).shape
        (20000, 8)
        """
        return self._rebuild(X, which, breaks, force, out, removing=False)

    @property
    def _channel_labels(self) -> Sequence[str]:
        return matrices.channel_labels(self.channel_names, len(self.mean))

    @property
    def _correlations(self) -> Float64:
        """The patterns over each channel's standard deviation, which frees them of units."""
        return self.patterns / np.where(self.deviation > 0, self.deviation, 1)[:, None]

    def _recording(self, X: Any, breaks: Any = None, like_the_fit: bool = False) -> Recording:
        """X with the fit's channels and filter.

        With `like_the_fit`, a recording of the fit's length also gets the fit's mask. It gets the
        fit's breaks in any case, since a bare array brings none and a spare one is harmless.
        """
        recording = as_recording(X, (self.channel_names, len(self.mean)), breaks=breaks)
        if recording.data.shape[0] == self._length and recording is not X:
            recording = recording if breaks is not None else recording.broken_at(self.breaks)
            recording = as_recording(recording, mask=self.mask if like_the_fit else None)
        return recording.seen_through(Band(self.highpass, self.lowpass, self.rate))

    def _suited(self, recording: Recording, force: bool) -> Self:
        """A copy of this model, adjusted to the recording's units and projectors."""
        model, n_samples = self, recording.data.shape[0]
        if (factors := channels.conversion(self.units, recording.units)) is not None:
            model = model._rescaled(factors)
        # A look at a Dask array would compute it, and the results are to be lazy.
        if comes_from("dask", recording.data):
            return model
        if not force and model._sizes is not None and n_samples >= channels.FEWEST_SAMPLES:
            sizes = channels.typical_sizes(recording.peek, n_samples)
            channels.check_sizes(model._sizes, sizes, 10 * n_samples < self._length)
        if recording.info is None or model._covariance is None:
            return model
        gone = mne_objects.projected_out(recording.info)
        if len(gone := gone[~are_absent(gone, model._covariance)]):
            probe = np.nan_to_num(recording.peek(spread_rows(np.r_[0, n_samples], PROBE_ROWS)[0]))
            gone = gone[are_absent(gone, probe.T @ probe)]
        if not len(gone):
            return model
        return dataclasses.replace(
            model,
            filters=after_projection(model.filters, model._covariance, gone),
            patterns=blind_to(model.patterns.T, gone).T,
            mean=blind_to(model.mean, gone),
        )

    def _rescaled(self, factors: Float64) -> Self:
        covariance = self._covariance
        return dataclasses.replace(
            self,
            filters=self.filters / factors,
            patterns=self.patterns * factors[:, None],
            mean=self.mean * factors,
            deviation=self.deviation * factors,
            _sizes=None if self._sizes is None else self._sizes * factors,
            _covariance=None if covariance is None else covariance * np.outer(factors, factors),
        )

    def _sources_in(self, recording: Recording, out: Any = None) -> Any:
        destination, data = Destination(out), filtered(recording, self.mean)
        with destination.opened() as maker, open_recording(data, Placement(out=maker)) as raw:
            sources = raw.project(self.mean, self.filters)
        return destination.result(sources)

    def _cleaner(self, recording: Recording, numbers: Array) -> Cleaner:
        chosen = self.filters[numbers], self.patterns[:, numbers]
        return Cleaner.of(recording, self.mean, *chosen, self.deviation)

    def _check_cleaning(self, numbers: Array, removing: bool) -> None:
        """Refuse a harmful cleaning. `Fit` overrides this, since only the quality can tell."""

    def _rebuild(
        self, X: Any, which: Which, breaks: Any, force: bool, out: Any, removing: bool
    ) -> Any:
        numbers, recording = self._numbers(which), self._recording(X, breaks)
        if not force:
            self._check_cleaning(numbers, removing)
        cleaner = self._suited(recording, force)._cleaner(recording, numbers)
        destination = Destination(out)
        with destination.opened() as maker:
            values = cleaner.rebuilt(recording.data, removing, Placement(out=maker))
        values = destination.result(values)
        return matrices.with_channels(X, self.channel_names, values) if out is None else values

    def _numbers(self, which: Which) -> Array:
        if isinstance(which, Iterable) and not hasattr(which, "dtype"):
            numbers = np.array([*map(to_numpy, which)])
        else:
            numbers = np.atleast_1d(to_numpy(which))
        if numbers.size and (numbers.dtype.kind not in "iu" or numbers.ndim > 1):
            raise TypeError(f"which must be a source's number or a list of them; got {which!r}.")
        if outside := [int(n) for n in numbers if not 0 <= n < self.n_sources]:
            there = (
                f"they run from 0 to {self.n_sources - 1}" if self.n_sources else "none was found"
            )
            raise ValueError(f"There is no source {outside[0]}; {there}.")
        # A number given twice must not be subtracted twice.
        return np.unique(numbers).astype(int)
