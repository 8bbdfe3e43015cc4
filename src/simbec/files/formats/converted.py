"""Formats that a library reads and none writes. Their cleaned copies and sources are FIF."""

from pathlib import Path
from typing import Any

import numpy as np

from simbec.basics.console import listed
from simbec.basics.extras import require
from simbec.files.base import Clean, Hints
from simbec.files.formats.mne_files import FifFile
from simbec.inputs import mne_objects

VOLTS = {"microvolts": 1e-6, "uv": 1e-6, "\N{MICRO SIGN}v": 1e-6, "millivolts": 1e-3, "mv": 1e-3}
VOLTS |= {"volts": 1, "v": 1}
# XDF's names for the kinds of channel that hold a voltage.
XDF_TYPES = "eeg", "eog", "ecg", "emg"
# A step of more than this many samples in an XDF stream's clock is a pause.
LONGEST_STEP = 2


class ConvertedFile(FifFile):
    """GDF, CNT, EGI, Nihon Kohden, KIT, CTF and whatever else `mne.io.read_raw` knows."""

    has_types = False

    def __init__(self, paths: list[Path], hints: Hints) -> None:
        self.kind, self.hints = paths[0].suffix[1:].upper(), hints
        super().__init__(paths, hints)

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        self._save(path, mne_objects.with_samples(self.recording, picks, clean(self.read(picks))))
        self.notes.append(f"No library writes {self.kind} files, so {path.name} is FIF.")

    def _open(self) -> Any:
        # MNE knows EGI's simple binary format by no ending.
        is_egi = self.suffix.lower() == ".raw"
        raw = (self.mne.io.read_raw_egi if is_egi else self.mne.io.read_raw)(
            self.path, preload=True
        )
        self.paths = list(dict.fromkeys([self.path, *map(Path, filter(None, raw.filenames))]))
        return raw


class XdfFile(ConvertedFile):
    """One stream of a Lab Streaming Layer recording, with the markers of the others."""

    def _open(self) -> Any:
        streams = require("pyxdf", "Reading XDF files").load_xdf(self.path)[0]
        stream = self._chosen(streams)
        about, stamps = stream["info"], stream["time_stamps"]
        values, rate = np.asarray(stream["time_series"], float).T, float(about["nominal_srate"][0])
        channels = _field(_field(_field(about, "desc"), "channels"), "channel", True) or []
        channels = channels if len(channels) == len(values) else [{}] * len(values)
        names = [_field(each, "label") or f"channel {n}" for n, each in enumerate(channels, 1)]
        kinds = [(_field(each, "type") or _field(about, "type") or "").lower() for each in channels]
        kinds = [kind if kind in XDF_TYPES else "misc" for kind in kinds]
        units = [(_field(each, "unit") or "").lower() for each in channels]
        if any(
            kind != "misc" and unit not in VOLTS for kind, unit in zip(kinds, units, strict=True)
        ):
            self.notes.append(
                "Some channels state no known unit, so their values are kept as they are."
            )
        values *= np.array([VOLTS.get(unit, 1) for unit in units])[:, None]
        raw = self.mne.io.RawArray(values, self.mne.create_info(names, rate, kinds))

        marks = [(n, "EDGE") for n in 1 + np.flatnonzero(np.diff(stamps) * rate > LONGEST_STEP)]
        for other in (each for each in streams if not float(each["info"]["nominal_srate"][0])):
            for stamp, cells in zip(other["time_stamps"], other["time_series"], strict=True):
                if stamps[0] <= stamp <= stamps[-1]:
                    sample = round(np.interp(stamp, stamps, np.arange(len(stamps))))
                    marks.append((sample, " ".join(map(str, cells))))
        onsets, texts = [sample / rate for sample, _ in marks], [text for _, text in marks]
        return raw.set_annotations(self.mne.Annotations(onsets, 0, texts))

    def _chosen(self, streams: list[Any]) -> Any:
        sampled = [
            each
            for each in streams
            if float(each["info"]["nominal_srate"][0])
            and len(each["time_stamps"])
            and each["info"]["channel_format"][0] != "string"
        ]
        names = [str(_field(each["info"], "name")) for each in sampled]
        if self.hints.variable is None:
            fitting = [
                each for each in sampled if str(_field(each["info"], "type")).lower() == "eeg"
            ]
            fitting = fitting or sampled
        else:
            fitting = [
                each
                for each, name in zip(sampled, names, strict=True)
                if name == self.hints.variable
            ]
        if len(fitting) != 1:
            there = f"Choose one with --variable: {listed(names)}" if names else "It has none"
            raise ValueError(f"one sampled stream is needed. {there}")
        if others := [
            name for each, name in zip(sampled, names, strict=True) if each is not fitting[0]
        ]:
            self.notes.append(f"These streams are neither read nor written: {listed(others)}.")
        return fitting[0]


def _field(node: Any, name: str, every: bool = False) -> Any:
    """A child of an element of the XML header, which pyxdf gives as a dict of lists."""
    found = node.get(name) if isinstance(node, dict) else None
    return found if every or not found else found[0]
