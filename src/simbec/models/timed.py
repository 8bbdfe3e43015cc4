"""The model of a source that has a spectrum and a changing loudness, as well as a density.

It searches as the papers' model does, and then looks at frames of the samples. If they show no
structure in time, it is that model. If they do, the directions with a colour of their own join the
outputs, and all are refined by a `TimedScore`.
"""

import dataclasses

import numpy as np

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Array, Float64
from simbec.basics.pairing import best_pairs
from simbec.contrasts import Negentropy
from simbec.models import tuning as t
from simbec.models.bands import BandGain, Bands
from simbec.models.base import Score, SourceModel, Widened
from simbec.models.densities import OwnDensities, fit_densities
from simbec.models.independent import IndependentSamples
from simbec.models.null_tests import TestedInTime
from simbec.models.spectra import fit_spectra, noise_floor
from simbec.models.survey import Framed, Survey, changes_loudness
from simbec.models.timed_score import TimedScore
from simbec.preparing.gain import levelled
from simbec.preparing.silence import find_silence
from simbec.solvers.climbing import Stopping
from simbec.solvers.lbfgs import Lbfgs
from simbec.solvers.oblique import Oblique, default_tolerance
from simbec.solvers.stiefel import complement, nearest_orthonormal, select_distinct, without


@dataclasses.dataclass(frozen=True)
class TimeStructure(IndependentSamples):
    survey: Survey | None = None

    def of(self, samples: WhitenedSamples, in_time: bool) -> tuple[SourceModel, WhitenedSamples]:
        survey, nothing = Survey(samples), np.empty((0, samples.rank))
        # Silence at an offset is a trend too. It is left out once there are outputs.
        if not in_time and survey.is_sorted and not len(find_silence(samples, nothing)):
            del survey
            return IndependentSamples(self.contrast), samples.shuffled()
        if level := levelled(samples):
            return dataclasses.replace(self, survey=Survey(level)), level
        return dataclasses.replace(self, survey=survey), samples

    def _may_lag(self, samples: WhitenedSamples) -> bool:
        survey = self._survey(samples)
        return survey.is_coloured or not survey.probe

    def sees_most(self) -> bool:
        whole = self.survey.whole if self.survey and self.survey.is_coloured else None
        return bool(whole and len(whole.bands.coloured) > t.MOSTLY_COLOURED * whole.bands.rank)

    def are_significant(self, samples: WhitenedSamples, filters: Float64) -> Array:
        """Bursts pass for autocorrelation in the test for independent samples.

        So an output whose loudness changes is let through, to be tested once it has frames.
        """
        real = super().are_significant(samples, filters)
        if (doubtful := np.flatnonzero(~real)).size and self._survey(samples).probe:
            real[doubtful] = changes_loudness(samples, filters[doubtful])
            real[doubtful] &= self.could_be_significant(samples, filters[doubtful])
        return real

    def silence(self, samples: WhitenedSamples, filters: Float64) -> Array:
        return find_silence(samples, filters)

    def _survey(self, samples: WhitenedSamples) -> Survey:
        return self.survey if self.survey and self.survey.samples is samples else Survey(samples)

    def widened(
        self, samples: WhitenedSamples, filters: Float64, *, wanted: bool, settled: bool
    ) -> Widened:
        survey = self._survey(samples)
        if not survey.probe or not (survey.is_coloured or changes_loudness(samples, filters).any()):
            return Widened(self, filters)
        if not survey.whole:
            return Widened(self, filters)
        bands, count = survey.whole.bands, len(filters)
        added = _companions(bands.coloured, filters)
        if not (count or (wanted and len(added))):
            return Widened(self, filters)
        span = bands.by_slope(nearest_orthonormal(np.vstack([filters, added])))
        gaussian = _in_order_of(filters, _diagonalised(samples, bands, span))
        floor = noise_floor(gaussian, bands)
        if not settled:
            start = _best_of_both(samples, BandGain(bands, floor), filters, gaussian)
        elif len(added):
            start = np.vstack([filters, nearest_orthonormal(gaussian[count:] @ added.T) @ added])
        else:
            start = filters
        n_modelled = len(start) if wanted else count
        return Widened(InFrames(self.contrast, survey.whole, n_modelled, floor), start)


