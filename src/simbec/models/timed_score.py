"""The likelihood of outputs that have a density, a spectrum and a changing loudness.

It is a weighted sum of two: that of an output's samples under its own density, and that of its
frames under its `Spectra`. Each alone has the sources at a maximum, so any weights do too.
"""

from functools import partial

import numpy as np

from simbec.backends import FrameAverages, Frames, Samples, Spectra, WhitenedSamples
from simbec.basics.arrays import Array, Float32, Float64
from simbec.contrasts import Evaluation
from simbec.models import tuning as t
from simbec.models.bands import BandGain
from simbec.models.base import (
    BlockScores,
    PValues,
    Score,
    Steadiness,
    as_equal_blocks,
    judging_edges,
)
from simbec.models.densities import OwnDensities
from simbec.models.null_tests import timed_p_values
from simbec.solvers.oblique import Oblique


class TimedScore(Score):
    """The first outputs have all three. Any others are Gaussian, with a variance in each band."""

    has_frames = True

    def __init__(
        self,
        densities: OwnDensities,
        frames: Frames,
        spectra: Spectra,
        others: BandGain,
        weights: Float64,
    ) -> None:
        self.densities, self.frames, self.spectra, self.others = densities, frames, spectra, others
        self.weights = weights
        """Of the frames' likelihood, for each output."""
        self.bands, self.count = others.bands, len(spectra.freedom)
        self.n_others = len(weights) - self.count
        self.misfit = t.MISFIT * others.floor * len(weights)
        self.dependence: Float64 | float = 0.0

    def objective(self, samples: Samples) -> Oblique:
        # Alike spectra leave a pair flat, however sharp each output is against white noise.
        objective = Oblique(samples, self, damping=0)
        if self.n_others:
            objective.idle = np.arange(len(self.weights)) >= self.count
        return objective

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        """It always has `paired_slope`, since the frames' part of that costs next to nothing."""
        filters, count = np.asarray(filters), self.count
        plain = self.densities.evaluate(samples, filters[:count], paired)
        if plain.paired_slope is not None:
            self.dependence = plain.paired_slope - plain.slope[:, None]
        timed, kept = self._gains(samples, filters).scaled(self.weights), 1 - self.weights[:count]
        assert timed.paired_slope is not None
        timed.index[:count] += kept * plain.index
        timed.gradient[:count] += kept[:, None] * plain.gradient
        timed.slope[:count] += kept * plain.slope
        timed.paired_slope[:count] += (kept * plain.slope)[:, None]
        timed.paired_slope[:count, :count] += kept[:, None] * self.dependence
        return timed

    def _gains(self, samples: Samples, filters: Float64) -> Evaluation:
        """What the frames gain on a white and steady Gaussian that is fitted to the same frames.

        Frames that are not quite white then add no error of their own.
        """
        own, rest, bands = filters[: self.count], filters[self.count :], self.bands
        framed, linear = self.frames.averages(own, self.spectra), own @ bands.whole
        powers = np.vecdot(linear, own)
        totals = powers + self.spectra.floor
        index = framed.log_density + np.log(totals) / 2
        gradient = linear / totals[:, None] - framed.correlation
        slopes, pairs = 1 / totals - framed.slopes, powers / totals[:, None] - framed.paired_slope
        if not len(rest):
            return Evaluation(index, gradient, slopes.mean(axis=0), pairs)
        others, variances = self.others.evaluate(samples, rest), bands.variances(filters)
        by_band = np.hstack([bands.pooled(slopes), self.others.slopes(variances[:, len(own) :])])
        paired_slope = (bands.shares * by_band.T) @ variances
        paired_slope[: len(own), : len(own)] = pairs
        gradient = np.vstack([gradient, others.gradient])
        return Evaluation(
            np.r_[index, others.index], gradient, bands.shares @ by_band, paired_slope
        )

    def by_block(self, samples: WhitenedSamples, filters: Float64) -> BlockScores:
        filters, count = np.asarray(filters), self.count
        edges = judging_edges(samples, len(filters))
        plain = self.densities.in_blocks(samples, filters[:count], edges)
        framed = self._frames_by_block(filters, edges)
        powers, spectra = framed.powers.mean(axis=1), framed.powers.mean(axis=0)
        covariance, variance = framed.covariance.copy(), powers.copy()
        covariance[:, :count], variance[:, :count] = plain.covariance, plain.variance

        # The score's term in y is the one that makes E[psi y] = 1.
        totals, slopes = powers.mean(axis=0) + 1e-30, framed.slopes.mean(axis=0)
        linear, share = np.vecdot(framed.correlation.mean(axis=0), filters) / totals, self.weights
        gradient = share[:, None] * (linear[:, None] * framed.covariance - framed.correlation)
        information = 1 + share * (framed.slopes.mean(axis=1) - linear)
        expected = framed.slopes.mT @ spectra + slopes.T @ (framed.powers - spectra)
        paired, independent = (
            variance[:, None] + share[:, None] * (each - linear[:, None] * powers[:, None])
            for each in (framed.paired_slope, expected / self.frames.n_cells)
        )

        # So far, each output has had the Gaussian's density, whose score is y.
        kept = 1 - share[:count]
        gradient[:, :count] += kept[:, None] * plain.gradient
        information[:, :count] += kept * (plain.information - 1)
        excess = (plain.information.mean(axis=0) - 1)[:, None] * variance[:, None, count:]
        for whole, own in (
            (paired, plain.paired_information),
            (independent, plain.independent_information),
        ):
            whole[:, :count] += kept[:, None] * np.dstack([own - variance[:, None, :count], excess])
        responses = partial(self._responses, spectra / totals, slopes + 1 - linear)
        return BlockScores(
            gradient,
            covariance,
            variance,
            information,
            paired,
            independent,
            plain.log_density,
            responses,
        )

    def _frames_by_block(self, filters: Float64, edges: Array) -> FrameAverages:
        frames, spectra, bands = self.frames, self.spectra, self.bands
        others = bands.in_cells(filters[self.count :]) + self.others.floor
        freedom = np.r_[spectra.freedom, np.full(self.n_others, t.MOST_FREEDOM)]
        spectra = Spectra(np.hstack([spectra.variances, others]), freedom, spectra.floor)
        edges = np.searchsorted(frames.starts + frames.length, edges)
        blocks = frames.block_averages(filters, spectra, edges)
        return FrameAverages(*(as_equal_blocks(each, edges) for each in blocks))

    def p_values(self, samples: WhitenedSamples, filters: Float64, blocks: BlockScores) -> PValues:
        return timed_p_values(samples, self.densities, self.bands, filters, blocks)

    def steadiness(self, filters: Float64, outputs: Float32) -> Steadiness:
        return self.bands.steadiness(filters, self.densities.steadiness(filters, outputs))

    def look_like_noise(self, samples: WhitenedSamples) -> Array:
        noise = self.densities.look_like_noise(samples) & (self.weights[: self.count] == 0)
        return np.r_[noise, np.ones(self.n_others, bool)]

    def kurtoses(self) -> Float64:
        return np.r_[self.densities.kurtoses(), np.full(self.n_others, 3.0)]

    def _responses(self, spectra: Float64, slopes: Float64) -> tuple[Float64, Float64]:
        """Dependence is taken to be the same at all frequencies, so it acts where spectra meet."""
        a, b = (np.r_[each, np.ones(self.n_others)] for each in self.densities.rank_covariances())
        amplitudes, share = np.sqrt(spectra / self.frames.n_cells), self.weights[:, None]
        overlap = amplitudes.T @ amplitudes
        pull = np.sqrt(slopes.clip(0) / self.frames.n_cells).T @ amplitudes
        return np.outer(a, a) * overlap, ((1 - share) * b[:, None] * overlap + share * pull) * a

    def least_leakage(self, blocks: BlockScores) -> Float64:
        """Two outputs whose spectra differ by no more than chance may be any mixture of the two."""
        frames, information = self.frames, blocks.paired_information.mean(axis=0)
        weights = np.maximum.outer(self.weights, self.weights)
        chance = (2 * weights * (frames.n_cells**0.5 + t.CLEAR_SPECTRUM)) ** 2
        evidence = frames.n_samples * (information * information.T - 1) - chance
        return np.where((weights > 0) & (evidence < chance), 1 / evidence.clip(1), 0)
