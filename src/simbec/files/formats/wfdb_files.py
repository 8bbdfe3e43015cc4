"""PhysioNet's WFDB records."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.extras import require
from simbec.files.base import Clean, Hints, source_names
from simbec.files.formats.rates import ManyRates
from simbec.inputs.roles import reasons_to_leave_out

SOURCE_GAIN = 1000.0


class WfdbFile(ManyRates):
    kind = "WFDB"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.wfdb = require("wfdb", "Reading WFDB records")
        name = str(self.path.absolute().with_suffix(""))
        self.record = record = self.wfdb.rdrecord(name, smooth_frames=False)
        self.paths += map(self.path.with_name, dict.fromkeys(record.file_name or ()))
        for segment in getattr(self.wfdb.rdheader(name), "seg_name", ()):
            self.paths += [self.path.with_name(segment + ending) for ending in (".hea", ".dat")]
        self.names = [name or f"channel {n + 1}" for n, name in enumerate(record.sig_name)]
        self.reasons = reasons_to_leave_out(self.names, record.e_p_signal)
        self.rates = [float(record.fs * count) for count in record.samps_per_frame]
        self._leave_out_other_rates()

    def read(self, places: list[int]) -> Array:
        self._check_rate(places)
        return np.array([self.record.e_p_signal[place] for place in places]).T

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        record, signals = self.record, list(self.record.e_p_signal)
        for place, values in zip(places, clean(self.read(places)).T, strict=True):
            signals[place] = values
        scales = list(zip(record.adc_gain, record.baseline, strict=True))
        header = {"sig_name": self.names, "units": record.units, "comments": record.comments}
        self._write(path, signals, scales, record.samps_per_frame, header)

    def write_sources(self, path: Path, sources: Array) -> None:
        count = sources.shape[1]
        frames = [round((self.rate or 0) / self.record.fs)] * count
        header = {"sig_name": source_names(sources), "units": ["NU"] * count}
        self._write(path, list(sources.T), [(SOURCE_GAIN, 0)] * count, frames, header)

    def _write(
        self,
        path: Path,
        signals: list[Array],
        scales: list[tuple[float, int]],
        frames: list[int],
        header: dict[str, Any],
    ) -> None:
        """A signal keeps its gain and baseline if 32 bits allow, so unchanged ones stay exact."""
        if not re.fullmatch(r"[-\w]+", path.stem, re.ASCII):
            raise ValueError(f"A WFDB name has only letters, digits, - and _; got {path.stem!r}.")
        digital, gains, baselines = zip(*map(_digital, signals, scales), strict=True)
        largest = max(abs(np.nan_to_num(each)).max() for each in digital)
        bits = next(bits for bits in (16, 24, 32) if largest < 2 ** (bits - 1))
        # The lowest number stands for a missing value.
        whole = [np.nan_to_num(each, nan=-(2 ** (bits - 1))).astype(np.int64) for each in digital]
        # The format allows leads to share a name, but the library will not write that.
        header["sig_name"] = [f"{name}<{n}>" for n, name in enumerate(header["sig_name"])]
        expanded = {"e_d_signal": whole, "samps_per_frame": frames}
        self.wfdb.wrsamp(
            path.stem,
            self.record.fs,
            fmt=[str(bits)] * len(whole),
            adc_gain=list(gains),
            baseline=list(baselines),
            base_time=self.record.base_time,
            base_date=self.record.base_date,
            write_dir=str(path.parent),
            **header,
            **(expanded if max(frames) > 1 else {"d_signal": np.transpose(whole)}),
        )
        written = path.with_suffix(".hea")
        written.write_bytes(re.sub(rb"<\d+>(?=\r?\n)", b"", written.read_bytes()))
        for annotations in self._annotation_files():
            shutil.copyfile(annotations, path.with_suffix(annotations.suffix))

    def _annotation_files(self) -> list[Path]:
        """They have the record's name and any ending, and close with a word of zeros."""
        beside = (each for each in self.path.parent.iterdir() if each.stem == self.path.stem)
        others = (each for each in beside if each.is_file() and each not in self.paths)
        return [
            each
            for each in others
            if each.suffix not in (".dat", ".hea", ".mat", ".edf")
            and each.read_bytes()[-2:] == bytes(2)
        ]


def _digital(values: Array, scale: tuple[float, int]) -> tuple[Array, float, int]:
    gain, baseline = scale
    while abs(np.nan_to_num(digital := (values * gain + baseline).round())).max() >= 2**31:
        gain, baseline = gain / 2, baseline // 2
    return digital, gain, baseline
