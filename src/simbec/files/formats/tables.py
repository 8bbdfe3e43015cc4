"""Text tables, read and then written again with only their cleaned cells changed."""

import bz2
import gzip
import io
import itertools
import lzma
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from simbec.basics.arrays import Array
from simbec.files.base import Clean, Hints, RecordingFile, source_names
from simbec.files.formats import table_clocks, table_headers
from simbec.files.formats.cells import is_formula
from simbec.files.formats.table_cells import Column, Layout, fault, find_layout, read_columns
from simbec.files.formats.table_clocks import Clock, is_time
from simbec.inputs.roles import CLOCK, reasons_to_leave_out

# Given a free choice, one micro sign among digits passes for Japanese.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
LINE_END = re.compile("\r\n|\r|\n")
# What pandas calls its index after a round trip.
INDEX_NAMES = ("", "Unnamed: 0")
# Two rates that differ by less than this share are one rate, measured twice.
SAME_RATE = 0.05

# Cleaned values are written to a millionth of their channel's spread.
DIGITS = 7
QUOTED = r'"(?:[^"]|"")*"'
# The standard library's module for each ending of a compressed table.
PACKERS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


class TableFile(RecordingFile):
    kind = "text table"
    units: list[str]

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.layout = find_layout(self._read_lines(), hints.decimal)
        header = table_headers.find_header(self.layout)
        self.columns = read_columns(self.layout, len(header.names) if header else 0)
        self.rows = np.array(self.layout.rows)
        """The numbers of the lines that hold samples."""
        self.sample_columns: list[int] | None = None
        """The columns that hold samples, if the channels are in rows."""
        self.lines_with_text = self._lines_with_formulas()

        if self.layout.summaries:
            first = self.layout.line(self.layout.summaries[0])
            self.notes.append(f"The summary from {first} on is not a sample, and is not cleaned.")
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

    def read(self, picks: list[int]) -> Array:
        if texts := [self.names[n] for n in picks if self.columns[n].values is None]:
            raise ValueError(f"In {self.path}, {texts[0]!r} holds text. Pick other channels.")
        self._check(picks, f"In {self.path}, ")
        return np.array([self.columns[pick].values for pick in picks]).T

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        old = self.read(picks)
        new = clean(old)
        positions = picks
        if self.sample_columns:
            old = np.array([column.values for column in self.columns])
            turned, new = new.T, old.copy()
            new[picks], positions = turned, self.sample_columns
        lines = with_values(self.layout, self.rows, positions, old, new)
        if formulas := disarm(lines, self.lines_with_text, self.layout.delimiter):
            number, text = formulas[0]
            self.notes.append(
                "In the cleaned file, an apostrophe was put before text that a spreadsheet would"
                f" run as a formula: {len(formulas):,} in all, the first {text[:40]!r} in"
                f" {self.layout.line(number)}."
            )
        with _opener(path)(path, "wt", encoding=self.encoding, newline=self.line_end) as file:
            file.writelines(f"\n{line}" if number else line for number, line in enumerate(lines))

    def write_sources(self, path: Path, sources: Array) -> None:
        rows = sources if sources.shape[1] else np.empty(0)
        np.savetxt(path, rows, "%.9g", ",", header=",".join(source_names(sources)), comments="")

    def output_name(self, stem: str) -> str:
        inner = Path(self.path.stem).suffix if self.suffix.lower() in PACKERS else ""
        return stem + inner + self.suffix

    def sources_name(self) -> str:
        return "sources.csv"

    def _read_lines(self) -> list[str]:
        with _opener(self.path)(self.path, "rb") as file:
            decoded = charset_normalizer.from_fp(file, cp_isolation=ENCODINGS).best()
        if decoded is None:
            raise ValueError(
                "it is neither a text table nor a format that simbec knows by its name"
            )
        if "\0" in (text := str(decoded)):
            raise ValueError("it holds NUL bytes, so it is binary or damaged, and not a text table")
        marked = decoded.bom and decoded.encoding == "utf_8"
        self.encoding = "utf_8_sig" if marked else decoded.encoding
        self.line_end = end[0] if (end := LINE_END.search(text)) else "\n"
        if "\r" not in text:
            return text.split("\n")
        return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def _lines_with_formulas(self) -> list[int]:
        """The lines that may hold a formula: those outside the rows, and rows with such text."""
        numbers = set(range(len(self.layout.lines))).difference(self.layout.rows)
        for column in self.columns:
            if column.texts is not None:
                signed = column.texts.str.match("[-+=@]").fillna(False).to_numpy(bool)
                numbers.update(self.rows[signed].tolist())
        return sorted(numbers)

    def _turn(self) -> None:
        self.sample_columns = [
            position
            for position, column in enumerate(self.columns)
            if column.values is not None and not np.isnan(column.values).all()
        ]
        self._check(self.sample_columns)
        samples = np.array([self.columns[position].values for position in self.sample_columns])
        self.columns = [*map(Column, samples.T)]
        self._number(len(self.columns), "channel")
        self.headings, self.units = [""] * len(self.columns), [""] * len(self.columns)
        self._judge()

    def _name(self, header: table_headers.Header | None) -> list[str]:
        """Set the names and units from the header, and return its row of rates, if any."""
        if header:
            values = [column.values for column in self.columns]
            header, note = table_headers.aligned(header, self.layout, values)
            self.notes += [note] if note else []
        blank = [""] * len(self.columns)
        self.headings = header.names if header else blank
        self.names = [name or f"column {pick + 1}" for pick, name in enumerate(self.headings)]
        self.units = [*map(table_headers.unit_of, self.headings, header.units if header else blank)]
        self.named = any(self.headings)
        return header.rates if header else []

    def _judge(self) -> None:
        self.reasons = reasons_to_leave_out(self.names, (each.values for each in self.columns))
        unnamed = self.named and self.headings[0] in INDEX_NAMES and not self.reasons[0]
        if unnamed and table_headers.names_the_rows(self.columns[0].values):
            self.reasons[0] = "the rows' names"

    def _set_events_aside(self) -> None:
        """Drop the rows that hold an event and no signal. Other rows with no signal are gaps."""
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

    def _check(self, positions: list[int], where: str = "") -> None:
        for position in positions:
            if cause := fault(self.columns[position], position, self.layout, self.rows):
                raise ValueError(f"{where}{cause}.")

    def _find_times(self, row_of_rates: list[str]) -> None:
        signals = [pick for pick, reason in enumerate(self.reasons) if not reason]
        clocks = self._clocks(signals)
        rates = {pick: clock.rate for pick, clock in clocks.items()}
        for pick in signals:
            if row_of_rates and (found := table_headers.RATE.fullmatch(row_of_rates[pick])):
                rates[pick] = float(found[1].replace(",", "."))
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
        if not self.sample_columns:
            jumps = next(
                (list(each.breaks) for n, each in clocks.items() if not self.reasons[n]), []
            )
            joins = np.searchsorted(self.rows, self.layout.restarts)
            self.breaks = [
                n for n in sorted({*map(int, [*jumps, *joins])}) if 0 < n < len(self.rows)
            ]

    def _clocks(self, signals: list[int]) -> dict[int, Clock]:
        """The clock of each signal. A time column among the signals serves those on its right."""
        first, last = min(signals, default=0), max(signals, default=0)
        others = [pick for pick, reason in enumerate(self.reasons) if reason]
        among = {n: clock for n in others if first < n < last and (clock := self._clock(n))}
        main = None
        for pick in sorted(others, key=lambda pick: pick in among):
            if clock := among.get(pick) or self._clock(pick):
                main = clock if main is None or clock.rate else main
                if main.rate:
                    break
        if main is None:
            return {}
        return {n: among.get(max((m for m in among if m < n), default=-1), main) for n in signals}

    def _clock(self, pick: int) -> Clock | None:
        (values, texts), name, unit = self.columns[pick], self.headings[pick], self.units[pick]
        if values is None:
            values, unit = table_clocks.seconds_of_day(texts), "s"
            # The times of a few events say nothing of the rows between them.
            if values is None or np.isfinite(values).mean() < 0.5:
                return None
        elif not ((name or self.reasons[pick] == CLOCK) and is_time(name, unit, values)):
            return None
        elif pick + 1 < len(self.columns):
            beside = self.columns[pick + 1].values
            values = table_clocks.with_milliseconds(values, self.units[pick + 1], beside)
        return table_clocks.read_clock(values, unit)

    def _leave_out_other_rates(self, rates: dict[int, float]) -> float | None:
        """Find the commonest rate among the signals, and leave out those at other rates."""
        counts = Counter(rates.values())
        usual = max(counts, key=lambda rate: (counts[rate], rate), default=None)
        for pick, rate in rates.items():
            if usual and abs(rate / usual - 1) > SAME_RATE:
                self.reasons[pick] = f"at {rate:g} Hz"
        return usual


