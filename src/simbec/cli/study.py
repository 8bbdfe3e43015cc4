"""The page, the tables and the methods of a whole study, made from its recordings' records."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from simbec.basics.console import Summary, printable
from simbec.cli import records
from simbec.cli.batch import Outcome
from simbec.cli.folder import Ledger, ResultFolder
from simbec.cli.methods import methods_paragraph
from simbec.extraction import load_sources
from simbec.files import bids
from simbec.files.formats.cells import write_table
from simbec.files.opening import is_recording_name
from simbec.labels import ARTEFACTS
from simbec.results.comparison import kinds_of_sources

NAMES = "study.csv", "sources.csv", "methods.txt", "study.html"
PREFIX = "study-"


class Entry(NamedTuple):
    record: dict[str, Any]
    folder: Path
    prefix: str

    def file(self, name: str) -> Path | None:
        path = self.folder / f"{self.prefix}{name}"
        return path if path.is_file() else None


def check_folder(output: Path, root: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, a folder in which the study's own files could not be written."""
    if not output.is_dir() and (is_recording_name(output) or output.suffix in (".txt", ".gz")):
        raise ValueError("With several files, --output must be a folder.")
    if root and output.resolve() == root.resolve():
        raise ValueError(
            f"--output must not be the dataset itself. Try {root / 'derivatives/simbec'}."
        )
    names = [*NAMES, *[bids.DESCRIPTION, "README"] * bool(root)]
    with ResultFolder(output, names, inputs, True, PREFIX):
        pass


def write(
    output: Path,
    root: Path | None,
    runs: Iterable[bids.Run],
    options: dict[str, Any],
    failures: dict[str, str],
    report: bool,
) -> Outcome | None:
    """Cover every recording that is in the folder, those of earlier runs included."""
    entries = list(_entries(output))
    alike = [entry.record for entry in entries if entry.record["options"] == options]
    if not alike:
        return None
    columns, methods = _columns(entries, options, failures), methods_paragraph(alike)
    count = sum(map(bool, columns["needs_a_look"]))
    title = (
        f"Cleaned {len(entries)} of {len(columns['recording'])} recordings. To look at: {count}."
    )
    with (
        ResultFolder(output, [], [], True, PREFIX) as folder,
        folder.drafted(["study"]) as (draft, record),
    ):
        write_table(draft / "study.csv", columns)
        write_table(draft / "sources.csv", _matched_sources(entries))
        (draft / "methods.txt").write_text(methods, "utf-8")
        if report:
            links = [entry.file("report.html") for entry in entries]
            targets = [link and quote(link.relative_to(output).as_posix()) for link in links]
            (draft / "study.html").write_text(
                _page(title, columns, targets, methods), "utf-8", "replace"
            )
        if root:
            bids.write_dataset_files(root, output, draft)
        record("study")
    for place, own in {run.folder: run.path.parent for run in runs}.items():
        if (output / place).is_dir() and (shared := bids.sitting_files(own)):
            with (
                ResultFolder(output / place, [], shared, True, PREFIX) as sitting,
                sitting.drafted([]) as (draft, record),
            ):
                for path in shared:
                    shutil.copyfile(path, draft / path.name)
                record("study")
    page = output / ("study.html" if report else "study.csv")
    return Outcome(f"{title} See {printable(str(page))}.", {})


def _entries(output: Path) -> Iterator[Entry]:
    for path in sorted(output.glob(f"*/**/*{records.NAME}")):
        prefix = path.name.removesuffix(records.NAME)
        if Ledger(path.parent, prefix).owns(path):
            yield Entry(json.loads(path.read_text("utf-8")), path.parent, prefix)


def _columns(
    entries: Sequence[Entry], options: dict[str, Any], failures: dict[str, str]
) -> dict[str, list[Any]]:
    rows, failures = [], dict(failures)
    for record, *_ in entries:
        looks = record["looks"] + ["it was cleaned with other options"] * (
            record["options"] != options
        )
        if why := failures.pop(record["name"], None):
            looks.append(f"this is an earlier result, since the last run failed. {why}")
        chosen, shares = (
            record.get("removed") or record.get("kept", []),
            record["variance_by_label"],
        )
        row = {"recording": record["name"], "channels": len(record["channels"])}
        row |= {"sources": record["fit"]["n_sources"], "chosen": " ".join(map(str, chosen))}
        row["review"] = " ".join(map(str, record["review"]))
        for word in (word for word in ARTEFACTS if word in shares):
            row |= {
                f"{word}_sources": record["labels"].count(word),
                f"{word}_variance": shares[word],
            }
        rows.append(row | {"variance": record["variance"], "needs_a_look": "; ".join(looks)})
    rows += [
        {"recording": name, "needs_a_look": f"It failed. {why}"} for name, why in failures.items()
    ]
    headings = dict.fromkeys(name for row in rows for name in row)
    order = sorted(headings, key=lambda name: (name == "needs_a_look", name == "variance"))
    return {name: [row.get(name, "") for row in rows] for name in order}


def _matched_sources(entries: Sequence[Entry]) -> dict[str, list[Any]]:
    """A row for each source of each recording. Those with one `match` have alike patterns."""
    fitted = [(entry.record, path) for entry in entries if (path := entry.file("model.npz"))]
    models = [load_sources(path) for _, path in fitted]
    columns: dict[str, list[Any]] = {name: [] for name in ("recording", "source", "label", "match")}
    for (record, _), model, kinds in zip(fitted, models, kinds_of_sources(models), strict=True):
        columns["recording"] += [record["name"]] * model.n_sources
        columns["source"] += range(model.n_sources)
        columns["label"] += model._shown_labels or [""] * model.n_sources
        columns["match"] += kinds.tolist()
    return columns


def _page(title: str, columns: dict[str, list[Any]], targets: Sequence[Any], methods: str) -> str:
    # Jinja and Matplotlib are slow to load.
    from simbec.report.page import filled

    def shares(name: str) -> list[str]:
        return ["" if share == "" else f"{share:.1%}" for share in columns[name]]

    cells = {name: [*map(str, columns[name])] for name in ("recording", "channels", "sources")}
    for word in (word for word in ARTEFACTS if f"{word}_sources" in columns):
        pairs = zip(columns[f"{word}_sources"], shares(f"{word}_variance"), strict=True)
        cells[word] = [share and f"{share} ({count})" for count, share in pairs]
    cells |= {"all": shares("variance"), "doubtful sources": columns["review"]}
    looks = dict(zip(columns["recording"], columns["needs_a_look"], strict=True))
    cells["verdict"] = ["look" if look else "done" for look in columns["needs_a_look"]]
    summary = Summary(title, [tuple(cells), *zip(*cells.values(), strict=True)], [])
    needed = [
        (name, link, looks[name])
        for name, link in zip(looks, [*targets, *[None] * len(looks)], strict=False)
        if looks[name]
    ]
    return filled(
        "study.html",
        title="simbec study",
        summary=summary,
        targets=targets,
        looks=needed,
        methods=methods.split("\n\n"),
    )
