"""The record of one cleaning: what went in, under which options, and what was taken out."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simbec.basics import __version__
from simbec.basics.console import listed
from simbec.cli.batch import Outcome, as_json, as_options
from simbec.cli.folder import Ledger, digest
from simbec.cli.methods import methods_paragraph
from simbec.cli.options import Choosing, Fitting, Reading
from simbec.cli.sources import Removal
from simbec.files.base import RecordingFile
from simbec.files.formats.cells import write_table
from simbec.inputs import mne_objects
from simbec.results.result import Extraction

NAME = "record.json"
# A cleaning needs a look if it takes more than this share of the variance, or of the dimensions.
MOST_VARIANCE, MOST_DIMENSIONS = 0.7, 0.5
# It does too if the doubtful sources that it keeps hold this share of the variance.
LEAST_DOUBT = 0.02


def options_of(
    choosing: Choosing, fitting: Fitting, reading: Reading, model: Path | None, together: bool
) -> dict[str, Any]:
    """Every option that bears on the cleaned values. A model is named by the hash of its bytes."""
    options = (
        dataclasses.asdict(choosing) | dataclasses.asdict(fitting) | dataclasses.asdict(reading)
    )
    return options | {"model": model and digest(model), "together": together}


def origin_of(options: dict[str, Any], files: Sequence[RecordingFile]) -> dict[str, Any]:
    """All that decides a sitting's outcome, in the types that JSON gives back."""
    inputs = [
        {
            "name": file.path.name,
            "sha256": [digest(path) for path in file.paths if path.is_file()],
            # In BIDS these come from sidecars, which may change while the file does not.
            "left_out": [name for name, why in zip(file.names, file.reasons, strict=True) if why],
            "bad_samples": _bad_samples(file),
        }
        for file in files
    ]
    return json.loads(as_json({"simbec": __version__, "options": options, "inputs": inputs}))


def _bad_samples(file: RecordingFile) -> int:
    good = None if file.description is None else mne_objects.good_samples(file.description)
    return 0 if good is None else int((~good).sum())


def finished(folder: Path, prefix: str, origin: dict[str, Any]) -> Outcome | None:
    """The outcome of an earlier run with this origin, if all its files are as it left them."""
    ledger, path = Ledger(folder, prefix), folder / f"{prefix}{NAME}"
    if not (ledger.owns(path) and all(ledger.owns(folder / name) for name in ledger.entries)):
        return None
    record = json.loads(path.read_text("utf-8"))
    if any(record[key] != value for key, value in origin.items()):
        return None
    return Outcome(f"Done already. {record['summary']}.", {"resumed": True, "record": path})


def record_of(
    name: str, origin: dict[str, Any], result: Extraction, removal: Removal
) -> dict[str, Any]:
    labels, artefacts = result._shown_labels, removal.artefacts
    asked = removal.words if labels is not None else []
    review = [int(n) for n in labels.doubtful if labels[n] in asked] if labels is not None else []
    review = [number for number in review if number not in removal.numbers]
    looks = []
    if labels and (result._correlations[:, review] ** 2).mean(axis=0).sum() > LEAST_DOUBT:
        looks.append(f"doubtful and kept: {listed([f'{n} ({labels[n]})' for n in review])}")
    looks += ["no source is like the reference"] * removal.is_unmatched
    looks += ["the fit did not converge"] * (not result.converged)
    if not removal.keeping:
        looks += ["most of the variance was removed"] * (removal.share > MOST_VARIANCE)
        is_many = len(removal.numbers) > MOST_DIMENSIONS * result.rank
        looks += ["over half of the dimensions were touched"] * is_many
    return {
        "name": name,
        **origin,
        "seed": origin["options"]["seed"],
        "fit": {
            key: getattr(result, key)
            for key in (
                "rate",
                "highpass",
                "lowpass",
                "n_samples",
                "rank",
                "n_sources",
                "converged",
            )
        },
        "channels": result.channel_names,
        "summary": removal.title,
        "kept" if removal.keeping else "removed": removal.numbers,
        "labels": [labels[n] for n in removal.numbers] if labels is not None else None,
        "variance": removal.share,
        "variance_by_label": artefacts.shares if artefacts else {},
        "beats": len(artefacts.beats) if artefacts else 0,
        "review": review,
        "looks": looks,
        "notes": [*map(as_options, result._notes)],
    }


def write(
    folder: Path,
    prefix: str,
    record: dict[str, Any],
    result: Extraction,
    removal: Removal,
    alone: bool,
) -> None:
    """Write the record, and a table of any labels. A recording that is `alone` gets its methods."""
    text = as_json(record, indent=1)
    (folder / f"{prefix}{NAME}").write_text(text + "\n", "utf-8")
    if (labels := result._shown_labels) is None:
        return
    if alone and removal.words:
        (folder / f"{prefix}methods.txt").write_text(methods_paragraph([json.loads(text)]), "utf-8")
    chosen = np.isin(range(len(labels)), removal.numbers)
    status = np.where(chosen == removal.keeping, "kept", "removed")
    status[record["review"]] = "review"
    columns = {"component": range(len(labels)), "label": labels, "confidence": labels.confidence}
    columns |= {"status": status, "variance": (result._correlations**2).mean(axis=0)}
    write_table(folder / f"{prefix}components.tsv", columns | {"evidence": labels.evidence})
