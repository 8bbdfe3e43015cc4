"""What a case is: the plan that it follows, and the scores that it gives."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks import size
from benchmarks.scoreboard import tools
from benchmarks.scoreboard.recordings import HELD_OUT


class Trial(NamedTuple):
    group: str
    """The trials of a group are averaged into one row."""
    recordings: tuple[str, ...]
    seed: int

    @property
    def held_out(self) -> bool:
        return not HELD_OUT.isdisjoint(self.recordings)


class Score(NamedTuple):
    trial: Trial
    tool: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Plan:
    quick: bool
    peers: bool
    slow_peers: bool
    variants: Mapping[str, Mapping[str, Any]]
    first_seed: int

    def trials(
        self, groups: Mapping[str, Iterable[Sequence[str]]], *, quick: int, full: int
    ) -> Iterator[Trial]:
        """Each input of each group, for `quick` or `full` seeds. An input names its recordings."""
        for group, inputs in groups.items():
            for recordings in inputs:
                for number in range(size.repeats(quick if self.quick else full)):
                    trial = Trial(group, tuple(recordings), self.first_seed + number)
                    if not (self.quick and trial.held_out):
                        yield trial

    def tools(
        self,
        trial: Trial,
        asks: Sequence[Mapping[str, Any]],
        peers: Sequence[str],
        slow: Sequence[str] = (),
    ) -> dict[str, tools.Tool]:
        """simbec under each ask and variant, then the peers. Slow ones get the first seed only."""
        every = [ask | variant for variant in self.variants.values() for ask in asks]
        labels = [tools.label(ask, name) for name in self.variants for ask in asks]
        ours = dict(zip(labels, map(tools.extractor, every), strict=True))
        if self.slow_peers and trial.seed == self.first_seed:
            peers = [*peers, *slow]
        return ours | {name: tools.PEERS[name] for name in peers if self.peers}


class Measure(NamedTuple):
    digits: int
    better: int = 1
    """1 if higher is better, -1 if lower is, and 0 if it only describes."""


class Case(NamedTuple):
    title: str
    measures: dict[str, Measure]
    """The columns before the seconds. The first sums the case up."""
    run: Callable[[Plan], Iterator[Score]]
    published: str = ""


def singly(groups: Mapping[str, Iterable[str]]) -> dict[str, list[tuple[str]]]:
    """Groups in which each recording is an input of its own."""
    return {group: [(name,) for name in names] for group, names in groups.items()}
