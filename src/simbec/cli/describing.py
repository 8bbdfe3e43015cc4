"""What a command prints of a result, as text or as JSON."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simbec import Extraction
from simbec.cli.batch import Outcome, as_options
from simbec.cli.removal import Removal
from simbec.presentation import cleaning_title
from simbec.summary import printable


def in_command_words(result: Extraction) -> Extraction:
    return dataclasses.replace(result, _notes=tuple(map(as_options, result._notes)))


def describe(
    result: Extraction, removal: Removal | None = None, written: Sequence[Path] = ()
) -> Outcome:
    result = in_command_words(result)
    columns: dict[str, Any] = {"source": range(result.n_sources), "index": result.index}
    columns |= {} if result.closeness is None else {"closeness": result.closeness}
    columns |= result.quality.columns() if result._quality else {}
    facts: dict[str, Any] = {
        "channels": result.channel_names,
        "rate": result.rate,
        "rank": result.rank,
        "n_samples": result.n_samples,
        "n_sources": result.n_sources,
        "converged": result.converged,
        "sources": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "notes": result.notes,
    }
    lines = [repr(result)]
    if removal:
        lines.append(f"{cleaning_title(removal.numbers, removal.keeping)}.")
        facts["kept" if removal.keeping else "removed"] = removal.numbers
    if written:
        lines.append(f"Wrote {printable(', '.join(map(str, written)))}.")
        facts["outputs"] = written
    return Outcome("\n".join(lines), facts)
