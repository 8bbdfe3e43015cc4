"""Files of bare arrays: finding the recording among them, its channel axis and its description."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simbec.basics.arrays import Array
from simbec.files.base import Hints, RecordingFile
from simbec.files.formats.table_clocks import is_time, read_clock
from simbec.inputs.roles import CLOCK, reasons_to_leave_out

# Names are compared in lower case and without underscores.
RATES = (
    "fs",
    "srate",
    "fsample",
    "sfreq",
    "rate",
    "samplerate",
    "samplingrate",
    "samplingfrequency",
)
CHANNEL_LABELS = ("label", "chnames", "channels", "channelnames", "channellabels", "chanlocs")
# These may as well name the samples, or their classes.
LOOSE_LABELS = ("labels", "names", "description")
UNITS = ("units", "unit", "chanunit", "channelunits")
FILLS = ("fillvalue", "nodata", "missingvalue")
TIMES = ("time", "times")

# Two axes that differ by more than this factor are no height and width.
LONGEST_ASPECT = 4
# The channels of a larger array are judged by this many of its values, in evenly spaced stretches.
MOST_JUDGED, STRETCHES, SHORTEST_STRETCH = 4_000_000, 16, 128
LARGEST_EXACT = 2**53


class Neighbours(NamedTuple):
    """What the other variables of a file say about the recording's array."""

    rate: float | None = None
    labels: tuple[str, ...] = ()
    loose_labels: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    fill: float | None = None
    n_times: int | None = None
    """The length of the time axis, or of the first trial's."""

    @classmethod
    def among(cls, variables: Mapping[str, Any]) -> "Neighbours":
        named = {name.lower().replace("_", ""): value for name, value in variables.items()}

        def first(names: tuple[str, ...], read: Any) -> Any:
            found = (read(named[name]) for name in names if name in named)
            return next((each for each in found if each is not None), None)

        rate = first(RATES, _number)
        return cls(
            rate=float(rate) if rate and 0 < rate < math.inf else None,
            labels=first(CHANNEL_LABELS, _texts) or (),
            loose_labels=first(LOOSE_LABELS, _texts) or (),
            units=first(UNITS, _texts) or (),
            fill=first(FILLS, _number),
            n_times=first(TIMES, _length),
        )

    def channel_axis(self, shape: tuple[int, ...]) -> int | None:
        """The channels' axis, if the lengths of the labels or the times point to just one."""
        axes = [axis for axis, length in enumerate(shape) if length == len(self.labels)]
        if len(set(self.labels)) < len(self.labels) > min(shape):
            # They repeat, so they are the samples' classes.
            axes = []
        if not axes and len(shape) == 2 and self.n_times in shape:
            axes = [axis for axis in (0, 1) if shape[1 - axis] == self.n_times]
        if not axes and len(self.loose_labels) == min(shape):
            axes = [axis for axis, length in enumerate(shape) if length == min(shape)]
        return axes[0] if len(axes) == 1 else None

    def names(self, count: int) -> list[str] | None:
        fitting = (each for each in (self.labels, self.loose_labels) if len(each) == count)
        return next(map(list, fitting), None)

    def channel_units(self, count: int) -> list[str] | None:
        """A unit for each channel, if the file gives one each, or one for all."""
        units = self.units * count if len(self.units) == 1 else self.units
        return list(units) if len(units) == count else None


def _number(value: Any) -> Any:
    is_number = isinstance(value, int | float | np.generic | np.ndarray) and np.size(value) == 1
    return np.asarray(value).item() if is_number and np.asarray(value).dtype.kind in "iuf" else None


def _texts(value: Any) -> tuple[str, ...] | None:
    if isinstance(value, dict):
        # EEGLAB's chanlocs.
        value = value.get("labels")
    if isinstance(value, np.ndarray) and value.dtype.kind in "SU":
        value = [
            each.decode("latin-1") if isinstance(each, bytes) else each
            for each in value.ravel().tolist()
        ]
    texts = value if isinstance(value, list) else [value]
    if texts and all(isinstance(each, str) for each in texts):
        return tuple(each.strip() for each in texts)
    return None


