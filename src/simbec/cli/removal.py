"""Turning --remove and --keep into a cleaning."""

import re
from typing import Any, NamedTuple

import numpy as np

from simbec.arrays import Array
from simbec.cleaning import Cleaner
from simbec.cli.groups import Choosing
from simbec.cli.sources import Found
from simbec.result import Extraction, unlike_message

NUMBERS = re.compile(r"all|none|\d+(-\d+)?(,\d+(-\d+)?)*")


class Removal(NamedTuple):
    numbers: Array
    keeping: bool
    """Whether it is all the other sources that go."""
    cleaner: Cleaner
    level: Array

    def clean(self, data: Array, first_row: int = 0) -> Array:
        values = self.cleaner.rebuilt(data, not self.keeping, first_row=first_row)
        if self.keeping:
            # With the means, a picture keeps its brightness and a sensor its offset.
            values += self.level
        return values

    def notes(self) -> list[str]:
        """Of the samples that could not be cleaned so far."""
        fate = "hold each channel's mean" if self.keeping else "are left as they were"
        counts = {"a gap": self.cleaner.n_gaps, "a glitch": self.cleaner.n_glitches}
        return [
            f"In the cleaned file, the {count:,} samples with {fault} {fate}."
            for fault, count in counts.items()
            if count
        ]


def check_choice(choosing: Choosing, required: bool) -> None:
    words = [word for word in (choosing.remove, choosing.keep) if word is not None]
    if len(words) > 1:
        raise ValueError("Give --remove or --keep, not both.")
    if required and not words:
        raise ValueError("Say which sources, with --remove, --keep or --reference.")
    if words and not NUMBERS.fullmatch(words[0].replace(" ", "")):
        raise ValueError(
            f"Sources are numbers or ranges such as 0,2,4-6, or 'all' or 'none'; got {words[0]!r}."
            " For the one nearest a channel, use --reference."
        )


def chosen_sources(choosing: Choosing, result: Extraction, nearest: Any = ()) -> Array:
    """If there are sources `nearest` to references, "all" means those, and they go by default."""
    word, numbers = (choosing.remove or choosing.keep or "all").replace(" ", ""), []
    if word == "all":
        numbers = list(nearest if len(nearest) else range(result.n_sources))
    elif word != "none":
        for part in word.split(","):
            ends = result._numbers([*map(int, part.split("-"))])
            numbers += range(ends[0], ends[-1] + 1)
    return np.unique(numbers).astype(int)


def removal_of(choosing: Choosing, found: Found, words: list[str] | None = None) -> Removal:
    """`words` name the reference channels, if there are any."""
    model, shown, recording = found
    nearest = shown.nearest if words and shown.nearest is not None else np.empty(0, int)
    numbers = chosen_sources(choosing, model, nearest[nearest >= 0])
    if not choosing.force:
        (shown if shown._quality else model)._check_cleaning(numbers, not choosing.keep)
        if words and nearest.min() < 0:
            raise ValueError(unlike_message(words[nearest.argmin()]))
    return Removal(numbers, bool(choosing.keep), model._cleaner(recording, numbers), shown.mean)
