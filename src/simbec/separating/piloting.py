"""Searching on a pilot in memory, when each pass over all the samples reads them from disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from simbec.arrays import Array, Float64
from simbec.backends import Placement, Samples, algebra, open_recording
from simbec.backends.parts.base import pool_averages
from simbec.contrasts import Negentropy
from simbec.preparing.whitening import lower_triangular
from simbec.progress import Report
from simbec.refinement.densities import OwnDensities
from simbec.refinement.oblique import Oblique
from simbec.refinement.refining import refine
from simbec.refinement.stopping import refinement_stopping
from simbec.segments import even_edges
from simbec.separating.fitting import Method
from simbec.solvers.solution import Solution
from simbec.solvers.stiefel import nearest_orthonormal

if TYPE_CHECKING:
    from simbec.backends.parts.streamed_samples import StreamedSamples

# Runs of consecutive samples keep the rhythms and the autocorrelation that the search relies on.
RUNS, SHORTEST_RUN = 512, 16
GATHERED_VALUES = 250_000
# Sampling leaves every direction far more of its unit variance than this, unless it is rare.
MISSED_VARIANCE = 0.3
# With this many times R samples for each of the pilot's, the radial moments show the faintest
# source that a climb on the pilot can hold.
GUIDE_SAMPLES = 0.1
# A pilot of independent samples blurs an output by R / T. Autocorrelation can add this factor.
MOST_ERROR = 50


class Pilot(NamedTuple):
    samples: Samples
    whole: Samples
    rows: Array
    whitening: Float64
    """From the whitened space of all the samples to the pilot's own."""

    def carried_over(self, solution: Solution, method: Method, report: Report | None) -> Solution:
        """As a start on all the samples. What is refined here need not be refined there."""
        count = len(solution.filters)
        if not (method.refine and count):
            return replace(solution, filters=self._in_whole(solution.filters), n_iter=0)
        stopping = refinement_stopping(self.samples, count, None, method.max_iter, report)
        solution, refined, _ = refine(
            self.samples, Negentropy(), solution, solution.filters[:0], stopping
        )
        filters = self._stepped(self._in_whole(solution.filters), refined.densities)
        return replace(solution, filters=filters, n_iter=1, converged=True, advice=())

    def _in_whole(self, filters: Float64) -> Float64:
        filters = filters @ self.whitening
        return filters / np.linalg.norm(filters, axis=1, keepdims=True)

    def _stepped(self, filters: Float64, densities: OwnDensities) -> Float64:
        """One Newton step on all the samples, with the pilot's densities, which takes one read.

        Nothing checks the step, so it may be no longer than the pilot's sampling error can explain.
        """
        objective = Oblique(self.whole, densities)
        point = objective.at(filters)
        step = objective.newton_step(point, point.gradient)
        blur = (step**2 * point.curvature).sum(axis=1, keepdims=True)
        explained = blur < MOST_ERROR * self.samples.rank / self.samples.n_samples
        return objective.moved(point, np.where(explained, step, 0))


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
    with open_recording(z, Placement(device)) as recording:
        scatter = recording.scatter()
    variances, axes = algebra.eigh(scatter.covariance)
    if (missed := variances < MISSED_VARIANCE).any():
        # A direction that is quiet in the pilot has its events elsewhere. Two rows stand in.
        events = (axes[:, missed] * np.sqrt(len(z) * (1 - variances[missed]) / 2)).T
        z[even_edges(len(z), 2 * len(events))[:-1]] = np.vstack([events, -events])
    with open_recording(z, Placement(device)) as recording:
        if missed.any():
            scatter = recording.scatter()
            variances, axes = algebra.eigh(scatter.covariance)
        whitening = lower_triangular((axes / np.sqrt(variances)).T)
        share = GUIDE_SAMPLES * samples.rank * len(z) / samples.n_samples
        guide = cast("StreamedSamples", samples).thinned(share)
        pilot = recording.whiten(scatter.mean, whitening, False)
        pilot.breaks = 1 + np.flatnonzero((np.diff(rows) > 1) | np.isin(rows[1:], samples.breaks))
        guided = _Guided(pilot, guide, whitening)
        yield Pilot(cast("Samples", guided), samples, rows, whitening)


class _Guided:
    """The pilot, but with the radial moments of more samples, from which the search starts.

    A source shows in those only with about R^2 samples, while the directed moments and a climb need
    a few tens of R. The pilot's own are pooled in, since it may be alone in holding a rare source.
    """

    def __init__(self, pilot: Samples, guide: Samples, whitening: Float64) -> None:
        self.pilot, self.guide = pilot, guide
        self.share = pilot.n_samples / (pilot.n_samples + guide.n_samples)
        # The two spaces differ by this rotation, and by a stretch that is too small to matter here.
        self.turn = nearest_orthonormal(whitening)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.pilot, name)

    def radial_moments(
        self, excluded: Float64, polynomial: Float64, cutoff: float
    ) -> tuple[Float64, Float64]:
        vector, matrix = self.guide.radial_moments(excluded @ self.turn, polynomial, cutoff)
        own = self.pilot.radial_moments(excluded, polynomial, cutoff)
        turned = self.turn @ vector, self.turn @ matrix @ self.turn.T
        return pool_averages(turned, own, self.share)
