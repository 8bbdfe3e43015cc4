"""The model file: a NumPy .npz archive of plain arrays and one JSON description."""

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simbec.left_out import LeftOut
from simbec.quality.figures import Quality
from simbec.solvers.solution import History

FORMAT = "simbec model"
VERSION = 1
ARRAYS = ("filters", "patterns", "mean", "deviation", "index", "excluded")
SCALARS = {
    "contrast": str,
    "rank": int,
    "n_samples": int,
    "converged": bool,
    "n_iter": int,
    "gradient": float,
}
GROUPS: dict[str, Any] = {"history": History, "left_out": LeftOut}
SETTINGS = ("refine", "solver", "step", "rank", "tol", "max_iter")


def write_model(path: Path, fields: Mapping[str, Any]) -> None:
    described = {name: fields[name] for name in (*SCALARS, "channel_names")}
    description = {
        "format": FORMAT,
        "version": VERSION,
        "settings": fields["_settings"],
        "notes": fields["_notes"],
    }
    arrays = {name: fields[name] for name in ARRAYS}
    for group in GROUPS:
        arrays |= {f"{group}_{name}": part for name, part in fields[group]._asdict().items()}
    if fields["_quality"]:
        arrays |= {f"quality_{name}": part for name, part in vars(fields["_quality"]).items()}
    optional = {
        "mask": fields["mask"],
        "closeness": fields["closeness"],
        "sources": fields["_sources"],
    }
    arrays |= {name: array for name, array in optional.items() if array is not None}
    with path.open("wb") as file:
        np.savez(file, description=np.array(json.dumps(description | described)), **arrays)


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                description = json.loads(archive["description"].item())
                version = description["version"]
                if description["format"] == FORMAT and version == VERSION:
                    return _fields(archive, description)
                newer = description["format"] == FORMAT and version > VERSION
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a simbec model, or is damaged ({error}).") from error
    if newer:
        raise ValueError(f"{path} has model format {version}. Upgrade simbec to open it.")
    raise ValueError(f"{path} is not a simbec model.")


def _fields(archive: Mapping[str, Any], description: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: archive[name].astype(np.float64, casting="equiv") for name in ARRAYS}
    fields |= {name: kind(description[name]) for name, kind in SCALARS.items()}
    names, sources = description["channel_names"], archive.get("sources")
    fields["channel_names"] = None if names is None else tuple(map(str, names))
    fields["_notes"] = tuple(map(str, description["notes"]))
    for group, kind in GROUPS.items():
        fields[group] = kind(*(archive[f"{group}_{name}"] for name in kind._fields))
    history = fields["history"]
    fields["_settings"] = {name: description["settings"][name] for name in SETTINGS}
    fields |= {"mask": archive.get("mask"), "_sources": sources, "_contrast": None}
    fields["closeness"] = archive.get("closeness")
    parts = [part.name for part in dataclasses.fields(Quality) if "quality_sinr_db" in archive]
    figures = {name: archive[f"quality_{name}"] for name in parts}
    fields["_quality"] = Quality(**figures) if figures else None

    n_sources, n_channels = fields["filters"].shape
    if not (
        fields["patterns"].shape == (n_channels, n_sources)
        and fields["mean"].shape == fields["deviation"].shape == (n_channels,)
        and fields["index"].shape == (n_sources,)
        and fields["excluded"].shape[1:] == (n_channels,)
        and history.indices.shape == (len(history.steps) + 1, n_sources)
        and history.gradients.shape == (len(history.steps) + 1,)
        and all(figure.shape[:1] == (n_sources,) for figure in figures.values())
        and (names is None or len(names) == n_channels)
        and (sources is None or sources.shape[1:] == (n_sources,))
    ):
        raise ValueError("the shapes of its arrays disagree")
    return fields
