"""The user's samples, with all that their file or object says of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64, Matrix, to_numpy
from simbec.basics.console import channel_notes
from simbec.basics.segments import NO_BREAKS, segment_edges
from simbec.inputs import channels, matrices, mne_objects, options


class Band(NamedTuple):
    """The cut-offs of a filter, in Hz or, where no rate is known, in cycles a sample."""

    highpass: float | None = None
    lowpass: float | None = None
    rate: float | None = None


class Recording(NamedTuple):
    data: Matrix
    """Samples x channels, as they were given."""
    names: tuple[str, ...] | None = None
    mask: Array | None = None
    notes: Sequence[str] = ()
    rate: float | None = None
    breaks: Array = NO_BREAKS
    """The samples that do not follow on from the one before, in order."""
    in_epochs: bool = False
    units: tuple[str, ...] | None = None
    """The unit of each channel, or "" where it is not known."""
    info: Any = None
    """MNE's description of these channels, if they came with one."""
    lead: Callable[[str], Array] | None = None
    """Gives any channel by its name, including those that are no part of `data`."""
    band: Band | None = None
    """The high-pass and low-pass to apply, or None while those are still to be chosen."""
    kinds: Sequence[tuple[str, str]] = ()
    """The name of each channel that `lead` can give, with MNE's type for it, "bad" or ""."""
    events: Callable[[], Array] = NO_BREAKS.copy
    """Gives the samples at which the commonest kind of event happens."""

    def peek(self, rows: Array) -> Float64:
        """The values of some rows, with a last axis for the channel. The others are not loaded."""
        if isinstance(self.data, np.ndarray):
            return np.asarray(self.data[rows], np.float64)
        # HDF5 takes rows only in order, and each once.
        ordered, inverse = np.unique(rows, return_inverse=True)
        return to_numpy(self.data[ordered]).astype(np.float64)[inverse.reshape(rows.shape)]

    def seen_through(self, band: Band) -> "Recording":
        """A copy with an earlier fit's filter, whose cut-offs stay the same in Hz at any rate."""
        rate = self.rate or band.rate
        return self._replace(rate=rate, band=self.band or band._replace(rate=band.rate and rate))

    def broken_at(self, breaks: Any) -> "Recording":
        """A copy with these breaks added to its own."""
        if not len(breaks):
            return self
        both = np.r_[self.breaks, np.asarray(breaks, int)]
        return self._replace(breaks=segment_edges(both, self.data.shape[0])[1:-1])

    def described_by(self, source: Any, picks: Sequence[int]) -> "Recording":
        """A copy with an MNE object's rate, breaks and bad spans, and its picked channels' info."""
        info, notes, mask = mne_objects.picked_info(source, picks), list(self.notes), self.mask
        if (good := mne_objects.good_samples(source)) is not None and not good.all():
            notes.append(f"Annotations mark {(~good).sum():,} samples as bad, so they are masked.")
            mask = good if mask is None else mask & good
        return self._replace(
            mask=mask,
            notes=notes,
            rate=float(info["sfreq"]),
            in_epochs=mne_objects.has_epochs(source),
            units=mne_objects.channel_units(info),
            info=info,
            kinds=mne_objects.channel_kinds(source),
            events=partial(mne_objects.commonest_events, source),
        ).broken_at(mne_objects.find_breaks(source))


def as_recording(
    X: Any,
    fitted: tuple[tuple[str, ...] | None, int] | None = None,
    *,
    names: Sequence[str] | None = None,
    mask: Any = None,
    rate: Any = None,
    breaks: Any = None,
) -> Recording:
    """Check the user's data, and join it to what the user's parameters say of it.

    `fitted` holds the names and the count of an earlier fit's channels, which are then the ones
    taken.
    """
    if isinstance(X, Recording):
        recording = X
    elif is_runs(X):
        recording = joined([as_recording(each, fitted) for each in X])
    elif mne_objects.is_mne(X):
        recording = _from_mne(X, fitted)
    elif fitted:
        recording = Recording(matrices.fitted_channels(X, *fitted), fitted[0])
    else:
        recording = Recording(matrices.as_matrix(X), matrices.column_names(X))

    n_samples, n_channels = recording.data.shape
    if names is not None:
        labels = matrices.checked_names(names, n_channels)
        if recording.info and labels != recording.names:
            raise ValueError("An MNE object names its own channels. Use its rename_channels.")
        recording = recording._replace(names=labels)
    if mask is not None:
        mask = options.checked_mask(mask, n_samples)
        recording = recording._replace(
            mask=mask if recording.mask is None else mask & recording.mask
        )
    if rate is not None:
        rate = options.positive_number("rate", rate)
        if recording.rate and not np.isclose(rate, recording.rate):
            raise ValueError(f"X states a rate of {recording.rate:g} Hz, so leave out rate.")
        recording = recording._replace(rate=rate)
    if breaks is not None:
        recording = recording.broken_at(options.checked_breaks(breaks, n_samples))
    return recording


