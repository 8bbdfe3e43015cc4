"""The one preparation of a recording for any job: filter it, choose its samples, and whiten."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from simbec.backends import (
    Placement,
    RawSamples,
    Scatter,
    WhitenedSamples,
    algebra,
    open_recording,
    original_rows,
    spread_probe,
)
from simbec.basics.arrays import Array, Float64, Matrix
from simbec.basics.console import listed
from simbec.basics.segments import NO_BREAKS, breaks_without
from simbec.inputs import mne_objects, options
from simbec.inputs.matrices import channel_labels
from simbec.inputs.recording import Recording
from simbec.preparing.dithering import choose_dither
from simbec.preparing.filtering import Filter, band_notes
from simbec.preparing.glitches import belong_to_sources, find_glitches
from simbec.preparing.memory import check_memory
from simbec.preparing.whitening import Rounding, Whitening, find_whitening, rounding_errors

# The largest glitches hide smaller ones.
GLITCH_ROUNDS = 8


class LeftOut(NamedTuple):
    """The samples and channels that a fit did not use, by their numbers from 0.

    Attributes
    ----------
    masked : ndarray
        The samples that the mask excludes.
    gaps : ndarray
        The samples with a missing value.
    glitches : ndarray
        The samples that are huge, and unlike those of any source.
    constant : ndarray
        The channels that never change.
    redundant : ndarray
        Channels of which some are combinations of the others. They stay in, but lower the rank.
    silence : ndarray
        The samples of long stretches in which all the sources are silent.
    """

    masked: Array
    gaps: Array
    glitches: Array
    constant: Array
    redundant: Array
    silence: Array = NO_BREAKS

    def notes(self, n_samples: int, rank: int, labels: Sequence[str]) -> list[str]:
        """Say in sentences what was left out, for `Extraction.notes`."""
        reasons = {
            "that the mask excludes": self.masked,
            "with a missing value": self.gaps,
            f"that are glitches, in rows {listed([*map(str, self.glitches)])}": self.glitches,
            "in which all the sources are silent": self.silence,
        }
        notes = [
            f"Left out of the fit: {len(rows):,} of {n_samples:,} samples {reason}."
            for reason, rows in reasons.items()
            if len(rows)
        ]
        if len(self.constant):
            notes.append(f"Left out as constant: {listed([labels[n] for n in self.constant])}.")
        if len(self.redundant):
            notes.append(
                f"The rank is {rank} with {len(labels)} channels, since some are combinations of"
                f" others to within rounding: {listed([labels[n] for n in self.redundant])}."
            )
        elif rank < len(labels) - len(self.constant):
            notes.append(f"As rank={rank} asks, only that many principal components were kept.")
        return notes


@dataclass
class Prepared:
    """A recording that is ready for a fit, with its whitening and what was left out."""

    whole: RawSamples
    """Every sample, after any filter."""
    usable: RawSamples
    """The samples that are not masked, missing or glitches."""
    dropped: Array
    """The rows of `whole` that `usable` lacks."""
    breaks: Array
    """The breaks in time, as rows of `usable`."""
    in_time: bool
    """Whether a rate says that the rows are times."""
    scatter: Scatter
    mean: Float64
    """The channels' levels. A high-pass keeps those of the unfiltered data."""
    whitening: Whitening
    rounding: Rounding
    left_out: LeftOut
    notes: list[str]
    _samples: WhitenedSamples | None
    _resurvey: Callable[[Array], "Prepared"]
    filter: Filter | None = None
    dithered: RawSamples | None = None
    """`whole` with a coarse grid hidden, if it has one. Only the whitened samples come from it."""
    dither_notes: Sequence[str] = ()

    def leave_out(self, silence: Array) -> None:
        """Whiten again without these rows of `usable`."""
        self._samples = None
        fresh = self._resurvey(original_rows(silence, self.dropped))
        fresh.filter = self.filter
        if self.dithered:
            fresh.hide_grid(self.dithered, self.dither_notes)
        if self.filter and self.filter.highpass:
            fresh.mean = self.mean
        vars(self).update(vars(fresh))

    def hide_grid(self, dithered: RawSamples, notes: Sequence[str]) -> None:
        self.dithered, self.dither_notes, self._samples = dithered, notes, None
        self.notes += notes

    def samples(self, whitening: Whitening | None = None) -> WhitenedSamples:
        """The whitened samples. They are large, so they are handed over and not kept."""
        samples, self._samples = self._samples, None
        if self.dithered:
            usable = self.dithered.without(self.dropped) if len(self.dropped) else self.dithered
            samples = _whiten_alike(usable, whitening or self.whitening)
        elif not (samples and (whitening is None or whitening is self.whitening)):
            del samples
            samples = _whiten(self.usable, self.scatter, whitening or self.whitening)
        samples.breaks = self.breaks
        return samples

    def lead(self, values: Array) -> Float64:
        """Filter a reference signal as the data were, and keep only its usable samples."""
        values = values.astype(np.float64)
        if self.filter:
            values = self.filter.applied(values[:, None], np.zeros(1))[:, 0]
        return np.delete(values, self.dropped)


