"""The first steps of any job on a recording: choosing its samples, and finding its whitening."""

from typing import NamedTuple

from simbec.arrays import Array
from simbec.backends import Recording, Scatter
from simbec.inputs import channel_labels
from simbec.usable import usable_samples
from simbec.whitening import Whitening, find_whitening


class Prepared(NamedTuple):
    recording: Recording
    """The usable samples."""
    scatter: Scatter
    whitening: Whitening
    notes: list[str]
    """What was left out, and why."""


def prepare(
    whole: Recording,
    data: Array,
    mask: Array | None,
    rank: int | None,
    names: tuple[str, ...] | None,
) -> Prepared:
    n_channels = data.shape[1]
    labels = channel_labels(names, n_channels)
    fewest = 1 + min(rank or n_channels, n_channels)
    recording, scatter, notes = usable_samples(whole, data, mask, labels, fewest)
    whitening = find_whitening(scatter, recording.precision, rank, labels)
    return Prepared(recording, scatter, whitening, [*whitening.notes, *notes])
