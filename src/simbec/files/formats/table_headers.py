"""Finding a table's names and units, and the columns that they belong to."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Float64
from simbec.files.formats.table_cells import COMMENT, NO_ROW, Layout, split
from simbec.files.formats.table_clocks import stated_rates
from simbec.inputs import roles

UNIT = re.compile(
    r"[fpnuµμmckM]?(V|v|T|A|S|s|g|m|N|Pa|Hz|Ohm|Ω)([/^]?[²2]|/(s|cm|m|Hz)(\^?2|²)?)?"
    r"|(?i:(micro|milli|nano)?(volt|sec(ond)?)s?|msec|min(utes)?|counts?|a\.?u\.?|adu|lsb|mmHg|bpm"
    r"|dB|dps|(deg|rad|°)(/s(ec)?| ?C)?|hh:mm:ss\S*)|%|G"
)
UNIT_IN_NAME = re.compile(r".*(?:[(\[]\s*(.+?)\s*[)\]]|[ _/]([uµμmn]V|[mun]s|s|sec(?:onds)?))")
# Delsys gives each column's rate in a row under the names.
RATE = re.compile(r"(\d+(?:[.,]\d+)?) ?Hz")
# Names that a title lists: Emotiv's, OpenSignals' for each device, and LabChart's.
LISTED_NAMES = {
    re.compile(r"(?:^|,) ?labels:([^,]+)"): None,
    re.compile(r'"column": ?\[(.*?)\]'): ",",
    re.compile(r"^ChannelTitle=\t(.*)"): "\t",
}
LISTED_UNITS = "UnitName=\t"


class Header(NamedTuple):
    line: int
    names: list[str]
    units: list[str]
    """The cells of the row of units, if there is one."""
    rates: list[str]
    padded: bool = False
    """Whether blank cells make it as wide as the rows, and so say which columns have no names."""


def find_header(layout: Layout) -> Header | None:
    head = layout.lines[: layout.rows[0]]
    for number, line in enumerate(head):
        for pattern, delimiter in LISTED_NAMES.items():
            names = [name for found in pattern.findall(line) for name in split(found, delimiter)]
            if len(names) > 1 or (names and delimiter):
                listed = [each.split("\t")[1:] for each in head if each.startswith(LISTED_UNITS)]
                units = [unit.strip("* ") for unit in listed[0]] if listed else []
                return Header(number, _trimmed(names), units, [])

    rows = {n: _cells(line, layout) for n, line in enumerate(head) if not NO_ROW.match(line)}
    rows = {number: row for number, row in rows.items() if row}
    units, rates = (
        next((row for row in reversed(rows.values()) if _mostly(pattern, row)), [])
        for pattern in (UNIT, RATE)
    )
    likely = [n for n, row in rows.items() if _may_be_names(row, head[n], layout, n == max(rows))]
    # A row of units that stands alone names the columns too, unless it says one thing of all.
    best = [number for number in likely if rows[number] not in (units, rates)]
    if best or (likely and len(set(rows[likely[0]])) == len(rows[likely[0]])):
        number = max(best or likely[:1], key=lambda n: (*_merit(rows[n], layout), n))
        padded = layout.delimiter is not None and len(layout.cells(number)) == layout.width
        return Header(number, rows[number], [] if units == rows[number] else units, rates, padded)

    # `numpy.savetxt` writes the names as a comment. Prose is told from them only by its width.
    for number in [n for n, line in enumerate(head) if COMMENT.match(line)][-1:]:
        row = _cells(COMMENT.sub("", head[number], count=1), layout)
        slack = int(layout.delimiter is not None and len(row) > 1)
        if layout.numeric[-1] + 1 - slack <= len(row) <= layout.width + slack and (
            not stated_rates([head[number]], layout.decimal)
        ):
            return Header(number, row, units, rates)
    return Header(max(rows), [""] * len(units), units, rates) if units else None


def aligned(
    header: Header, layout: Layout, columns: Sequence[Float64 | None]
) -> tuple[Header | None, str | None]:
    """Give the header one cell a column, with a note if that took a guess or could not be done."""
    count, width = len(header.names), layout.width
    while width > count and (last := columns[width - 1]) is not None and np.isnan(last).all():
        width -= 1
    offset, note = 0, None
    if count != width and not header.padded:
        where = f"The header in {layout.line(header.line)} has {count} names for {width} columns"
        if (found := _offset(header.names, columns[:width])) is None:
            return None, (
                f"{where}, and nothing shows which they belong to, so the columns are numbered."
                " To use the names, give every column a name or an empty cell."
            )
        offset = found
        if count > width and (spare := [*filter(None, header.names[:-offset])] if offset else []):
            note = f"{where}. The rows are taken to lack the first: {', '.join(spare)}."

    def placed(cells: list[str]) -> list[str]:
        shift = 0 if len(cells) == width else offset
        moved = [""] * shift + cells[max(0, -shift) :]
        return (moved + [""] * len(columns))[: len(columns)]

    return Header(
        header.line, placed(header.names), placed(header.units), placed(header.rates)
    ), note


def unit_of(name: str, cell: str) -> str:
    """A column's unit, from its `cell` in the row of units, or else from its name."""
    if cell := cell.strip("()[]-* "):
        return cell
    found = UNIT_IN_NAME.fullmatch(name)
    return unit if found and UNIT.fullmatch(unit := found[1] or found[2]) else ""


