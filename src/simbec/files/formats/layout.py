"""Finding where a text table starts, and how its cells and numbers are written."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

MISSING = frozenset(
    {
        "",
        "-",
        "--",
        "?",
        ".",
        "NA",
        "N/A",
        "n/a",
        "#N/A",
        "NaN",
        "nan",
        "NAN",
        "null",
        "NULL",
        "None",
    }
)
# A spreadsheet's error values start like comments, but their rows are data.
COMMENT = re.compile(r'\s*"?(#(?!N/A|[A-Z/0]+[!?])|%|//)')
NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*([eE][-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
# Commas come last, since they may be decimal marks.
DELIMITERS = "\t;|,"
SAMPLE_LINES = 200


class Layout(NamedTuple):
    delimiter: str | None
    """None stands for any run of white space."""
    decimal: str
    width: int
    names: list[str] | None
    units: list[str] | None
    """The row just before the samples, if that is not the row of names."""
    rows: list[int]
    """Which lines hold samples, counted from 0."""


def find_layout(lines: list[str], decimal: str | None) -> Layout:
    """`decimal` is the user's word on the decimal mark, if there is one."""
    rows = [number for number, line in enumerate(lines) if line.strip() and not COMMENT.match(line)]
    if not rows:
        raise ValueError("it holds no data")
    # The middle of the file is clear of titles and footers.
    middle = rows[len(rows) // 4 : 1 + 3 * len(rows) // 4]
    sample = [lines[number] for number in middle[:: 1 + len(middle) // SAMPLE_LINES]]
    delimiter = _delimiter(sample, decimal)
    cells = [_split(line, delimiter) for line in sample]
    width = Counter(map(len, cells)).most_common(1)[0][0]
    columns = zip(*(row for row in cells if len(row) == width), strict=True)
    numeric = [place for place, column in enumerate(columns) if _mostly_numbers(column)]
    if not numeric:
        raise ValueError(f"no column holds numbers; line {middle[0] + 1} is {sample[0][:60]!r}")

    rows = rows[_first_sample((_split(lines[number], delimiter) for number in rows), numeric) :]
    while rows and not any(_split(lines[rows[-1]], delimiter)):
        rows.pop()
    if not rows:
        raise ValueError("it holds no data")
    numbers = [row[place] for row in cells if len(row) == width for place in numeric]
    names = _header(lines[: rows[0]], delimiter, width, numeric)
    units = _header(lines[: rows[0]][-1:], delimiter, width, numeric)
    mark = decimal or _decimal_mark(numbers)
    return Layout(delimiter, mark, width, names, None if units == names else units, rows)


def _delimiter(sample: list[str], decimal: str | None) -> str | None:
    text = "\n".join(sample)
    allowed = DELIMITERS[:-1] if decimal == "," and '"' not in text else DELIMITERS
    sniffer = csv.Sniffer()
    sniffer.preferred = list(allowed)
    try:
        return sniffer.sniff(text, allowed).delimiter
    except csv.Error:
        return None


def cell_reader(lines: Iterable[str], delimiter: str | None) -> Any:
    even = (line if delimiter else " ".join(line.split()) for line in lines)
    ended = (line + "\n" for line in even)
    return csv.reader(ended, delimiter=delimiter or " ", skipinitialspace=True)


def _split(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip() for cell in next(cell_reader([line], delimiter), ())]


def _mostly_numbers(column: tuple[str, ...]) -> bool:
    held = [cell for cell in column if cell not in MISSING]
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in held) > len(held)


def _first_sample(rows: Iterable[list[str]], numeric: list[int]) -> int:
    """How many rows of titles, names and units come first.

    Only the row of names may mix text with numbers. In a later one, that is a fault in a sample.
    """
    named = False
    for count, row in enumerate(rows):
        cells = [row[place] for place in numeric if place < len(row)]
        filled = [cell for cell in cells if cell not in ("", "-")]
        numbers = sum(cell in MISSING or bool(NUMBER.fullmatch(cell)) for cell in filled)
        fits = 2 * numbers > len(filled) if named else 0 < numbers == len(filled)
        if fits and len(cells) == len(numeric) and not (_is_numbering(row) and not named):
            return count
        named = named or 2 * len(filled) > len(numeric)
    return 0


def _is_numbering(row: list[str]) -> bool:
    """Programs head unnamed columns with 0, 1, 2 or 1, 2, 3, and people with 400, 410, 420, 430."""
    held = [cell for cell in row if cell]
    if len(held) > 3 and all(map(str.isdecimal, held)):
        steps = {int(second) - int(first) for first, second in itertools.pairwise(held)}
        return len(steps) == 1 and min(steps) > 0
    counts = ([str(first + place) for place in range(len(held))] for first in (0, 1))
    return len(held) > 1 and held in counts


def _header(
    preamble: list[str], delimiter: str | None, width: int, numeric: list[int]
) -> list[str] | None:
    """The first line that names most columns, since units come after names and titles are short.

    Failing that, the last comment may be the header, as `numpy.savetxt` writes it.
    """
    comments = [COMMENT.sub("", line, count=1) for line in preamble if COMMENT.match(line)]
    for line in [*(line for line in preamble if not COMMENT.match(line)), *comments[-1:]]:
        row = _split(line, delimiter)
        if len(row) == width - 1 and numeric[-1] < len(row):
            row.append("")
        if len(row) == width and 2 * sum(bool(row[place]) for place in numeric) > len(numeric):
            return [name.strip("'") for name in row]
    return None


def _decimal_mark(numbers: list[str]) -> str:
    """A mark that could not be grouping thousands in some number is the decimal one."""
    proofs = {}
    for mark, other in (".", ","), (",", "."):
        proof = re.compile(
            rf"[{mark}](\d{{0,2}}|\d{{4,}}|\d+[eE].*)$|(^-?0?|\d{{4}}|[{other}]\d+)[{mark}]"
        )
        proofs[mark] = next(filter(proof.search, numbers), None)
    if proofs["."] and proofs[","]:
        raise ValueError(f"it mixes decimal marks, as in {proofs['.']} and {proofs[',']}")
    if not any(proofs.values()) and (unclear := next((n for n in numbers if "," in n), None)):
        raise ValueError(
            f"the comma in {unclear} could be a decimal mark or group thousands."
            " Say which with --decimal , or --decimal ."
        )
    return "," if proofs[","] else "."
