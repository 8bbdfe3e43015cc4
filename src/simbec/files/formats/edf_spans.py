"""The bad spans, joins and pauses that an EDF+ or BDF+ file marks.

edfio gives no annotation of a file that has one outside UTF-8, and not the times of the records,
which a recording with pauses needs. So both are read from the bytes.
"""

import re
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.files.formats.edf_header import Header
from simbec.inputs.mne_objects import marks_a_break

# An onset, perhaps a duration, and texts that each end in byte 20.
ANNOTATIONS = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]+))?(\x14[^\x00]*)")


class Timeline(NamedTuple):
    """All in seconds."""

    record_starts: Float64
    bad_spans: list[tuple[float, float]]
    joins: list[float]
    has_pauses: bool

    def mask(self, n_samples: int, rate: float) -> Array | None:
        """False for the samples of a signal that lie in a bad span."""
        if not self.bad_spans:
            return None
        # Rounding must not move a sample across an edge that it lies on.
        times = self._times(n_samples, rate) + 1e-3 / rate
        mask = np.ones(n_samples, bool)
        for span in self.bad_spans:
            mask[slice(*np.searchsorted(times, span))] = False
        return mask

    def breaks(self, n_samples: int, rate: float) -> list[int]:
        found, per_record = set(), n_samples // len(self.record_starts)
        if self.joins:
            # The nearest sample, or the later one for a mark that lies between two, as EEGLAB's do.
            found |= {*np.searchsorted(self._times(n_samples, rate) + 0.49 / rate, self.joins)}
        if self.has_pauses:
            late = abs(np.diff(self.record_starts) * rate - per_record) > 0.5
            found |= {*per_record * (1 + np.flatnonzero(late))}
        return sorted(int(sample) for sample in found if 0 < sample < n_samples)

    def _times(self, n_samples: int, rate: float) -> Float64:
        within = np.arange(n_samples // len(self.record_starts)) / rate
        return np.add.outer(self.record_starts, within).ravel()


def read_timeline(header: Header, n_records: int) -> Timeline | None:
    """None if the file marks nothing."""
    starts, spans = [], []
    joins: list[float] = []
    for number, signal in enumerate(_annotation_bytes(header, n_records)):
        for record in signal:
            found = ANNOTATIONS.findall(record.tobytes())
            if number == 0 and found:
                starts.append(float(found[0][0]))
            for onset, duration, texts in found:
                for text in filter(None, texts.decode("latin-1").split("\x14")):
                    span = float(onset), float(onset) + float(duration or 0)
                    if bad := text.lower().startswith("bad"):
                        spans.append(span)
                    if marks_a_break(text):
                        # A skipped span has samples. Any other duration is of what was cut out.
                        joins += span if bad else span[:1]
    if not (spans or joins or (header.has_pauses and starts)):
        return None
    if len(starts) < n_records:
        raise ValueError(
            "it has BAD spans or breaks, but some records lack the times that would place them"
        )
    return Timeline(np.array(starts), spans, joins, header.has_pauses)


def _annotation_bytes(header: Header, n_records: int) -> list[Array]:
    """Records x bytes, for each signal of annotations."""
    ends = (3 if header.is_bdf else 2) * np.cumsum([*map(int, header.field("samples"))])
    body = np.memmap(header.path, np.uint8, "r", len(header.content), (n_records, ends[-1]))
    signals = np.hsplit(np.asarray(body), ends[:-1])
    return [signals[number] for number in header.annotations]
