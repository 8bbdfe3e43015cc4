"""The model file: a NumPy .npz archive of plain arrays and one JSON description."""

import contextlib
import dataclasses
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simbec.inputs.request import Method
from simbec.labels import Labels
from simbec.models import SIGNIFICANCE_LEVEL
from simbec.preparing.preparation import LeftOut
from simbec.quality.verdicts import Quality
from simbec.solvers.climbing import History

FORMAT, PULSE_FORMAT = "simbec model", "simbec pulses"
CONTENTS = {FORMAT: "sources", PULSE_FORMAT: "trains of pulses"}
VERSION = 4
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
# Each of these may be None.
DETAILS = {"rate": float, "highpass": float, "lowpass": float}
TEXTS = ("channel_names", "units")
OPTIONAL = ("mask", "closeness", "nearest", "band_share", "_sources", "_sizes", "_covariance")
ASKED = ("n_sources", "reference", "weights", "init", "random_state")
FORMAT_1_BAND = re.compile(
    r"The sources are of what lies (?:above (?P<highpass>\S+) Hz)?(?: and )?"
    r"(?:below (?P<lowpass>\S+) Hz)?, at (?P<rate>\S+) samples a second\."
)


def write_model(path: Path, fields: Mapping[str, Any]) -> None:
    arrays = {name: fields[name] for name in (*ARRAYS, "breaks")}
    for group in GROUPS:
        arrays |= {f"{group}_{name}": part for name, part in fields[group]._asdict().items()}
    if fields["_quality"]:
        arrays |= {f"quality_{name}": part for name, part in vars(fields["_quality"]).items()}
    arrays |= {name.lstrip("_"): fields[name] for name in OPTIONAL if fields[name] is not None}

    if (labels := fields["_labelling"]) is not None:
        texts = {"labels": np.array(labels, str), "label_evidence": np.array(labels.evidence, str)}
        arrays |= texts | {"label_confidence": labels.confidence}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        """A parameter that is an array gets an entry of its own, and the JSON names that."""
        arrays[name := f"setting_{len(arrays)}"] = array
        return {"array": name}

    description = {
        "format": FORMAT,
        "version": VERSION,
        "simbec": fields["version"],
        "settings": fields["_method"] | fields["_asked"],
        "notes": fields["_notes"],
        "length": fields["_length"],
        **{name: fields[name] for name in (*SCALARS, *DETAILS, *TEXTS)},
    }
    text = json.dumps(description, default=set_aside)
    with path.open("wb") as file:
        np.savez(file, description=np.array(text), **arrays)


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    with opened(path, FORMAT, VERSION) as (arrays, description):
        for migrate in (_from_format_1, _from_format_2, _from_format_3)[
            description["version"] - 1 :
        ]:
            arrays, description = migrate(arrays, description)
        return _fields(arrays, description)


def format_of(path: str | os.PathLike[str]) -> str:
    with _archive(path) as archive:
        return json.loads(archive["description"].item())["format"]


