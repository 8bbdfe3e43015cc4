"""PhysioNet's WFDB records, of one segment or many."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array
from simbec.basics.console import listed
from simbec.basics.extras import require
from simbec.files.base import Clean, Hints, ManyRates, find, source_names, under_names
from simbec.inputs.roles import reasons_to_leave_out

SOURCE_GAIN = 1000.0
# What the format assumes where a header gives none.
USUAL_GAIN, USUAL_UNIT = 200.0, "mV"
VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6}

# In an annotation's first word, six bits give its code and ten its distance or length.
CODE_SHIFT, LOW_BITS = 10, 0x3FF
LAST_LABEL, SKIP, AUX = 49, 59, 63
BLOCK_BYTES = 1024


class Lead(NamedTuple):
    name: str
    unit: str
    gain: float
    baseline: int
    per_frame: int


class Segment(NamedTuple):
    """A stretch of a record, from frame `start` up to frame `stop`."""

    start: int
    stop: int
    leads: dict[int, Lead]
    """The segment's leads, by their indices among the record's. A pause has none."""
    header: dict[str, Any]


class WfdbFile(ManyRates):
    kind = "WFDB"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.wfdb = require("wfdb", "Reading WFDB records")
        files = record_files(self.path)
        self.paths = list(dict.fromkeys(files.values()))
        with under_names(files) as path:
            header = self.wfdb.read_header(path.absolute())
            self.frame_rate, self.header = header.fs, _header_fields(header)
            if isinstance(header, self.wfdb.MultiSegmentHeader):
                self._join(self.wfdb.read_segments(path.absolute(), layout="expanded"))
            else:
                record = self.wfdb.read_record(path.absolute(), layout="expanded")
                self.leads, self.signals = _leads(record.metadata), list(record.signals.values)
                leads = dict(enumerate(self.leads))
                self.segments = [Segment(0, record.metadata.n_frames, leads, self.header)]
        self.names = [lead.name for lead in self.leads]
        self.units = ["" if lead.unit == "NU" else lead.unit for lead in self.leads]
        self.reasons = reasons_to_leave_out(self.names, self.signals)
        self.rates = [float(self.frame_rate * lead.per_frame) for lead in self.leads]
        self._leave_out_other_rates()

    def choose(self, picks: list[int]) -> None:
        super().choose(picks)
        per_frame = self.leads[picks[0]].per_frame
        self.breaks = [segment.start * per_frame for segment in self.segments[1:]]

    def read(self, picks: list[int]) -> Array:
        self._check_rate(picks)
        return np.array([self.signals[pick] for pick in picks]).T

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        signals = list(self.signals)
        for pick, values in zip(picks, clean(self.read(picks)).T, strict=True):
            signals[pick] = values
        self._write(path, self.leads, signals, self.segments, self.header)

    def write_sources(self, path: Path, sources: Array) -> None:
        per_frame = round((self.rate or 0) / self.frame_rate)
        leads = [Lead(name, "NU", SOURCE_GAIN, 0, per_frame) for name in source_names(sources)]
        segments = [
            each._replace(leads=dict(enumerate(leads)) if each.leads else {}, header={})
            for each in self.segments
        ]
        self._write(path, leads, list(sources.T), segments, {})

    def write_beats(self, folder: Path, beats: Mapping[str, Array]) -> None:
        for ending, samples in beats.items():
            marks = self.wfdb.Annotation(
                self.path.stem, ending, samples.copy(), symbol=["N"] * len(samples), fs=self.rate
            )
            self.wfdb.write_annotations(folder.absolute() / f"{self.path.stem}.{ending}", marks)

    def _join(self, record: Any) -> None:
        """Join a record's segments. Each has gains of its own, and may lack some leads."""
        self.leads, self.segments = _leads(record.metadata), []
        names = [lead.name for lead in self.leads]
        self.signals = [np.full(record.n_frames * lead.per_frame, np.nan) for lead in self.leads]
        for part in (part for part in record.segments if part.n_frames):
            segment = Segment(part.master_start, part.master_stop, {}, {})
            self.segments.append(segment)
            if part.data is None:
                continue
            segment.header.update(_header_fields(part.data.metadata))
            pairs = zip(_leads(part.data.metadata), part.data.signals.values, strict=True)
            for number, (lead, values) in enumerate(pairs):
                pick = number if record.layout == "fixed" else names.index(lead.name)
                segment.leads[pick] = lead
                scale = _conversion(lead, self.leads[pick])
                self.signals[pick][_span(segment, lead)] = values * scale

    def _write(
        self,
        path: Path,
        leads: list[Lead],
        signals: list[Array],
        segments: list[Segment],
        header: dict[str, Any],
    ) -> None:
        if not re.fullmatch(r"[-\w]+", path.stem, re.ASCII):
            raise ValueError(f"A WFDB name has only letters, digits, - and _; got {path.stem!r}.")
        lines, coarser = [], []
        for number, segment in enumerate(segments, 1):
            name = f"{path.stem}_{number:04}" if len(segments) > 1 else path.stem
            lines.append(f"{name if segment.leads else '~'} {segment.stop - segment.start}")
            values = [
                signals[pick][_span(segment, lead)] / _conversion(lead, leads[pick])
                for pick, lead in segment.leads.items()
            ]
            if values:
                own = segment.header if len(segments) > 1 else header
                coarser += self._write_segment(path.with_name(name), segment.leads, values, own)
        if len(segments) > 1:
            self._write_master(path, leads, segments, lines, header)
        else:
            path.with_suffix(".hea").replace(path)
        if coarser:
            names = listed(list(dict.fromkeys(coarser)))
            self.notes.append(f"In {path.name}, {names} got coarser steps, to fit in 32 bits.")
        for annotations in annotation_files(self.path, self.paths):
            shutil.copyfile(annotations, path.with_suffix(annotations.suffix.lower()))

    def _write_segment(
        self, stem: Path, leads: dict[int, Lead], values: list[Array], header: dict[str, Any]
    ) -> list[str]:
        """Write one segment, and name the leads whose gain had to fall to fit in 32 bits."""
        digital, fitted = zip(*map(_digital, values, leads.values()), strict=True)
        largest = max(abs(each.data).max() for each in digital)
        bits = next(bits for bits in (16, 24, 32) if largest < 2 ** (bits - 1))
        self.wfdb.write_signals(
            stem,
            digital,
            fs=self.frame_rate,
            kind="digital",
            formats=str(bits),
            # The format allows leads to share a name, but the library will not write that.
            channel_names=[f"{lead.name}<{n}>" for n, lead in enumerate(fitted)],
            units=[lead.unit for lead in fitted],
            samples_per_frame=[lead.per_frame for lead in fitted],
            adc_gain=[lead.gain for lead in fitted],
            baseline=[lead.baseline for lead in fitted],
            **header,
        )
        written = stem.with_suffix(".hea")
        written.write_bytes(re.sub(rb"<\d+>(?=\r?\n)", b"", written.read_bytes()))
        pairs = zip(fitted, leads.values(), strict=True)
        return [new.name for new, old in pairs if new.gain != abs(old.gain)]

    def _write_master(
        self,
        path: Path,
        leads: list[Lead],
        segments: list[Segment],
        lines: list[str],
        header: dict[str, Any],
    ) -> None:
        """Write the header that lists the segments.

        The wfdb library does so only for records that it has read itself, and with one format.
        """
        sizes = f"{len(leads)} {self.frame_rate}"
        if any(len(segment.leads) < len(leads) for segment in segments) or _leads_differ(segments):
            layout = [f"{path.stem}_layout {sizes} 0"] + [
                f"~ 0x{lead.per_frame} {lead.gain}/{lead.unit} 16 0 0 0 0 {lead.name}"
                for lead in leads
            ]
            _write_lines(path.with_name(f"{path.stem}_layout.hea"), layout)
            lines = [f"{path.stem}_layout 0", *lines]
        time, date = header.get("base_time"), header.get("base_date")
        start = (f" {time}" if time else "") + (f" {date:%d/%m/%Y}" if time and date else "")
        first = f"{path.stem}/{len(lines)} {sizes} {segments[-1].stop}{start}"
        _write_lines(path, [first, *lines, *(f"#{each}" for each in header.get("comments", ()))])


