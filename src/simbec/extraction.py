"""`extract`: the steps from a recording to its strongest sources."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from simbec.assembly import assemble
from simbec.backends import open_recording
from simbec.contrasts import Contrast
from simbec.files.npy import Destination
from simbec.preparing.preparation import prepare
from simbec.progress import Report, reporting
from simbec.result import Extraction
from simbec.separating.fitting import Method
from simbec.separating.request import checked_request
from simbec.separating.separation import Separation, separate


class NoMatchWarning(UserWarning):
    """No source is like a reference or a known density."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before its gradient fell to `tol`, or its step is unstable."""


def extract(
    X: Any,
    n_sources: int | Literal["all", "auto"] = "auto",
    *,
    contrast: str | Contrast = "negentropy",
    refine: bool = True,
    solver: str = "lbfgs",
    step: float | None = None,
    reference: Any = None,
    rank: int | None = None,
    mask: Any = None,
    weights: Any = None,
    init: Any = None,
    exclude: Any = None,
    tol: float | None = None,
    max_iter: int = 1000,
    random_state: int | np.random.Generator | None = None,
    channel_names: Sequence[str] | None = None,
    progress: bool | Report = False,
    device: Any = None,
    max_memory: float | None = None,
    out: Any = None,
) -> Extraction:
    """Extract the `n_sources` least Gaussian sources of a recording, strongest first.

    It maximises the sum of d_i psi(y_i) subject to Cov(y) = I, where psi is the contrast
    (Cruces, Cichocki and Amari 2004, eq. 32). It then refines the sources and judges each one.

    Args:
        X: Samples x channels, as a NumPy, Torch, Dask, HDF5 or Zarr array or a DataFrame, or
            MNE's Raw or Epochs.
            It is never changed. Glitches and samples with a NaN are left out of the fit.
        n_sources: How many sources, "all" for as many as the rank, or "auto" for those that are
            significantly non-Gaussian. Every dimension is searched, however few are asked for.
        contrast: "negentropy", "logcosh", "kurtosis", "skewness", another name in
            `simbec.contrasts.NAMED`, or a `simbec.contrasts` object.
        refine: Polish each source with its own density, and let the sources be slightly
            correlated. False gives the contrast's maximum among uncorrelated outputs.
        solver: "lbfgs", "natural-gradient" (eq. 59), or "jade", which separates all the sources by
            its own contrast and keeps the strongest.
        step: The natural gradient's fixed step. By default it adapts (eq. 65).
        reference: For each wanted source, a signal, a spatial pattern or a channel's name that it
            resembles. Several go in a list or as columns.
        rank: Keep only this many principal components of the standardised channels.
        mask: True for each sample to fit on. The sources still cover all samples.
        weights: The d_i, positive and not increasing. By default they are equal.
        init: Filters (sources x channels), an earlier result or "random", to climb from with no
            search.
        exclude: Filters or an earlier result. The new sources are others than theirs.
        tol: Stop when no entry of the gradient exceeds this. By default it is 1e-4, and for
            the refinement a tenth of the sampling error, or until it stops gaining.
        max_iter: The most iterations on all the samples, for the solver and for the refinement.
        random_state: Seeds the subsamples and the random starts. The default is a fixed seed.
        channel_names: One name a channel. By default, a DataFrame's columns.
        progress: True for a status line, or a function that takes each status message.
        device: Such as "cuda", to work there through PyTorch. By default a tensor's own device.
        max_memory: The bytes that the whitened samples may take. Beyond that, X is read in blocks.
            By default 6e8 for an array on disk, what is free on a GPU, and otherwise no limit.
        out: A path for a new .npy file, or an array such as a Zarr one, to write the sources to.
    """
    request = checked_request(
        X,
        n_sources,
        contrast,
        Method(refine, solver, step, rank, tol, max_iter),
        reference=reference,
        mask=mask,
        weights=weights,
        init=init,
        exclude=exclude,
        random_state=random_state,
        channel_names=channel_names,
        device=device,
        max_memory=max_memory,
    )
    destination = Destination(out)
    with (
        destination.opened() as maker,
        open_recording(request.given.data, request.placement._replace(out=maker)) as recording,
        reporting(progress) as report,
    ):
        prepared = prepare(recording, request.given, request.method.rank, request.most_outputs)
        separation = separate(request, prepared, report)
        filters = separation.solution.filters @ prepared.whitening.matrix
        sources = recording.project(prepared.scatter.mean, filters)
    _warn(separation)
    result = assemble(request, prepared, separation, filters, destination.result(sources))
    # The quality may wait to be found from the sources, but not from an array that the user owns.
    return (
        result if out is None or destination.is_path else replace(result, _quality=result.quality)
    )


def _warn(separation: Separation) -> None:
    if advice := separation.solution.advice:
        warnings.warn(" ".join(advice), ConvergenceWarning, stacklevel=3)
    if separation.quality and len(unmatched := np.flatnonzero(separation.quality.unmatched)):
        message = f"Nothing in X is like what was asked for as source {unmatched.tolist()}."
        warnings.warn(message, NoMatchWarning, stacklevel=3)
