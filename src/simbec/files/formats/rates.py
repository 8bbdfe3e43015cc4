"""Files whose channels may each have a sampling rate of their own."""

from collections import Counter
from collections.abc import Sequence

from simbec.files.base import RecordingFile


class ManyRates(RecordingFile):
    exact_rate = True
    rates: list[float]

    def choose(self, places: list[int]) -> None:
        self.rate = self.rates[places[0]]

    def _leave_out_other_rates(self) -> None:
        """Those of all but the most signals."""
        pairs = list(zip(self.rates, self.reasons, strict=True))
        signals = Counter(rate for rate, reason in pairs if reason is None) or Counter(self.rates)
        usual = max(signals, key=lambda rate: (signals[rate], rate))
        self.reasons = [
            why or (None if rate == usual else f"at {rate:g} Hz") for rate, why in pairs
        ]

    def _check_rate(self, places: Sequence[int]) -> None:
        if other := [place for place in places if self.rates[place] != self.rate]:
            raise ValueError(
                f"In {self.path}, {self.names[other[0]]} is sampled at {self.rates[other[0]]:g} Hz"
                f" and the signals at {self.rate:g} Hz. Resample it, or leave it out."
            )
