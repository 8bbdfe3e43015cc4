"""The first steps of any job on a recording: choosing its samples, and whitening them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import (
    RawSamples,
    Samples,
    Scatter,
    original_rows,
    rounding_errors,
    spread_probe,
)
from simbec.inputs.matrices import channel_labels
from simbec.inputs.recording import Recording
from simbec.left_out import LeftOut
from simbec.preparing.glitches import belong_to_sources, find_glitches
from simbec.preparing.memory import check_memory
from simbec.preparing.whitening import Whitening, find_whitening

# The largest glitches hide smaller ones.
GLITCH_ROUNDS = 8


@dataclass
class Prepared:
    recording: RawSamples
    """The usable samples."""
    dropped: Array
    """The rows of the others."""
    scatter: Scatter
    whitening: Whitening
    rounding: Float64
    left_out: LeftOut
    notes: list[str]
    _samples: Samples | None

    def samples(self, whitening: Whitening | None = None) -> Samples:
        """The whitened samples. They are large, so they are handed over and not kept."""
        samples, self._samples = self._samples, None
        if samples and (whitening is None or whitening is self.whitening):
            return samples
        del samples
        return _whiten(self.recording, self.scatter, whitening or self.whitening)


def prepare(whole: RawSamples, given: Recording, rank: int | None, n_outputs: int) -> Prepared:
    """Gaps show in the covariance and glitches in the whitening, so clean data cost no more."""
    n_samples, n_channels = given.data.shape
    most = min(rank or n_channels, n_channels)
    check_memory(whole.footprint, n_channels, most, n_outputs)
    labels = channel_labels(given.names, n_channels)

    def without(reason: str, *rows: Array) -> tuple[RawSamples, Scatter, Array]:
        dropped = np.unique(np.concatenate(rows))
        _check_enough(whole, len(dropped), most + 1, labels, reason)
        recording = whole.without(dropped) if len(dropped) else whole
        return recording, recording.scatter(), dropped

    gaps = glitches = cleared = np.empty(0, int)
    masked = gaps if given.mask is None else np.flatnonzero(~given.mask)
    recording, scatter, dropped = without("that the mask excludes", masked)
    if not np.isfinite(scatter.covariance).all():
        gaps = _gaps(recording, dropped, labels)
        recording, scatter, dropped = without("with a missing value", masked, gaps)
        if not np.isfinite(scatter.covariance).all():
            raise ValueError("X has values so large that their squares overflow. Rescale it.")

    samples: Samples | None
    for round_number in range(GLITCH_ROUNDS + 1):
        rounding = rounding_errors(recording, scatter) if given.rounding is None else given.rounding
        whitening = find_whitening(scatter, rounding, rank)
        samples = _whiten(recording, scatter, whitening)
        if round_number == GLITCH_ROUNDS:
            break
        found = np.setdiff1d(original_rows(find_glitches(samples), dropped), cleared)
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
        recording, scatter, dropped = without("in glitches", masked, gaps, glitches)

    left_out = LeftOut(masked, gaps, glitches, whitening.constant, whitening.redundant)
    notes = [*given.notes, *left_out.notes(n_samples, len(whitening.matrix), labels)]
    return Prepared(recording, dropped, scatter, whitening, rounding, left_out, notes, samples)


def _whiten(recording: RawSamples, scatter: Scatter, whitening: Whitening) -> Samples:
    return recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)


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
