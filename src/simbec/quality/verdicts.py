"""`Quality`: the figures and the verdict for each source."""

import csv
import dataclasses
import io
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.basics.console import Summary
from simbec.models.base import SIGNIFICANCE_LEVEL

FEW_SAMPLES = 10
GOOD_DB, FAIR_DB = 20, 10
TERMS = ("distance", "sampling", "dependence", "noise", "delays")
ADVICE = {
    "no match": "is the nearest that was found to its reference or density, but is not like it",
    "one channel": "is the recording's only dimension, and a single channel cannot be separated",
    "not significant": "cannot be told from what a search finds in Gaussian noise",
    "drift": (
        "wanders about as slowly as the recording is long, as a drift does. To look beneath it,"
        " set a highpass"
    ),
    "few samples": "rests on a few samples, such as a glitch",
    "delays": "follows other outputs at a lag, so the mixture does not look instantaneous",
    "dependent group": "is one of a group that is apart from the rest, but not within itself",
}


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Quality:
    """How well each of P sources was separated, estimated without the true sources.

    Ratios are of unwanted power to the source's own. The arrays are read-only.
    """

    sinr_db: Float64
    """Signal to interference plus noise. The truth is as likely to be above it as below."""
    interval_db: Float64
    """P x 2: the range that holds the truth nine times in ten."""
    distance: Float64
    """The ratio due to the filter's distance from the best one that these data allow."""
    sampling: Float64
    """The ratio due to the recording's finite length."""
    dependence: Float64
    """The ratio due to dependence between the sources, judged by the correlations that remain."""
    noise: Float64
    """The ratio due to sensor noise, or NaN where no spare dimensions reveal it."""
    delays: Float64
    """The ratio due to delayed copies of other outputs."""
    leakage: Float64
    """P x P: the ratio due to source j in output i."""
    p_value: Float64
    """About the chance that a search in Gaussian noise finds as non-Gaussian an output."""
    support: Float64
    """How many samples, in effect, hold the source's power."""
    unmatched: Array
    """Whether the source is unlike the reference or the density that it was asked to match."""
    unseparated: Array
    """Whether the recording has one dimension, so that the source is all of it."""
    drift: Array
    """Whether the source wanders about as slowly as the recording is long."""
    group: Array
    """A label that the members of a dependent group share, and -1 for the other sources."""
    group_sinr_db: Float64
    """The same as `sinr_db`, but with the source's own group counted as signal."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            value.flags.writeable = False

    @classmethod
    def empty(cls) -> "Quality":
        parts: dict[str, Array] = {field.name: np.empty(0) for field in dataclasses.fields(cls)}
        return cls(**parts | {"interval_db": np.empty((0, 2)), "leakage": np.empty((0, 0))})

    @property
    def correlation(self) -> Float64:
        """The expected correlation with the true source."""
        return (1 + 10 ** (-self.sinr_db / 10)) ** -0.5

    @property
    def significant(self) -> Array:
        return self.p_value < SIGNIFICANCE_LEVEL

    @property
    def counted(self) -> tuple[tuple[str, ...], ...]:
        """For each source, the terms in `sinr_db`. Without "noise", the truth may be lower."""
        rows = np.isfinite([getattr(self, term) for term in TERMS]).T
        return tuple(tuple(itertools.compress(TERMS, row)) for row in rows)

    @property
    def flags(self) -> tuple[tuple[str, ...], ...]:
        """For each source, the keys of `ADVICE` that apply, the gravest first."""
        few = self.support < FEW_SAMPLES
        gravest = self.unmatched, self.unseparated, ~self.significant, self.drift
        raised = *gravest, few, self.delays > 0, self.group >= 0
        return tuple(tuple(itertools.compress(ADVICE, row)) for row in zip(*raised, strict=True))

    @property
    def verdict(self) -> tuple[str, ...]:
        """The gravest flag, or else "good" from 20 dB, "fair" from 10 dB, and "poor" below."""
        grades = np.array(["poor", "fair", "good"])[np.digitize(self.sinr_db, [FAIR_DB, GOOD_DB])]
        return tuple(
            (*flags, str(grade))[0] for flags, grade in zip(self.flags, grades, strict=True)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What each raised flag means."""
        raised = {flag for flags in self.flags for flag in flags}
        return tuple(
            f"{key.capitalize()}: the source {text}."
            for key, text in ADVICE.items()
            if key in raised
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        unseen = np.isnan(self.noise)
        if not unseen.any():
            return ()
        where = "" if unseen.all() else f" for sources {np.flatnonzero(unseen).tolist()}"
        return (f"The SINR leaves out sensor noise{where}, since no spare dimensions reveal it.",)

    def take(self, sources: Sequence[int] | Array) -> "Quality":
        """The figures of these sources alone."""
        chosen = np.asarray(sources, int)
        parts = {name: value[chosen] for name, value in vars(self).items()}
        return Quality(**parts | {"leakage": parts["leakage"][:, chosen]})

    def columns(self) -> dict[str, Any]:
        """Every figure with one value a source, ready for a DataFrame."""
        others = self.leakage.max(axis=1, initial=0)
        return {
            "sinr_db": self.sinr_db,
            "low_db": self.interval_db[:, 0],
            "high_db": self.interval_db[:, 1],
            "correlation": self.correlation,
            "verdict": self.verdict,
            "flags": ["; ".join(flags) for flags in self.flags],
            "p_value": self.p_value,
            **{term: getattr(self, term) for term in TERMS},
            "leaks_most": [row.argmax() if row.any() else -1 for row in self.leakage],
            "its_leakage": others,
            "support": self.support,
            "group": self.group,
            "group_sinr_db": self.group_sinr_db,
        }

    def csv(self) -> str:
        columns, text = self.columns(), io.StringIO()
        rows = zip(range(len(self.sinr_db)), *columns.values(), strict=True)
        csv.writer(text, lineterminator="\n").writerows([("source", *columns), *rows])
        return text.getvalue()

    def cells(self) -> dict[str, list[str]]:
        return {
            "SINR dB": [f"{value:z.1f}" for value in self.sinr_db],
            "90% range": [f"{low:z.0f} to {high:z.0f}" for low, high in self.interval_db],
            "verdict": list(self.verdict),
        }

    def __repr__(self) -> str:
        return self._summary().shortened().text()

    def _repr_html_(self) -> str:
        return self._summary().shortened().html()

    def _summary(self) -> Summary:
        expected = {"correlation": [f"{value:.4f}" for value in self.correlation]}
        return Summary.of(
            f"Quality of {len(self.sinr_db)} sources",
            expected | self.cells(),
            self.notes + self.caveats,
        )
