"""Choosing a fit's filter, and making a filtered copy that no break in time rings into.

The samples and their rate decide on the filter, and never the format.
"""

import itertools
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from simbec.backends import output_type, stored_type
from simbec.basics.arrays import Array, Float64, Matrix
from simbec.basics.segments import cut_to_length, segment_edges, spread_rows
from simbec.inputs import options
from simbec.inputs.recording import Band, Recording
from simbec.preparing.copies import Span, changed_copy

USUAL_HIGHPASS = 1.0
# Below this rate, what lies under 1 Hz is likely to be the signal itself.
LOWEST_RATE = 50
# The rate that is assumed where none is known. Those of EEG and ECG lie within 4 times of it.
LIKELY_RATE = 500
# The mean under a Hann window of this many periods of the cut-off holds what is far below it.
PERIODS = 4
WINDOWS, MOST_ROWS = 32, 512
# That mean holds up to 1% of the variance of EEG that was high-passed, and 10% or more of raw EEG.
# Chance adds up to this many rows' worth.
SLOW_SHARE, CHANCE_ROWS = 0.01, 10
# Rows with no rate may not be in time at all, so the evidence must be plain.
SLOW_SHARE_WITHOUT_RATE = 0.25

ORDER = 4
# The response has fallen to 1e-8 after this many periods of the lowest cut-off.
REACH = 8
SPAN_ROWS, CHANNELS_AT_ONCE = 65_536, 8
# A hole of less than this many periods is bridged, if splitting there would leave a short piece.
SHORT_HOLE = 0.1


def with_band(
    recording: Recording,
    highpass: Any,
    lowpass: Any,
    has_lead: bool,
    wanted: tuple[float, float] | None = None,
) -> Recording:
    """Choose the recording's filter from the user's `highpass` and `lowpass`.

    A filter that it has already is the default. With no rate, the rows may be pixels or tokens, so
    "auto" filters only a fit that has a reference signal (`has_lead`). It spares a `wanted` band.
    """
    if wanted:
        if isinstance(highpass, str) and highpass == "auto" and wanted[0] < USUAL_HIGHPASS:
            highpass = None
        recording = with_band(recording, highpass, lowpass, has_lead)
        low, high, _ = recording.band or Band()
        if wanted[1] <= (low or 0) or wanted[0] >= (high or math.inf):
            raise ValueError("band= lies outside what highpass= and lowpass= let through.")
        return recording
    automatic, rate = isinstance(highpass, str) and highpass == "auto", recording.rate
    if automatic and lowpass is None and recording.band:
        return recording
    low = options.positive_number("highpass", highpass) if highpass and not automatic else None
    high = options.positive_number("lowpass", lowpass) if lowpass else None
    if low or high:
        if not rate:
            raise ValueError("A filter needs the sampling rate. Give rate=.")
        if (low or 0) >= (high or rate / 2) or (high or 0) >= rate / 2:
            raise ValueError(
                f"highpass= must be below lowpass=, and both below half the rate, {rate / 2:g} Hz."
            )
    if recording.band and lowpass is None:
        high = recording.band.lowpass
    if automatic and recording.band:
        low = recording.band.highpass
        low = low and low * (1 if recording.band.rate else rate or 1)
    elif automatic and rate and rate >= LOWEST_RATE:
        has_room = (high or rate) > PERIODS * USUAL_HIGHPASS
        low = USUAL_HIGHPASS if has_room and _has_drift(recording, rate, SLOW_SHARE) else None
    elif automatic and has_lead and _has_drift(recording, LIKELY_RATE, SLOW_SHARE_WITHOUT_RATE):
        low = USUAL_HIGHPASS / LIKELY_RATE * (rate or 1)
        low = low if PERIODS * low < (high or math.inf) else None
    return recording._replace(band=Band(low, high, rate))