@dataclasses.dataclass(frozen=True)
class InFrames(IndependentSamples):
    """The model once frames have shown structure. Outputs after `n_modelled` are only Gaussian."""

    framed: Framed
    n_modelled: int
    floor: float

    def score(self, samples: WhitenedSamples, filters: Float64, last: Score | None = None) -> Score:
        (frames, bands), own = self.framed, filters[: self.n_modelled]
        densities, others = fit_densities(samples, own), BandGain(bands, self.floor)
        if isinstance(last, TimedScore):
            # Weights that moved with the outputs would keep them from settling.
            before, weights = last.spectra, last.weights
        elif last or not (weights := self._weights(samples, filters, densities)).any():
            return TestedInTime(densities, bands)
        else:
            before = None
        spectra = fit_spectra(frames, bands, own, self.floor, before)
        return TimedScore(densities, frames, spectra, others, weights)

    def _weights(
        self, samples: WhitenedSamples, filters: Float64, densities: OwnDensities
    ) -> Float64:
        """How much each output's frames count, beside its density."""
        (frames, bands), own = self.framed, filters[: self.n_modelled]
        # What fits no more than the sampling noise would only add to it.
        chance = (len(bands.shares) + 2 * frames.rank) / (2 * frames.n_samples)
        gain = BandGain(bands, self.floor)
        colour = 1 - chance / gain.indices(samples, own).clip(chance)
        trust = np.ones(len(filters))
        trust[: len(own)] = np.maximum(colour, changes_loudness(samples, own))
        # The sharp edges of a tone's density tell it from a close one, as no spectrum does. But
        # tones in harmony are not independent, and a mixture of them may have edges as sharp.
        is_sharp = densities.kurtoses() < t.LIGHT_TAILS
        is_tone = is_sharp & gain.are_resolved(filters)[: len(own)]
        trust[np.flatnonzero(is_sharp & ~(is_tone & (is_tone.sum() > 1)))] = 0
        # Frames count for less if they hold only some of the samples.
        odds = t.TIME_ODDS * frames.n_samples / samples.n_samples
        return np.where(trust > t.LEAST_TRUST, trust, 0) * odds / (1 + odds)


def _companions(coloured: Float64, filters: Float64) -> Float64:
    """Orthonormal rows for the coloured directions that lie outside the filters."""
    rank = filters.shape[1]
    if len(coloured) > t.MOSTLY_COLOURED * rank:
        return complement(filters) if len(filters) else np.eye(rank)
    rest = without(coloured, nearest_orthonormal(filters)) if len(filters) else coloured
    if not len(rest):
        return rest
    _, sizes, rows = np.linalg.svd(rest, full_matrices=False)
    return rows[sizes**2 > 0.5]


def _best_of_both(
    samples: WhitenedSamples, gain: BandGain, filters: Float64, gaussian: Float64
) -> Float64:
    """Orthonormal rows, from those that the densities found and those that the spectra did.

    The first rows of `gaussian`, and of the result, are the nearest to `filters`.
    """
    count, both = len(filters), np.vstack([filters, gaussian])
    merit = gain.indices(samples, both)
    if count:
        own, rival = Negentropy().indices(samples, both[: 2 * count]).clip(0).reshape(2, -1)
        # A mixture of tones in harmony can have more negentropy than a tone.
        is_tone = gain.are_resolved(gaussian)[:count] & (rival > t.TONE_NEGENTROPY)
        merit[: 2 * count] += np.r_[own, np.where(is_tone, np.maximum(own, rival), rival)]
    return _in_order_of(filters, select_distinct(both, merit, len(gaussian)))


def _in_order_of(filters: Float64, rows: Float64) -> Float64:
    nearest = best_pairs((filters @ rows.T) ** 2)[1]
    return np.vstack([rows[nearest], np.delete(rows, nearest, axis=0)])


def _diagonalised(samples: WhitenedSamples, bands: Bands, filters: Float64) -> Float64:
    """Near the filters that make every band's covariance diagonal, within the span of these."""
    objective = Oblique(samples, BandGain(bands, t.LOWEST_FLOOR), damping=0)
    objective.confined = True
    stopping = Stopping(default_tolerance(bands), t.DIAGONALISING_STEPS)
    return Lbfgs(objective).climb(filters, stopping).filters
