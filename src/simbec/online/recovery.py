"""Noticing that a stream has changed too much to follow, and starting afresh.

The steps are local, so an output that is thrown off its source would stay off for good. Only the
covariance is watched, since an output with no index may just be waiting for its next blink.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.online.tracking import Rules, Track, advance

# A variance that has changed by this factor would take seven memories to forget.
UPSET_FACTOR = 1e3
# Silence is judged on runs of this many samples.
SILENT_RUN = 100


class Watch(NamedTuple):
    """What is kept to recover from an upset."""

    calm: Track
    """The track when it was last known to be sound."""
    recent: tuple[Array, ...] = ()
    """The latest strides, as many as a first fit takes."""
    is_upset: bool = False
    restarts: tuple[int, ...] = ()
    """How many samples had arrived at each."""


def checked(
    track: Track, watch: Watch, rules: Rules, search: Callable[[Array], Float64]
) -> tuple[Track, Watch]:
    """Look back on one memory of samples. `search` gives new filters for some samples.

    A restart waits for the memory after an upset, so that its samples are all of the new kind.
    """
    whitening, track = watch.calm.whitening, track._replace(n_lately=0)
    low, high = np.linalg.eigvalsh(whitening @ track.lately.covariance @ whitening.T)[[0, -1]]
    if not watch.is_upset:
        is_calm = max(high, 1) < UPSET_FACTOR * min(low, 1)
        return track, watch._replace(calm=track) if is_calm else watch._replace(is_upset=True)

    recent = np.vstack(watch.recent)
    try:
        # A covariance of the same shape as before shows the same mixing, whatever its size.
        filters = watch.calm.filters if high < UPSET_FACTOR * low else search(recent)
        fresh = advance(Track.starting_at(filters), recent, rules)
    except ValueError:
        # These samples are flat, or have too low a rank for the sources. Later ones may not.
        return track, watch
    fresh = fresh._replace(n_samples=track.n_samples, n_lately=0)
    return fresh, Watch(fresh, watch.recent, False, (*watch.restarts, track.n_samples))


def silent_start(opening: Array) -> int:
    """How many of these first samples are flat, or silent beside the last ones."""
    if (opening == opening[0]).all():
        return len(opening)
    runs = opening[: len(opening) // SILENT_RUN * SILENT_RUN]
    variances = runs.reshape(-1, SILENT_RUN, opening.shape[1]).var(axis=1, dtype=float)
    loud = (UPSET_FACTOR * variances > variances[-2:].min(axis=0)).any(axis=1)
    return SILENT_RUN * int(loud.argmax())
