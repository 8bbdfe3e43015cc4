"""The sources that stand out most in a band of frequency.

The filters whose outputs have the largest shares of their power in a band are the generalised
eigenvectors of the covariance in the band against the whole covariance.
"""

import math

import numpy as np
import scipy

from simbec.backends import WhitenedSamples, algebra
from simbec.basics.arrays import Float64
from simbec.basics.console import Status
from simbec.models import SourceModel
from simbec.preparing.framing import SHORTEST, frame_budget, frame_starts, longest_frame
from simbec.preparing.subsamples import Ladder
from simbec.search.goals import Arranged, Found, Goal, conventional
from simbec.search.tuning import (
    BAND_COEFFICIENTS,
    FEWEST_BAND_FRAMES,
    LONGEST_BAND_FRAME,
    SHARE_OF_BEST,
    SHARE_SLACK,
    STANDING_OUT,
)
from simbec.solvers.climbing import Solution
from simbec.solvers.stiefel import complement


class InBand(Goal):
    climbs = False

    def __init__(self, samples: WhitenedSamples, band: Float64, n_sources: int | None) -> None:
        """The band's two edges are in cycles a sample."""
        self.n_sources, n_rows = n_sources, frame_budget(samples)
        length = min(
            SHORTEST * math.ceil(BAND_COEFFICIENTS / (2 * SHORTEST * (band[1] - band[0]))),
            SHORTEST * (n_rows // (SHORTEST * FEWEST_BAND_FRAMES)),
            LONGEST_BAND_FRAME,
            longest_frame(samples),
        )
        if not length:
            raise ValueError("The recording or its segments are too short to have a band=.")
        # A band that is narrower than the frames resolve gets one coefficient.
        low = min(round(2 * length * band[0]), int(length * band.sum()))
        edges = np.array([0, low, max(round(2 * length * band[1]), low + 1), length])
        frames = samples.frames(frame_starts(samples, length, n_rows), length)
        distinct = np.unique(edges)
        powers = frames.covariances(distinct, np.arange(frames.n_frames))
        powers *= np.diff(distinct)[:, None, None] / length
        self.inside = powers[distinct.searchsorted(edges[1])]
        # The frames may miss a rare source altogether.
        self.whole = powers.sum(axis=0) + 1e-6 * np.eye(samples.rank)
        self.flat = (edges[2] - edges[1]) / length
        """The share that white noise has."""

    def shares(self, filters: Float64) -> Float64:
        return np.vecdot(filters @ self.inside, filters) / np.vecdot(filters @ self.whole, filters)

    def search(self, ladder: Ladder, model: SourceModel, status: Status | None) -> Found:
        filters = self._best_within(np.eye(len(self.whole)))
        if (count := self.n_sources) is None:
            shares = self.shares(filters)
            least = min(STANDING_OUT * self.flat, (1 + self.flat) / 2)
            count = int((shares > max(least, SHARE_OF_BEST * shares[0])).sum())
        return Found(filters[:count], ladder.top)

    def accepted(self, found: Float64, refined: Float64) -> Float64:
        """A refined output is kept only if it stands out as much.

        That parts sources with alike shares, between which the eigenvectors are arbitrary.
        """
        best = np.sort(self.shares(found))[::-1]
        order = np.argsort(-(shares := self.shares(refined)))
        kept = refined[order[shares[order] >= best - SHARE_SLACK * best * (1 - best + SHARE_SLACK)]]
        if len(kept) in (0, len(found)):
            return refined if len(kept) else found
        return np.vstack([kept, self._best_within(complement(kept @ found.T) @ found)])

    def arrange(self, samples: WhitenedSamples, model: SourceModel, solution: Solution) -> Arranged:
        solution = conventional(samples, model.contrast, solution)
        order = np.argsort(-(shares := self.shares(solution.filters)), kind="stable")
        return Arranged(solution.reordered(order), band_share=shares[order])

    def _best_within(self, rows: Float64) -> Float64:
        """Orthonormal rows with the same span, from the largest share down."""
        inside, whole = (algebra.product(rows, each, rows.T) for each in (self.inside, self.whole))
        vectors = scipy.linalg.eigh(inside, whole)[1].T[::-1] @ rows
        return np.linalg.qr(vectors.T).Q.T
