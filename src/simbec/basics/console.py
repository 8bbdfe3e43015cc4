"""What a user sees in a terminal or a notebook: small tables, lists and a status line."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Float64

# How many rows a printed table shows, and how many names a message lists.
MOST_ROWS = 20
MOST_NAMED, MOST_CHANNELS = 8, 20

Status = Callable[[str], object]


class Summary(NamedTuple):
    """A small table of sources with a title and notes, to print as text or as HTML."""

    title: str
    rows: list[tuple[str, ...]]
    """The headings, then the sources."""
    notes: Sequence[str]

    @classmethod
    def of(
        cls,
        title: str,
        columns: Mapping[str, Sequence[str]],
        notes: Sequence[str],
        word: str = "source",
    ) -> "Summary":
        """Make the table from `columns`, which has one cell a source under each heading."""
        rows = [(str(n), *row) for n, row in enumerate(zip(*columns.values(), strict=True))]
        return cls(title, [(word, *columns), *rows], notes)

    def shortened(self) -> "Summary":
        hidden = len(self.rows) - 1 - MOST_ROWS
        more = [f"... and {hidden} more."] if hidden > 0 else []
        return Summary(self.title, self.rows[: 1 + MOST_ROWS], [*more, *self.notes])

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return "\n".join([self.title, *(lines if rows[1:] else []), *map(printable, self.notes)])

    def html(self) -> str:
        def tags(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        head = f"<thead><tr>{tags('th', self.rows[0])}</tr></thead>"
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in self.rows[1:])
        caption = tags("caption", [self.title])
        return f"<table>{caption}{head}<tbody>{body}</tbody></table>{tags('p', self.notes)}"


def source_cells(
    contrast: str, index: Float64, correlations: Float64, labels: Sequence[str]
) -> dict[str, list[str]]:
    """The columns that describe each source: its index, its variance and its clearest channel.

    `correlations` is channels x sources. Using them keeps the table free of the channels' units.
    """
    # A recording that could not be judged has no figures, and the fit's are not its own.
    if np.isnan(index).any():
        return {}
    return {
        contrast if contrast.isalpha() else "index": [f"{value:#.3g}" for value in index],
        "variance": [f"{share:.1%}" for share in (correlations**2).mean(axis=0)],
        "clearest in": [labels[channel] for channel in abs(correlations).argmax(axis=0)],
    }


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@contextmanager
def status_line(progress: bool | Status) -> Iterator[Status | None]:
    """Give the function that takes status messages, or None if no progress is to be shown."""
    if callable(progress):
        yield progress
    elif progress:
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("Whitening") as status:
            # As plain text, since a file's name may look like markup.
            yield lambda message: status.update(Text(message))
    else:
        yield None


def channel_notes(names: Sequence[str], reasons: Sequence[str | None]) -> list[str]:
    """A note that lists the channels that were left out, grouped by reason."""
    pairs = list(zip(names, reasons, strict=True))
    groups = [
        f"{listed([name for name, reason in pairs if reason == why], MOST_CHANNELS)} ({why})"
        for why in dict.fromkeys(filter(None, reasons))
    ]
    return [f"Channels left out: {'; '.join(groups)}."] if groups else []


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")
