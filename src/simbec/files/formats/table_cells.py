"""A text table's rows and cells: where they are, and the numbers that they hold."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from clevercsv import Detector

from simbec.basics.arrays import Array, Float64

MISSING = frozenset("|-|--|?|.|NA|N/A|n/a|#N/A|NaN|nan|NAN|null|NULL|None".split("|"))  # noqa: SIM905
# A spreadsheet's error values start like comments, but their rows are data.
COMMENT = re.compile(r'\s*"?(#(?!N/A|[A-Z/0]+[!?])|%|//)')
# Blank lines, comments, and settings such as LabChart's `Interval=` and Excel's `sep=`.
NO_ROW = re.compile(rf"\s*$|{COMMENT.pattern}|[A-Za-z]+=(\t|.?$)")
NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?([.,]?\d[\d.,\xa0\u202f]*(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE
)
SUMMARY = re.compile(
    r"\W*((grand )?totals?|sum|mean|average|median|st\.? ?d(ev)?|sd|min|max)\W*", re.I
)
DELIMITERS = "\t;|, "
SAMPLE_LINES, SNIFFED_CHARACTERS = 200, 5000

# Digits with spaces or marks among them are numbers gone wrong, not text to pass over.
BROKEN_NUMBER = re.compile(r"[-+]?[\d.,]+([\s']+[-+]?[\d.,]+)+")


class Layout(NamedTuple):
    lines: list[str]
    """All the file's lines. Those that a quoted cell runs over are joined into one."""
    delimiter: str | None
    """What separates the cells, or None for any run of white space."""
    decimal: str
    width: int
    """The number of cells in most rows."""
    numeric: list[int]
    """The columns that hold a number in most rows."""
    last_numeric: int
    """The last column that holds numbers, however seldom."""
    rows: list[int]
    """Which lines are the table's rows, counted from 0."""
    restarts: list[int]
    """Which lines repeat the head of the file, as where two files were joined."""
    summaries: list[int]
    """Which lines under the table hold its totals or means."""

    def cells(self, number: int) -> list[str]:
        return split(self.lines[number], self.delimiter)

    def line(self, number: int) -> str:
        """Name a line for a message, with the number that an editor would show."""
        return f"line {number + 1 + sum(line.count(chr(10)) for line in self.lines[:number])}"


def find_layout(lines: list[str], decimal: str | None) -> Layout:
    """Find a table's delimiter, rows and columns. `decimal` is the user's decimal mark, if any."""
    rows = _rows(lines)
    delimiter = _delimiter([lines[number] for number in _sample(rows)], decimal)
    if len(joined := _with_whole_cells(lines, delimiter)) < len(lines):
        lines, rows = joined, _rows(joined)
    sample = _sample(rows)
    cells = [split(lines[number], delimiter) for number in sample]
    columns = list(itertools.zip_longest(*cells, fillvalue=""))
    counts = [_count_numbers(column) for column in columns]
    wordy = sum(
        not MISSING.issuperset(row) and not any(map(NUMBER.fullmatch, row)) for row in cells
    )
    # Prose has a number here and there.
    if 3 * max(counts, default=0) <= wordy:
        shown = lines[sample[0]][:60]
        raise ValueError(
            f"no column holds numbers; line {sample[0] + 1} is {shown!r}. A table needs a row of"
            " numbers for each sample"
        )
    numeric = [position for position, count in enumerate(counts) if 2 * count > max(counts)]
    # Events may outnumber the samples, but they do not reach the last column of numbers.
    full = [row for row in cells if len(row) > numeric[-1] and row[numeric[-1]]]
    width = Counter(map(len, full)).most_common(1)[0][0]

    first = _first_sample((split(lines[number], delimiter) for number in rows), numeric)
    head = [lines[number] for number in rows[:first] if any(split(lines[number], delimiter))]
    restarts = [number for number in rows[first:] if lines[number] in head]
    rows = sorted(set(rows[first:]).difference(restarts))
    summaries: list[int] = []
    # Where a column of text says such things throughout, they are the samples' labels.
    labelled = any(row and SUMMARY.fullmatch(row[0]) for row in cells)
    while rows:
        label = next(filter(None, split(lines[rows[-1]], delimiter)), None)
        if label and (labelled or not SUMMARY.fullmatch(label)):
            break
        summaries[:0] = rows[-1:] if label else []
        rows.pop()
    if not rows:
        raise ValueError("it holds no data")
    numbers = [cell for position in numeric for cell in columns[position] if NUMBER.fullmatch(cell)]
    mark = decimal or _decimal_mark(numbers)
    last = max(position for position, count in enumerate(counts[:width]) if count)
    return Layout(lines, delimiter, mark, width, numeric, last, rows, restarts, summaries)


