"""Writing a command's results, all of them or none, and saying what they are."""

import contextlib
import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from simbec import Extraction
from simbec.basics.console import printable
from simbec.cli.batch import Job, Outcome, as_options
from simbec.cli.loading import Loaded
from simbec.cli.options import Writing
from simbec.cli.sources import Found, Removal
from simbec.files.base import NUMBERED, RecordingFile
from simbec.files.writing import Maker, drafting, refuse_existing
from simbec.preparing.memory import scratch_array
from simbec.results.presenting import cleaning_of, cleaning_title, findings_of, write_report

LEDGER_NAME = ".simbec-files.json"
# The sources of a recording with this many values are kept on disk until they are written.
LARGE_VALUES = 100_000_000


class Ledger:
    """The record of the files that simbec wrote in a folder, which alone it may overwrite.

    A file counts only while it holds the bytes that simbec wrote. Each prefix has a ledger of its
    own, so that several runs can write to one folder at the same time.
    """

    def __init__(self, folder: Path, prefix: str) -> None:
        self.path = folder / LEDGER_NAME.replace("simbec", f"{prefix}simbec")
        self.entries: dict[str, list[str]] = {}
        """For each file's name, its role (such as "sources") and the hash of its bytes."""
        try:
            entries = json.loads(self.path.read_text("utf-8"))
            self.entries = {name: [role, digest] for name, (role, digest) in entries.items()}
        except (OSError, ValueError, AttributeError, TypeError):
            # With no record that can be read, nothing here is known to be simbec's.
            pass

    def owns(self, path: Path) -> bool:
        recorded = path.name in self.entries and path.is_file() and not path.is_symlink()
        return recorded and self.entries[path.name][1] == _digest(path)

    def having(self, roles: Iterable[str]) -> list[Path]:
        """The files in the folder that are recorded in these roles."""
        names = {name for name, (role, _) in self.entries.items() if role in set(roles)}
        return [path for path in self.path.parent.iterdir() if path.name in names]

    def draft(self, folder: Path, roles: dict[str, str]) -> None:
        """Write the ledger among these new files, so that it appears when they do."""
        new = {name: [role, _digest(folder / name)] for name, role in roles.items()}
        present = {path.name for path in self.path.parent.iterdir()}
        kept = {name: entry for name, entry in self.entries.items() if name in present}
        (folder / self.path.name).write_text(json.dumps(kept | new), "utf-8")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclasses.dataclass
