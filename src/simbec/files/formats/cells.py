"""Writing small tables of results, in which a user's text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

FORMULA = re.compile(r"[-+=@][-+=@\s]*[^-+=@\s]")
# A sign makes no formula of a number, of a quantity such as -30dB, or of words with no operator.
LABEL = re.compile(
    r"[-+](?>[\d.,]+(e[-+]?\d+)?)( ?[^\W\d][^|!]*)?"
    r"|(?![-+@\s]*\$?[a-z]{1,3}\$?\d+\b)[-+@][-+\s]*[\w\s.,:%°]*[-+\s]*",
    re.IGNORECASE,
)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this text as a formula."""
    return bool(FORMULA.match(text)) and not LABEL.fullmatch(text)


def write_table(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write CSV, or TSV if the name ends so."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return "" if math.isnan(value) else round(float(value), 6)
        return f"'{value}" if isinstance(value, str) and is_formula(value.strip()) else value

    rows = [columns, *zip(*columns.values(), strict=True)]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(
            file, "excel-tab" if path.suffix == ".tsv" else "excel", lineterminator="\n"
        )
        writer.writerows([*map(cell, row)] for row in rows)