def names_the_rows(values: Float64 | None) -> bool:
    """Whether a column could be R's row names or pandas' index, even after a shuffle or subset."""
    if values is None:
        return True
    whole = values.min() >= 0 and (values == values.round()).all()
    return bool(whole and len(np.unique(values)) == len(values))


def _offset(names: list[str], columns: Sequence[Float64 | None]) -> int | None:
    """The column of the first name, such that the names of signals stand over signals."""
    signals = [not why for why in roles.reasons_to_leave_out([""] * len(columns), columns)]
    spare = len(columns) - len(names)
    if spare == 1 and names_the_rows(columns[0]):
        signals[0] = False
    expected = [*map(_suits_a_signal, names)]
    if spare < 0:
        # Rows may stop short of the last names. To lack the first, those must be out of place.
        lacking = signals[0] and not any(expected[:-spare]) and expected[-1]
        return spare if lacking or not any(names[:-spare]) else 0
    scores = [
        sum(one == other for one, other in zip(expected, signals[offset:], strict=False))
        for offset in range(spare + 1)
    ]
    best = [offset for offset, score in enumerate(scores) if score == max(scores)]
    if len(best) == 1:
        return best[0]
    # R leaves out the name of its row names, and of nothing else.
    return 1 if spare == 1 and names_the_rows(columns[0]) and expected[0] else None


def _suits_a_signal(name: str) -> bool:
    plain = roles.words(name)
    other = roles.BOOKKEEPING_NAME.fullmatch(plain) or roles.STATUS_NAME.search(plain)
    return bool(name) and not other and (plain == "x" or not roles.AXIS_NAME.fullmatch(plain))


def _cells(line: str, layout: Layout) -> list[str]:
    if layout.delimiter is None:
        # In `Fp1 (uV)  Cz (uV)`, a unit is no column.
        line = re.sub(r"(?<=[^\s)\]]) (?=[(\[])", "\N{NO-BREAK SPACE}", line)
        cells = [each.strip('"') for each in re.findall(r'"[^"]*"|[^ \t]+', line)]
    else:
        cells = split(line, layout.delimiter)
    return _trimmed([" ".join(cell.strip("'").split()) for cell in cells])


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((position + 1 for position, cell in enumerate(cells) if cell), default=0)]


def _mostly(pattern: re.Pattern[str], row: list[str]) -> bool:
    held = [cell.strip("()[]") for cell in row if cell not in ("", "-")]
    # Unlike letters, such as N, S and E, are names.
    if len(set(held)) == len("".join(held)) > 1:
        return False
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in held) > len(held)


def _may_be_names(row: list[str], line: str, layout: Layout, last: bool) -> bool:
    """Whether a row could be the names. A title is too short, states a rate, or is long prose."""
    count = sum(map(bool, row))
    if stated_rates([line], layout.decimal) or (not layout.delimiter and count > layout.width + 1):
        return False
    return 2 * count > len(layout.numeric) or (last and count > 1 and bool(layout.delimiter))


def _merit(row: list[str], layout: Layout) -> tuple[bool, int, bool]:
    held = [cell for cell in row if cell]
    fits = layout.numeric[-1] <= len(row) <= layout.width + 1
    return fits, min(len(held), len(layout.numeric)), len(set(held)) == len(held)
