"""The fields of an EDF or BDF header as bytes, for those that edfio cannot set."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import accumulate
from pathlib import Path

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
        """edfio's own way fails on annotations that are not in UTF-8."""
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
