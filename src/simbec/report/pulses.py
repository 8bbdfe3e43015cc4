"""The page about trains of pulses: a raster, and each train's rate and waveforms."""

from collections.abc import Iterator

import numpy as np

from simbec.basics.arrays import Array
from simbec.basics.console import Summary
from simbec.report import Trains
from simbec.report.page import WIDTH, filled
from simbec.report.panels import FAINT_COLOUR, MAIN_COLOUR, Band, Chart, Picture, Row, round_ticks

SHOWN_CHANNELS, LONGEST_NAME = 4, 16
CLOSE_UP_SECONDS = {True: 8, False: 2}
# A chart's height, in the usual heights, for each row of a raster.
ROW_HEIGHT = 0.15


def render(title: str, summary: Summary, trains: Trains) -> str:
    return filled(
        "pulses.html",
        title=title,
        summary=summary,
        targets=[f"#train-{number}" for number in range(len(trains.labels))],
        raster=[_raster_row(trains)] if trains.labels else [],
        trains=_train_rows(trains),
    )


def _raster_row(trains: Trains) -> Row:
    seconds, span = trains.n_samples / trains.rate, CLOSE_UP_SECONDS[trains.is_heart]
    start = max(0, (seconds - span) / 2)
    whole = _raster("All, in seconds", trains, 0, seconds)._replace(width=3)
    close = _raster("Close up, in seconds", trains, start, min(start + span, seconds))
    return Row("Raster", "A stroke for each pulse.", [whole, close._replace(width=2)], {})


def _raster(title: str, trains: Trains, start: float, stop: float) -> Chart:
    # The labels lie over the chart, so it has an empty strip for them.
    step, count = (stop - start) / WIDTH, len(trains.times)
    bands = [_frame(start - 0.1 * (stop - start), stop, 0.5 - count, 0.5)]
    for number, times in enumerate(trains.times):
        places = np.unique(np.rint(times / trains.rate / step)) * step
        x = places[(places >= start) & (places <= stop)].repeat(2)
        centres = np.where(np.arange(len(x)) % 2, np.nan, -number)
        bands.append(Band(x, centres - 0.35, centres + 0.35))
    levels = [(-number, label) for number, label in enumerate(trains.labels)]
    return Chart(title, bands, round_ticks(start, stop, 8), 1, levels, max(1, ROW_HEIGHT * count))


def _frame(left: float, right: float, low: float, high: float) -> Band:
    """An unseen band that sets a chart's limits."""
    return Band(np.array([left, right]), np.full(2, low), np.full(2, high), "none")


def _train_rows(trains: Trains) -> Iterator[Row]:
    for number, label in enumerate(trains.labels):
        if not len(trains.times[number]):
            yield Row(label.capitalize(), "Not found in this recording.", [], {})
            continue
        waveform = trains.waveforms[number]
        largest = np.sort(np.argsort(-np.ptp(waveform, axis=0))[:SHOWN_CHANNELS])
        panels: list[Chart | Picture] = [_rate_chart(trains, number)]
        panels += [_waveform_chart(trains, waveform, channel) for channel in largest]
        text = "Its rate, and its mean waveform in the channels where that is largest."
        yield Row(label.capitalize(), text, panels, {})


def _rate_chart(trains: Trains, number: int) -> Chart:
    x, rates = trains.times[number] / trains.rate, trains.rates[number]
    seconds, known = trains.n_samples / trains.rate, np.append(rates[np.isfinite(rates)], 0)
    starts = np.unique(np.arange(WIDTH) * len(x) // WIDTH)
    band = Band(x[starts], np.fmin.reduceat(rates, starts), np.fmax.reduceat(rates, starts))
    low, high = 0.9 * known[:-1].min(initial=known.max()), 1.1 * known.max()
    title = f"{'Beats a minute' if trains.is_heart else 'Firings a second'}, against seconds"
    bands = [_frame(0, seconds, low, high), band]
    return Chart(title, bands, round_ticks(0, seconds), 3, round_ticks(low, high, 3))


def _waveform_chart(trains: Trains, waveform: Array, channel: int) -> Chart:
    held = np.flatnonzero(waveform.any(axis=1))
    rows = slice(held[0], held[-1] + 1)
    x, y = 1000 * trains.waveform_times[rows], waveform[rows, channel]
    low, high = waveform.min(), waveform.max()
    unit = trains.units[channel] if trains.units else ""
    bands = [_frame(x[0], x[-1], low, high), Band(x, 0 * y, 0 * y, FAINT_COLOUR)]
    # Long names tend to differ only at their ends.
    name = trains.channels[channel]
    name = name if len(name) <= LONGEST_NAME else f"...{name[3 - LONGEST_NAME :]}"
    title = f"{name}{f' in {unit}' * bool(unit)}, ms"
    bands.append(Band(x, y, y, MAIN_COLOUR))
    return Chart(title, bands, round_ticks(x[0], x[-1], 4), 1, round_ticks(low, high, 3))