def band_notes(band: Band) -> list[str]:
    low, high, rate = band
    unit = "Hz" if rate else "cycles a sample"
    edges = [f"{word} {edge:g} {unit}" for word, edge in (("above", low), ("below", high)) if edge]
    advice = " That leaves out drift; highpass=0 keeps it." if low else ""
    return [f"The sources are of what lies {' and '.join(edges)}.{advice}"] if edges else []


@np.errstate(all="ignore")
def _has_drift(recording: Recording, rate: float, least_share: float) -> bool:
    """Whether some channel has this share of its variance in changes far below the cut-off."""
    n_samples = recording.data.shape[0]
    length = max(1, min(round(PERIODS * rate / USUAL_HIGHPASS), n_samples // 2))
    count = min(length, MOST_ROWS)
    within = spread_rows(np.array([0, length]), count)[0]
    starts = np.linspace(0, n_samples - length, min(WINDOWS, 2 * n_samples // length - 1))
    rows = starts.astype(int)[:, None] + within
    values = recording.peek(rows)
    usable = np.isfinite(values @ np.ones(values.shape[2]))
    if recording.mask is not None:
        usable &= recording.mask[rows]
    weights = usable * np.sin(np.pi * (within + 0.5) / length) ** 2
    if not (full := (totals := weights.sum(axis=1)) > count / 8).any():
        return False
    held = np.flatnonzero(usable)
    some = held[spread_rows(np.array([0, len(held)]), min(len(held), MOST_ROWS))[0]]
    ordered = np.sort(values.reshape(usable.size, -1)[some].T)
    # A glitch must neither hide a drift nor pass for one, so the outer 1% are drawn in.
    low, high = ordered[:, len(some) // 100], ordered[:, -1 - len(some) // 100]
    values[~usable] = low
    means = (weights[:, None] @ values.clip(low, high, out=values))[full, 0] / totals[full, None]
    slow, total = means.var(axis=0), ordered.T.clip(low, high).var(axis=0)
    return bool(((high > low) & (slow > (least_share + CHANCE_ROWS / count) * total)).any())


class Filter(NamedTuple):
    """A zero-phase filter, with the gain of a Butterworth filter that is run both ways.

    It acts on the cosine transform, which mirrors each end of a segment.
    """

    highpass: float
    """The high-pass's cut-off in cycles a sample, or 0 for none."""
    lowpass: float
    """The low-pass's cut-off in cycles a sample, or infinity for none."""
    edges: Array
    """The first row of each piece that is filtered on its own, and then the number of rows."""
    bridged: Array
    """Rows that are interpolated so as not to ring. What that takes off is added back after."""

    @classmethod
    def of(cls, recording: Recording, gaps: Array, glitches: Array) -> "Filter":
        """Plan the filter. It splits at gaps and masked spans, where the level may jump."""
        assert recording.band
        low, high, rate = recording.band
        highpass, lowpass = (low or 0) / (rate or 1), (high or math.inf) / (rate or 1)
        n_samples, period = recording.data.shape[0], 1 / (highpass or lowpass)
        hole = np.zeros(n_samples, bool) if recording.mask is None else ~recording.mask
        hole[gaps] = True
        changes = np.flatnonzero(np.diff(hole, prepend=False, append=False))
        starts, stops = changes[::2], changes[1::2]
        room = np.r_[starts, n_samples] - np.r_[0, stops]
        splits = (stops - starts >= SHORT_HOLE * period) | (
            np.minimum(room[:-1], room[1:]) > period
        )
        hole[hole] = (~splits).repeat(stops - starts)
        edges = segment_edges(np.r_[recording.breaks, starts[splits], stops[splits]], n_samples)
        return cls(highpass, lowpass, edges, np.union1d(np.flatnonzero(hole), glitches))

    def gain(self, length: int) -> Float64:
        """The gain of each term of the cosine transform of this many samples."""
        frequencies = np.arange(1, length) / (2 * length)
        gain = 1 / (1 + (self.highpass / frequencies) ** (2 * ORDER))
        gain /= 1 + (frequencies / self.lowpass) ** (2 * ORDER)
        return np.r_[0.0 if self.highpass else 1.0, gain]

    def applied(self, data: Matrix, level: Float64, max_memory: float | None = None) -> Matrix:
        """A filtered copy of the data. After a high-pass, each channel varies about its `level`."""
        spans = [
            Span(rows, wide, partial(_filter_span, self._within(wide), kept, level))
            for rows, wide, kept in self._spans()
        ]
        return changed_copy(data, spans, output_type(stored_type(data)), max_memory)

    def _spans(self) -> list[tuple[slice, slice, slice]]:
        """Cut the work into spans, each given by three slices.

        They are the rows to fill, the wider rows that the filter must read, and where the former
        lie within the latter.
        """
        margin = math.ceil(REACH / (self.highpass or self.lowpass))
        edges, spans = cut_to_length(self.edges, max(SPAN_ROWS, 16 * margin)).tolist(), []
        pieces = np.searchsorted(self.edges, edges[:-1], "right").tolist()
        for piece, (start, stop) in zip(pieces, itertools.pairwise(edges), strict=True):
            first = max(start - margin, int(self.edges[piece - 1]))
            wide = slice(first, min(stop + margin, int(self.edges[piece])))
            spans.append((slice(start, stop), wide, slice(start - first, stop - first)))
        return spans

    def _within(self, rows: slice) -> "Filter":
        bridged = self.bridged[slice(*self.bridged.searchsorted([rows.start, rows.stop]))]
        return self._replace(
            edges=np.array([0, rows.stop - rows.start]), bridged=bridged - rows.start
        )


@np.errstate(invalid="ignore")
def _filter_span(band: Filter, kept: slice, level: Float64, values: Array, out: Array) -> None:
    """Filter `values`, which lie within one piece, and write their rows `kept`."""
    # Numba's and SciPy's BLAS are slow to load, and only a job needs to know its threads.
    from simbec.backends.cpu.threads import MOVE_WORK, blocks, team

    length, n_channels = values.shape
    # A length with a large prime factor would take several times as long.
    padded = scipy.fft.next_fast_len(length, real=True)
    gain = band.gain(padded)

    @np.errstate(invalid="ignore")
    def work(some: slice) -> None:
        for columns in blocks(some, max(CHANNELS_AT_ONCE, SPAN_ROWS // length)):
            channels = np.array(values[:, columns].T, float, order="C")
            faults = _bridge(channels, band.bridged)
            # Any level near the data serves as the zero, and this one keeps a flat channel flat.
            zero = channels[:, :1].copy()
            channels -= zero
            spectra = np.pad(channels, ((0, 0), (0, padded - length)), "symmetric")
            spectra = scipy.fft.dct(spectra, overwrite_x=True)
            spectra *= gain
            channels = scipy.fft.idct(spectra, overwrite_x=True)[:, :length]
            channels += level[columns, None] if band.highpass else zero
            for row, (indices, departures) in faults.items():
                channels[row, indices] += departures
            out[:, columns] = channels[:, kept].T

    with team() as threads:
        threads.run(work, n_channels, 10 * MOVE_WORK * length)


def _bridge(channels: Float64, bridged: Array) -> dict[int, tuple[Array, Float64]]:
    """Interpolate in place over these samples and the missing ones.

    For each channel, it returns those samples' numbers and how far they lay from the line.
    """
    faults = {}
    for row in np.flatnonzero(~np.isfinite(channels.sum(axis=1)) | bool(len(bridged))).tolist():
        channel, good = channels[row], np.isfinite(channels[row])
        good[bridged] = False
        bad, held = np.flatnonzero(~good), np.flatnonzero(good)
        line = np.interp(bad, held, channel[held]) if len(held) else np.nan_to_num(channel)
        faults[row], channel[bad] = (bad, channel[bad] - line), line
    return faults
