"""`Quality`: the figures and the verdict for each source."""

import csv
import dataclasses
import io
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.console import Summary
from simbec.models import SIGNIFICANCE_LEVEL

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

    `Extraction.quality` and `assess` give these. Each attribute is a read-only array with one entry
    a source, unless a shape is given. A ratio is of unwanted power to the source's own, not in dB.
    On a real recording, read `sinr_db` as an upper bound.

    Attributes
    ----------
    sinr_db : ndarray
        The ratio of signal to interference plus noise, in dB. The truth is as likely to be above it
        as below.
    interval_db : ndarray
        P x 2: the range that should hold the true SINR nine times in ten.
    distance : ndarray
        The ratio due to the filter's distance from the best one that these data allow.
    sampling : ndarray
        The ratio due to the recording's finite length.
    dependence : ndarray
        The ratio due to dependence between the sources, judged by the correlations that remain.
    noise : ndarray
        The ratio due to sensor noise, or NaN where no spare dimensions reveal it.
    delays : ndarray
        The ratio due to delayed copies of other outputs.
    leakage : ndarray
        P x P: entry [i, j] is the ratio due to source j in output i.
    p_value : ndarray
        About the chance that a search in Gaussian noise finds as good an output. The noise may have
        any spectrum and any changing loudness, if all channels have the same.
    non_gaussian : ndarray
        Whether the source's density alone sets it apart from that noise. A significant source that
        is not non-Gaussian is set apart by its spectrum.
    support : ndarray
        How many samples, in effect, hold the source's power.
    unmatched : ndarray
        Whether the source is unlike the reference or the density that it was asked to match.
    unseparated : ndarray
        Whether the recording has one dimension, so that the source is all of it.
    drift : ndarray
        Whether the source wanders about as slowly as the recording is long.
    group : ndarray
        A label that the members of a dependent group share, and -1 for the other sources.
    group_sinr_db : ndarray
        The SINR in dB if the other members of the source's group count as signal.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> quality = simbec.extract(X).quality
    >>> quality.sinr_db > 20
    array([ True,  True])
    """

    sinr_db: Float64
    interval_db: Float64
    distance: Float64
    sampling: Float64
    dependence: Float64
    noise: Float64
    delays: Float64
    leakage: Float64
    p_value: Float64
    non_gaussian: Array
    support: Float64
    unmatched: Array
    unseparated: Array
    drift: Array
    group: Array
    group_sinr_db: Float64

    def __post_init__(self) -> None:
        for value in vars(self).values():
            value.flags.writeable = False

    @classmethod
    def empty(cls) -> "Quality":
        """Give the quality of a result that has no sources.

        Returns
        -------
        Quality
            An object whose arrays all have length 0.

        Examples
        --------
        >>> import simbec
        >>> simbec.Quality.empty().verdict
        ()
        """
        parts: dict[str, Array] = {field.name: np.empty(0) for field in dataclasses.fields(cls)}
        return cls(**parts | {"interval_db": np.empty((0, 2)), "leakage": np.empty((0, 0))})

    @property
    def correlation(self) -> Float64:
        """Each output's expected correlation with its true source, which is (1 + 1 / SINR)^-0.5."""
        return (1 + 10 ** (-self.sinr_db / 10)) ** -0.5

    @property
    def significant(self) -> Array:
        """Whether each source can be told from Gaussian noise: its `p_value` is below 0.01."""
        return self.p_value < SIGNIFICANCE_LEVEL

    @property
    def counted(self) -> tuple[tuple[str, ...], ...]:
        """For each source, the names of the ratios that `sinr_db` counts.

        Where "noise" is not among them, the true SINR may be lower.
        """
        rows = np.isfinite([getattr(self, term) for term in TERMS]).T
        return tuple(tuple(itertools.compress(TERMS, row)) for row in rows)

    @property
    def flags(self) -> tuple[tuple[str, ...], ...]:
        """For each source, the flags that it raised, the gravest first.

        They are "no match", "one channel", "not significant", "drift", "few samples", "delays" and
        "dependent group".
        """
        few = self.support < FEW_SAMPLES
        gravest = self.unmatched, self.unseparated, ~self.significant, self.drift
        raised = *gravest, few, self.delays > 0, self.group >= 0
        return tuple(tuple(itertools.compress(ADVICE, row)) for row in zip(*raised, strict=True))

    @property
    def verdict(self) -> tuple[str, ...]:
        """Each source's gravest flag, or else "good" from 20 dB, "fair" from 10 dB, or "poor"."""
        grades = np.array(["poor", "fair", "good"])[np.digitize(self.sinr_db, [FAIR_DB, GOOD_DB])]
        return tuple(
            (*flags, str(grade))[0] for flags, grade in zip(self.flags, grades, strict=True)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """An explanation of each flag that any source raised."""
        raised = {flag for flags in self.flags for flag in flags}
        return tuple(
            f"{key.capitalize()}: the source {text}."
            for key, text in ADVICE.items()
            if key in raised
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        """A sentence that says where `sinr_db` leaves out sensor noise, if it does anywhere."""
        unseen = np.isnan(self.noise)
        if not unseen.any():
            return ()
        where = "" if unseen.all() else f" for sources {np.flatnonzero(unseen).tolist()}"
        return (f"The SINR leaves out sensor noise{where}, since no spare dimensions reveal it.",)

    def take(self, sources: Sequence[int] | Array) -> "Quality":
        """Give the figures of some of the sources.

        Parameters
        ----------
        sources : sequence of int
            The numbers of the sources, in the order wanted.

        Returns
        -------
        Quality
            Their figures, with `leakage` cut down to their rows and columns.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> result.quality.take([1]).verdict
        ('good',)
        """
        chosen = to_numpy(sources).astype(int)
        parts = {name: value[chosen] for name, value in vars(self).items()}
        return Quality(**parts | {"leakage": parts["leakage"][:, chosen]})

    def columns(self) -> dict[str, Any]:
        """Give the figures as the columns of a table, ready for `pandas.DataFrame`.

        Returns
        -------
        dict
            For each heading, one value a source. "low_db" and "high_db" are the ends of
            `interval_db`. "leaks_most" is the source that leaks most into the output, or -1 if none
            does, and "its_leakage" is that source's ratio.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> list(result.quality.columns())[:5]
        ['sinr_db', 'low_db', 'high_db', 'correlation', 'verdict']
        """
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
            "non_gaussian": self.non_gaussian,
        }

    def csv(self) -> str:
        """Give the table of `columns` as comma-separated text.

        Returns
        -------
        str
            A line of headings, and then a line for each source that starts with its number.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> result.quality.csv().split(",")[:3]
        ['source', 'sinr_db', 'low_db']
        """
        columns, text = self.columns(), io.StringIO()
        rows = zip(range(len(self.sinr_db)), *columns.values(), strict=True)
        csv.writer(text, lineterminator="\n").writerows([("source", *columns), *rows])
        return text.getvalue()

    def cells(self) -> dict[str, list[str]]:
        """Give the main figures as they are printed in a result's table.

        Returns
        -------
        dict
            For each heading, one string a source.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> list(result.quality.cells())
        ['SINR dB', '90% range', 'verdict']
        """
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
