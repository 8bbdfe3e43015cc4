"""Writing a table again, with its cleaned cells replaced and all else as it was."""

import itertools
import re
from collections.abc import Iterable

import numpy as np

from simbec.arrays import Array
from simbec.files.formats.layout import Layout

# Cleaned values are written to a millionth of their channel's spread.
DIGITS = 7
QUOTED = r'"(?:[^"]|"")*"'
FORMULA = re.compile(r"[-+=@][-+=@\s]*[^-+=@\s]")
# A sign makes no formula of a number, of a quantity such as -30dB, or of words with no operator.
LABEL = re.compile(
    r"[-+](?>[\d.,]+(e[-+]?\d+)?)( ?[^\W\d][^|!]*)?"
    r"|(?![-+@\s]*\$?[a-z]{1,3}\$?\d+\b)[-+@][-+\s]*[\w\s.,:%°]*[-+\s]*",
    re.IGNORECASE,
)


def with_values(
    layout: Layout, rows: Array, places: list[int], old: Array, new: Array
) -> list[str]:
    """The lines, with each cell that differs between `old` and `new` replaced.

    Those have a row for each of the lines `rows`, and a column for each of `places`.
    """
    lines, delimiter = layout.lines.copy(), layout.delimiter
    changed = (old != new) & ~(np.isnan(old) & np.isnan(new))
    if not changed.any():
        return lines
    pattern = " ".join(f"%.{_digits(column)}g" for column in new.T)
    first, end = min(places), max(places) + 1
    in_one_piece = changed.all(axis=1) & (places == list(range(first, end)))
    for row in np.flatnonzero(changed.any(axis=1)).tolist():
        cells = _as_written(lines[rows[row]], delimiter)
        cells += [""] * (end - len(cells))
        texts = (pattern % tuple(new[row].tolist())).replace(".", layout.decimal).split()
        if layout.decimal == delimiter:
            texts = [f'"{text}"' for text in texts]
        if in_one_piece[row]:
            cells[first:end] = texts
        else:
            pairs = zip(places, texts, strict=True)
            for place, text in itertools.compress(pairs, changed[row].tolist()):
                cells[place] = text
        lines[rows[row]] = (delimiter or " ").join(cells)
    return lines


def disarm(
    lines: list[str], numbers: Iterable[int], delimiter: str | None
) -> list[tuple[int, str]]:
    """Put an apostrophe before each formula in these lines, and return their lines and texts."""
    found = []
    for number in numbers:
        cells = _as_written(lines[number], delimiter)
        places = [place for place, cell in enumerate(cells) if is_formula(_content(cell))]
        for place in places:
            found.append((number, _content(cells[place])))
            cells[place] = re.sub(r'^(\s*"|)', r"\1'", cells[place])
        if places:
            lines[number] = (delimiter or " ").join(cells)
    return found


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it."""
    return bool(FORMULA.match(text)) and not LABEL.fullmatch(text)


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
