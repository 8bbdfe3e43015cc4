"""What files of bare arrays share: finding the recording among them, and its channel axis."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.files.base import Hints, RecordingFile

RATE_NAMES = (
    "fs",
    "srate",
    "fsample",
    "sfreq",
    "rate",
    "samplerate",
    "sample_rate",
    "sampling_rate",
)
# Two axes that differ by more than this factor are no height and width.
LONGEST_ASPECT = 4
LABEL_NAMES = ("label", "labels", "ch_names", "channels", "channel_names", "names")


def choose_variable(shapes: Mapping[str, tuple[int, ...]], wanted: str | None) -> str:
    """`shapes` has the arrays of real numbers."""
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

    def _hold(self, array: Array, hints: Hints, turned: bool = False) -> None:
        """`turned` says that a matrix has its channels first, unless the user says otherwise."""
        if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
            raise ValueError(
                f"it holds {array.dtype} of shape {array.shape}, not a real matrix or cube"
            )
        self.array, self.axis = array, _channel_axis(array.shape, hints, turned)
        others = [axis for axis in range(array.ndim) if axis != self.axis]
        # MATLAB's epochs are channels x times x trials.
        trials_last = others == [1, 2] and array.shape[1] > LONGEST_ASPECT * array.shape[2]
        self.order = [*(others[::-1] if trials_last else others), self.axis]
        """The axes, with the samples' in order and the channels' last."""
        self.outer = array.transpose(self.order).shape[:-1]
        self._number(array.shape[self.axis])
        if others == [0, 2] or trials_last:
            self.epoch_length = self.outer[1]
        elif array.ndim == 3:
            self.image_shape = self.outer

    def _describe(self, neighbours: Mapping[str, Any]) -> None:
        """Take the rate and the names from the variables beside the array."""
        for name, value in neighbours.items():
            array = np.asarray(value) if name.lower() in RATE_NAMES + LABEL_NAMES else np.empty(0)
            if name.lower() in RATE_NAMES and array.size == 1 and array.dtype.kind in "iuf":
                self.rate = float(array.item()) if 0 < array.item() < math.inf else None
            elif array.dtype.kind == "U" and array.size == len(self.names):
                self.names, self.named = [str(each).strip() for each in array.ravel()], True

    def read(self, places: list[int]) -> Array:
        matrix = self.array.transpose(self.order).reshape(-1, len(self.names))
        run = places == list(range(places[0], places[-1] + 1))
        return matrix[:, places[0] : places[-1] + 1] if run else self._scattered(matrix, places)

    def _scattered(self, matrix: Array, places: list[int]) -> Any:
        """Columns that no slice gives."""
        return matrix[:, places]

    @property
    def _cleaned_type(self) -> Any:
        """Whole numbers become floats, to lose nothing."""
        return self.array.dtype if self.array.dtype.kind == "f" else float

    def _cleaned(self, places: list[int], values: Array) -> Array:
        """The array with these channels replaced."""
        array = self.array.astype(self._cleaned_type)
        array.transpose(self.order)[..., places] = values.reshape(*self.outer, -1)
        return array

    def _shaped(self, sources: Array) -> Array:
        """The sources of a cube are a cube. Those of a matrix are always samples x sources."""
        if len(self.outer) == 1:
            return sources
        return sources.reshape(*self.outer, sources.shape[1]).transpose(np.argsort(self.order))


def _channel_axis(shape: tuple[int, ...], hints: Hints, turned: bool) -> int:
    if hints.channel_axis is not None:
        if not -len(shape) <= hints.channel_axis < len(shape):
            raise ValueError(f"its shape is {shape}, so it has no axis {hints.channel_axis}")
        return hints.channel_axis % len(shape)
    if hints.transpose or (turned and len(shape) == 2):
        return 0
    short, long = sorted(shape[:2])
    if len(shape) == 2 or short == long or 4 * shape[2] <= short >= long / LONGEST_ASPECT:
        return len(shape) - 1
    raise ValueError(
        f"its shape is {shape}, and the channels could lie on more than one axis. Give"
        " --channel-axis: 2 for height x width x bands, 0 for bands first or for channels x"
        " times x epochs, or 1 for epochs x channels x times"
    )
