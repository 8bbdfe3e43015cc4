"""`Extraction`: a fit, with all that a user can do with it."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from simbec.backends import Scatter
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.extras import require
from simbec.files.writing import drafting_one
from simbec.inputs import mne_objects, options
from simbec.quality.replication import Replication, halves, replicate
from simbec.quality.tuning import FEWEST_REPLICATED
from simbec.results.fit import Fit
from simbec.results.presenting import findings_for, write_report
from simbec.results.storage import write_model
from simbec.results.unmixing import Which

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTTED = 10


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Extraction(Fit):
    """The P sources that were found in a recording of N channels, strongest first.

    `extract` and `load` make these; do not build one yourself. It cannot be changed, its arrays are
    read-only, and it prints as a table.

    Attributes
    ----------
    filters : ndarray
        P x N, so that `sources = (X - mean) @ filters.T` after any high-pass or low-pass.
    patterns : ndarray
        N x P: what one unit of each source adds to each channel, in the channel's units.
    mean : ndarray
        Each channel's mean, in its own units.
    deviation : ndarray
        Each channel's standard deviation, after any filter.
    index : ndarray
        Each source's value of the contrast.
    contrast : str
        The contrast's name.
    closeness : ndarray or None
        Each source's correlation with its reference signal, or its cosine with its reference
        pattern. It is None for a fit with no reference.
    nearest : ndarray or None
        For each reference, the number of its source, or -1 if no source was left to give it.
    band_share : ndarray or None
        The share of each source's power that lies in the `band`, if one was asked for.
    excluded : ndarray
        The filters of earlier groups of sources, which were not to be found again.
    rank : int
        How many dimensions were searched.
    n_samples : int
        How many samples the fit used.
    left_out : LeftOut
        The numbers of the samples and channels that the fit did not use.
    converged : bool
        Whether the gradient fell to `tol`. With no `tol`, a refinement that stopped gaining also
        counts, if it is within a sampling error of the top.
    n_iter : int
        How many iterations ran on all the samples, after the search.
    gradient : float
        The largest entry of the final gradient, which `tol` bounds.
    history : History
        The course of the contrast's last climb.
    channel_names : tuple of str or None
        The channels' names, if they had any.
    units : tuple of str or None
        The channels' units, if the recording stated them.
    rate : float or None
        The recording's samples a second, if that was known.
    highpass : float or None
        The cut-off of the fit's high-pass, in Hz, or in cycles a sample if there is no rate.
    lowpass : float or None
        The cut-off of the fit's low-pass, in Hz.
    mask : ndarray or None
        False for each sample that the user or the recording's annotations kept out of the fit.
    breaks : ndarray
        The numbers of the samples that follow a join or a pause, or that start an epoch.
    version : str or None
        The release of simbec that made the fit. Model files of format 1 do not record it.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> result = simbec.extract(X)
    >>> result.sources.shape, result.patterns.shape
    ((20000, 2), (8, 2))
    """

    _extract: Callable[..., "Extraction"]
    """The function `extract`. It lies in a higher layer, so it cannot be imported here."""

    def replicate(
        self, X: Any, n_refits: int = 20, random_state: int | np.random.Generator | None = None
    ) -> Replication:
        """Measure how well each source comes out again in fits on separate halves of X.

        X is cut into eight blocks of time, which are dealt into two halves at random. Each half is
        searched afresh, so the two share no sample and no start. Trust a source whose `lowest` is
        above about 0.95. `quality.agreement` predicts a like figure without any refit.

        Parameters
        ----------
        X : array, DataFrame, Raw or Epochs
            The recording that was fitted, samples x channels.
        n_refits : int
            How many halves to refit on. Each costs about as much as a fit.
        random_state : int or Generator, optional
            Seeds the choice of halves. The default is a fixed seed.

        Returns
        -------
        Replication
            Each source's correlations with its refitted self.

        Raises
        ------
        ValueError
            If X lacks a channel of the fit, is not as long as the fit's mask, or has fewer than
            four samples a channel.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> result.replicate(X, n_refits=5).lowest > 0.95
        array([ True,  True])
        """
        n_refits = options.positive_integer("n_refits", n_refits)
        generator = options.checked_generator(random_state)
        if not self.n_sources:
            return Replication(np.empty(0), np.empty(0), np.empty((n_refits, 0)))
        with self._prepared(X) as prepared:
            covariance, usable = (
                prepared.scatter.covariance,
                np.ones(prepared.whole.n_samples, bool),
            )
            usable[prepared.dropped] = False
        if usable.sum() < FEWEST_REPLICATED * len(self.mean):
            raise ValueError(
                f"Half of {usable.sum():,} samples is too few to fit {len(self.mean)} channels."
            )
        recording, contrast = self._recording(X), self._contrast_object()
        settings = self._kept() | {"contrast": "negentropy" if contrast.n_outputs else contrast}
        settings |= {"exclude": self.excluded if len(self.excluded) else None}
        # A search that a reference or a density had led would start from the answer.
        is_open = (
            self._asked["n_sources"] == "auto" or self._asked["reference"] or contrast.n_outputs
        )

        def refit(mask: Array, seeks_more: bool) -> Float64:
            count = self.n_sources * (1 + seeks_more)
            asked = "auto" if is_open else "all" if count >= self.rank else count
            half = settings | {"mask": mask, "random_state": generator}
            return self._extract(recording, asked, **half).filters

        masks = halves(usable, recording.breaks, generator)
        return replicate(self.filters, covariance, refit, masks, n_refits)

    def _kept(self) -> dict[str, Any]:
        """The settings that a further fit of this recording keeps."""
        placement = {"device": self._placement.device, "max_memory": self._placement.max_memory}
        return self._method | placement | {"random_state": self._asked["random_state"]}

    def next(self, X: Any, n_sources: options.Count = "auto", **settings: Any) -> "Extraction":
        """Extract the next group of sources, leaving out these and all earlier groups.

        Parameters
        ----------
        X : array, DataFrame, Raw or Epochs
            Samples x channels, usually the recording that was fitted.
        n_sources : int, "all" or "auto"
            How many further sources, as in `extract`.
        **settings
            Any parameters of `extract`. By default the new fit keeps this one's contrast, refine,
            time_structure, band, solver, step, rank, tol, max_iter, random_state, mask, filter,
            breaks, device and max_memory.

        Returns
        -------
        Extraction
            The new sources alone. Its `excluded` holds the filters of the earlier groups.

        Raises
        ------
        ValueError
            As `extract` does, or if a loaded model was fitted with a contrast object and `contrast`
            is not given again.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> second = simbec.extract(X, 1).next(X, 1)
        >>> second.n_sources, second.excluded.shape
        (1, (1, 8))
        """
        contrast = settings.get("contrast") or self._contrast_object()
        kept = {"contrast": contrast, "mask": self.mask, "exclude": self, **self._kept()}
        if settings.get("solver", kept["solver"]) != kept["solver"]:
            kept["step"] = None
        if settings.get("reference") is not None:
            kept["band"] = None
        return self._extract(self._recording(X), n_sources, **kept | settings)

    def plot(
        self,
        X: Any = None,
        which: Which | None = None,
        *,
        remove: Which | None = None,
        keep: Which | None = None,
        rate: float | None = None,
        positions: Any = None,
        image_shape: tuple[int, ...] | None = None,
    ) -> "Figure":
        """Draw the panels of the report with Matplotlib.

        Parameters
        ----------
        X : array, DataFrame, Raw or Epochs, optional
            The recording whose sources are drawn. By default they are those of the fit.
        which : int or sequence of int, optional
            The numbers of the sources to draw, in order. By default they are the first ten.
        remove, keep : int or sequence of int, optional
            Also show X before and after a cleaning, as in `report`.
        rate : float, optional
            Samples a second, for axes in seconds and Hz.
        positions : array, optional
            Channels x 2 or 3, for scalp maps, as in `report`.
        image_shape : tuple of int, optional
            The shape of a picture, as in `report`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is neither shown nor saved.

        Raises
        ------
        ValueError
            If a source does not exist, or as `report` does.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> result.plot(which=[0], rate=250).savefig("source.png")
        """
        # Matplotlib is slow to load.
        from simbec.report import rows
        from simbec.report.figure import draw

        _, findings = findings_for(self, X, remove, keep, rate, positions, image_shape, False)
        which = range(min(self.n_sources, PLOTTED)) if which is None else which
        numbers = list(which) if isinstance(which, Iterable) else [which]
        shown = rows.source_rows(findings, sorted(self._numbers(numbers), key=numbers.index))
        return draw([*rows.cleaning_rows(findings), *shown, *rows.leakage_rows(findings)])

    def report(
        self,
        path: str | os.PathLike[str],
        X: Any = None,
        *,
        remove: Which | None = None,
        keep: Which | None = None,
        rate: float | None = None,
        positions: Any = None,
        image_shape: tuple[int, ...] | None = None,
        audio: bool = False,
        title: str = "simbec report",
        overwrite: bool = False,
    ) -> None:
        """Write one HTML page about the sources, which needs no other file and no network.

        Parameters
        ----------
        path : str or path
            Where to write the page.
        X : array, DataFrame, Raw or Epochs, optional
            The recording whose sources are drawn. By default they are those of the fit.
        remove : int or sequence of int, optional
            Show X before and after these sources are removed.
        keep : int or sequence of int, optional
            Show X before and after all but these sources are removed.
        rate : float, optional
            Samples a second, for axes in seconds and Hz. By default it is the recording's own.
        positions : array, optional
            Channels x 2 or 3, for scalp maps, with x to the right and y to the nose. By default
            they come from an MNE object, or from names such as Fp1 and Cz.
        image_shape : tuple of int, optional
            (height, width) or (height, width, 3). The sources are drawn as pictures of this shape,
            or the patterns are if the channels are the pixels.
        audio : bool
            Add a player for each source. It needs a rate.
        title : str
            The page's heading.
        overwrite : bool
            Replace an existing file.

        Raises
        ------
        FileExistsError
            If the file exists and `overwrite` is False.
        ValueError
            If `remove` or `keep` comes without X or with the other, or a shape does not suit the
            data.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> result.report("report.html", X, remove=[0], rate=250)
        """
        with drafting_one(path, overwrite) as draft:
            shown, findings = findings_for(
                self, X, remove, keep, rate, positions, image_shape, audio
            )
            write_report(draft, title, shown, findings)

    def to_mne(self, X: Any = None) -> Any:
        """Convert the result to a fitted ICA object of MNE.

        MNE needs as many components as the rank, so these sources are followed by unseparated ones,
        listed in `labels_["residual"]`. The object never finds those bad or removes them.

        Parameters
        ----------
        X : Raw or Epochs, optional
            The recording that was fitted. It is needed if the fit was not made on an MNE object, or
            was loaded from a file.

        Returns
        -------
        mne.preprocessing.ICA
            An object whose first P components are these sources.

        Raises
        ------
        ValueError
            If X is needed and is not an MNE object, or the data have a rank below 2.
        ModuleNotFoundError
            If MNE is not installed.

        Examples
        --------
        >>> import mne, simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 4).data
        >>> raw = mne.io.RawArray(1e-6 * X.T, mne.create_info(4, 250, "eeg"), verbose="error")
        >>> simbec.extract(raw, 2).to_mne().labels_
        {'residual': [2, 3]}
        """
        require("mne", "to_mne")
        from simbec.results.to_mne import to_ica

        model, info, covariance = self, self._info, self._covariance
        if mne_objects.is_mne(X):
            model = self._suited(self._recording(X), False)
            info = mne_objects.fitted_info(X, self.channel_names)
            with self._prepared(X) as prepared:
                covariance = prepared.scatter.covariance
        elif X is not None or info is None or covariance is None:
            raise ValueError("to_mne needs the fit's recording as an MNE object: to_mne(raw).")
        rank, scatter = None if self._method["rank"] else self.rank, Scatter(model.mean, covariance)
        return to_ica(
            model.filters, model.patterns, scatter, rank, info, self.n_samples, self.n_iter
        )

    def save(
        self, path: str | os.PathLike[str], *, sources: bool = True, overwrite: bool = False
    ) -> None:
        """Write the result to a file for `simbec.load`. The file is written whole or not at all.

        Parameters
        ----------
        path : str or path
            Where to write it. It is a NumPy .npz archive, whatever its name.
        sources : bool
            False leaves out the sources and any reference signals, so that the file is small and
            holds no samples.
        overwrite : bool
            Replace an existing file.

        Raises
        ------
        FileExistsError
            If the file exists and `overwrite` is False.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> result = simbec.extract(X)
        >>> result.save("small.npz", sources=False)
        >>> simbec.load("small.npz").transform(X).shape
        (20000, 2)
        """
        quality = self.quality if self._quality else None
        held = to_numpy(self._sources) if sources and self._sources is not None else None
        stored: dict[str, Any] = {"_quality": quality, "_sources": held}
        stored["_labelling"] = self._shown_labels
        if not sources and (listed := self._asked["reference"]):
            kept = [each if np.size(each) != self._length else None for each in listed]
            stored["_asked"] = self._asked | {"reference": kept}
        with drafting_one(path, overwrite) as draft:
            write_model(draft, vars(self) | stored)
