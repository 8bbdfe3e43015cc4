"""Writing a recording's sources, cleaning, model and report, and saying what they are."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from simbec import Extraction
from simbec.basics.console import printable
from simbec.cli.batch import Job, Outcome, as_options
from simbec.cli.folder import ResultFolder
from simbec.cli.loading import Loaded
from simbec.cli.options import Writing
from simbec.cli.sources import Found, Removal
from simbec.files.base import RecordingFile
from simbec.files.writing import Maker
from simbec.preparing.memory import scratch_array
from simbec.results.presenting import cleaning_of, findings_of, write_report

# The sources of a recording with this many values are kept on disk until they are written.
LARGE_VALUES = 100_000_000


class Outputs(ResultFolder):
    """Writes a job's files. `sources` and `cleaned` are their names, or None if not wanted."""

    def __init__(
        self,
        job: Job,
        file: RecordingFile,
        folder: Path,
        writing: Writing,
        sources: str | None = None,
        cleaned: str | None = None,
        model: bool = True,
        prefix: str = "",
        other_inputs: Sequence[Path] = (),
    ) -> None:
        self.job, self.file, self.writing = job, file, writing
        self.sources, self.cleaned, self.model = sources, cleaned, model
        fixed = {"model.npz": model, "quality.csv": True, "report.html": writing.report}
        names = [sources, cleaned, *(prefix + name for name in fixed if fixed[name])]
        inputs = [*job.all_paths, *file.paths, *other_inputs]
        super().__init__(folder, names, inputs, writing.overwrite, prefix)

    def scratch(self, loaded: Loaded) -> Maker | None:
        """For a large recording, a maker of arrays on disk, since its sources may not fit."""
        if math.prod(loaded.recording.data.shape) < LARGE_VALUES:
            return None
        return partial(scratch_array, self.folder)

    def write(
        self,
        loaded: Loaded,
        found: Found,
        removal: Removal | None = None,
        write_more: Callable[[Path, Extraction], None] | None = None,
    ) -> Outcome:
        self.job.status("Writing")
        result = found.shown
        with self.drafted(["judgement", *["sources"] * bool(self.sources)]) as (draft, record):
            # Of the formats, only arrays and tables can hold no channel at all.
            if self.sources and (result.n_sources or self.sources.endswith((".npy", ".csv"))):
                self.file.write_sources(draft / self.sources, result.sources)
                record("sources")
            if self.cleaned and removal:
                self.file.write_cleaned(draft / self.cleaned, loaded.picks, removal.clean)
                self.file.notes += removal.notes()
                record("cleaned")
            result = dataclasses.replace(result, _notes=(*result._notes, *loaded.later_notes()))
            if self.model:
                self._write_model(draft, loaded, result)
                record("model")
            self._write_judgement(draft, loaded, found._replace(shown=result), removal)
            if write_more:
                write_more(draft, result)
            record("judgement")
        return describe(result, removal, self.written)

    def _write_model(self, draft: Path, loaded: Loaded, result: Extraction) -> None:
        saved = dataclasses.replace(result, channel_names=None) if loaded.is_nameless else result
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
                    found.model,
                    found.recording,
                    removal.numbers,
                    removal.keeping,
                    whole,
                    removal.artefacts,
                )
            findings = findings_of(result, result.sources, quality, loaded.display, cleaning)
            more = f" and {len(self.job.paths) - 1} more" if len(self.job.paths) > 1 else ""
            write_report(
                draft / f"{self.prefix}report.html", self.file.path.name + more, result, findings
            )


def in_command_words(result: Extraction) -> Extraction:
    return dataclasses.replace(result, _notes=tuple(map(as_options, result._notes)))


def describe(
    result: Extraction, removal: Removal | None = None, written: Sequence[Path] = ()
) -> Outcome:
    result = in_command_words(result)
    columns: dict[str, Any] = {"source": range(result.n_sources), "index": result.index}
    if (labels := result._shown_labels) is not None:
        columns |= {"label": labels, "confidence": labels.confidence, "evidence": labels.evidence}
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
        lines.append(f"{removal.title}.")
        facts["kept" if removal.keeping else "removed"] = removal.numbers
    if written:
        lines.append(f"Wrote {printable(', '.join(map(str, written)))}.")
        facts["outputs"] = written
    return Outcome("\n".join(lines), facts)