def is_runs(X: Any) -> bool:
    """Whether X is a list of whole recordings, and not a matrix as a list of its rows."""
    if not isinstance(X, list | tuple) or isinstance(X, Recording) or not X:
        return False
    return all(mne_objects.is_mne(each) or getattr(each, "ndim", 0) == 2 for each in X)


def joined(runs: Sequence[Recording]) -> Recording:
    """Runs of one sitting end to end, on the channels that are good in all of them."""
    first, lengths = runs[0], [run.data.shape[0] for run in runs]
    if len(rates := {run.rate for run in runs}) > 1:
        raise ValueError(
            f"The runs differ in rate: {sorted(map(str, rates))}. Resample them first."
        )
    names, notes = first.names, [*dict.fromkeys(note for run in runs for note in run.notes)]
    picks = [list(range(run.data.shape[1])) for run in runs]
    if names and all(run.names for run in runs):
        every = dict.fromkeys(name for run in runs for name in run.names or ())
        if not (names := tuple(n for n in every if all(n in (run.names or ()) for run in runs))):
            raise ValueError("The runs have no good channel in common.")
        picks = [channels.find_channels(names, run.names or ()) for run in runs]
        notes += channel_notes(
            list(every), [None if n in names else "not in every run" for n in every]
        )
    elif len({*map(len, picks)}) > 1:
        raise ValueError("The runs differ in their number of channels, and have no names.")
    units = [
        run.units and tuple(run.units[n] for n in own) for run, own in zip(runs, picks, strict=True)
    ]
    parts = [to_numpy(run.data)[:, own] for run, own in zip(runs, picks, strict=True)]
    for number, own in enumerate(units):
        if (factors := channels.conversion(own, units[0])) is not None:
            parts[number] = parts[number] * factors
    starts = np.cumsum([0, *lengths[:-1]])
    masks = [
        np.ones(n, bool) if run.mask is None else run.mask
        for run, n in zip(runs, lengths, strict=True)
    ]
    return first._replace(
        data=np.vstack(parts),
        names=names,
        mask=np.concatenate(masks) if any(run.mask is not None for run in runs) else None,
        notes=notes,
        breaks=NO_BREAKS,
        units=units[0],
        info=first.info and mne_objects.picked_info(first, picks[0]),
        lead=partial(_joined_lead, runs) if all(run.lead for run in runs) else None,
        kinds=[each for each in first.kinds if all(each in run.kinds for run in runs)],
        events=partial(_joined_events, runs, starts),
    ).broken_at(
        np.concatenate(
            [start + np.append(0, run.breaks) for run, start in zip(runs, starts, strict=True)]
        )
    )


def _joined_lead(runs: Sequence[Recording], name: str) -> Array:
    return np.concatenate([run.lead(name) for run in runs if run.lead])


def _joined_events(runs: Sequence[Recording], starts: Array) -> Array:
    pairs = zip(runs, starts, strict=True)
    return np.concatenate([start + run.events() for run, start in pairs])


def _from_mne(X: Any, fitted: tuple[tuple[str, ...] | None, int] | None) -> Recording:
    notes = []
    if fitted:
        data, picks = matrices.fitted_channels(X, *fitted), mne_objects.fitted_picks(X, fitted[0])
    else:
        reasons, values = mne_objects.signals(X)
        data, notes = matrices.as_matrix(values), channel_notes(X.ch_names, reasons)
        picks = [pick for pick, reason in enumerate(reasons) if reason is None]
    names = tuple(X.ch_names[pick] for pick in picks)
    recording = Recording(data, names, notes=notes, lead=partial(_mne_lead, X))
    return recording.described_by(X, picks)


def _mne_lead(X: Any, name: str) -> Array:
    if name not in X.ch_names:
        raise ValueError(f"reference={name!r} is not the name of a channel of X.")
    return mne_objects.samples(X, [X.ch_names.index(name)])[:, 0]
