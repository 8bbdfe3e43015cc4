"""Searching on a pilot in memory, when each pass over all the samples reads them from disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Placement, Samples, algebra, even_edges, open_recording
from simbec.contrasts import Negentropy
from simbec.preparing.whitening import lower_triangular
from simbec.progress import Report
from simbec.refinement.oblique import refinement_stopping
from simbec.refinement.refining import refine
from simbec.separating.fitting import Method
from simbec.solvers.solution import Solution
from simbec.solvers.stiefel import nearest_orthonormal

# Runs of consecutive samples keep the rhythms and the autocorrelation that the search relies on.
RUNS, SHORTEST_RUN = 512, 16
GATHERED_VALUES = 250_000
# Sampling leaves every direction far more of its unit variance than this, unless it is rare.
MISSED_VARIANCE = 0.3


class Pilot(NamedTuple):
    samples: Samples
    rows: Array
    whitening: Float64
    """From the whitened space of all the samples to the pilot's own."""

    def carried_over(self, solution: Solution, method: Method, report: Report | None) -> Solution:
        """As a start on all the samples. What is refined here need not be refined there."""
        if method.refine and len(solution.filters):
            stopping = refinement_stopping(
                self.samples, len(solution.filters), None, method.max_iter, report
            )
            nothing = solution.filters[:0]
            filters = refine(
                self.samples, Negentropy(), solution, nothing, stopping
            ).solution.filters
            solution = replace(solution, filters=filters)
        filters = solution.filters @ self.whitening
        filters /= np.linalg.norm(filters, axis=1, keepdims=True)
        return replace(solution, filters=filters, n_iter=0)


@contextmanager
def open_pilot(samples: Samples, size: int, device: Any) -> Iterator[Pilot]:
    edges = even_edges(samples.n_samples, max(1, min(RUNS, size // SHORTEST_RUN)))
    length = min(-(-size // (len(edges) - 1)), np.diff(edges).min())
    # Evenly spaced runs would alias a periodic source.
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - length + 1)
    rows = np.add.outer(starts, np.arange(length)).ravel()
    z = np.empty((len(rows), samples.rank), np.float32)
    for part in np.array_split(np.arange(len(rows)), 1 + z.size // GATHERED_VALUES):
        z[part] = samples.peek(rows[part])
    _restore_rare_sources(z, device)
    with open_recording(z, Placement(device)) as recording:
        mean, covariance = recording.scatter()
        variances, axes = algebra.eigh(covariance)
        whitening = lower_triangular((axes / np.sqrt(variances)).T)
        guided = _Guided(recording.whiten(mean, whitening, False), samples, whitening)
        yield Pilot(cast("Samples", guided), rows, whitening)


def _restore_rare_sources(z: Array, device: Any) -> None:
    """A direction that is quiet in the pilot has its events elsewhere. Two rows stand in."""
    with open_recording(z, Placement(device)) as recording:
        variances, axes = algebra.eigh(recording.scatter().covariance)
    missed = variances < MISSED_VARIANCE
    events = (axes[:, missed] * np.sqrt(len(z) * (1 - variances[missed]) / 2)).T
    z[even_edges(len(z), 2 * len(events) or 1)[: 2 * len(events)]] = np.vstack([events, -events])


class _Guided:
    """The pilot, but with the moment matrices of all the samples, from which the search starts.

    A source shows in those only with about R^2 samples, while a climb from a good start needs a
    few tens of R.
    """

    def __init__(self, pilot: Samples, whole: Samples, whitening: Float64) -> None:
        self.pilot, self.whole = pilot, whole
        # The two spaces differ by this rotation, and by a stretch that is too small to matter here.
        self.turn = nearest_orthonormal(whitening)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.pilot, name)

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        vector, matrix = self.whole.radial_moments(excluded @ self.turn, polynomial, cutoff)
        return self.turn @ vector, self.turn @ matrix @ self.turn.T

    def directed_moments(self, direction: Float64, cutoff: float) -> Float64:
        return self.turn @ self.whole.directed_moments(direction @ self.turn, cutoff) @ self.turn.T
