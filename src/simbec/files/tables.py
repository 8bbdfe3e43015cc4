"""Reading a text table into columns of numbers."""

import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pandas as pd

from simbec.arrays import Float64
from simbec.files.layout import MISSING, Layout, find_layout

# Digits with spaces or marks among them are numbers gone wrong, not text to pass over.
BROKEN_NUMBER = re.compile(r"[-+]?[\d.,]+([\s']+[-+]?[\d.,]+)+")


class Column(NamedTuple):
    name: str
    values: Float64 | None
    """None if the column is text."""


def read_table(path: Path, decimal: str | None = None) -> list[Column]:
    decoded = charset_normalizer.from_path(path).best()
    if decoded is None:
        raise ValueError("it is neither a text table nor a .npy file")
    lines = re.split("\r\n|\r|\n", str(decoded).replace("\N{MINUS SIGN}", "-"))
    layout = find_layout(lines, decimal)
    frame = _parse(lines, layout)
    names = layout.names or [""] * layout.width
    return [
        Column(name or f"column {place + 1}", _numbers(frame[place], layout))
        for place, name in enumerate(names)
    ]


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
