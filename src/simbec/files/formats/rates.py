"""Files whose channels may each have a sampling rate of their own."""

from collections import Counter
from collections.abc import Sequence

from simbec.files.base import RecordingFile


def settle_rate(file: RecordingFile, rates: Sequence[float]) -> float:
    """Take the rate that most signals have, and leave out the channels at others."""
    pairs = list(zip(rates, file.reasons, strict=True))
    signals = Counter(rate for rate, reason in pairs if reason is None) or Counter(rates)
    usual = max(signals, key=lambda rate: (signals[rate], rate))
    file.reasons = [
        reason or (None if rate == usual else f"at {rate:g} Hz") for rate, reason in pairs
    ]
    return usual


def check_rate(file: RecordingFile, rates: Sequence[float], places: Sequence[int]) -> None:
    if other := [place for place in places if rates[place] != file.rate]:
        raise ValueError(
            f"In {file.path}, {file.names[other[0]]} is sampled at {rates[other[0]]:g} Hz and the"
            f" signals at {file.rate:g} Hz. Resample it, or leave it out."
        )
