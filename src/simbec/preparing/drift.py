"""Choosing a fit's filter. The samples and their rate decide, and never the format."""

from typing import Any

import numpy as np

from simbec.inputs import options
from simbec.inputs.recording import Band, Recording
from simbec.segments import spread_rows

USUAL_HIGHPASS = 1.0
# Below this rate, what lies under 1 Hz is likely to be the signal itself.
LOWEST_RATE = 50
# Where no rate is known, it stands in for those of EEG and ECG, which lie within 4 times of it.
LIKELY_RATE = 500
# The mean under a Hann window of this many periods of the cut-off holds what is far below it.
PERIODS = 4
WINDOWS, MOST_ROWS = 32, 512
# That mean holds up to 1% of the variance of EEG that was high-passed, and 10% or more of raw EEG.
# Chance adds up to this many rows' worth.
SLOW_SHARE, CHANCE_ROWS = 0.01, 10
# Rows with no rate may not be in time at all, so the evidence must be plain.
SLOW_SHARE_WITHOUT_RATE = 0.25


def with_band(recording: Recording, highpass: Any, lowpass: Any, has_lead: bool) -> Recording:
    """Settle the user's `highpass` and `lowpass`. A band that is settled already is their default.

    With no rate, rows may be pixels or tokens, so only a fit that follows a lead is filtered.
    """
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
    elif automatic and rate:
        fits = rate >= LOWEST_RATE and (high or rate) > PERIODS * USUAL_HIGHPASS
        low = USUAL_HIGHPASS if fits and _drifts(recording, rate, SLOW_SHARE) else None
    elif automatic and has_lead and _drifts(recording, LIKELY_RATE, SLOW_SHARE_WITHOUT_RATE):
        low = USUAL_HIGHPASS / LIKELY_RATE
    return recording._replace(band=Band(low, high, rate))


def band_notes(band: Band) -> list[str]:
    low, high, rate = band
    unit = "Hz" if rate else "cycles a sample"
    edges = [f"{word} {edge:g} {unit}" for word, edge in (("above", low), ("below", high)) if edge]
    advice = " That leaves out drift; highpass=0 keeps it." if low else ""
    return [f"The sources are of what lies {' and '.join(edges)}.{advice}"] if edges else []


@np.errstate(all="ignore")
def _drifts(recording: Recording, rate: float, least_share: float) -> bool:
    """Whether some channel has this share of its variance in changes far below the cut-off."""
    n_samples = recording.data.shape[0]
    length = max(1, min(round(PERIODS * rate / USUAL_HIGHPASS), n_samples // 2))
    count = min(length, MOST_ROWS)
    within = spread_rows(np.array([0, length]), count)[0]
    starts = np.linspace(0, n_samples - length, min(WINDOWS, 2 * n_samples // length - 1))
    rows = starts.astype(int)[:, None] + within
    values = recording.peek(rows)
    usable = np.isfinite(values).all(axis=2)
    if recording.mask is not None:
        usable &= recording.mask[rows]
    weights = usable * np.sin(np.pi * (within + 0.5) / length) ** 2
    if not (full := weights.sum(axis=1) > count / 8).any():
        return False
    # A glitch must neither hide a drift nor pass for one.
    values = np.nan_to_num(values.clip(*np.percentile(values[usable][::7], [1, 99], axis=0)))
    means = (
        np.einsum("wr,wrc->wc", weights[full], values[full]) / weights[full].sum(axis=1)[:, None]
    )
    slow, total = means.var(axis=0), values[usable].var(axis=0)
    varies = np.ptp(values[usable], axis=0) > 0
    return bool((varies & (slow > (least_share + CHANCE_ROWS / count) * total)).any())
