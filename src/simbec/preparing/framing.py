"""Where frames go: how long they are, and where they start so that none crosses a break."""

import numpy as np

from simbec.backends import TimedSamples
from simbec.basics.arrays import Array
from simbec.basics.segments import segment_edges, usual_length

# Frames are about this many times the root of the number of samples, which shares what a longer
# recording brings between finer frequencies and more frames.
LENGTH_FACTOR = 1.1
SHORTEST, LONGEST = 16, 512
# A segment of this many frame lengths has two thirds of its samples in frames.
LENGTHS_IN_SEGMENT = 3
# The frames hold at most this many values, unless that leaves fewer rows a dimension than this.
MOST_VALUES, FEWEST_PER_DIMENSION = 2**22, 200
# If only some frames are taken, they come in this many runs, so that few samples are read twice.
RUNS = 64


def frame_budget(samples: TimedSamples) -> int:
    """The most rows that frames may cover."""
    wanted = max(MOST_VALUES // samples.rank, FEWEST_PER_DIMENSION * samples.rank)
    return int(min(samples.n_samples, wanted, samples.room / samples.rank))


def longest_frame(samples: TimedSamples) -> int:
    """The longest that suits the segments, or 0 if they are too short for any."""
    return (
        usual_length(samples.breaks, samples.n_samples)
        // (LENGTHS_IN_SEGMENT * SHORTEST)
        * SHORTEST
    )


def frame_length(samples: TimedSamples, n_rows: int) -> int:
    wanted = 2 ** round(np.log2(LENGTH_FACTOR * n_rows**0.5))
    return min(max(SHORTEST, wanted), LONGEST, longest_frame(samples))


def frame_starts(samples: TimedSamples, length: int, n_rows: int) -> Array:
    """Frames that overlap by half and cover about `n_rows`, spread over the recording."""
    edges = segment_edges(samples.breaks, samples.n_samples)
    counts = (np.diff(edges) // length - 1).clip(0)
    total, wanted = counts.sum(), max(1, n_rows // length)
    numbers = np.arange(min(total, wanted))
    if wanted < total:
        runs = min(RUNS, wanted)
        # Evenly spaced runs would alias a source that repeats.
        places = (np.arange(runs) + np.random.default_rng(0).random(runs)) / runs
        numbers += (places * (total - wanted + 1)).astype(int)[numbers * runs // wanted]
    segment = counts.cumsum().searchsorted(numbers, "right")
    return edges[segment] + length * (numbers - (counts.cumsum() - counts)[segment])
