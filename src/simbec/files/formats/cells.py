"""Turning a table's cells into numbers, and numbers back into cells."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simbec.arrays import Array, Float64
from simbec.files.formats.layout import MISSING, NUMBER, Layout, cell_reader

# Digits with spaces or marks among them are numbers gone wrong, not text to pass over.
BROKEN_NUMBER = re.compile(r"[-+]?[\d.,]+([\s']+[-+]?[\d.,]+)+")
# A spreadsheet would run a cell that starts so.
FORMULA = re.compile(r"\s*[-+=@]+\W*\w")
# Cleaned values are written to a millionth of their channel's spread.
DIGITS = 7


def read_columns(lines: list[str], layout: Layout) -> list[Float64 | None]:
    """None stands for a column of text."""
    frame = _parse(lines, layout)
    return [_numbers(frame[place], layout) for place in range(layout.width)]


def rewritten(
    lines: list[str], layout: Layout, old: Array, new: Array, places: list[int]
) -> Iterator[str]:
    """The lines, with each cell that differs between `old` and `new` replaced.

    Those have a row for each of the table's, and a column for each of `places`.
    """
    changed = (old != new) & ~(np.isnan(old) & np.isnan(new))
    present = np.ma.masked_invalid(new)
    ratios = (abs(present).max(axis=0) / present.std(axis=0)).filled(1).clip(1, 1e10)
    pattern = " ".join(f"%.{digits}g" for digits in DIGITS + np.log10(ratios).round().astype(int))
    others = [place for place in range(layout.width) if place not in places]
    reader = cell_reader([lines[number] for number in layout.rows], layout.delimiter)
    done = used = 0
    for cells, values, replaced in zip(reader, new, changed, strict=True):
        yield from (_as_text(line, layout) for line in lines[done : layout.rows[used]])
        # A quoted cell can run over several lines.
        used = reader.line_num
        done = layout.rows[used - 1] + 1
        cells += [""] * (layout.width - len(cells))
        texts = (pattern % tuple(values.tolist())).replace(".", layout.decimal).split()
        for place, text in itertools.compress(zip(places, texts, strict=True), replaced.tolist()):
            cells[place] = text
        for place in others:
            cells[place] = _quoted(cells[place])
        yield _joined(cells, layout)
    yield from (_as_text(line, layout) for line in lines[done:])


def _joined(cells: list[str], layout: Layout) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=layout.delimiter or " ").writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def _quoted(cell: str) -> str:
    """A leading apostrophe makes a spreadsheet take the cell as text."""
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell.strip()) else cell


def _as_text(line: str, layout: Layout) -> str:
    """A title, a header or a comment stays as it was, unless it holds a formula."""
    cells: list[str] = next(cell_reader([line], layout.delimiter), [])
    safe = [*map(_quoted, cells)]
    return line if safe == cells else _joined(safe, layout)


def _parse(lines: list[str], layout: Layout) -> Any:
    # The other lines become blank, so that the parser's messages number lines as the file does.
    kept = [""] * (layout.rows[-1] + 1)
    for number in layout.rows:
        kept[number] = lines[number]
    try:
        return pd.read_csv(
            io.BytesIO("\n".join(kept).encode()),
            sep=layout.delimiter or r"\s+",
            names=range(layout.width),
            index_col=False,
            skipinitialspace=True,
            decimal=layout.decimal,
            na_values=MISSING,
            keep_default_na=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(str(error).rpartition("error: ")[2].strip()) from error


def _numbers(column: Any, layout: Layout) -> Float64 | None:
    """A column that is mostly numbers must be wholly so, or a typo would cost a channel."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float)
    cells = column.astype("string").str.strip()
    cells = cells.mask(cells.isin(MISSING))
    # The other mark may group thousands. Anywhere else it is a fault, and must fail to parse.
    other = "," if layout.decimal == "." else "."
    plain = cells.str.replace(rf"(?<=\d)[{other}](?=\d{{3}}(?!\d))", "", regex=True)
    plain = plain.str.replace(other, "?").str.replace(layout.decimal, ".")
    values = pd.to_numeric(plain, errors="coerce").astype("Float64")
    wrong = cells[values.isna() & cells.notna()]
    if wrong.empty:
        return values.to_numpy(float, na_value=float("nan"))
    if len(wrong) > values.count() and not BROKEN_NUMBER.fullmatch(wrong.iloc[0]):
        return None
    raise ValueError(
        f"line {layout.rows[wrong.index[0]] + 1}, column {column.name + 1} holds"
        f" {wrong.iloc[0][:40]!r}, which is not a number"
    )