def _leads_differ(segments: list[Segment]) -> bool:
    """Whether the segments differ in their leads, order or gains, and so need a layout header."""
    return len({tuple(segment.leads.items()) for segment in segments}) > 1


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")


def _header_fields(header: Any) -> dict[str, Any]:
    start = {"base_time": header.base_time, "base_date": header.base_date}
    return start | {"comments": list(header.comments or ())}


def _leads(metadata: Any) -> list[Lead]:
    return [
        Lead(
            each.logical.name or f"channel {number}",
            each.logical.units or USUAL_UNIT,
            each.logical.adc_gain or USUAL_GAIN,
            each.logical.baseline or 0,
            each.storage.samples_per_frame or 1,
        )
        for number, each in enumerate(metadata.channels, 1)
    ]


def _span(segment: Segment, lead: Lead) -> slice:
    return slice(segment.start * lead.per_frame, segment.stop * lead.per_frame)


def _conversion(own: Lead, whole: Lead) -> float:
    """The factor from a lead's unit in one segment to its unit in the whole record."""
    if own.unit in VOLTS and whole.unit in VOLTS:
        return VOLTS[own.unit] / VOLTS[whole.unit]
    return 1.0


def _digital(values: Array, lead: Lead) -> tuple[Any, Lead]:
    """Whole numbers with their gaps masked, and the lead at the gain that they are in."""
    # The library writes only positive gains.
    gain, baseline = abs(lead.gain), lead.baseline if lead.gain > 0 else -lead.baseline
    gaps = ~np.isfinite(values)
    while abs(digital := np.where(gaps, 0, values * gain + baseline).round()).max() >= 2**31:
        gain, baseline = gain / 2, baseline // 2
    whole = np.ma.array(digital.astype(np.int64), mask=gaps)
    return whole, lead._replace(gain=gain, baseline=baseline)


