"""The first steps of any job on a recording: choosing its samples, and whitening them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Recording, Samples, Scatter
from simbec.given import Given
from simbec.glitches import belong_to_sources, find_glitches
from simbec.inputs import channel_labels
from simbec.left_out import LeftOut
from simbec.memory import check_memory
from simbec.whitening import Whitening, find_whitening

# The largest glitches hide smaller ones.
GLITCH_ROUNDS = 8


@dataclass
class Prepared:
    recording: Recording
    """The usable samples."""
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


def prepare(whole: Recording, given: Given, rank: int | None, n_outputs: int) -> Prepared:
    """Gaps show in the covariance and glitches in the whitening, so clean data cost no more."""
    data, names, mask = given.data, given.names, given.mask
    n_samples, n_channels = data.shape
    check_memory(n_samples, n_channels, min(rank or n_channels, n_channels), n_outputs)
    labels = channel_labels(names, n_channels)
    fewest = 1 + min(rank or n_channels, n_channels)
    gaps = glitches = none = np.empty(0, int)
    masked = none if mask is None else np.flatnonzero(~mask)

    recording = _without(whole, data, [masked], fewest, labels, "that the mask excludes")
    scatter = recording.scatter()
    if not np.isfinite(scatter.covariance).all():
        gaps = _gaps(recording, data, labels)
        recording = _without(whole, data, [masked, gaps], fewest, labels, "with a missing value")
        scatter = recording.scatter()
        if not np.isfinite(scatter.covariance).all():
            raise ValueError("X has values so large that their squares overflow. Rescale it.")

    samples: Samples | None
    cleared = none
    for round_number in range(GLITCH_ROUNDS + 1):
        rounding = recording.rounding(scatter) if given.rounding is None else given.rounding
        whitening = find_whitening(scatter, rounding, rank)
        samples = _whiten(recording, scatter, whitening)
        if round_number == GLITCH_ROUNDS:
            break
        found = find_glitches(samples)
        found = np.setdiff1d(found if recording.rows is None else recording.rows[found], cleared)
        if len(found):
            glitches = np.union1d(glitches, found)
        elif len(glitches):
            z = (data[glitches] - scatter.mean) @ whitening.matrix.T
            if not (innocent := belong_to_sources(samples, z)).any():
                break
            cleared, glitches = np.union1d(cleared, glitches[innocent]), glitches[~innocent]
        else:
            break
        samples = None
        recording = _without(whole, data, [masked, gaps, glitches], fewest, labels, "in glitches")
        scatter = recording.scatter()

    left_out = LeftOut(masked, gaps, glitches, whitening.constant, whitening.redundant)
    notes = [*given.notes, *left_out.notes(n_samples, len(whitening.matrix), labels)]
    return Prepared(recording, scatter, whitening, rounding, left_out, notes, samples)


def _whiten(recording: Recording, scatter: Scatter, whitening: Whitening) -> Samples:
    return recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)


def _without(
    whole: Recording,
    data: Array,
    rows: list[Array],
    fewest: int,
    labels: Sequence[str],
    reason: str,
) -> Recording:
    if not any(map(len, rows)):
        return whole
    kept = np.delete(np.arange(len(data)), np.concatenate(rows))
    if len(kept) < fewest:
        missing = np.isnan(data[:: 1 + len(data) // 1000]).all(axis=0)
        empty = f" {labels[int(missing.argmax())]} looks empty." if missing.any() else ""
        raise ValueError(
            f"Only {len(kept):,} samples are left without those {reason}, and the fit needs at"
            f" least {fewest:,}.{empty}"
        )
    return whole.select(kept)


def _gaps(recording: Recording, data: Array, labels: Sequence[str]) -> Array:
    gaps = recording.unusable_rows()
    if len(infinite := np.argwhere(np.isinf(data[gaps]))):
        row, channel = infinite[0]
        raise ValueError(
            f"X is infinite at sample {gaps[row]}, {labels[channel]}."
            " Set such values to NaN to have their samples left out."
        )
    return gaps
