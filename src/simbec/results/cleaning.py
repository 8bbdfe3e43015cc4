"""Taking sources out of a recording without doing harm to the rest of it."""

import dataclasses

import numpy as np

from simbec.backends import Placement, RawSamples, open_recording
from simbec.basics.arrays import Array, Float64, Matrix, to_numpy
from simbec.basics.segments import cut_to_length, segment_edges, spread_rows
from simbec.inputs.recording import Recording
from simbec.preparing.glitches import GLITCH_SIZE

# A sample is compared with the median of a few rows of the stretch that it lies in.
STRETCH, STRETCH_ROWS = 256, 9
# In standard deviations. A source that is smaller than LARGE_SOURCE can do little harm, and a value
# is harmed if cleaning moves it outwards by HARM.
LARGE_SOURCE, HARM = 6, 3
VALUES_AT_ONCE = 500_000
LEVEL_ROWS = 256


@dataclasses.dataclass
class Cleaner:
    """Computes x - (x - mean) W' A' for one recording, with W the filters and A the patterns.

    Every cleaning, and every picture of one, goes through this class. The formula alone would copy
    what is wrong in one channel into all the others. So a sample with a gap or a glitch is left as
    it was, and so is the offset of a segment.
    """

    mean: Float64
    filters: Float64
    patterns: Float64
    deviation: Float64
    edges: Array
    """Each segment's first sample, and then the number of samples."""
    offsets: Float64
    """Segments x sources: the constant level of each output, which cleaning must leave alone."""
    n_gaps: int = 0
    n_glitches: int = 0

    @classmethod
    def of(
        cls,
        recording: Recording,
        mean: Float64,
        filters: Float64,
        patterns: Float64,
        deviation: Float64,
    ) -> "Cleaner":
        edges = segment_edges(recording.breaks, recording.data.shape[0])
        offsets = np.zeros((len(edges) - 1, len(filters)))
        # A fit behind a high-pass never saw the levels. An epoch is too short to have its own.
        if (band := recording.band) and band.highpass and not recording.in_epochs:
            period = (band.rate or 1) / band.highpass
            for number in np.flatnonzero(np.diff(edges) > 2 * period):
                rows = spread_rows(edges[number : number + 2], LEVEL_ROWS)[0]
                outputs = (recording.peek(rows) - mean) @ filters.T
                if len(outputs := outputs[np.isfinite(outputs).all(axis=1)]):
                    level = np.median(outputs, axis=0)
                    offsets[number] = level * (abs(level) > outputs.std(axis=0).clip(1))
        return cls(mean, filters, patterns, deviation, edges, offsets)

    def rebuilt(
        self, data: Matrix, removing: bool, placement: Placement | None = None, first_row: int = 0
    ) -> Matrix:
        """Some rows of the recording without the sources, or else what the sources add to them."""
        patterns = -self.patterns if removing else self.patterns
        with open_recording(data, placement) as raw:
            return raw.rebuild(self.mean, self.filters, patterns, removing, self._adjust, first_row)

    def sources(self, data: Matrix) -> Float64:
        """The sources as cleaning subtracts them, for `data` that starts at the first sample."""
        with open_recording(data) as raw:
            outputs = to_numpy(raw.project(self.mean, self.filters)).astype(np.float64)
            dataclasses.replace(self)._adjust(outputs, raw, 0)
        return outputs

    @np.errstate(all="ignore")
    def _adjust(self, outputs: Float64, raw: RawSamples, first_row: int) -> None:
        if not outputs.size:
            return
        edges = segment_edges(self.edges - first_row, len(outputs))
        if self.offsets.any():
            segments = np.searchsorted(self.edges, first_row + edges[:-1], "right") - 1
            outputs -= self.offsets[segments].repeat(np.diff(edges), axis=0)
        # Most rows are neither large nor missing, and one look at them is enough.
        odd = np.unique(np.flatnonzero(~(abs(outputs) < LARGE_SOURCE)) // outputs.shape[1])
        if not len(odd):
            return
        whole = np.isfinite(outputs[odd]).all(axis=1)
        gaps, glitches = odd[~whole], self._harmed(odd[whole], outputs, raw, edges)
        outputs[gaps] = outputs[glitches] = 0
        self.n_gaps += len(gaps)
        self.n_glitches += len(glitches)

    def _harmed(self, large: Array, outputs: Float64, raw: RawSamples, edges: Array) -> Array:
        """Those of the `large` rows that cleaning would leave huge, and larger in some channel.

        A sample of a source shrinks when that source is taken out, and a glitch spreads.
        """
        edges = cut_to_length(edges, STRETCH)
        probes, stretch = spread_rows(edges, STRETCH_ROWS), edges.searchsorted(large, "right") - 1
        stretches, stretch = np.unique(stretch, return_inverse=True)
        jumps = outputs[large] - _median(outputs[probes[stretches]])[stretch]
        suspects = large[(abs(jumps) > LARGE_SOURCE).any(axis=1)]
        harmed = [suspects[:0]]
        count = -(-len(suspects) * len(self.mean) // VALUES_AT_ONCE)
        for rows in np.array_split(suspects, count) if count else ():
            stretches, stretch = np.unique(
                edges.searchsorted(rows, "right") - 1, return_inverse=True
            )
            near = probes[stretches]
            values, usual = raw.peek(rows), raw.peek(near.ravel()).reshape(*near.shape, -1)
            cleaned = usual - outputs[near] @ self.patterns.T
            level = _median(cleaned)
            scale = np.fmax(2 * _median(abs(cleaned - level[:, None])), self.deviation)[stretch]
            before = abs(values - _median(usual)[stretch])
            after = abs(values - outputs[rows] @ self.patterns.T - level[stretch])
            huge = (after > GLITCH_SIZE**0.5 * scale) & (scale > 0)
            harmed.append(rows[huge.any(axis=1) & (after - before > HARM * scale).any(axis=1)])
        return np.concatenate(harmed)


def _median(values: Float64) -> Float64:
    """The median along axis 1, ignoring NaN. NumPy's `nanmedian` is many times slower."""
    middle = np.isfinite(values).sum(axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values, axis=1), middle, axis=1)[:, 0]
