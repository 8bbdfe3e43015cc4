"""The look for structure in time: colour, changing loudness, or only the trend of sorted rows."""

import functools
from typing import NamedTuple

import numpy as np

from simbec.backends import Frames, WhitenedSamples, algebra
from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import unbroken_runs
from simbec.models import tuning as t
from simbec.models.bands import Bands
from simbec.preparing.framing import frame_budget, frame_length, frame_starts
from simbec.preparing.memory import check_room


class Framed(NamedTuple):
    frames: Frames
    bands: Bands


class Survey:
    """What frames show of some samples. Each part is made when it is first needed."""

    def __init__(self, samples: WhitenedSamples) -> None:
        self.samples, self.n_rows = samples, frame_budget(samples)
        self._n_probed = max(t.FEWEST_PROBED, t.PROBED_PER_DIMENSION * samples.rank)
        self._probes_all = self.n_rows < 1.5 * self._n_probed

    @functools.cached_property
    def probe(self) -> Bands | None:
        """Of a few frames, so that samples with no structure in time cost next to nothing."""
        framed = self.whole if self._probes_all else self._framed(self._n_probed)
        return framed.bands if framed else None

    @functools.cached_property
    def whole(self) -> Framed | None:
        return self._framed(self.n_rows)

    @property
    def is_coloured(self) -> bool:
        return bool(self.probe and len(self.probe.coloured))

    @functools.cached_property
    def is_sorted(self) -> bool:
        """Whether the rows look like independent samples that were sorted by a class or a column.

        What they were sorted by would pass for the most predictable of sources.
        """
        probe = self.probe
        if not probe or probe.is_mostly_trend or not probe.is_only_trend(t.FAINT_STEPS):
            return False
        if self._probes_all:
            return True
        # The longer frames tell a slow rhythm from a trend, though they also see its steps.
        framed = self._framed(self.n_rows, probe.coloured)
        return bool(framed and framed.bands.is_only_trend())

    def _framed(self, n_rows: int, directions: Float64 | None = None) -> Framed | None:
        samples = self.samples
        if samples.rank == 1 or n_rows < 1 or not (length := frame_length(samples, n_rows)):
            return None
        starts = frame_starts(samples, length, n_rows)
        if len(starts) < t.ALTERNATIONS:
            return None
        needed = samples.rank * (4 * n_rows + 8 * t.BAND_COPIES * t.MOST_BANDS * samples.rank)
        check_room(needed, "Pass time_structure=False, or use fewer channels or a lower rank.")
        frames = samples.frames(starts, length)
        if directions is not None:
            frames.remix(directions)
        return Framed(frames, Bands(frames))


def changes_loudness(samples: WhitenedSamples, filters: Float64) -> Array:
    """Whether each output is clearly louder in some short runs of samples than in others."""
    runs = unbroken_runs(t.LOUDNESS_RUNS, t.LOUDNESS_RUN, samples.breaks, samples.n_samples)
    if not (len(runs) and len(filters)):
        return np.zeros(len(filters), bool)
    outputs = algebra.product(filters, samples.peek(runs.ravel()).T)
    return differ_in_loudness(outputs.reshape(len(filters), *runs.shape))


def differ_in_loudness(outputs: Array) -> Array:
    """The same, for outputs x runs x length."""
    count, n_runs, length = outputs.shape
    squares = outputs.reshape(count, -1) ** 2
    middle = np.partition(squares, half := n_runs * length // 2)[:, half, None]
    # Bounded sizes keep a few large samples from deciding.
    sizes = squares / (squares + middle + 1e-30)
    between = sizes.reshape(outputs.shape).mean(axis=2).var(axis=1) * length
    return between > (1 + t.CLEAR_LOUDNESS * (2 / n_runs) ** 0.5) * sizes.var(axis=1)