def record_files(header: Path, is_segment: bool = False) -> dict[str, Path]:
    """The header and all that it names, under the names that wfdb will look for."""
    lines = [line.split() for line in header.read_text("latin-1").splitlines()]
    words = [line[0] for line in lines if line and not line[0].startswith(("#", "~"))]
    files = {f"{header.stem}.hea": header}
    for name in dict.fromkeys(words[1:]):
        # A record with a count after its name lists segments, each with a header of its own.
        has_segments = "/" in words[0] and not is_segment
        wanted = f"{name}.hea" if has_segments else name
        if path := find(header.parent / wanted):
            files |= {wanted: path} | (record_files(path, True) if has_segments else {})
    return files


def later_parts(headers: Iterable[Path]) -> set[Path]:
    """All the files that these headers name, which include the headers of any segments."""
    parts = set()
    for header in headers:
        # The error is reported later, when the file is opened.
        with contextlib.suppress(OSError):
            parts |= set(record_files(header).values()) - {header}
    return parts


def annotation_files(header: Path, own: Iterable[Path]) -> list[Path]:
    """Find a record's annotation files. They may have any ending, so their contents are checked."""
    beside = {each for each in header.parent.iterdir() if each.stem.lower() == header.stem.lower()}
    return sorted(filter(_holds_annotations, beside - set(own)))


def _holds_annotations(path: Path) -> bool:
    """Whether the file is 16-bit words of the MIT annotation format, up to a closing zero."""
    labelled = False
    with contextlib.suppress(OSError), path.open("rb") as file:
        # A long text would pass word by word until its very end.
        if file.seek(-2, os.SEEK_END) and any(file.read()):
            return False
        file.seek(0)
        while len(word := file.read(2)) == 2:
            if not (number := int.from_bytes(word, "little")):
                # Old writers fill the last block.
                rest = file.read(BLOCK_BYTES)
                return labelled and len(rest) < BLOCK_BYTES and not any(rest)
            code, length = number >> CODE_SHIFT, number & LOW_BITS
            if LAST_LABEL < code < SKIP:
                break
            labelled = labelled or 0 < code <= LAST_LABEL
            file.read(4 if code == SKIP else length + length % 2 if code == AUX else 0)
    return False
