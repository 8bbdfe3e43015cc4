"""`extract`: the steps from a recording to its strongest sources."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from simbec.assembly import assemble, channel_filters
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
    rate: float | None = None,
    highpass: float | Literal["auto"] | None = "auto",
    lowpass: float | None = None,
    breaks: Any = None,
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

    Parameters
    ----------
    X : array, DataFrame, Raw or Epochs
        Samples x channels. An array may be NumPy's, Torch's, Dask's, HDF5's or Zarr's. It is never
        changed. Glitches and samples with a NaN are left out of the fit.
    n_sources : int, "all" or "auto"
        How many sources, "all" for as many as the rank, or "auto" for those that are significantly
        non-Gaussian. Every dimension is searched, however few are asked for.
    contrast : str or Contrast
        "negentropy", "logcosh", "kurtosis", "skewness", another name in `simbec.contrasts.NAMED`,
        or a `simbec.contrasts` object.
    refine : bool
        Polish each source with its own density, and let the sources be slightly correlated. False
        gives the contrast's maximum among uncorrelated outputs.
    solver : str
        "lbfgs", "natural-gradient" (eq. 59), or "jade", which separates all the sources by its own
        contrast and keeps the strongest.
    step : float, optional
        The natural gradient's fixed step. By default it adapts (eq. 65).
    reference : str, array or list, optional
        For each wanted source, a signal, a spatial pattern or a channel's name that it resembles.
        Several go in a list or as columns, and those that resemble one source share it.
    rate : float, optional
        Samples a second. An MNE object gives its own.
    highpass : float, "auto" or None
        The fit and its sources use only what lies above this many Hz. "auto" is 1 Hz if the
        channels drift, and 0 or None is no filter. `remove` still cleans the unfiltered data.
    lowpass : float, optional
        They use only what lies below this many Hz.
    breaks : sequence of int, optional
        The numbers of the samples that follow a join or a pause. No filter or lag crosses one. An
        MNE object gives its own.
    rank : int, optional
        Keep only this many principal components of the standardised channels.
    mask : array of bool, optional
        True for each sample to fit on. The sources still cover all samples.
    weights : sequence of float, optional
        The d_i, which are positive and do not increase. By default they are equal.
    init : array, Extraction or "random", optional
        Filters (sources x channels) to climb from, with no search.
    exclude : array or Extraction, optional
        Filters whose sources are not to be found again.
    tol : float, optional
        Stop when no entry of the gradient exceeds this. By default it is 1e-4, and the refinement
        stops at a tenth of the sampling error or when it no longer gains.
    max_iter : int
        The most iterations on all the samples, for the solver and for the refinement.
    random_state : int or Generator, optional
        Seeds the subsamples and the random starts. The default is a fixed seed.
    channel_names : sequence of str, optional
        One name a channel. By default they are a DataFrame's columns.
    progress : bool or callable
        True for a status line, or a function that takes each status message.
    device : str, optional
        Such as "cuda", to work there through PyTorch. By default it is a tensor's own device.
    max_memory : float, optional
        The bytes that the whitened samples may take. Beyond that, X is read in blocks. By default
        it is 6e8 for an array on disk, what is free on a GPU, and otherwise no limit.
    out : path or array, optional
        A new .npy file, or an array such as a Zarr one, to write the sources to.

    Returns
    -------
    Extraction
        The sources, their filters and patterns, and the quality of each.

    Raises
    ------
    ValueError or TypeError
        If X or a parameter cannot be used. The message names the cause.
    MemoryError
        Before any work, if the job cannot fit in memory.

    Warns
    -----
    ConvergenceWarning
        If the fit stopped early.
    NoMatchWarning
        If no source is like a reference or a known density.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], n_channels=8).data
    >>> simbec.extract(X).quality.verdict
    ('good', 'good')
    """
    request = checked_request(
        X,
        n_sources,
        contrast,
        Method(refine, solver, step, rank, tol, max_iter),
        reference=reference,
        rate=rate,
        highpass=highpass,
        lowpass=lowpass,
        breaks=breaks,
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
    recording, rank = request.recording, request.method.rank
    with destination.opened() as maker, reporting(progress) as report:
        placement = request.placement._replace(out=maker)
        with prepare(recording, rank, request.most_outputs, placement) as prepared:
            separation = separate(request, prepared, report)
            filters = channel_filters(request, prepared, separation.solution.filters)
            sources = prepared.whole.project(prepared.mean, filters)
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
    elif separation.nearest is not None and (separation.nearest < 0).any():
        message = f"Nothing in X is like reference {separation.nearest.argmin()}."
        warnings.warn(message, NoMatchWarning, stacklevel=3)
