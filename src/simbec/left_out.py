"""What a fit did not use, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from simbec.arrays import Array

MOST_NAMED, MOST_CHANNELS = 8, 20


class LeftOut(NamedTuple):
    """Numbers of samples and channels, counted from 0."""

    masked: Array
    """Samples that the mask excludes."""
    gaps: Array
    """Samples with a missing value."""
    glitches: Array
    """Samples that are huge, and unlike those of any source."""
    constant: Array
    """Channels that never change."""
    redundant: Array
    """Channels of which some are combinations of the others. They stay in, but lower the rank."""

    def notes(self, n_samples: int, rank: int, labels: Sequence[str]) -> list[str]:
        reasons = {
            "that the mask excludes": self.masked,
            "with a missing value": self.gaps,
            f"that are glitches, in rows {_listed([*map(str, self.glitches)])}": self.glitches,
        }
        notes = [
            f"Left out of the fit: {len(rows):,} of {n_samples:,} samples {reason}."
            for reason, rows in reasons.items()
            if len(rows)
        ]
        if len(self.constant):
            notes.append(f"Left out as constant: {_listed([labels[n] for n in self.constant])}.")
        if len(self.redundant):
            notes.append(
                f"The rank is {rank} with {len(labels)} channels, since some are combinations of"
                f" others to within rounding: {_listed([labels[n] for n in self.redundant])}."
            )
        elif rank < len(labels) - len(self.constant):
            notes.append(f"As rank={rank} asks, only that many principal components were kept.")
        return notes


def channel_notes(names: Sequence[str], reasons: Sequence[str | None]) -> list[str]:
    """What to say of a recording's channels that are no part of the data."""
    pairs = list(zip(names, reasons, strict=True))
    groups = [
        f"{_listed([name for name, reason in pairs if reason == why], MOST_CHANNELS)} ({why})"
        for why in dict.fromkeys(filter(None, reasons))
    ]
    return [f"Channels left out: {'; '.join(groups)}."] if groups else []


def _listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")