@contextmanager
def prepare(
    recording: Recording, rank: int | None, n_outputs: int, placement: Placement | None = None
) -> Iterator[Prepared]:
    """Keep the recording behind its back end for the length of a job with `n_outputs` sources."""
    options.check_shape(tuple(recording.data.shape), rank)
    max_memory = placement and placement.max_memory
    with ExitStack() as stack:
        whole = stack.enter_context(open_recording(recording.data, placement))
        prepared = _survey(whole, recording, rank, n_outputs)
        dither = choose_dither(
            prepared.usable, prepared.scatter, prepared.whitening.matrix, prepared.rounding.steps
        )
        if dither and dither.errors is not None:
            # A grid that is known to be rounding bounds the rank, as a fine one does. A weak source
            # may lie under so high a floor, so a job that asks for more outputs keeps it.
            errors = np.maximum(prepared.rounding.errors, dither.errors)
            if len(find_whitening(prepared.scatter, errors, None).matrix) >= n_outputs:
                rounding = prepared.rounding._replace(errors=errors)
                del prepared
                prepared = _survey(whole, recording, rank, n_outputs, rounding)
        if is_filtered(recording):
            # Gaps, glitches and the rounding of the stored numbers are found first: a filter would
            # smear the first two and hide the last.
            band, level = Filter.of(recording, *prepared.left_out[1:3]), prepared.mean
            # Rounding errors are white, so this share of them passes.
            errors = prepared.rounding.errors * np.sqrt(np.mean(band.gain(4096) ** 2))
            rounding = prepared.rounding._replace(errors=errors)
            del prepared, whole
            stack.close()
            data = band.applied(recording.data, level, max_memory)
            whole = stack.enter_context(open_recording(data, placement))
            prepared = _survey(whole, recording, rank, n_outputs, rounding)
            prepared.filter, prepared.mean = band, level if band.highpass else prepared.mean
        if dither:
            data = dither.applied(recording.data, max_memory)
            if prepared.filter:
                data = prepared.filter.applied(data, prepared.mean, max_memory)
            note = dither.note(channel_labels(recording.names, data.shape[1]))
            prepared.hide_grid(stack.enter_context(open_recording(data, placement)), [note])
        yield prepared


def is_filtered(recording: Recording) -> bool:
    return bool(recording.band and (recording.band.highpass or recording.band.lowpass))


def filtered(recording: Recording, level: Float64) -> Matrix:
    """What `prepare` would fit on, for a recording that may be too short or flat for a fit."""
    if not is_filtered(recording):
        return recording.data
    gaps = glitches = NO_BREAKS
    with open_recording(recording.data) as whole:
        try:
            options.check_shape(tuple(recording.data.shape), None)
            gaps, glitches = _survey(whole, recording, None, 0).left_out[1:3]
        except ValueError:
            # Without a whitening, no sample can be called a glitch.
            gaps = np.union1d(*whole.unusable_rows())
    return Filter.of(recording, gaps, glitches).applied(recording.data, level)


