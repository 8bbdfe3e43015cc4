"""Text tables."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import numpy as np

from simbec.arrays import Array
from simbec.files.base import Clean, Hints, RecordingFile, source_names
from simbec.files.formats import table_clocks, table_headers, table_writing
from simbec.files.formats.cells import Column, fault, read_columns
from simbec.files.formats.layout import find_layout
from simbec.files.formats.table_clocks import Clock, is_time
from simbec.inputs.roles import CLOCK, reasons_to_leave_out

# Given a free choice, one micro sign among digits passes for Japanese.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
LINE_END = re.compile("\r\n|\r|\n")
# What pandas calls its index after a round trip.
INDEX_NAMES = ("", "Unnamed: 0")
# Two rates that differ by less than this share are one rate, measured twice.
SAME_RATE = 0.05


class TableFile(RecordingFile):
    kind = "text table"
    units: list[str]

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.layout = find_layout(self._read_lines(), hints.decimal)
        header = table_headers.find_header(self.layout)
        self.columns = read_columns(self.layout, len(header.names) if header else 0)
        self.rows = np.array(self.layout.rows)
        """The lines that hold samples."""
        self.sample_places: list[int] | None = None
        """The columns that hold samples, if the channels are in rows."""
        self.lines_with_text = self._lines_with_formulas()

        if self.layout.summaries:
            first = self.layout.line(self.layout.summaries[0])
            self.notes.append(f"The summary from {first} on is no sample, and is not cleaned.")
        rates: list[str] = []
        if hints.transpose or hints.channel_axis == 0:
            self._turn()
        else:
            rates = self._name(header)
            self._judge()
            self._set_events_aside()
            # A column in which every number is broken looks empty.
            self._check([n for n, why in enumerate(self.reasons) if why in (None, "empty")])
        self._find_times(rates)

    def read(self, places: list[int]) -> Array:
        if texts := [self.names[n] for n in places if self.columns[n].values is None]:
            raise ValueError(f"In {self.path}, {texts[0]!r} holds text. Pick other channels.")
        self._check(places, f"In {self.path}, ")
        return np.array([self.columns[place].values for place in places]).T

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        old = self.read(places)
        new = clean(old)
        if self.sample_places:
            old = np.array([column.values for column in self.columns])
            turned, new = new.T, old.copy()
            new[places], places = turned, self.sample_places
        lines = table_writing.with_values(self.layout, self.rows, places, old, new)
        if formulas := table_writing.disarm(lines, self.lines_with_text, self.layout.delimiter):
            number, text = formulas[0]
            self.notes.append(
                "In the cleaned file, an apostrophe was put before text that a spreadsheet would"
                f" run as a formula: {len(formulas):,} in all, the first {text[:40]!r} in"
                f" {self.layout.line(number)}."
            )
        with path.open("w", encoding=self.encoding, newline=self.line_end) as file:
            file.writelines(f"\n{line}" if number else line for number, line in enumerate(lines))

    def write_sources(self, path: Path, sources: Array) -> None:
        rows = sources if sources.shape[1] else np.empty(0)
        np.savetxt(path, rows, "%.9g", ",", header=",".join(source_names(sources)), comments="")

    def sources_name(self) -> str:
        return "sources.csv"

    def _read_lines(self) -> list[str]:
        decoded = charset_normalizer.from_path(self.path, cp_isolation=ENCODINGS).best()
        if decoded is None:
            raise ValueError(
                "it is neither a text table nor a format that simbec knows by its name"
            )
        if "\0" in (text := str(decoded)):
            raise ValueError("it holds NUL bytes, so it is binary or damaged, and no text table")
        marked = decoded.bom and decoded.encoding == "utf_8"
        self.encoding = "utf_8_sig" if marked else decoded.encoding
        self.line_end = end[0] if (end := LINE_END.search(text)) else "\n"
        if "\r" not in text:
            return text.split("\n")
        return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def _lines_with_formulas(self) -> list[int]:
        """Those that may hold one: all that are no rows, and rows whose text starts like one."""
        numbers = set(range(len(self.layout.lines))).difference(self.layout.rows)
        for column in self.columns:
            if column.texts is not None:
                signed = column.texts.str.match("[-+=@]").fillna(False).to_numpy(bool)
                numbers.update(self.rows[signed].tolist())
        return sorted(numbers)

    def _turn(self) -> None:
        self.sample_places = [
            place
            for place, column in enumerate(self.columns)
            if column.values is not None and not np.isnan(column.values).all()
        ]
        self._check(self.sample_places)
        samples = np.array([self.columns[place].values for place in self.sample_places])
        self.columns = [*map(Column, samples.T)]
        self._number(len(self.columns), "channel")
        self.headings, self.units = [""] * len(self.columns), [""] * len(self.columns)
        self._judge()

    def _name(self, header: table_headers.Header | None) -> list[str]:
        """Returns the cells of the row of rates, if there is one."""
        if header:
            values = [column.values for column in self.columns]
            header, note = table_headers.aligned(header, self.layout, values)
            self.notes += [note] if note else []
        blank = [""] * len(self.columns)
        self.headings = header.names if header else blank
        self.names = [name or f"column {place + 1}" for place, name in enumerate(self.headings)]
        self.units = [*map(table_headers.unit_of, self.headings, header.units if header else blank)]
        self.named = any(self.headings)
        return header.rates if header else []

    def _judge(self) -> None:
        self.reasons = reasons_to_leave_out(self.names, (each.values for each in self.columns))
        unnamed = self.named and self.headings[0] in INDEX_NAMES and not self.reasons[0]
        if unnamed and table_headers.names_the_rows(self.columns[0].values):
            self.reasons[0] = "the rows' names"

    def _set_events_aside(self) -> None:
        """A row with no signal is a gap, unless it holds something that samples do not."""
        signals = [each for each, why in zip(self.columns, self.reasons, strict=True) if not why]
        empty = np.ones(len(self.rows), bool)
        for column in signals:
            empty &= np.isnan(column.values if column.values is not None else np.nan)
        if empty.all() or not empty.any():
            return
        events = np.zeros_like(empty)
        for column in self.columns:
            text = np.zeros_like(empty) if column.texts is None else column.texts.notna().to_numpy()
            for held in text, text if column.values is None else ~np.isnan(column.values):
                if held[~empty].mean() < 0.5:
                    events |= held & empty
        for row in np.flatnonzero(empty & ~events):
            # A remark on a line of its own may stand in a column of text.
            cells = self.layout.cells(self.rows[row])
            events[row] = len(cells) == 1 < self.layout.width and self.columns[0].values is None
        # The same word in place of every signal is a device's or a spreadsheet's failure.
        if len(signals) > 1 and all(column.texts is not None for column in signals):
            events &= ~(signals[0].texts == signals[-1].texts).fillna(False).to_numpy(bool)
        if events.any():
            self.notes.append(
                f"Rows that hold events or text and no signal are not samples: {events.sum():,} in"
                f" all, the first in {self.layout.line(self.rows[events][0])}."
            )
            samples = np.flatnonzero(~events)
            self.rows = self.rows[samples]
            self.columns = [column.of_rows(samples) for column in self.columns]
            self._judge()

    def _check(self, places: list[int], where: str = "") -> None:
        for place in places:
            if cause := fault(self.columns[place], place, self.layout, self.rows):
                raise ValueError(f"{where}{cause}.")

    def _find_times(self, row_of_rates: list[str]) -> None:
        signals = [place for place, reason in enumerate(self.reasons) if not reason]
        clocks = self._clocks(signals)
        rates = {place: clock.rate for place, clock in clocks.items()}
        for place in signals:
            if row_of_rates and (found := table_headers.RATE.fullmatch(row_of_rates[place])):
                rates[place] = float(found[1].replace(",", "."))
        measured = self._leave_out_other_rates({n: rate for n, rate in rates.items() if rate})

        head = self.layout.lines[: self.layout.rows[0]]
        stated = table_clocks.stated_rates(head, self.layout.decimal)
        # A title may give the rates of several sensors.
        self.rate = min(stated, key=lambda rate: abs(rate - (measured or rate)), default=measured)
        if self.rate and measured and abs(measured / self.rate - 1) > SAME_RATE:
            self.notes.append(
                f"The file states {self.rate:g} samples a second, which is used, but its time"
                f" stamps give {measured:g}. If they are right, pass --rate {measured:g}."
            )
        if not self.sample_places:
            jumps = next(
                (list(each.breaks) for n, each in clocks.items() if not self.reasons[n]), []
            )
            joins = np.searchsorted(self.rows, self.layout.restarts)
            self.breaks = [
                n for n in sorted({*map(int, [*jumps, *joins])}) if 0 < n < len(self.rows)
            ]

    def _clocks(self, signals: list[int]) -> dict[int, Clock]:
        """For each signal. Where times stand among the signals, each is for those on its right."""
        first, last = min(signals, default=0), max(signals, default=0)
        others = [place for place, reason in enumerate(self.reasons) if reason]
        among = {n: clock for n in others if first < n < last and (clock := self._clock(n))}
        main = None
        for place in sorted(others, key=lambda place: place in among):
            if clock := among.get(place) or self._clock(place):
                main = clock if main is None or clock.rate else main
                if main.rate:
                    break
        if main is None:
            return {}
        return {n: among.get(max((m for m in among if m < n), default=-1), main) for n in signals}

    def _clock(self, place: int) -> Clock | None:
        (values, texts), name, unit = self.columns[place], self.headings[place], self.units[place]
        if values is None:
            values, unit = table_clocks.seconds_of_day(texts), "s"
            # The times of a few events say nothing of the rows between them.
            if values is None or np.isfinite(values).mean() < 0.5:
                return None
        elif not ((name or self.reasons[place] == CLOCK) and is_time(name, unit, values)):
            return None
        elif place + 1 < len(self.columns):
            beside = self.columns[place + 1].values
            values = table_clocks.with_milliseconds(values, self.units[place + 1], beside)
        return table_clocks.read_clock(values, unit)

    def _leave_out_other_rates(self, rates: dict[int, float]) -> float | None:
        """Those of all but the most signals, whose rate is returned."""
        counts = Counter(rates.values())
        usual = max(counts, key=lambda rate: (counts[rate], rate), default=None)
        for place, rate in rates.items():
            if usual and abs(rate / usual - 1) > SAME_RATE:
                self.reasons[place] = f"at {rate:g} Hz"
        return usual
