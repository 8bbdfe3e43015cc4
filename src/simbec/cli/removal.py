"""Turning --remove and --keep into a cleaning."""

import re
from typing import Any, NamedTuple

import numpy as np

from simbec import Extraction
from simbec.arrays import Array
from simbec.cli.groups import Choosing

NUMBERS = re.compile(r"all|none|\d+(-\d+)?(,\d+(-\d+)?)*")


class Removal(NamedTuple):
    numbers: Array
    keeping: bool
    """Whether it is all the other sources that go."""

    def clean(self, result: Extraction, data: Array) -> Array:
        if not self.keeping:
            return result.remove(data, self.numbers)
        # With the means, a picture keeps its brightness and a sensor its offset.
        kept = result.keep(data, self.numbers)
        kept += result.mean
        return kept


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


def removal_of(choosing: Choosing, result: Extraction, nearest: Any = ()) -> Removal:
    """If there are sources `nearest` to references, "all" means those, and they go by default."""
    word, numbers = (choosing.remove or choosing.keep or "all").replace(" ", ""), []
    if word == "all":
        numbers = list(nearest if len(nearest) else range(result.n_sources))
    elif word != "none":
        for part in word.split(","):
            ends = result._numbers([*map(int, part.split("-"))])
            numbers += range(ends[0], ends[-1] + 1)
    return Removal(np.unique(numbers).astype(int), bool(choosing.keep))
