"""Writing a command's results, all of them or none."""

import contextlib
import dataclasses
import math
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from simbec import Extraction, presentation
from simbec.arrays import Array
from simbec.cli.batch import Job, Outcome
from simbec.cli.groups import Writing
from simbec.cli.loading import Loaded
from simbec.files.atomic import drafting, refuse_existing
from simbec.files.base import RecordingFile
from simbec.files.choosing import NUMBERED
from simbec.summary import printable

LARGE_VALUES = 100_000_000
ONE_SOURCE = re.compile(r"source-\d+\.(png|wav|flac|og[ga]|aiff?|mp3)", re.IGNORECASE)


class Removal(NamedTuple):
    """One of the two is None."""

    remove: Array | None
    keep: Array | None

    def clean(self, result: Extraction, data: Array) -> Array:
        if self.remove is not None:
            return result.remove(data, self.remove)
        # With the means, a picture keeps its brightness and a sensor its offset.
        kept = result.keep(data, () if self.keep is None else self.keep)
        kept += result.mean
        return kept


@dataclasses.dataclass
class Outputs:
    """The names of a job's files, or None for those that it does not write."""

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
        """Refuse before any work is spent, as far as the names are known."""
        if self.folder.is_file():
            raise ValueError(f"{self.folder} is a file, and --output must be a folder.")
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

    def scratch(self, loaded: Loaded) -> Path | None:
        """Where the sources of a large file wait, since they may not fit in memory either."""
        if math.prod(loaded.original.shape) < LARGE_VALUES:
            return None
        folder = tempfile.TemporaryDirectory(".part", ".simbec-", self.folder, True)
        return Path(self._ending.enter_context(folder)) / "sources.npy"

    def write(self, loaded: Loaded, result: Extraction, removal: Removal | None = None) -> Outcome:
        self.job.report("Writing")
        with drafting(self.folder, self._check) as draft:
            # Of the formats, only arrays and tables can hold no channel at all.
            if self.sources and (result.n_sources or self.sources.endswith((".npy", ".csv"))):
                self.file.write_sources(draft / self.sources, result.sources)
            if self.cleaned and removal:
                self.file.write_cleaned(
                    draft / self.cleaned, loaded.places, lambda data: removal.clean(result, data)
                )
                if len(result.left_out.gaps):
                    fate = (
                        "are left as they were"
                        if removal.keep is None
                        else "are missing throughout"
                    )
                    self.file.notes.append(f"In the cleaned file, the samples with a gap {fate}.")
            result = dataclasses.replace(result, _notes=(*result._notes, *self.file.notes))
            self._write_judgement(draft, loaded, result, removal)
        if self.writing.overwrite:
            self._remove_leftovers()
        text, facts = describe(result)
        if removal:
            verb, numbers = (
                ("kept", removal.keep) if removal.remove is None else ("removed", removal.remove)
            )
            text += f"\n{presentation.cleaning_title(verb, numbers)}."
            facts[verb] = numbers
        wrote = printable(", ".join(map(str, self.written)))
        return Outcome(f"{text}\nWrote {wrote}.", facts | {"outputs": self.written})

    def _write_judgement(
        self, draft: Path, loaded: Loaded, result: Extraction, removal: Removal | None
    ) -> None:
        if self.model:
            # Made-up names would only get in the way of matching by position.
            numbered = all(map(NUMBERED.fullmatch, self.file.names))
            bare = numbered and loaded.places == list(range(len(self.file.names)))
            saved = dataclasses.replace(result, channel_names=None) if bare else result
            saved.save(draft / f"{self.prefix}model.npz", sources=False)
        quality = result.quality if result._quality else None
        if quality:
            (draft / f"{self.prefix}quality.csv").write_text(quality.csv(), "utf-8")
        if self.writing.report:
            remove, keep = removal or (None, None)
            cleaning = presentation.cleaning_of(
                result, loaded.original, remove, keep, bool(self.file.image_shape)
            )
            findings = presentation.findings_of(
                result, result.sources, quality, loaded.display, cleaning
            )
            more = f" and {len(self.job.paths) - 1} more" if len(self.job.paths) > 1 else ""
            result._write_report(
                draft / f"{self.prefix}report.html", self.file.path.name + more, findings
            )

    def _remove_leftovers(self) -> None:
        """An earlier run's sources or report would pass for this one's."""
        for path in self.folder.iterdir():
            is_source = self.sources and (
                path.name == self.sources or ONE_SOURCE.fullmatch(path.name)
            )
            ours = is_source or path.name == f"{self.prefix}report.html"
            if ours and path.is_file() and path not in self.written and not self._is_input(path):
                path.unlink()

    def _is_input(self, path: Path) -> bool:
        inputs = [*self.job.all_paths, *self.file.paths, *self.other_inputs]
        return any(path.samefile(each) for each in inputs if each.exists())

    def _check(self, paths: list[Path]) -> None:
        for path in filter(Path.exists, paths):
            if self._is_input(path):
                raise ValueError(f"{path} is the input. Choose another --output.")
        if not self.writing.overwrite:
            refuse_existing(paths, "Choose another --output, or pass --overwrite.")
        self.written = paths


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def describe(result: Extraction) -> Outcome:
    columns: dict[str, Any] = {"source": range(result.n_sources), "index": result.index}
    columns |= {} if result.closeness is None else {"closeness": result.closeness}
    columns |= result.quality.columns() if result._quality else {}
    facts = {
        "channels": result.channel_names,
        "rank": result.rank,
        "n_samples": result.n_samples,
        "n_sources": result.n_sources,
        "converged": result.converged,
        "sources": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "notes": result.notes,
    }
    return Outcome(repr(result), facts)
