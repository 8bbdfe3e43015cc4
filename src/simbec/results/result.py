"""`Extraction`: a fit, with all that a user can do with it."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from simbec.backends import Scatter
from simbec.basics.arrays import to_numpy
from simbec.files.writing import drafting_one
from simbec.inputs import mne_objects, options
from simbec.preparing.whitening import unit_rows
from simbec.quality.replication import Replication, replicate
from simbec.results.storage import write_model
from simbec.results.unmixing import Which

if TYPE_CHECKING:
    from matplotlib.figure import Figure


from simbec.basics.extras import require
from simbec.models import choose_model
from simbec.results.fit import Fit
from simbec.results.presenting import findings_for, write_report

PLOTTED = 10


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Extraction(Fit):
    """P sources of a recording with N channels, strongest first. Its arrays are read-only."""

    _extract: Callable[..., "Extraction"]
    """`extract`, which lies in a higher layer."""

    def replicate(
        self, X: Any, n_refits: int = 20, random_state: int | np.random.Generator | None = None
    ) -> Replication:
        """How well each source agrees with itself when refitted on random halves of X."""
        n_refits = options.positive_integer("n_refits", n_refits)
        generator = options.checked_generator(random_state)
        if not self.n_sources:
            return Replication(np.empty(0), np.empty(0), np.empty((n_refits, 0)))
        contrast = None if self._method["refine"] else self._contrast_object().climbed
        with self._prepared(X) as prepared:
            covariance, whitening = prepared.scatter.covariance, prepared.whitening
            filters = unit_rows("filters", self.filters, covariance, whitening)
            return replicate(
                prepared.samples(), choose_model(), filters, contrast, n_refits, generator
            )

    def next(self, X: Any, n_sources: options.Count = "auto", **settings: Any) -> "Extraction":
        """The next group of sources in X, after these and all earlier groups.

        It keeps this fit's contrast, refine, solver, step, rank, tol, max_iter, random_state, mask,
        filter, breaks, device and max_memory. `settings` are parameters of `extract`, and override
        those.
        """
        contrast = settings.get("contrast") or self._contrast_object()
        kept = {"contrast": contrast, "mask": self.mask, "exclude": self, **self._method}
        kept |= {"random_state": self._asked["random_state"], "device": self._placement.device}
        kept |= {"max_memory": self._placement.max_memory}
        if settings.get("solver", kept["solver"]) != kept["solver"]:
            kept["step"] = None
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
        """The report's panels as a Matplotlib figure, for the sources `which` or the first ten.

        The other parameters are those of `report`.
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
        """Write one HTML page that needs no other file and no network.

        Args:
            path: Where to write it.
            X: The recording whose sources are drawn. By default, those of the fit.
            remove: Show X before and after these sources are removed.
            keep: Show X before and after all but these sources are removed.
            rate: Samples a second. An MNE object gives its own.
            positions: Channels x 2 or 3, for scalp maps, with x to the right and y to the nose. By
                default they come from an MNE object, or from names such as Fp1 and Cz.
            image_shape: Draw the sources as pictures of this shape, or else the patterns.
            audio: Add a player for each source.
            title: The page's heading.
            overwrite: Replace an existing file.
        """
        with drafting_one(path, overwrite) as draft:
            shown, findings = findings_for(
                self, X, remove, keep, rate, positions, image_shape, audio
            )
            write_report(draft, title, shown, findings)

    def to_mne(self, X: Any = None) -> Any:
        """A fitted `mne.preprocessing.ICA` whose first components are these sources.

        Its other components, listed in `labels_["residual"]`, are not separated, so it never finds
        them bad or removes them. Unless the fit was made on an MNE object, and not loaded since,
        pass the fit's Raw or Epochs as `X`.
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
        """Write a file for `simbec.load`. Without `sources` it is small and holds no samples."""
        quality = self.quality if self._quality else None
        held = to_numpy(self._sources) if sources and self._sources is not None else None
        stored: dict[str, Any] = {"_quality": quality, "_sources": held}
        if not sources and (listed := self._asked["reference"]):
            kept = [each if np.size(each) != self._length else None for each in listed]
            stored["_asked"] = self._asked | {"reference": kept}
        with drafting_one(path, overwrite) as draft:
            write_model(draft, vars(self) | stored)
