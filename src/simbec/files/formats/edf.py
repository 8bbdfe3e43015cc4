"""EDF and BDF, through edfio. What is not cleaned is written back bit for bit."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simbec.backends import for_each_channel
from simbec.basics.arrays import Array
from simbec.basics.console import listed
from simbec.basics.extras import require
from simbec.files.base import Clean, Hints, ManyRates, source_names
from simbec.files.formats.edf_header import Header, bound_text, read_annotations, read_timeline
from simbec.inputs.mne_objects import commonest
from simbec.inputs.roles import reasons_to_leave_out

# Values are read in volts, as MNE reads them, so that a model serves for both.
VOLTS = {"uV": 1e-6, "\N{MICRO SIGN}V": 1e-6, "\x83\xcaV": 1e-6, "mV": 1e-3}


class Ranges(NamedTuple):
    """A signal's calibration, under the names of the header's fields."""

    physical_min: float
    physical_max: float
    digital_min: int
    digital_max: int

    @property
    def step(self) -> float:
        return (self.physical_max - self.physical_min) / (self.digital_max - self.digital_min)

    def levels(self, values: Array, unit: float) -> Array:
        """Of values in which the header's unit has this size."""
        levels = values * (1 / (unit * self.step))
        levels += self.digital_min - self.physical_min / self.step
        return np.rint(levels, out=levels)


class EdfFile(ManyRates):
    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.edfio = require("edfio", "Reading EDF and BDF")
        header = Header(self.path)
        self.kind = "BDF" if header.is_bdf else "EDF"
        edf = self._open()
        self.signals = edf.signals
        self.kept: tuple[list[int], Array] = [], np.empty(0)
        if not self.signals:
            raise ValueError("it holds annotations but no signal")
        if not edf.num_data_records:
            raise ValueError("it is cut short before the end of its first record")
        if edf.num_data_records < header.n_records:
            self._note_cut_short(self.path, edf.num_data_records, header.n_records, "records")
        self.names = [signal.label for signal in self.signals]
        stated = (signal.physical_dimension for signal in self.signals)
        self.units = ["V" if unit in VOLTS else unit for unit in stated]
        self.reasons = reasons_to_leave_out(self.names, (signal.digital for signal in self.signals))
        self.rates = [float(signal.sampling_frequency) for signal in self.signals]
        self._leave_out_other_rates()
        self.n_records = edf.num_data_records
        self.timeline = read_timeline(header, self.n_records)

    def choose(self, picks: list[int]) -> None:
        super().choose(picks)
        if self.timeline:
            sampling = len(self.signals[picks[0]].digital), self.rates[picks[0]]
            self.mask, self.breaks = self.timeline.mask(*sampling), self.timeline.breaks(*sampling)

    def events(self) -> Array:
        # The annotations of a file with pauses count in time, and not in samples.
        if self.timeline and self.timeline.has_pauses:
            return np.empty(0, int)
        onsets, texts = read_annotations(Header(self.path), self.n_records)
        return commonest(np.multiply(onsets, self.rate or 0), texts)

    def read(self, picks: list[int]) -> Array:
        self._check_rate(picks)
        if picks == self.kept[0]:
            return self.kept[1]
        values = np.empty((len(picks), len(self.signals[picks[0]].digital)))

        def fill(row: int) -> None:
            np.multiply(self.signals[picks[row]].data, self._scale(picks[row]), out=values[row])

        for_each_channel(fill, *values.shape)
        # Cleaning asks for the same channels again, perhaps after a reference has asked for one.
        if len(picks) >= len(self.kept[0]):
            self.kept = list(picks), values.T
        return values.T

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        edf, wider = self._open(), dict[int, Ranges]()
        cleaned = self._without_gaps(clean(self.read(picks)), path).T

        def store(row: int) -> None:
            pick = picks[row]
            signal, unit = edf.signals[pick], self._scale(pick)
            levels = (ranges := _ranges(signal)).levels(cleaned[row], unit)
            # Some recorders overstep the range that they state, which cleaning need not mend.
            lowest = min(ranges.digital_min, signal.digital.min())
            highest = max(ranges.digital_max, signal.digital.max())
            if levels.min() < lowest or levels.max() > highest:
                new = wider[pick] = _widened(ranges, levels, 24 if self.kind == "BDF" else 16)
                levels = new.levels(cleaned[row], unit).clip(new.digital_min, new.digital_max)
            signal.digital[:] = levels

        for_each_channel(store, *cleaned.shape)
        edf.write(path)
        if wider:
            self._state_ranges(path, {pick: wider[pick] for pick in picks if pick in wider})

    def write_sources(self, path: Path, sources: Array) -> None:
        edf, kind = self._open(), getattr(self.edfio, f"{self.kind.title()}Signal")
        pairs = zip(self._without_gaps(sources, path).T, source_names(sources), strict=True)
        edf.append_signals(
            [kind(values.astype(float), self.rate, label=name) for values, name in pairs]
        )
        edf.drop_signals(range(len(self.signals)))
        edf.write(path)
        header = Header(path)
        header.anonymize()
        header.save()

    def _state_ranges(self, path: Path, wider: dict[int, Ranges]) -> None:
        coarsest = max(new.step / _ranges(self.signals[pick]).step for pick, new in wider.items())
        header = Header(path)
        for pick, ranges in wider.items():
            for name, value in ranges._asdict().items():
                header.set(name, header.signals[pick], bound_text(value, upper=True))
        header.save()
        steps = f", with steps up to {coarsest:.3g} times as large" if coarsest > 1.005 else ""
        names = listed([self.names[pick] for pick in wider])
        self.notes.append(f"In {path.name}, the range of {names} is widened to fit{steps}.")

    def _open(self) -> Any:
        read = getattr(self.edfio, f"read_{self.kind.lower()}")
        # It warns only of the number of records, which has a note of its own.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return read(self.path, header_encoding="latin-1")

    def _scale(self, pick: int) -> float:
        return VOLTS.get(self.signals[pick].physical_dimension, 1.0)


def _ranges(signal: Any) -> Ranges:
    """A signal's calibration, or the identity if it has none, since edfio then gives raw levels."""
    (low, high), (first, last) = signal.physical_range, signal.digital_range
    return Ranges(0, 1, 0, 1) if low == high or first == last else Ranges(low, high, first, last)


def _widened(old: Ranges, levels: Array, bits: int) -> Ranges:
    """A calibration that holds these levels. It keeps the old step if their span fits the bits."""
    least, most, room = int(levels.min()), int(levels.max()), 2**bits - 1
    # The unused part of the old range gives way before the step does.
    first = min(least, max(old.digital_min, most - room))
    last = max(most, min(old.digital_max, first + room))
    low, high = (old.physical_min + (end - old.digital_min) * old.step for end in (first, last))
    span = min(last - first, room)
    start = min(max(first, -(2 ** (bits - 1))), 2 ** (bits - 1) - 1 - span)
    bounds = float(bound_text(low, low > high)), float(bound_text(high, high > low))
    return Ranges(*bounds, start, start + span)
