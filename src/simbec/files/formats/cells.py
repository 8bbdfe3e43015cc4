"""Turning a table's cells into numbers."""

import io
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simbec.arrays import Array, Float64
from simbec.files.formats.layout import MISSING, NUMBER, Layout

# Digits with spaces or marks among them are numbers gone wrong, not text to pass over.
BROKEN_NUMBER = re.compile(r"[-+]?[\d.,]+([\s']+[-+]?[\d.,]+)+")


class Column(NamedTuple):
    values: Float64 | None
    """None stands for a column of text."""
    texts: Any = None
    """The cells that are neither numbers nor gaps, if it has any, as a Series with gaps."""

    def rows_with_text(self) -> Array:
        return np.flatnonzero([] if self.texts is None else self.texts.notna())

    def of_rows(self, rows: Array) -> "Column":
        texts = None if self.texts is None else self.texts.iloc[rows].reset_index(drop=True)
        return Column(None if self.values is None else self.values[rows], texts)


def read_columns(layout: Layout, named: int) -> list[Column]:
    """As many as the widest row has. The header has `named` names."""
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
    return [_column(frame[place], layout.decimal) for place in frame]


def fault(column: Column, place: int, layout: Layout, rows: Array) -> str | None:
    """What is wrong with a column that is to be numbers. `rows` are the lines of its cells."""
    if not len(wrong := column.rows_with_text()):
        return None
    cell = column.texts.iloc[wrong[0]]
    advice = "Correct it, or blank it to make a gap"
    if BROKEN_NUMBER.fullmatch(cell) and layout.delimiter == ",":
        advice = "If its commas are decimal marks, say so with --decimal ,"
    return (
        f"{layout.line(rows[wrong[0]])}, column {place + 1} holds {cell[:40]!r}, which is not a"
        f" number. {advice}"
    )


def _widest(lines: list[str], layout: Layout, named: int) -> int:
    """A row may go on with an event's text. One that goes on with a number may have slipped."""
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
    """A column that is mostly numbers stays one, or a typo would cost a channel."""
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