def _opener(path: Path) -> Any:
    return PACKERS.get(path.suffix.lower(), io).open


def with_values(
    layout: Layout, rows: Array, positions: list[int], old: Array, new: Array
) -> list[str]:
    """The lines, with each cell that differs between `old` and `new` replaced.

    Both have a row for each of the lines `rows`, and a column for each of the table's columns at
    `positions`.
    """
    lines, delimiter = layout.lines.copy(), layout.delimiter
    changed = (old != new) & ~(np.isnan(old) & np.isnan(new))
    if not changed.any():
        return lines
    pattern = " ".join(f"%.{_digits(column)}g" for column in new.T)
    first, end = min(positions), max(positions) + 1
    in_one_piece = changed.all(axis=1) & (positions == list(range(first, end)))
    for row in np.flatnonzero(changed.any(axis=1)).tolist():
        cells = _as_written(lines[rows[row]], delimiter)
        cells += [""] * (end - len(cells))
        texts = (pattern % tuple(new[row].tolist())).replace(".", layout.decimal).split()
        if layout.decimal == delimiter:
            texts = [f'"{text}"' for text in texts]
        if in_one_piece[row]:
            cells[first:end] = texts
        else:
            pairs = zip(positions, texts, strict=True)
            for position, text in itertools.compress(pairs, changed[row].tolist()):
                cells[position] = text
        lines[rows[row]] = (delimiter or " ").join(cells)
    return lines