@contextlib.contextmanager
def opened(
    path: str | os.PathLike[str], name: str, newest: int
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """A file's arrays and its description. An error in their use is put down to damage."""
    with _archive(path) as archive:
        description = json.loads(
            archive["description"].item(),
            object_hook=lambda value: archive[value["array"]] if "array" in value else value,
        )
        found, version = description["format"], description["version"]
        if found == name and version in range(1, newest + 1):
            yield dict(archive), description
            return
        is_newer = found == name and version > newest
    if is_newer:
        raise ValueError(f"{path} has model format {version}. Upgrade simbec to open it.")
    if found != name and found in CONTENTS:
        raise ValueError(f"{path} holds {CONTENTS[found]}, and this needs {CONTENTS[name]}.")
    raise ValueError(f"{path} is not a simbec model.")


@contextlib.contextmanager
def _archive(path: str | os.PathLike[str]) -> Iterator[Any]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a simbec model, or is damaged ({error}).") from error


def _from_format_1(
    arrays: dict[str, Any], description: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Bring the contents of a format 1 file up to format 2.

    Format 1 has no units, breaks, seed or references, and records a filter only in a note.
    """
    n_sources = len(arrays["filters"])
    left_out = np.concatenate([arrays[f"left_out_{name}"] for name in LeftOut._fields[:3]])
    arrays = arrays | {"breaks": np.empty(0, int), "sizes": np.tile(arrays["deviation"], (2, 1))}
    if "closeness" in arrays:
        arrays["nearest"] = np.arange(n_sources)
    if "quality_sinr_db" in arrays:
        arrays["quality_unseparated"] = np.full(n_sources, description["rank"] == 1)
        arrays["quality_drift"] = np.zeros(n_sources, bool)
    added: dict[str, Any] = dict.fromkeys((*DETAILS, "units", "simbec"))
    for note in filter(None, map(FORMAT_1_BAND.fullmatch, description["notes"])):
        added |= {name: value and float(value) for name, value in note.groupdict().items()}
    added["length"] = description["n_samples"] + len(np.unique(left_out))
    added["settings"] = dict.fromkeys(ASKED) | {"n_sources": n_sources} | description["settings"]
    return arrays, description | added


def _from_format_2(
    arrays: dict[str, Any], description: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Bring the contents of a format 2 file up to format 3. Its fit knew nothing of time."""
    arrays = arrays | {"left_out_silence": np.empty(0, int)}
    if "quality_p_value" in arrays:
        arrays["quality_non_gaussian"] = arrays["quality_p_value"] < SIGNIFICANCE_LEVEL
    settings = description["settings"] | {"time_structure": False, "band": None}
    return arrays, description | {"settings": settings}


def _from_format_3(
    arrays: dict[str, Any], description: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Bring the contents of a format 3 file up to format 4. Three figures were not estimated."""
    if "quality_sinr_db" in arrays:
        unknown = np.full(len(arrays["quality_sinr_db"]), np.nan)
        arrays = arrays | {
            f"quality_{name}": unknown for name in ("agreement", "most_noise", "mixing")
        }
    return arrays, description


def _fields(archive: Mapping[str, Any], description: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: archive[name].astype(np.float64, casting="equiv") for name in ARRAYS}
    fields |= {name: kind(description[name]) for name, kind in SCALARS.items()}
    fields |= {
        name: description[name] and kind(description[name]) for name, kind in DETAILS.items()
    }
    fields |= {name: description[name] and tuple(map(str, description[name])) for name in TEXTS}
    fields |= {name: archive.get(name.lstrip("_")) for name in OPTIONAL}
    fields |= {"breaks": archive["breaks"].astype(int), "_length": int(description["length"])}
    fields |= {"version": description["simbec"], "_contrast": None}
    fields["_notes"] = tuple(map(str, description["notes"]))
    for group, kind in GROUPS.items():
        fields[group] = kind(*(archive[f"{group}_{name}"] for name in kind._fields))
    history = fields["history"]
    fields["_method"] = {name: description["settings"][name] for name in Method._fields}
    if band := fields["_method"]["band"]:
        fields["_method"]["band"] = tuple(band)
    fields["_asked"] = {name: description["settings"][name] for name in ASKED}
    parts = [part.name for part in dataclasses.fields(Quality) if "quality_sinr_db" in archive]
    figures = {name: archive[f"quality_{name}"] for name in parts}
    fields["_quality"] = Quality(**figures) if figures else None

    if "labels" in archive:
        fields["_labelling"] = Labels(
            *(archive[name] for name in ("labels", "label_confidence", "label_evidence"))
        )

    n_sources, n_channels = fields["filters"].shape
    if not (
        fields["patterns"].shape == (n_channels, n_sources)
        and fields["mean"].shape == fields["deviation"].shape == (n_channels,)
        and fields["index"].shape == archive.get("labels", fields["index"]).shape == (n_sources,)
        and fields["excluded"].shape[1:] == (n_channels,)
        and history.indices.shape == (len(history.steps) + 1, n_sources)
        and history.gradients.shape == (len(history.steps) + 1,)
        and all(figure.shape[:1] == (n_sources,) for figure in figures.values())
        and all(fields[name] is None or len(fields[name]) == n_channels for name in TEXTS)
        and all(
            fields[name] is None or fields[name].shape[1:] == (width,)
            for name, width in (
                ("_sources", n_sources),
                ("_sizes", n_channels),
                ("_covariance", n_channels),
            )
        )
    ):
        raise ValueError("the shapes of its arrays disagree")
    return fields
