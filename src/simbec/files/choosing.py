"""Choosing a file's channels, by the user's word or by a model's names."""

import fnmatch
import re
from collections.abc import Sequence

from simbec.files.base import RecordingFile

MOST_LISTED = 40
NUMBERED = re.compile(r"(column|channel) \d+")


def chosen_places(file: RecordingFile, channels: str | None, skip: str | None) -> list[int]:
    """By default, all that are signals."""
    if channels is None:
        places = [place for place, reason in enumerate(file.reasons) if reason is None]
    else:
        places = find_places(file, channels)
    skipped = [] if skip is None else find_places(file, skip)
    if not (places := [place for place in places if place not in skipped]):
        raise ValueError(
            f"No channel of {file.path} is left as a signal. Pick some with --channels."
        )
    return places


def find_places(file: RecordingFile, words: str) -> list[int]:
    """Between commas: names, numbers from 1, ranges such as 3-10, or patterns such as EEG*."""
    parts = [words] if words in file.names else [word.strip() for word in words.split(",")]
    return list(dict.fromkeys(place for word in parts if word for place in _find(file, word)))


def _find(file: RecordingFile, word: str) -> Sequence[int]:
    if places := [place for place, name in enumerate(file.names) if name == word]:
        return places
    if numbers := re.fullmatch(r"(\d+)(?:-(\d+))?", word):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        if 1 <= first <= last <= len(file.names):
            return range(first - 1, last)
    # EDF writers pad names with dots.
    loose = [name.lower().rstrip(".") for name in file.names]
    pattern = word.lower().rstrip(".")
    if places := [place for place, name in enumerate(loose) if fnmatch.fnmatchcase(name, pattern)]:
        return places
    listed = ", ".join(file.names[:MOST_LISTED]) + (", ..." * (len(file.names) > MOST_LISTED))
    raise ValueError(f"{file.path} has no channel {word!r}; its channels are {listed}.")


def fitted_places(
    file: RecordingFile, chosen: list[int], names: Sequence[str] | None, count: int
) -> list[int]:
    """Where a fit's channels are: by name if both sides have names, or else those `chosen`."""
    if names and list(names) == [file.names[place] for place in chosen]:
        return chosen
    if names and all(file.names.count(name) == 1 == names.count(name) for name in names):
        return [file.names.index(name) for name in names]
    if names and file.named and not all(map(NUMBERED.fullmatch, names)):
        if missing := [name for name in names if name not in file.names]:
            raise ValueError(f"{file.path} lacks these channels of the fit: {missing}.")
        raise ValueError(
            f"Some channels of {file.path} share a name, so they cannot be matched to the fit's."
            " Give them in the fit's order with --channels."
        )
    if len(chosen) != count:
        raise ValueError(
            f"{file.path} has {len(chosen)} signals and the fit has {count}, with no names to match"
            " them by. Pick the fit's with --channels."
        )
    return chosen