def disarm(
    lines: list[str], numbers: Iterable[int], delimiter: str | None
) -> list[tuple[int, str]]:
    """Put an apostrophe before each formula in these lines, and return their lines and texts."""
    found = []
    for number in numbers:
        cells = _as_written(lines[number], delimiter)
        positions = [position for position, cell in enumerate(cells) if is_formula(_content(cell))]
        for position in positions:
            found.append((number, _content(cells[position])))
            cells[position] = re.sub(r'^(\s*"|)', r"\1'", cells[position])
        if positions:
            lines[number] = (delimiter or " ").join(cells)
    return found


def _content(cell: str) -> str:
    return re.sub(r'^"(.*)"', r"\1", cell.strip(), flags=re.DOTALL).strip()


def _as_written(line: str, delimiter: str | None) -> list[str]:
    """The cells with their quotes and padding, which a CSV reader would drop."""
    if '"' not in line:
        return line.split(delimiter)
    if delimiter is None:
        return re.findall(rf"{QUOTED}\S*|\S+", line)
    mark = re.escape(delimiter)
    return re.findall(rf"((?: *{QUOTED})?[^{mark}]*){mark}", line + delimiter)


def _digits(values: Array) -> int:
    present = values[np.isfinite(values)]
    if not len(present) or not (spread := present.std()):
        return 15
    return DIGITS + round(np.log10(np.clip(abs(present).max() / spread, 1, 1e10)))