def _length(value: Any) -> int | None:
    times = value[0] if isinstance(value, list) and value else value
    is_axis = isinstance(times, np.ndarray) and times.size == max(times.shape, default=0)
    return times.size if is_axis else None


def choose_variable(shapes: Mapping[str, tuple[int, ...]], wanted: str | None) -> str:
    """The name of the array that is the recording, given the shapes of all the real arrays."""
    matrices = {
        name: shape for name, shape in shapes.items() if sum(n > 1 for n in shape) in (2, 3)
    }
    listed = ", ".join(
        f"{name} ({' x '.join(map(str, shape))})" for name, shape in matrices.items()
    )
    if not matrices:
        raise ValueError("it holds no matrix of real numbers")
    if wanted is None and len(matrices) > 1:
        raise ValueError(f"it holds several matrices. Choose one with --variable: {listed}")
    if wanted is not None and wanted not in matrices:
        raise ValueError(f"it holds no matrix {wanted!r}, only {listed}")
    return wanted or next(iter(matrices))


class MatrixFile(RecordingFile):
    """A matrix, an image cube, or epochs x channels x times."""

    gaps: Array | None = None
    """True where the array holds a stand-in for a missing value."""
    fill: float | None = None
    """The value that stands for a missing one, if the file names it."""

    def _hold(self, array: Array, axis: int, trials_last: bool = False) -> None:
        """Take this array as the recording, with its channels along `axis`.

        `trials_last` is for MATLAB's epochs, which are channels x times x trials.
        """
        self.array, self.axis = array, axis
        others = [axis for axis in range(array.ndim) if axis != self.axis]
        trials_last = trials_last and array.ndim == 3
        self.order = [*(others[::-1] if trials_last else others), self.axis]
        """The transposition that puts the samples' axes in order, and the channels last."""
        self.outer = array.transpose(self.order).shape[:-1]
        self._number(array.shape[self.axis])
        if others == [0, 2] or trials_last:
            self.epoch_length = self.outer[1]
        elif array.ndim == 3:
            self.image_shape = self.outer

    def _hold_described(
        self, array: Array, hints: Hints, beside: Neighbours, usual_axis: int | None = None
    ) -> None:
        """Take this array as the recording, with the rate, names and units that lie beside it.

        The user's options decide the channel axis, or else the file does, or else the format's
        custom.
        """
        if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
            raise ValueError(
                f"it holds {array.dtype} of shape {array.shape}, not a real matrix or cube"
            )
        shape = array.shape
        axis = channel_axis(shape, hints, beside.channel_axis(shape), usual_axis)
        has_trials = shape[1] == beside.n_times or shape[1] > LONGEST_ASPECT * shape[-1]
        self._hold(array, axis, axis == 0 and has_trials)
        self.rate, self.units = beside.rate, beside.channel_units(len(self.names))
        if names := beside.names(len(self.names)):
            self.names, self.named = names, True
        if beside.fill is not None:
            self.fill, self.gaps = beside.fill, array == beside.fill

    def _judge_channels(self) -> None:
        """Find the channels that are not signals, as in a table. An image's bands all stay."""
        if self.image_shape:
            return
        cube = self.array.transpose(self.order)
        shortest = SHORTEST_STRETCH if cube.ndim == 2 else 1
        step = max(shortest, MOST_JUDGED // STRETCHES // cube[0].size)
        rows: Any = slice(None)
        if STRETCHES * step < len(cube):
            starts = np.linspace(0, len(cube) - step, STRETCHES, dtype=int)
            rows = np.add.outer(starts, np.arange(step)).ravel()
        self.reasons = reasons_to_leave_out(self.names, list(self._matrix(rows).T))
        if cube.ndim == 2:
            self._follow_clock()

    def _follow_clock(self) -> None:
        """Take the breaks from any column of time stamps, and the rate if none is stated."""
        for pick, reason in enumerate(self.reasons):
            if not (reason == CLOCK or (reason and self.named)):
                continue
            name, unit = self.names[pick] * self.named, self.units[pick] if self.units else ""
            # A counter is no clock, and its start is enough to tell.
            if not is_time(name, unit, self._matrix(slice(SHORTEST_STRETCH))[:, pick] * 1.0):
                continue
            if clock := read_clock(np.array(self.read([pick])[:, 0], float), unit):
                self.rate = self.rate or clock.rate
                if not self.epoch_length:
                    self.breaks = sorted({*map(int, [*self.breaks, *clock.breaks])})
                return

    def read(self, picks: list[int]) -> Array:
        matrix = self._matrix(slice(None))
        run = picks == list(range(picks[0], picks[-1] + 1))
        return matrix[:, picks[0] : picks[-1] + 1] if run else self._scattered(matrix, picks)

    def _matrix(self, rows: Any) -> Array:
        """Samples x all the channels. In a cube, `rows` are epochs or lines of pixels."""
        values = self.array.transpose(self.order)[rows]
        if self.gaps is not None and self.gaps.any():
            values = np.where(self.gaps.transpose(self.order)[rows], np.nan, values)
        return values.reshape(-1, len(self.names))

    def _scattered(self, matrix: Array, picks: list[int]) -> Any:
        """Select columns that are not consecutive, which a slice cannot do."""
        return matrix[:, picks]

    @property
    def _cleaned_type(self) -> Any:
        """The type of the cleaned array. Integers become floats, so that nothing is rounded."""
        return self.array.dtype if self.array.dtype.kind == "f" else float

    def _cleaned(self, picks: list[int], values: Array) -> Array:
        """The array with these channels replaced, and its gaps as they were."""
        array = self.array.astype(self._cleaned_type)
        if self.fill is not None and not np.isnan(self.fill):
            values = np.where(np.isnan(values), self.fill, values)
        array.transpose(self.order)[..., picks] = values.reshape(*self.outer, -1)
        if self.gaps is not None:
            array[self.gaps] = self.array[self.gaps]
        if count := inexact_as_floats(self.array):
            if np.array_equal(array, self.array):
                return self.array
            self._note_rounded(count)
        return array

    def _note_rounded(self, count: int) -> None:
        self.notes.append(
            f"The cleaned array is of floats, which may round its {count:,} numbers beyond 2^53."
        )

    def _shaped(self, sources: Array) -> Array:
        """Lay the sources out as a cube if the recording is one, and else as samples x sources."""
        if len(self.outer) == 1:
            return sources
        return sources.reshape(*self.outer, sources.shape[1]).transpose(np.argsort(self.order))


def inexact_as_floats(array: Array) -> int:
    """How many of its whole numbers are too large to be safe in a float, as clocks' can be."""
    if array.dtype.kind not in "iu" or array.itemsize < 8:
        return 0
    return int(np.count_nonzero(abs(array) > LARGEST_EXACT))


def channel_axis(shape: tuple[int, ...], hints: Hints, *stated: int | None) -> int:
    """The channels' axis: the user's, or else the first that is `stated`, or else by the shape."""
    if hints.channel_axis is not None:
        if not -len(shape) <= hints.channel_axis < len(shape):
            raise ValueError(f"its shape is {shape}, so it has no axis {hints.channel_axis}")
        return hints.channel_axis % len(shape)
    for axis in (0 if hints.transpose else None, *stated):
        if axis is not None:
            return axis
    short, long = sorted(shape[:2])
    if len(shape) == 2 or short == long or 4 * shape[2] <= short >= long / LONGEST_ASPECT:
        return len(shape) - 1
    raise ValueError(
        f"its shape is {shape}, and the channels could lie on more than one axis. Give"
        " --channel-axis: 2 for height x width x bands, 0 for bands first or for channels x"
        " times x epochs, or 1 for epochs x channels x times"
    )