def _survey(
    whole: RawSamples,
    recording: Recording,
    rank: int | None,
    n_outputs: int,
    known_rounding: Rounding | None = None,
    silence: Array = NO_BREAKS,
) -> Prepared:
    """Find the gaps, the glitches and the whitening.

    Gaps show in the covariance and glitches in the whitening, so clean data cost no extra pass.
    """
    n_samples, n_channels = recording.data.shape
    most = min(rank or n_channels, n_channels)
    check_memory(whole.footprint, n_channels, most, n_outputs)
    labels = channel_labels(recording.names, n_channels)
    stated = recording.info and mne_objects.maxfiltered_rank(recording.info)

    def without(reason: str, *rows: Array) -> tuple[RawSamples, Scatter, Array]:
        # `np.unique` takes far longer than this on the many rows of a mask.
        dropped = np.sort(np.concatenate([*rows, silence]), kind="stable")
        dropped = dropped[np.diff(dropped, prepend=-1) > 0]
        _check_enough(whole, len(dropped), most + 1, labels, reason)
        usable = whole.without(dropped) if len(dropped) else whole
        return usable, usable.scatter(), dropped

    gaps = glitches = cleared = np.empty(0, int)
    masked = gaps if recording.mask is None else np.flatnonzero(~recording.mask)
    usable, scatter, dropped = without("that the mask excludes", masked)
    if not np.isfinite(scatter.covariance).all():
        gaps = _gaps(usable, dropped, labels)
        usable, scatter, dropped = without("with a missing value", masked, gaps)
        if not np.isfinite(scatter.covariance).all():
            raise ValueError("X has values so large that their squares overflow. Rescale it.")

    samples: WhitenedSamples | None
    for round_number in range(GLITCH_ROUNDS + 1):
        rounding = known_rounding or rounding_errors(usable, scatter)
        whitening = find_whitening(scatter, rounding.errors, rank, stated)
        samples = _whiten(usable, scatter, whitening)
        if round_number == GLITCH_ROUNDS:
            break
        found = np.setdiff1d(original_rows(find_glitches(usable, samples), dropped), cleared)
        if len(found):
            glitches = np.union1d(glitches, found)
        elif len(glitches):
            z = (whole.peek(glitches) - scatter.mean) @ whitening.matrix.T
            if not (innocent := belong_to_sources(samples, z)).any():
                break
            cleared, glitches = np.union1d(cleared, glitches[innocent]), glitches[~innocent]
        else:
            break
        samples = None
        usable, scatter, dropped = without("in glitches", masked, gaps, glitches)

    left_out = LeftOut(masked, gaps, glitches, whitening.constant, whitening.redundant, silence)
    notes = [*recording.notes, *(band_notes(recording.band) if recording.band else ())]
    if len(recording.breaks) and not recording.in_epochs:
        notes.append(f"Joins or pauses split it into {len(recording.breaks) + 1:,} segments.")
    notes += left_out.notes(n_samples, len(whitening.matrix), labels)
    return Prepared(
        whole=whole,
        usable=usable,
        dropped=dropped,
        breaks=breaks_without(recording.breaks, dropped, n_samples),
        in_time=bool(recording.rate),
        scatter=scatter,
        mean=scatter.mean,
        whitening=whitening,
        rounding=rounding,
        left_out=left_out,
        notes=notes,
        _samples=samples,
        _resurvey=partial(_survey, whole, recording, rank, n_outputs, known_rounding),
    )


def _whiten(recording: RawSamples, scatter: Scatter, whitening: Whitening) -> WhitenedSamples:
    return recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)


def _whiten_alike(dithered: RawSamples, whitening: Whitening) -> WhitenedSamples:
    """White samples that are as near as can be to those that `whitening` makes of the exact values.

    A filter then means the same on both, so nothing else need know of the dither.
    """
    scatter, matrix = dithered.scatter(), whitening.matrix
    variances, axes = algebra.eigh(algebra.product(matrix, scatter.covariance, matrix.T))
    matrix = algebra.product(axes / np.sqrt(variances), axes.T, matrix)
    return _whiten(dithered, scatter, whitening._replace(matrix=matrix))


def _check_enough(
    whole: RawSamples, n_dropped: int, fewest: int, labels: Sequence[str], reason: str
) -> None:
    if n_dropped and (left := whole.n_samples - n_dropped) < fewest:
        probe = spread_probe(whole, 1000)
        missing = np.isnan(probe).all(axis=0)
        empty = f" {labels[int(missing.argmax())]} looks empty." if missing.any() else ""
        raise ValueError(
            f"Only {left:,} samples are left without those {reason}, and the fit needs at"
            f" least {fewest:,}.{empty}"
        )


def _gaps(recording: RawSamples, dropped: Array, labels: Sequence[str]) -> Array:
    gaps, infinite = recording.unusable_rows()
    if len(infinite):
        channel = int(np.isinf(recording.peek(infinite[:1])).argmax())
        raise ValueError(
            f"X is infinite at sample {original_rows(infinite, dropped)[0]}, {labels[channel]}."
            " Set such values to NaN to have their samples left out."
        )
    return original_rows(gaps, dropped)
