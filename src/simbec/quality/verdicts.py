"""`Quality`: the figures and the verdict for each source."""

import csv
import dataclasses
import io
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.console import Summary, listed
from simbec.models import SIGNIFICANCE_LEVEL
from simbec.quality.advice import CAUSES, FLAGS, GOOD, flag_sentence

FEW_SAMPLES = 10
GOOD_DB, FAIR_DB = 20, 10
# A grade allows for an interval that reaches this far below it.
SLACK_DB = 5
REPEATING = 0.9
TERMS = ("distance", "sampling", "dependence", "noise", "delays")


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Quality:
    """How well each of P sources was separated, estimated without the true sources.

    `Extraction.quality` and `assess` give these. Each attribute is a read-only array with one entry
    a source, unless a shape is given. A ratio is of unwanted power to the source's own, not in dB.
    `agreement` says whether a filter would come out again, `background` how much of its output no
    filter removes, and `sinr_db` takes in both.

    Attributes
    ----------
    sinr_db : ndarray
        The ratio of signal to interference plus noise, in dB. The truth is as likely to be above it
        as below.
    interval_db : ndarray
        P x 2: the range that should hold the true SINR nine times in ten.
    agreement : ndarray
        The correlation to expect with the same output of a fit on another recording like this one.
    distance : ndarray
        The ratio due to the filter's distance from the best one that these data allow.
    sampling : ndarray
        The ratio due to the recording's finite length.
    dependence : ndarray
        The ratio due to dependence between the sources, judged by the correlations that remain.
    noise : ndarray
        The ratio due to steady background: sensor noise, and sources too many to separate.
    most_noise : ndarray
        That ratio is above this one time in twenty.
    mixing : ndarray
        The ratio due to other sources' events, where those clearly have other patterns, or else 0.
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
    agreement: Float64
    distance: Float64
    sampling: Float64
    dependence: Float64
    noise: Float64
    most_noise: Float64
    mixing: Float64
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
    def background(self) -> Float64:
        """The share of each output's power that is steady background, from 0 to 1."""
        return self.noise / (1 + self.noise)

    @property
    def counted(self) -> tuple[tuple[str, ...], ...]:
        """For each source, the names of the ratios that `sinr_db` counts.

        Only a model that was saved in format 1, 2 or 3 lacks any.
        """
        rows = np.isfinite([getattr(self, term) for term in TERMS]).T
        return tuple(tuple(itertools.compress(TERMS, row)) for row in rows)

    @property
    def flags(self) -> tuple[tuple[str, ...], ...]:
        """For each source, the flags that it raised, the gravest first.

        They are "no match", "one channel", "not significant", "drift", "few samples", "delays",
        "dependent group", "mixed", "may not repeat" and "may be noisy".
        """
        few = self.support < FEW_SAMPLES
        gravest = self.unmatched, self.unseparated, ~self.significant, self.drift, few
        # The last two are raised only where the figure, or the top of its range, promises too much.
        fickle = (self.agreement < REPEATING) & (self.sinr_db >= FAIR_DB)
        hoped = np.maximum(self.sinr_db, self.interval_db[:, 1] - 2 * SLACK_DB)
        promised = np.array([-np.inf, FAIR_DB, GOOD_DB])[np.digitize(hoped, [FAIR_DB, GOOD_DB])]
        noisy = self.most_noise > 10 ** ((SLACK_DB - promised) / 10)
        raised = *gravest, self.delays > 0, self.group >= 0, self.mixing > 0, fickle, noisy
        return tuple(tuple(itertools.compress(FLAGS, row)) for row in zip(*raised, strict=True))

    @property
    def verdict(self) -> tuple[str, ...]:
        """Each source's gravest flag, or else "good", "fair" or "poor".

        A good source has 20 dB or more, and a range that stays above 15 dB. A fair one has 10 dB.
        """
        is_sure = self.interval_db[:, 0] >= GOOD_DB - SLACK_DB
        grades = np.minimum(np.digitize(self.sinr_db, [FAIR_DB, GOOD_DB]), 1 + is_sure)
        return tuple(
            (*flags, ("poor", "fair", "good")[grade])[0]
            for flags, grade in zip(self.flags, grades, strict=True)
        )

    @property
    def advice(self) -> tuple[str, ...]:
        """For each source, what its verdict means and what to do about it."""
        terms = np.nan_to_num([getattr(self, term) for term in CAUSES])
        causes = np.array([*CAUSES.values()])[terms.argmax(axis=0)].tolist()
        return tuple(
            flag_sentence(verdict) if verdict in FLAGS else GOOD if verdict == "good" else cause
            for verdict, cause in zip(self.verdict, causes, strict=True)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """An explanation of each flag that any source raised, and then the `caveats`."""
        raised = {flag for flags in self.flags for flag in flags}
        texts = (
            f"{flag.capitalize()}: the source {FLAGS[flag]}." for flag in FLAGS if flag in raised
        )
        return *texts, *self.caveats

    @property
    def caveats(self) -> tuple[str, ...]:
        """A sentence that says so, if the figures were saved by a release that left out noise."""
        if not np.isnan(self.most_noise).any():
            return ()
        return (
            "These figures were saved without an estimate of the background, and may be too high."
            " Assess the model on its recording to judge it anew.",
        )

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
            "agreement": self.agreement,
            "background": self.background,
            "most_noise": self.most_noise,
            "mixing": self.mixing,
            "advice": self.advice,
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
        ['agreement', 'background', 'SINR dB', '90% range', 'verdict']
        """
        return {
            "agreement": [f"{value:.2f}".replace("nan", "") for value in self.agreement],
            "background": [f"{value:.0%}".replace("nan%", "") for value in self.background],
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
            self.notes + self._graded(),
        )

    def _graded(self) -> tuple[str, ...]:
        """The advice that `notes` lacks, each sentence once and with the sources that it is for."""
        numbers: dict[str, list[str]] = {}
        for number, (flags, advice) in enumerate(zip(self.flags, self.advice, strict=True)):
            if not flags:
                numbers.setdefault(advice, []).append(str(number))
        return tuple(
            f"Source{'s' * (len(each) > 1)} {listed(each)}: {advice}"
            for advice, each in numbers.items()
        )
