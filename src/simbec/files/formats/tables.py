"""Text tables."""

import re
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import numpy as np

from simbec.arrays import Array, Float64
from simbec.files.base import Clean, Hints, RecordingFile, source_names
from simbec.files.formats.cells import read_columns, rewritten
from simbec.files.formats.layout import find_layout
from simbec.inputs.roles import reasons_to_leave_out

# Given a free choice, one micro sign among digits passes for Japanese.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
LINE_END = re.compile("\r\n|\r|\n")
STATED_RATE = re.compile(
    r"sampl\w*[ _]?(?:rate|freq\w*)\W+(\d+(?:[.,]\d+)?) ?(k?)hz", re.IGNORECASE
)
TIME_NAME = re.compile(r"(elapsed )?time|t\b|sec|ms\b|column 1$", re.IGNORECASE)
SECONDS = {r"\b(ms|msec|milliseconds?)\b": 1e-3, r"\b(s|secs?|seconds?)\b": 1.0}
# Steps of a clock with no unit are seconds if they are this short. Milliseconds would be absurd.
LONGEST_BARE_STEP = 0.05


class TableFile(RecordingFile):
    kind = "text table"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        decoded = charset_normalizer.from_path(self.path, cp_isolation=ENCODINGS).best()
        if decoded is None:
            raise ValueError(
                "it is neither a text table nor a format that simbec knows by its name"
            )
        text = str(decoded)
        marked = decoded.bom and decoded.encoding == "utf_8"
        self.encoding = "utf_8_sig" if marked else decoded.encoding
        self.line_end = end[0] if (end := LINE_END.search(text)) else "\n"
        self.lines = LINE_END.split(text)
        plain = [line.replace("\N{MINUS SIGN}", "-") for line in self.lines]
        self.layout = find_layout(plain, hints.decimal)
        self.columns = read_columns(plain, self.layout)

        self.sample_places: list[int] | None = None
        """The columns that hold samples, if the channels are in rows."""
        headings = self.layout.names or [""] * self.layout.width
        self.names = [name or f"column {place + 1}" for place, name in enumerate(headings)]
        self.named = self.layout.names is not None
        if hints.transpose or hints.channel_axis == 0:
            self._turn()
        self.reasons = reasons_to_leave_out(self.names, self.columns)
        self.rate = self._stated_rate() or self._clock_rate()

    def read(self, places: list[int]) -> Array:
        if texts := [self.names[place] for place in places if self.columns[place] is None]:
            raise ValueError(f"In {self.path}, {texts[0]!r} holds text.")
        return np.array([self.columns[place] for place in places]).T

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        old = self.read(places)
        new = clean(old)
        if self.sample_places:
            old = np.array(self.columns)
            turned, new = new.T, old.copy()
            new[places], places = turned, self.sample_places
        with path.open("w", encoding=self.encoding, newline=self.line_end) as file:
            for number, line in enumerate(rewritten(self.lines, self.layout, old, new, places)):
                file.write(f"\n{line}" if number else line)

    def write_sources(self, path: Path, sources: Array) -> None:
        rows = sources if sources.shape[1] else np.empty(0)
        np.savetxt(path, rows, "%.9g", ",", header=",".join(source_names(sources)), comments="")

    def sources_name(self) -> str:
        return "sources.csv"

    def _turn(self) -> None:
        self.sample_places = [
            place
            for place, values in enumerate(self.columns)
            if values is not None and not np.isnan(values).all()
        ]
        self.columns = list(self.read(self.sample_places))
        self._number(len(self.columns), "channel")

    def _stated_rate(self) -> float | None:
        found = STATED_RATE.search("\n".join(self.lines[: self.layout.rows[0]]))
        return float(found[1].replace(",", ".")) * (1000 if found[2] else 1) if found else None

    def _clock_rate(self) -> float | None:
        units = self.layout.units if self.layout.units and not self.sample_places else None
        for place, (name, values) in enumerate(zip(self.names, self.columns, strict=True)):
            name = name.replace("_", " ")
            if self.reasons[place] and values is not None and TIME_NAME.match(name):
                return _rate_of(values, f"{name} {units[place] if units else ''}")
        return None


def _rate_of(times: Float64, label: str) -> float | None:
    steps = np.diff(times)
    if not (steps > 0).any():
        return None
    # Stamps jitter and repeat, so the mean step counts, without any pauses.
    step = steps[abs(steps) < 10 * np.percentile(steps[steps > 0], 90)].mean()
    units = [size for word, size in SECONDS.items() if re.search(word, label, re.IGNORECASE)]
    if step <= 0 or not (units or step < LONGEST_BARE_STEP):
        return None
    return float(f"{1 / (step * [*units, 1][0]):.5g}")