class Outputs:
    """Writes a job's files. `sources` and `cleaned` are their names, or None if not wanted."""

    job: Job
    file: RecordingFile
    folder: Path
    writing: Writing
    sources: str | None = None
    cleaned: str | None = None
    model: bool = True
    prefix: str = ""
    other_inputs: Sequence[Path] = ()
    written: list[Path] = dataclasses.field(default_factory=list)

    def __enter__(self) -> "Outputs":
        """Make the folder, and refuse names that are taken before any work is spent."""
        if self.folder.is_file():
            raise ValueError(f"{self.folder} is a file, and --output must be a folder.")
        self.ledger = Ledger(self.folder, self.prefix)
        fixed = {"model.npz": self.model, "quality.csv": True, "report.html": self.writing.report}
        names = [self.sources, self.cleaned, *(self.prefix + name for name in fixed if fixed[name])]
        self._check([self.folder / name for name in names if name])
        self._ending = contextlib.ExitStack()
        for folder in reversed(
            [each for each in (self.folder, *self.folder.parents) if not each.exists()]
        ):
            folder.mkdir(exist_ok=True)
            self._ending.callback(_remove_if_empty, folder)
        return self

    def __exit__(self, *failure: object) -> None:
        self._ending.close()

    def scratch(self, loaded: Loaded) -> Maker | None:
        """For a large recording, a maker of arrays on disk, since its sources may not fit."""
        if math.prod(loaded.recording.data.shape) < LARGE_VALUES:
            return None
        return partial(scratch_array, self.folder)

    def write(self, loaded: Loaded, found: Found, removal: Removal | None = None) -> Outcome:
        self.job.status("Writing")
        result, roles = found.shown, dict[str, str]()

        def record(role: str) -> None:
            """Give this role to every new file, since libraries add files of their own."""
            roles.update({path.name: role for path in draft.iterdir() if path.name not in roles})

        with drafting(self.folder, self._check) as draft:
            # Of the formats, only arrays and tables can hold no channel at all.
            if self.sources and (result.n_sources or self.sources.endswith((".npy", ".csv"))):
                self.file.write_sources(draft / self.sources, result.sources)
                record("sources")
            if self.cleaned and removal:
                self.file.write_cleaned(draft / self.cleaned, loaded.picks, removal.clean)
                self.file.notes += removal.notes()
                record("cleaned")
            # Writing may have added to the file's notes.
            later = [note for note in self.file.notes if note not in loaded.recording.notes]
            result = dataclasses.replace(result, _notes=(*result._notes, *later))
            if self.model:
                self._write_model(draft, loaded, result)
                record("model")
            self._write_judgement(draft, loaded, found._replace(shown=result), removal)
            record("judgement")
            self.ledger.draft(draft, roles)
        if self.writing.overwrite:
            self._remove_leftovers()
        return describe(result, removal, self.written)

    def _write_model(self, draft: Path, loaded: Loaded, result: Extraction) -> None:
        # Made-up names would only get in the way of matching by position.
        numbered = all(map(NUMBERED.fullmatch, self.file.names))
        bare = numbered and loaded.picks == list(range(len(self.file.names)))
        saved = dataclasses.replace(result, channel_names=None) if bare else result
        saved.save(draft / f"{self.prefix}model.npz", sources=False)

    def _write_judgement(
        self, draft: Path, loaded: Loaded, found: Found, removal: Removal | None
    ) -> None:
        result = in_command_words(found.shown)
        quality = result.quality if result._quality else None
        if quality:
            (draft / f"{self.prefix}quality.csv").write_text(quality.csv(), "utf-8")
        if self.writing.report:
            whole, cleaning = bool(self.file.image_shape), None
            if removal:
                cleaning = cleaning_of(
                    found.model, found.recording, removal.numbers, removal.keeping, whole
                )
            findings = findings_of(result, result.sources, quality, loaded.display, cleaning)
            more = f" and {len(self.job.paths) - 1} more" if len(self.job.paths) > 1 else ""
            write_report(
                draft / f"{self.prefix}report.html", self.file.path.name + more, result, findings
            )

    def _remove_leftovers(self) -> None:
        """Delete an earlier run's sources and report, which would pass for this run's."""
        for path in self.ledger.having(["judgement", *["sources"] * bool(self.sources)]):
            if path not in self.written and not self._is_input(path) and self.ledger.owns(path):
                path.unlink()

    def _is_input(self, path: Path) -> bool:
        inputs = [*self.job.all_paths, *self.file.paths, *self.other_inputs]
        return any(path.samefile(each) for each in inputs if each.exists())

    def _check(self, paths: list[Path]) -> None:
        paths = [path for path in paths if path != self.ledger.path]
        for path in filter(Path.exists, paths):
            if self._is_input(path):
                raise ValueError(f"{path} is the input. Choose another --output.")
        for path in filter(os.path.lexists, paths):
            if not self.ledger.owns(path):
                raise FileExistsError(
                    f"{path} already exists, and simbec has no record of writing what it holds, so"
                    " even --overwrite leaves it. Delete it, or choose another --output."
                )
        if not self.writing.overwrite:
            refuse_existing(paths, "Choose another --output, or pass --overwrite.")
        self.written = paths


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def in_command_words(result: Extraction) -> Extraction:
    return dataclasses.replace(result, _notes=tuple(map(as_options, result._notes)))


def describe(
    result: Extraction, removal: Removal | None = None, written: Sequence[Path] = ()
) -> Outcome:
    result = in_command_words(result)
    columns: dict[str, Any] = {"source": range(result.n_sources), "index": result.index}
    columns |= {} if result.closeness is None else {"closeness": result.closeness}
    columns |= {} if result.band_share is None else {"band_share": result.band_share}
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
