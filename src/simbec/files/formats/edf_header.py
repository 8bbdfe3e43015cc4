"""What edfio can neither set nor read in an EDF or BDF file: header fields, and the timeline.

edfio gives no annotation of a file that has one outside UTF-8, and not the times of the records,
which a recording with pauses needs. So both are read from the bytes.
"""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.inputs.mne_objects import marks_a_break

# The header has this many bytes for the file, and as many again for each signal.
HEADER_BYTES = 256
NUMBER_BYTES = 8
IDENTITY, RESERVED = slice(8, 184), slice(192, 236)
RECORD_COUNT, SIGNAL_COUNT = slice(236, 244), slice(252, 256)
# What EDF+ prescribes for an unknown patient, recording and start.
NOBODY = b"X X X X".ljust(80) + b"Startdate X X X X".ljust(80) + b"01.01.8500.00.00"
VARIANTS = (b"EDF+C", b"EDF+D", b"BDF+C", b"BDF+D", b"24BIT")
WIDTHS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical_min": 8,
    "physical_max": 8,
    "digital_min": 8,
    "digital_max": 8,
    "prefiltering": 80,
    "samples": 8,
    "reserved": 32,
}
OFFSETS = dict(zip(WIDTHS, accumulate(WIDTHS.values(), initial=0), strict=False))

# An onset, perhaps a duration, and texts that each end in byte 20.
ANNOTATIONS = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]+))?(\x14[^\x00]*)")


class Header:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.content = bytearray(file.read(HEADER_BYTES))
            if not self.content[SIGNAL_COUNT].strip().isdigit():
                raise ValueError("it has no EDF or BDF header, or is cut short within it")
            self.count = int(self.content[SIGNAL_COUNT])
            self.content += file.read(HEADER_BYTES * self.count)
        if len(self.content) < HEADER_BYTES * (1 + self.count):
            raise ValueError("it is cut short within its header")
        self.n_records = int(self.content[RECORD_COUNT])
        self.is_bdf = self.content[0] == 0xFF
        self.has_pauses = self.content[RESERVED][3:5] == b"+D"
        labels = enumerate(self.field("label"))
        self.annotations = [n for n, label in labels if label[1:].strip() == b"DF Annotations"]
        self.signals = [n for n in range(self.count) if n not in self.annotations]

    def field(self, name: str) -> list[bytes]:
        return [bytes(self.content[self._span(name, n)]) for n in range(self.count)]

    def set(self, name: str, signal: int, text: str) -> None:
        self.content[self._span(name, signal)] = text.encode("ascii").ljust(WIDTHS[name])

    def anonymize(self) -> None:
        """Blank what identifies the patient. edfio's own method fails on non-UTF-8 annotations."""
        reserved = self.content[RESERVED]
        variant = reserved[:5] if reserved.startswith(VARIANTS) else b""
        self.content[IDENTITY], self.content[RESERVED] = NOBODY, variant.ljust(len(reserved))
        for signal in self.annotations:
            for name in "transducer", "prefiltering", "reserved":
                self.set(name, signal, "")

    def save(self) -> None:
        with self.path.open("r+b") as file:
            file.write(self.content)

    def _span(self, name: str, signal: int) -> slice:
        start = HEADER_BYTES + OFFSETS[name] * self.count + WIDTHS[name] * signal
        return slice(start, start + WIDTHS[name])


def bound_text(value: float, upper: bool) -> str:
    """The nearest number at or beyond `value` that fits a field."""
    for digits in range(NUMBER_BYTES, 0, -1):
        context = Context(digits, ROUND_CEILING if upper else ROUND_FLOOR)
        # The last digits of a float are noise, which must not round it outwards.
        number = context.create_decimal(f"{value:.12g}").normalize()
        for text in f"{number:f}", f"{number:E}":
            if len(text) <= NUMBER_BYTES:
                return text
    raise ValueError(f"An EDF header cannot hold {value}.")


class Timeline(NamedTuple):
    """When each record starts, and where the bad spans and joins are, all in seconds."""

    record_starts: Float64
    bad_spans: list[tuple[float, float]]
    joins: list[float]
    has_pauses: bool

    def mask(self, n_samples: int, rate: float) -> Array | None:
        """False for the samples of a signal that lie in a bad span."""
        if not self.bad_spans:
            return None
        # Rounding must not move a sample across an edge that it lies on.
        times = self._times(n_samples, rate) + 1e-3 / rate
        mask = np.ones(n_samples, bool)
        for span in self.bad_spans:
            mask[slice(*np.searchsorted(times, span))] = False
        return mask

    def breaks(self, n_samples: int, rate: float) -> list[int]:
        found, per_record = set(), n_samples // len(self.record_starts)
        if self.joins:
            # The nearest sample, or the later one for a mark that lies between two, as EEGLAB's do.
            found |= {*np.searchsorted(self._times(n_samples, rate) + 0.49 / rate, self.joins)}
        if self.has_pauses:
            late = abs(np.diff(self.record_starts) * rate - per_record) > 0.5
            found |= {*per_record * (1 + np.flatnonzero(late))}
        return sorted(int(sample) for sample in found if 0 < sample < n_samples)

    def _times(self, n_samples: int, rate: float) -> Float64:
        within = np.arange(n_samples // len(self.record_starts)) / rate
        return np.add.outer(self.record_starts, within).ravel()


def read_timeline(header: Header, n_records: int) -> Timeline | None:
    """Read the timeline from the annotations, or give None if no bad span or break is marked."""
    starts, spans = [], []
    joins: list[float] = []
    for number, signal in enumerate(_annotation_bytes(header, n_records)):
        for record in signal:
            found = ANNOTATIONS.findall(record.tobytes())
            if number == 0 and found:
                starts.append(float(found[0][0]))
            for onset, duration, texts in found:
                for text in filter(None, texts.decode("latin-1").split("\x14")):
                    span = float(onset), float(onset) + float(duration or 0)
                    if bad := text.lower().startswith("bad"):
                        spans.append(span)
                    if marks_a_break(text):
                        # A skipped span has samples. Any other duration is of what was cut out.
                        joins += span if bad else span[:1]
    if not (spans or joins or (header.has_pauses and starts)):
        return None
    if len(starts) < n_records:
        raise ValueError(
            "it has BAD spans or breaks, but some records lack the times that would place them"
        )
    return Timeline(np.array(starts), spans, joins, header.has_pauses)


def read_annotations(header: Header, n_records: int) -> tuple[list[float], list[str]]:
    """Each annotation's seconds from the first sample, and its text."""
    signals = _annotation_bytes(header, n_records)
    found = [each for signal in signals for each in ANNOTATIONS.findall(signal.tobytes())]
    pairs = [
        (float(onset) - float(found[0][0]), text)
        for onset, _, texts in found
        for text in filter(None, texts.decode("latin-1").split("\x14"))
    ]
    return [onset for onset, _ in pairs], [text for _, text in pairs]


def _annotation_bytes(header: Header, n_records: int) -> list[Array]:
    """Records x bytes, for each signal of annotations."""
    ends = (3 if header.is_bdf else 2) * np.cumsum([*map(int, header.field("samples"))])
    body = np.memmap(header.path, np.uint8, "r", len(header.content), (n_records, ends[-1]))
    signals = np.hsplit(np.asarray(body), ends[:-1])
    return [signals[number] for number in header.annotations]
