"""A result as a small table, for a terminal or a notebook."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from simbec.arrays import Float64

MOST_ROWS = 20


class Summary(NamedTuple):
    title: str
    rows: list[tuple[str, ...]]
    """The headings, then the sources."""
    notes: Sequence[str]

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return "\n".join([self.title, *lines, *map(printable, self.notes)])

    def html(self) -> str:
        def tags(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        head = f"<thead><tr>{tags('th', self.rows[0])}</tr></thead>"
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in self.rows[1:])
        caption = tags("caption", [self.title])
        return f"<table>{caption}{head}<tbody>{body}</tbody></table>{tags('p', self.notes)}"


def summarise(
    title: str,
    contrast: str,
    index: Float64,
    correlations: Float64,
    labels: Sequence[str],
    notes: Sequence[str],
) -> Summary:
    """`correlations` is channels x sources. Using them keeps the table free of units."""
    heading = contrast if contrast.isalpha() else "index"
    rows: list[tuple[str, ...]] = [("source", heading, "variance", "clearest in", "correlation")]
    for source, column in enumerate(correlations.T[:MOST_ROWS]):
        channel = int(abs(column).argmax())
        cells = f"{index[source]:#.3g}", f"{(column**2).mean():.1%}", labels[channel]
        rows.append((str(source), *cells, f"{column[channel]:+.2f}"))
    more = [f"... and {len(index) - MOST_ROWS} more."] if len(index) > MOST_ROWS else []
    return Summary(title, rows, [*more, *notes])


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
