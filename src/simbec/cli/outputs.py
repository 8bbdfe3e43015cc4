"""Writing a command's results, all of them or none."""

import contextlib
import dataclasses
import math
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from simbec import Extraction, presentation
from simbec.cli.batch import Job, Outcome
from simbec.cli.describing import describe
from simbec.cli.groups import Writing
from simbec.cli.loading import Loaded
from simbec.cli.removal import Removal
from simbec.files.atomic import drafting, refuse_existing
from simbec.files.base import RecordingFile
from simbec.files.choosing import NUMBERED

LARGE_VALUES = 100_000_000
ONE_SOURCE = re.compile(r"source-\d+\.(png|wav|flac|og[ga]|aiff?|mp3)", re.IGNORECASE)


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
                    draft / self.cleaned,
                    loaded.places,
                    lambda data, _=0: removal.clean(result, data),
                )
                if len(result.left_out.gaps):
                    fate = "are missing throughout" if removal.keeping else "are left as they were"
                    self.file.notes.append(f"In the cleaned file, the samples with a gap {fate}.")
            # Writing may have added to the file's notes.
            later = [note for note in self.file.notes if note not in loaded.given.notes]
            result = dataclasses.replace(result, _notes=(*result._notes, *later))
            self._write_judgement(draft, loaded, result, removal)
        if self.writing.overwrite:
            self._remove_leftovers()
        return describe(result, removal, self.written)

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
            whole, cleaning = bool(self.file.image_shape), None
            if removal:
                cleaning = presentation.cleaning_of(result, loaded.original, *removal, whole)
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