def split(line: str, delimiter: str | None) -> list[str]:
    even = line if delimiter else " ".join(line.split())
    reader = csv.reader([even], delimiter=delimiter or " ", skipinitialspace=True)
    return [cell.strip() for cell in next(reader, ())]


def _rows(lines: list[str]) -> list[int]:
    if rows := [number for number, line in enumerate(lines) if not NO_ROW.match(line)]:
        return rows
    raise ValueError("it holds no data")


def _sample(rows: list[int]) -> list[int]:
    """Choose rows to judge the table by.

    They avoid titles and footers, and are unevenly spaced so as not to keep time with events.
    """
    margin = min(len(rows) // 4, SAMPLE_LINES)
    middle = rows[margin : len(rows) - margin]
    if len(middle) <= SAMPLE_LINES:
        return middle[::-1]
    golden = (5**0.5 - 1) / 2
    return [middle[int(count * golden % 1 * len(middle))] for count in range(SAMPLE_LINES)]


def _delimiter(sample: list[str], decimal: str | None) -> str | None:
    # Spaces that only align the columns would pass for empty cells.
    count = max(4, SNIFFED_CHARACTERS // max(map(len, sample)))
    text = "".join(re.sub(" +", " ", line).strip(" ") + "\n" for line in sample[:count])
    allowed = DELIMITERS.replace(",", "") if decimal == "," and '"' not in text else DELIMITERS
    dialect = Detector().detect(text, delimiters=list(allowed))
    return (dialect.delimiter or "").strip(" ") or None if dialect else None


def _with_whole_cells(lines: list[str], delimiter: str | None) -> list[str]:
    joined: list[str] = []
    done = 0
    for number, line in enumerate(lines):
        if '"' in line and line.count('"') % 2 and number >= done and not NO_ROW.match(line):
            rest = (lines[later] + "\n" for later in range(number, len(lines)))
            reader = csv.reader(
                rest, delimiter=delimiter or " ", skipinitialspace=True, strict=True
            )
            try:
                next(reader)
            except csv.Error:
                raise ValueError(
                    f"line {number + 1} opens a quote and never closes it. Close or delete it"
                ) from None
            joined += [*lines[done:number], "\n".join(lines[number : number + reader.line_num])]
            done = number + reader.line_num
    return joined + lines[done:]


def _count_numbers(column: tuple[str, ...]) -> int:
    """How many cells are numbers, or 0 if the column is mostly text."""
    held = [cell for cell in column if cell not in MISSING]
    count = sum(bool(NUMBER.fullmatch(cell)) for cell in held)
    return count if 2 * count > len(held) else 0


def _first_sample(rows: Iterable[list[str]], numeric: list[int]) -> int:
    """How many rows of titles, names and units come first.

    Only the row of names may mix text with numbers. In a later one, that is a fault in a sample.
    A row with few numbers is a sample with gaps, unless names follow it.
    """
    named, first = False, None
    for count, row in enumerate(rows):
        cells = [row[position] for position in numeric if position < len(row)]
        filled = [cell for cell in cells if cell not in ("", "-")]
        numbers = sum(cell in MISSING or bool(NUMBER.fullmatch(cell)) for cell in filled)
        fits = 2 * numbers > len(filled) if named else 0 < numbers == len(filled)
        full = 2 * len(filled) > len(numeric)
        if fits and len(cells) == len(numeric) and (named or not _is_numbering(row)):
            first = count if first is None else first
            if full:
                break
        elif full:
            named, first = True, None
    return first or 0


def _is_numbering(row: list[str]) -> bool:
    """Whether a row of numbers is really a header, such as 0, 1, 2 or 400, 410, 420, 430."""
    held = [cell for cell in row if cell]
    if len(held) > 3 and all(map(str.isdecimal, held)):
        steps = {int(second) - int(first) for first, second in itertools.pairwise(held)}
        return len(steps) == 1 and min(steps) > 0
    counts = ([str(first + position) for position in range(len(held))] for first in (0, 1))
    return len(held) > 1 and held in counts


def _decimal_mark(numbers: list[str]) -> str:
    """Find the decimal mark, from a number in which it could not be grouping thousands."""
    if not (unclear := next((number for number in numbers if "," in number), None)):
        return "."
    proofs = {}
    for mark, other in (".", ","), (",", "."):
        proof = re.compile(
            rf"[{mark}](\d{{0,2}}|\d{{4,}}|\d+[eE].*)$|(^-?0?|\d{{4}}|[{other}]\d+)[{mark}]"
        )
        proofs[mark] = next(filter(proof.search, numbers), None)
    if proofs["."] and proofs[","]:
        raise ValueError(
            f"it mixes decimal marks, as in {proofs['.']} and {proofs[',']}. Use one throughout"
        )
    if not any(proofs.values()):
        raise ValueError(
            f"the comma in {unclear} could be a decimal mark or group thousands."
            " Say which with --decimal , or --decimal ."
        )
    return "," if proofs[","] else "."


class Column(NamedTuple):
    values: Float64 | None
    """The numbers, with NaN for a gap, or None for a column of text."""
    texts: Any = None
    """The cells that are neither numbers nor gaps, if it has any, as a Series with gaps."""

    def rows_with_text(self) -> Array:
        return np.flatnonzero([] if self.texts is None else self.texts.notna())

    def of_rows(self, rows: Array) -> "Column":
        texts = None if self.texts is None else self.texts.iloc[rows].reset_index(drop=True)
        return Column(None if self.values is None else self.values[rows], texts)


def read_columns(layout: Layout, named: int) -> list[Column]:
    """Parse as many columns as the widest row has. `named` is how many the header names."""
    lines = [layout.lines[number] for number in layout.rows]
    text = "\n".join(lines).replace("\N{MINUS SIGN}", "-")
    frame = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=layout.delimiter or r"\s+",
        names=range(_widest(lines, layout, named)),
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        decimal=layout.decimal,
        na_values=MISSING,
        keep_default_na=False,
        low_memory=False,
    )
    return [_column(frame[position], layout.decimal) for position in frame]


def fault(column: Column, position: int, layout: Layout, rows: Array) -> str | None:
    """Describe a column's first cell that is not a number, or give None if there is none.

    `position` is the column's index, and `rows` are the lines of its cells.
    """
    if not len(wrong := column.rows_with_text()):
        return None
    cell = column.texts.iloc[wrong[0]]
    advice = "Correct it, or blank it to make a gap"
    if BROKEN_NUMBER.fullmatch(cell) and layout.delimiter == ",":
        advice = "If its commas are decimal marks, say so with --decimal ,"
    return (
        f"{layout.line(rows[wrong[0]])}, column {position + 1} holds {cell[:40]!r}, which is not a"
        f" number. {advice}"
    )


def _widest(lines: list[str], layout: Layout, named: int) -> int:
    """The most cells in any row.

    Extra cells may hold an event's text. An extra number is an error, since the row's values may
    have shifted.
    """
    widest, usual, last = layout.width, max(layout.width, named), layout.last_numeric
    for number, line in zip(layout.rows, lines, strict=True):
        count = line.count(layout.delimiter) + 1 if layout.delimiter else len(line.split())
        if count <= layout.width:
            continue
        cells = layout.cells(number)
        widest = max(widest, len(cells))
        if len(cells) > usual and cells[layout.numeric[-1]] and NUMBER.fullmatch(cells[last + 1]):
            raise ValueError(
                f"{layout.line(number)} has {len(cells)} cells where most rows have"
                f" {layout.width}, so its numbers may be in the wrong columns. Correct it, or"
                " name the further columns in the header"
            )
    return widest


def _column(column: Any, decimal: str) -> Column:
    """Parse a column. One that is mostly numbers stays numeric, or a typo would cost a channel."""
    if column.dtype.kind in "iuf":
        return Column(column.to_numpy(float))
    cells = column.astype("string").str.strip()
    cells = cells.mask(cells.isin(MISSING))
    # The other mark may group thousands. Anywhere else it is a fault, and must fail to parse.
    other = "," if decimal == "." else "."
    marks = other + "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
    plain = cells.str.replace(rf"(?<=\d)[{marks}](?=\d{{3}}(?!\d))", "", regex=True)
    plain = plain.str.replace(other, "?").str.replace(decimal, ".")
    values = pd.to_numeric(plain, errors="coerce").astype("Float64")
    numbers = values.to_numpy(float, na_value=np.nan)
    wrong = cells.where(np.isnan(numbers))
    if not wrong.count():
        return Column(numbers)
    if wrong.count() > values.count() and not BROKEN_NUMBER.fullmatch(wrong.dropna().iloc[0]):
        return Column(None, cells)
    return Column(numbers, wrong)
