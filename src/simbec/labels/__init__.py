"""What each source of EEG or MEG is, and how to take the artefacts out by those names."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from simbec.basics.arrays import Array, Float64

ARTEFACTS = "eye", "heart", "muscle", "line", "channel"
WORDS = *ARTEFACTS, "rhythm", "other"
# A source with a lower confidence than this is not taken by its label.
SURE = 0.7


class Labels(tuple[str, ...]):
    """A word for each source: eye, heart, muscle, line, channel, rhythm or other.

    It is a tuple of those words, with the grounds for each.

    Attributes
    ----------
    confidence : ndarray
        From 0 to 1: how well the source meets its label's weakest condition. It is a score, and not
        a probability. Under 0.7, an artefact is doubtful, and `remove` keeps it.
    evidence : tuple of str
        What was measured of each source, in a sentence.

    Examples
    --------
    >>> import simbec
    >>> X, rate, names, _ = simbec.datasets.eeg()
    >>> labels = simbec.extract(X, rate=rate, channel_names=names).labels
    >>> "eye" in labels, bool(labels.confidence[labels.index("eye")] > 0.7)
    (True, True)
    """

    confidence: Float64
    evidence: tuple[str, ...]

    def __new__(cls, words: Iterable[str], confidence: Any, evidence: Iterable[str]) -> Self:
        labels = super().__new__(cls, map(str, words))
        labels.confidence, labels.evidence = np.array(confidence, float), tuple(map(str, evidence))
        labels.confidence.flags.writeable = False
        return labels

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (tuple(self), self.confidence, self.evidence)

    @property
    def doubtful(self) -> Array:
        """The numbers of the sources that may be artefacts, but that their label does not take."""
        return np.flatnonzero(np.isin(self, ARTEFACTS) & (self.confidence < SURE))

    def _taken(self, words: Sequence[str]) -> Array:
        return np.setdiff1d(np.flatnonzero(np.isin(self, words)), self.doubtful)


def checked_words(words: Sequence[str]) -> list[str]:
    if unknown := [word for word in words if word not in WORDS]:
        raise ValueError(f"No source has the label {unknown[0]!r}; they are {', '.join(WORDS)}.")
    return [word for word in WORDS if word in words]
