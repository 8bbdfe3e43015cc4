"""EDF and BDF, through edfio. What is not cleaned is written back bit for bit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.extras import require
from simbec.files.base import Clean, Hints, source_names
from simbec.files.formats.edf_spans import find_bad_spans
from simbec.files.formats.rates import ManyRates
from simbec.inputs.roles import reasons_to_leave_out

# Values are read in volts, as MNE reads them, so that a model serves for both.
VOLTS = {"uV": 1e-6, "\N{MICRO SIGN}V": 1e-6, "\x83\xcaV": 1e-6, "mV": 1e-3}


class EdfFile(ManyRates):
    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.edfio = require("edfio", "Reading EDF and BDF")
        with self.path.open("rb") as file:
            self.kind = "BDF" if file.read(1) == b"\xff" else "EDF"
        edf = self._open()
        self.signals = edf.signals
        self.last_read: tuple[list[int], Array] = [], np.empty(0)
        if not self.signals:
            raise ValueError("it holds annotations but no signal")
        self.names = [signal.label for signal in self.signals]
        self.reasons = reasons_to_leave_out(self.names, (signal.digital for signal in self.signals))
        self.rates = [float(signal.sampling_frequency) for signal in self.signals]
        self._leave_out_other_rates()
        self.bad = find_bad_spans(self.path, 3 if self.kind == "BDF" else 2, edf.num_data_records)

    def choose(self, places: list[int]) -> None:
        super().choose(places)
        if self.bad:
            self.mask = self.bad.mask(len(self.signals[places[0]].digital), self.rates[places[0]])

    def read(self, places: list[int]) -> Array:
        self._check_rate(places)
        # Cleaning asks for the same channels again.
        if places != self.last_read[0]:
            values = np.empty((len(places), len(self.signals[places[0]].digital)))
            for place, row in zip(places, values, strict=True):
                np.multiply(self.signals[place].data, self._scale(place), out=row)
            self.last_read = list(places), values.T
        return self.last_read[1]

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        edf = self._open()
        for place, values in zip(places, clean(self.read(places)).T, strict=True):
            _store(edf.signals[place], values / self._scale(place))
        edf.write(path)

    def write_sources(self, path: Path, sources: Array) -> None:
        edf, kind = self._open(), getattr(self.edfio, f"{self.kind.title()}Signal")
        pairs = zip(sources.T, source_names(sources), strict=True)
        edf.append_signals(
            [kind(values.astype(float), self.rate, label=name) for values, name in pairs]
        )
        edf.drop_signals(range(len(self.signals)))
        edf.write(path)

    def _open(self) -> Any:
        return getattr(self.edfio, f"read_{self.kind.lower()}")(
            self.path, header_encoding="latin-1"
        )

    def _scale(self, place: int) -> float:
        return VOLTS.get(self.signals[place].physical_dimension, 1.0)


def _store(signal: Any, values: Array) -> None:
    """Within the signal's own range if they fit, and otherwise in a wider one."""

    def digital() -> Array:
        (low, high), (first, last) = signal.physical_range, signal.digital_range
        return np.rint(first + (values - low) * ((last - first) / (high - low)))

    levels = digital()
    if levels.min() < signal.digital_min or levels.max() > signal.digital_max:
        # The header has room for eight characters, which a smaller bound would exceed.
        bound = max(1.01 * abs(values).max(), 1e-4)
        signal.update_data(np.linspace(-bound, bound, len(values)))
        levels = digital()
    signal.digital[:] = levels
