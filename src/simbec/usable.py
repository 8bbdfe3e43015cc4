"""Choosing the samples that a fit may use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array
from simbec.backends import Recording, Scatter


class Usable(NamedTuple):
    recording: Recording
    scatter: Scatter
    notes: list[str]
    """What was left out, and why."""


def usable_samples(
    whole: Recording, data: Array, mask: Array | None, labels: Sequence[str], fewest: int
) -> Usable:
    """Leave out the samples that are masked or have a gap.

    Any gap shows in the covariance, so clean data pay nothing for the check.
    """
    notes: list[str] = []

    def select(chosen: Array, reason: str) -> Recording:
        rows = np.flatnonzero(chosen)
        if len(rows) < fewest:
            worst = np.isnan(data[:1000]).all(axis=0)
            empty = f" {labels[int(worst.argmax())]} looks empty." if worst.any() else ""
            raise ValueError(
                f"Only {len(rows):,} samples are left without those {reason}, and the fit needs"
                f" at least {fewest:,}.{empty}"
            )
        if dropped := recording.n_samples - len(rows):
            notes.append(f"Left out of the fit: {dropped:,} of {len(data):,} samples {reason}.")
        return whole.select(rows)

    recording = whole
    if mask is not None:
        recording = select(mask, "that the mask excludes")
    scatter = recording.scatter()
    if not np.isfinite(scatter.covariance).all():
        gaps = recording.unusable_rows()
        if len(infinite := np.argwhere(np.isinf(data[gaps]))):
            row, channel = infinite[0]
            raise ValueError(
                f"X is infinite at sample {gaps[row]}, {labels[channel]}."
                " Set such values to NaN to have their samples left out."
            )
        complete = np.ones(len(data), bool) if mask is None else mask.copy()
        complete[gaps] = False
        recording = select(complete, "with a missing value")
        scatter = recording.scatter()
        if not np.isfinite(scatter.covariance).all():
            raise ValueError("X has values so large that their squares overflow. Rescale it.")
    return Usable(recording, scatter, notes)
