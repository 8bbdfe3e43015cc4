"""What a fit did not use, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from simbec.arrays import Array

MOST_NAMED = 8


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


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
