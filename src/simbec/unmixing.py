"""The linear map between channels and sources."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from simbec.arrays import Array, Float64, Matrix
from simbec.backends import Placement, RawSamples, open_recording
from simbec.files.npy import Destination
from simbec.inputs import matrices

Which = int | Iterable[int]


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Unmixing:
    """What it takes to find P sources in N channels, and to take them out."""

    filters: Float64
    """P x N, so that sources = (X - mean) @ filters.T."""
    patterns: Float64
    """N x P: what one unit of each source adds to each channel, in the channel's units."""
    mean: Float64
    """Each channel's mean."""
    deviation: Float64
    """Each channel's standard deviation."""
    channel_names: tuple[str, ...] | None
    """The channels' names, if they had any."""

    @property
    def n_sources(self) -> int:
        """P."""
        return len(self.filters)

    def transform(self, X: Any, *, out: Any = None) -> Any:
        """The sources in other samples of the same channels. `out` is as in `extract`."""
        return self._apply(X, out, methodcaller("project", self.mean, self.filters))

    def remove(self, X: Any, which: Which, *, out: Any = None) -> Any:
        """X without the sources numbered `which`. A sample with a gap stays as it was."""
        return self._rebuild(X, which, out, removing=True)

    def keep(self, X: Any, which: Which, *, out: Any = None) -> Any:
        """What the sources numbered `which` add to each channel: X - remove(X, which)."""
        return self._rebuild(X, which, out, removing=False)

    @property
    def _labels(self) -> Sequence[str]:
        return matrices.channel_labels(self.channel_names, len(self.mean))

    @property
    def _correlations(self) -> Float64:
        """The patterns, free of the channels' units."""
        return self.patterns / np.where(self.deviation > 0, self.deviation, 1)[:, None]

    def _channels(self, X: Any) -> Matrix:
        return matrices.fitted_channels(X, self.channel_names, len(self.mean))

    def _rebuild(self, X: Any, which: Which, out: Any, removing: bool) -> Any:
        chosen = self._numbers(which)
        patterns = -self.patterns[:, chosen] if removing else self.patterns[:, chosen]
        call = methodcaller("rebuild", self.mean, self.filters[chosen], patterns, removing)
        values = self._apply(X, out, call)
        return matrices.with_channels(X, self.channel_names, values) if out is None else values

    def _apply(self, X: Any, out: Any, call: Callable[[RawSamples], Any]) -> Any:
        data, destination = self._channels(X), Destination(out)
        with destination.opened() as maker, open_recording(data, Placement(out=maker)) as recording:
            values = call(recording)
        return destination.result(values)

    def _numbers(self, which: Which) -> Array:
        numbers = np.atleast_1d(np.array(list(which) if isinstance(which, Iterable) else which))
        if numbers.size and (numbers.dtype.kind not in "iu" or numbers.ndim > 1):
            raise TypeError(f"which must be a source's number or a list of them; got {which!r}.")
        if outside := [int(n) for n in numbers if not 0 <= n < self.n_sources]:
            there = (
                f"they run from 0 to {self.n_sources - 1}" if self.n_sources else "none was found"
            )
            raise ValueError(f"There is no source {outside[0]}; {there}.")
        # A number given twice must not be subtracted twice.
        return np.unique(numbers).astype(int)
