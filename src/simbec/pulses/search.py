"""Finding trains in rounds, each of which searches what the earlier ones have left."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from simbec.backends.cpu.delayed import DelayedSamples
from simbec.basics.arrays import Float32
from simbec.basics.console import Status
from simbec.basics.segments import even_edges
from simbec.pulses import tuning
from simbec.pulses.detection import Detector
from simbec.pulses.matching import Matcher, delays_for
from simbec.pulses.trains import NO_TRAIN, Train, distances, missed_beats, shared_pulses
from simbec.pulses.waveforms import Waveforms, centre_of, take_out


class Search:
    """The trains that have been found so far, and the samples without them."""

    def __init__(self, samples: DelayedSamples, detector: Detector, status: Status | None) -> None:
        self.samples, self.detector, self.status = samples, detector, status
        self.preset, self.rate = detector
        self.length = delays_for(samples, detector)
        self.trains: list[Train] = []
        self.waveforms: list[Waveforms] = []
        self._ridge: float | None = None
        self._whole: Matcher | None = None

    def discover(self, generator: np.random.Generator) -> None:
        """Search each stretch until it has no more to give, and follow each find through all."""
        n_samples, preset = self.samples.n_samples, self.preset
        count = math.ceil(n_samples / self.rate / tuning.STRETCH_SECONDS - 0.1) or 1
        for start, stop in itertools.pairwise(even_edges(n_samples, count).tolist()):
            idle = 0
            while idle < preset.patience and not self._is_complete():
                if self.status:
                    self.status(
                        f"{len(self.trains)} found, searching from {start / self.rate:.0f} s"
                    )
                matcher = self._matcher(start, stop)
                found = self._round(matcher, start, generator)
                if count > 1:
                    found = [self._followed(matcher.template(each), each, start) for each in found]
                before = sum(len(train.times) for train in self.trains)
                if sum(map(self._accept, found)):
                    self.polish()
                # A find that polishing undoes must not keep the search going.
                gained = sum(len(train.times) for train in self.trains) - before
                idle = 0 if gained >= tuning.FEWEST_PULSES else idle + 1

    def _is_complete(self) -> bool:
        """Whether there is room for no more trains, and none has a long hole left to fill."""
        is_full = len(self.trains) == self.preset.most_trains
        return is_full and min(map(self.accuracy, self.trains)) > tuning.COMPLETE

    def recognise(self, templates: Float32) -> list[int]:
        """Find the trains that have these templates, and give the template's number for each."""
        numbers: list[int] = []
        while any(self._recognise_more(templates, numbers, *each) for each in self.preset.likeness):
            self.polish()
        return numbers

    def _recognise_more(
        self, templates: Float32, numbers: list[int], loading: float, least: float
    ) -> bool:
        if not (waiting := [number for number in range(len(templates)) if number not in numbers]):
            return False
        # An exact filter would cancel a large train for the slightest change in its waveform.
        loading /= templates.shape[1]
        matcher = Matcher(self.samples, self.detector, self.length, self._ridge, loading)
        likely, before = [], len(numbers)
        for number, output in zip(waiting, matcher.fixed_outputs(templates[waiting]), strict=True):
            # A heart is always there, but its size may have changed. A unit may be silent.
            last = (
                self.detector.tallest(output, tuning.CLIMB[0]) if self.preset.is_heart else NO_TRAIN
            )
            train = self._settled(
                self.detector.detect(output, last, None if len(last.times) else 1)
            )
            if self._is_real(train):
                likeness = matcher.likeness(templates[number], matcher.template(train))
                likely += [(likeness, number, train)] * (likeness > least)
        for _, number, train in sorted(likely, reverse=True):
            if self._distinct([train]):
                numbers.append(number)
                self._take_out(train)
        return len(numbers) > before

    def polish(self, measured: bool = False) -> list[tuple[float, float]]:
        """Detect each train anew with all the others taken out. It gives any field measures."""
        matcher, measures = self._matcher(), []
        for number, train in enumerate(self.trains):
            self.waveforms[number].add_to(self.samples)
            (output,) = matcher.outputs([train])
            if len((renewed := self.detector.detect(output, train)).times):
                self.trains[number] = train = renewed
            measures.append(
                self.detector.field_measures(output, train) if measured else (np.nan, np.nan)
            )
            self.waveforms[number] = take_out(self.samples, train.times, *self.detector)
        self._whole = None
        return measures

    def accuracy(self, train: Train) -> float:
        if not self.preset.is_heart:
            return train.accuracy()
        missing = self.samples.missing[self.samples.margin : -self.samples.margin]
        present = missing.sum(axis=1) < self.samples.n_channels
        return train.accuracy(missed_beats(train, present))

    def _matcher(self, start: int = 0, stop: int | None = None) -> Matcher:
        if stop is not None and stop - start < self.samples.n_samples:
            matcher = Matcher(
                self.samples.part(start, stop), self.detector, self.length, self._ridge
            )
        else:
            matcher = self._whole or Matcher(self.samples, self.detector, self.length, self._ridge)
            self._whole = matcher
        self._ridge = matcher.ridge
        return matcher

    def _round(self, matcher: Matcher, start: int, generator: np.random.Generator) -> list[Train]:
        """New trains in one stretch, the largest first, with times that count from its start."""
        samples, trains = matcher.samples, matcher.starts(generator)
        # Artefacts can lure the climb from a weak train, which only its rhythm sets apart.
        count = len(trains) - self.preset.patterned_starts * 2 // 3
        trains, ready = trains[:count], trains[count:]
        for share in tuning.CLIMB:
            trains = matcher.climbed(trains, share)
        trains += ready + matcher.loudest()

        def centred(train: Train) -> tuple[float, Train]:
            offset, energy = centre_of(samples, train.times, *self.detector)
            return energy * train.accuracy() ** 4, train.moved(offset, samples.n_samples)

        for step in range(self.preset.detections):
            trains = sorted(matcher.detected(trains), key=lambda train: -train.evidence)
            trains = self._distinct(trains, start, samples.n_samples)
            trains = trains if step else [centred(train)[1] for train in trains]
        trains = [each for each in trains if self._is_real(each)]
        trains = [each for each in trains if matcher.sameness(each) > self._demands(each)[1]]
        ranked = sorted(map(centred, trains), key=lambda pair: -pair[0])
        return [train for _, train in ranked[: 1 if self.preset.is_heart else None]]

    def _followed(self, template: Float32, train: Train, start: int) -> Train:
        """A stretch's train through the whole recording."""
        train = train.moved(start, self.samples.n_samples)
        (output,) = self._matcher().fixed_outputs(template[None])
        return self._settled(self.detector.detect(output, train))

    def _settled(self, train: Train) -> Train:
        for _ in range(2):
            if len(train.times):
                (train,) = self._matcher().detected([train]) or [NO_TRAIN]
        return train

    def _distinct(
        self, trains: Iterable[Train], start: int = 0, n_samples: int | None = None
    ) -> list[Train]:
        """Those that are no delayed copy of an earlier one, or of a train that is known."""
        known = [each.moved(-start, n_samples or self.samples.n_samples) for each in self.trains]
        known = [each for each in known if len(each.times) >= tuning.FEWEST_PULSES]
        reach = round(2 * self.preset.extent[1] * self.rate)
        tolerance, count = max(1, round(self.preset.separation * self.rate / 2)), len(known)

        def is_copy(train: Train, number: int) -> bool:
            other = known[number].times
            # A mother must not give way to a guess at a fetus that beats twice as fast.
            if (
                self.preset.is_heart
                and number >= count
                and len(other) > tuning.PARTS_RATIO * len(train.times)
            ):
                return False
            return shared_pulses(train.times, other, reach, tolerance) > tuning.SAME_TRAIN

        for train in trains:
            if len(train.times) and not any(is_copy(train, each) for each in range(len(known))):
                known.append(train)
        return known[count:]

    def _is_real(self, train: Train) -> bool:
        fixed, each = tuning.LEAST_EVIDENCE
        if len(train.times) < tuning.FEWEST_PULSES or train.evidence < fixed + each * len(
            train.times
        ):
            return False
        return train.accuracy() >= self._demands(train)[0]

    def _demands(self, train: Train) -> tuple[float, float]:
        """The least accuracy and sameness. Artefacts can repeat too, but keep no rhythm."""
        if train.unsteadiness > self.preset.unsteady:
            return tuning.IF_UNSTEADY
        return self.preset.least_accuracy, tuning.SAMENESS

    def _accept(self, train: Train) -> bool:
        if not self._is_real(train):
            return False
        # A fetus that turns has a new waveform, and is then found as a second train.
        for number, known in enumerate(self.trains if self.preset.is_heart else ()):
            together = np.mean(distances(train.times, known.times) < known.interval)
            ratio = abs(math.log(train.interval / known.interval))
            if together < tuning.PARTS_OVERLAP and ratio < math.log(tuning.PARTS_RATIO):
                self.trains[number] = known.joined(train, known.interval / 2)
                return True
        if len(self.trains) == self.preset.most_trains or not self._distinct([train]):
            return False
        self._take_out(train)
        return True

    def _take_out(self, train: Train) -> None:
        self.trains.append(train)
        self.waveforms.append(take_out(self.samples, train.times, *self.detector))
        self._whole = None
