"""Matched filters: for each train, the filter on the delayed copies that shows it best."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import scipy

from simbec.backends.cpu.delayed import DelayedSamples, tempered
from simbec.basics.arrays import Array, Float32
from simbec.basics.segments import even_edges
from simbec.pulses import tuning
from simbec.pulses.detection import Detector
from simbec.pulses.trains import Train

# Reading one sample of an output for its peaks costs about as much as this many multiply-adds.
PEAK_WORK = 1000


def delays_for(samples: DelayedSamples, detector: Detector) -> int:
    """How many delayed copies the preset asks for and the recording can bear."""
    searched = min(samples.n_samples, round(tuning.STRETCH_SECONDS * detector.rate / 2))
    most = min(tuning.MOST_DIMENSIONS, searched // tuning.SAMPLES_A_DIMENSION)
    return max(1, min(round(detector.preset.delays * detector.rate), most // samples.n_channels))


class Matcher:
    """Filters w = C^-1 m, with C the covariance of the samples as they are now and m a template."""

    def __init__(
        self,
        samples: DelayedSamples,
        detector: Detector,
        length: int,
        ridge: float | None,
        loading: float = 1e-6,
    ) -> None:
        self.samples, self.detector, self.length = samples, detector, length
        self.size = length * samples.n_channels
        seconds = samples.n_samples / detector.rate
        count = max(tuning.FEWEST_BLOCKS, round(seconds / tuning.BLOCK_SECONDS))
        self.edges = even_edges(samples.n_samples, count)
        self.fading = math.exp(-seconds / count / detector.preset.lasting)

        # A few bursts would otherwise make up most of the covariance.
        levels = self._smoothed(self._smoothed(samples.roughness()))
        gains = np.zeros(len(levels))
        if (live := levels > 1e-9 * levels.mean()).any():
            gains[live] = tempered(levels[live]) ** 0.5
        covariance = samples.covariance(length, gains).astype(np.float32)
        if ridge is None:
            values = scipy.linalg.eigvalsh(covariance)
            ridge = max(values[: 1 + self.size // 2].mean(), tuning.LEAST_RIDGE)
        self.ridge = float(ridge)
        # The least loading keeps the matrix positive through float32's rounding.
        covariance.flat[:: self.size + 1] += ridge + loading * covariance.trace()
        self.precision: Float32 = scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(covariance), np.eye(self.size, dtype=np.float32)
        )

    def _smoothed(self, values: Array) -> Array:
        preset, rate = self.detector
        return scipy.ndimage.uniform_filter1d(values.astype(float), round(preset.steady * rate))

    def starts(self, generator: np.random.Generator) -> list[Train]:
        """Guesses from the moments at which the channels look most like a spike of any pattern.

        Some are those single pulses, and some the peaks that share such a moment's pattern, which
        is the better start for a train that is weak.
        """
        preset, rate = self.detector
        offsets = (np.arange(self.length) - self.length // 2) / (preset.spike * rate)
        basis = np.kron(np.exp(-(offsets**2) / 2), np.eye(self.samples.n_channels)).astype(
            np.float32
        )
        filters = basis @ self.precision
        filters = np.linalg.solve(np.linalg.cholesky((filters @ basis.T).astype(float)), filters)
        patterns = self._steady_outputs(filters.astype(np.float32))
        activity = np.einsum("ij,ij->j", patterns, patterns)
        peaks = Detector(preset._replace(separation=preset.core), rate).peaks(activity)
        scores = peaks.heights / self._smoothed(activity)[peaks.times].clip(1e-30)
        count = max(preset.starts, self.detector.usual_count(len(activity), tuning.START_POOL))
        drawn = generator.permutation(peaks.times[np.argsort(-scores)[:count]])[: preset.starts]
        single, alike = np.split(drawn, [preset.starts - preset.patterned_starts])
        outputs = patterns[:, alike].T @ patterns
        guesses = [self.detector.tallest(output, tuning.CLIMB[0]) for output in outputs]
        return [*map(Train.at, single[:, None]), *(each for each in guesses if len(each.times))]

    def loudest(self) -> list[Train]:
        """Guesses made of the largest events. The climb takes a broad pulse for a burst."""
        preset, rate = self.detector
        energy = scipy.ndimage.uniform_filter1d(self.samples.energy(), self.length)
        peaks = Detector(preset._replace(separation=2 * preset.core), rate).peaks(energy)
        order, guesses = np.argsort(-peaks.heights), []
        for share in sorted(set(tuning.CLIMB)):
            count = max(tuning.FEWEST_PULSES, self.detector.usual_count(len(energy), share))
            if count <= len(order):
                times, heights, *_ = peaks.take(np.sort(order[:count]))
                guesses.append(Train.at(times, tempered(heights)))
        return guesses

    def template(self, train: Train) -> Float32:
        """The mean of the delayed copies at a train's pulses."""
        weights = train.weights / train.weights.sum()
        return self.samples.sums(train.times, weights, self.edges[[0, -1]], self.size)[0]

    def likeness(self, first: Float32, second: Float32) -> float:
        """The cosine of two templates after whitening, or zero if their sizes are far apart."""
        products = np.array([first, second]) @ self.precision @ np.array([first, second]).T
        least, most = np.sort(products.diagonal()) ** 0.5
        return float(products[0, 1] / (least * most)) if most < tuning.SIZE_RATIO * least else 0.0

    def sameness(self, train: Train) -> float:
        """The share of what a train's pulses add to all dimensions that their template explains.

        It is the better of the shares with and without whitening, which suit a small train and a
        large one.
        """
        first, times = -(self.length // 2), train.times[:: 1 + len(train.times) // 100]
        apart = 2 * round(self.detector.preset.core * self.detector.rate)
        moments = np.concatenate([times, times - apart, times + apart])
        windows = self.samples.windows(moments, range(first, first + self.length))
        vectors, shares = np.vstack([self.template(train), windows.reshape(len(moments), -1)]), []
        for weighted in vectors, vectors @ self.precision:
            own, at, beside = np.split(
                np.einsum("ij,ij->i", weighted, vectors), [1, 1 + len(times)]
            )
            shares.append(own[0] / max(np.median(at) - np.median(beside), own[0]))
        return float(max(shares))

    def fixed_outputs(self, templates: Float32) -> Float32:
        """The outputs for templates that are known already. A pulse has a height of 1."""
        filters = templates @ self.precision
        filters /= np.einsum("ij,ij->i", filters, templates).clip(1e-20)[:, None]
        return self._steady_outputs(filters)

    def _steady_outputs(self, filters: Float32) -> Float32:
        every = np.broadcast_to(filters, (len(self.edges) - 1, *filters.shape))
        return self.samples.outputs(every, self.edges)

    def outputs(self, trains: Sequence[Train]) -> Float32:
        """Each train's output. A block's template is the mean at the pulses of the other blocks."""
        sums = np.empty((len(self.edges) - 1, len(trains), self.size), np.float32)
        masses = np.empty(sums.shape[:2], np.float32)
        for number, train in enumerate(trains):
            weights = train.weights / train.weights.sum()
            sums[:, number] = self.samples.sums(train.times, weights, self.edges, self.size)
            totals = np.append(0, weights.cumsum())
            masses[:, number] = np.diff(totals[train.times.searchsorted(self.edges)])
        templates = self._of_others(sums) / self._of_others(masses).clip(1e-6)[..., None]
        filters = (templates.reshape(-1, self.size) @ self.precision).reshape(templates.shape)
        # So that a pulse keeps its height while its waveform changes.
        filters /= np.einsum("ijk,ijk->ij", filters, templates).clip(1e-6)[..., None]
        return self.samples.outputs(filters, self.edges)

    def _of_others(self, sums: Float32) -> Float32:
        """For each block, the total over the others, in which the near ones count for most."""
        others = sums.sum(axis=0) - sums
        if self.fading == 1:
            return others
        others *= tuning.FAR_WEIGHT
        for order in range(len(sums)), range(len(sums))[::-1]:
            near = np.zeros_like(sums[0])
            for block in order:
                others[block] += near
                near = self.fading * (near + sums[block])
        return others

    def climbed(self, trains: Sequence[Train], share: float) -> list[Train]:
        return self._renewed(trains, lambda output, _: self.detector.tallest(output, share))

    def detected(self, trains: Sequence[Train]) -> list[Train]:
        """Each train as its own filter shows it. Those that vanish are left out."""
        return self._renewed(trains, self.detector.detect)

    def _renewed(
        self, trains: Sequence[Train], read: Callable[[Float32, Train], Train]
    ) -> list[Train]:
        if not trains:
            return []
        outputs = self.outputs(trains)
        parts = self.samples.team.share(
            lambda some: [*map(read, outputs[some], trains[some])],
            len(trains),
            PEAK_WORK * self.samples.n_samples,
        )
        return [train for part in parts for train in part if len(train.times)]
