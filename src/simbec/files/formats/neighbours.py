"""What the variables beside an array say of it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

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


class Neighbours(NamedTuple):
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
        """The one that the labels and the times leave, if there is just one."""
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
        """One unit may serve for all."""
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
