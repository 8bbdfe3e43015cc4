"""The spans that an EDF+ or BDF+ file marks as bad.

edfio gives no annotation of a file that has one outside UTF-8, and not the times of the records,
which a recording with pauses needs. So both are read from the bytes.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64

# The header has this many bytes for the file, and as many again for each signal.
HEADER_BYTES = 256
LABEL_BYTES, BYTES_BEFORE_COUNTS, COUNT_BYTES = 16, 216, 8
# An onset, perhaps a duration, and texts that each end in byte 20.
ANNOTATIONS = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]+))?(\x14[^\x00]*)")


class BadSpans(NamedTuple):
    record_starts: Float64
    """In seconds, as are the spans."""
    spans: list[tuple[float, float]]

    def mask(self, n_samples: int, rate: float) -> Array:
        """False for the samples of a signal that lie in a span."""
        within = np.arange(n_samples // len(self.record_starts)) / rate
        # Rounding must not move a sample across an edge that it lies on.
        times = np.add.outer(self.record_starts, within + 1e-3 / rate).ravel()
        mask = np.ones(n_samples, bool)
        for span in self.spans:
            mask[slice(*np.searchsorted(times, span))] = False
        return mask


def find_bad_spans(path: Path, bytes_per_sample: int, n_records: int) -> BadSpans | None:
    starts, spans = [], []
    for number, signal in enumerate(_annotation_bytes(path, bytes_per_sample, n_records)):
        for record in signal:
            found = ANNOTATIONS.findall(record.tobytes())
            if number == 0 and found:
                starts.append(float(found[0][0]))
            spans += [
                (float(onset), float(onset) + float(duration or 0))
                for onset, duration, texts in found
                if b"\x14bad" in texts.lower()
            ]
    if spans and len(starts) < n_records:
        raise ValueError("it has BAD spans, but some records lack the times that would place them")
    return BadSpans(np.array(starts), spans) if spans else None


def _annotation_bytes(path: Path, bytes_per_sample: int, n_records: int) -> list[Array]:
    """Records x bytes, for each signal of annotations."""
    file = np.asarray(np.memmap(path, np.uint8, "r"))
    count = int(file[HEADER_BYTES - 4 : HEADER_BYTES].tobytes())
    header, body = np.split(file[HEADER_BYTES:], [HEADER_BYTES * count])
    labels = header[: LABEL_BYTES * count].view(f"S{LABEL_BYTES}")
    samples = header[BYTES_BEFORE_COUNTS * count :][: COUNT_BYTES * count].view(f"S{COUNT_BYTES}")
    ends = bytes_per_sample * samples.astype(int).cumsum()
    signals = np.hsplit(body[: n_records * ends[-1]].reshape(n_records, ends[-1]), ends[:-1])
    pairs = zip(signals, labels, strict=True)
    return [signal for signal, label in pairs if label[1:].strip() == b"DF Annotations"]
