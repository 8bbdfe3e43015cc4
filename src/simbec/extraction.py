"""`extract`: every stage from a recording to its sources, in order.

Data flow one way: read and check, prepare, search, maximise, refine, arrange, judge, and present.
"""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from simbec.basics.console import Status, status_line
from simbec.contrasts import Contrast
from simbec.files.writing import Destination
from simbec.inputs.request import Method, Request, checked_request
from simbec.preparing.filtering import with_band
from simbec.preparing.preparation import Prepared, prepare
from simbec.preparing.whitening import patterns_of
from simbec.quality.judging import judge
from simbec.quality.noise import noise_model
from simbec.quality.verdicts import Quality
from simbec.results.building import Separation, channel_filters, fields_of
from simbec.results.pulses import read_pulses
from simbec.results.result import Extraction
from simbec.results.storage import PULSE_FORMAT, format_of, read_model
from simbec.search.few_samples import separate_damped
from simbec.search.maximising import maximise, refine_for_goal, search
from simbec.search.posing import piloted, pose, readmit
from simbec.solvers.climbing import Solution


class NoMatchWarning(UserWarning):
    """Warns that no source is like a reference or a known density that was asked for."""


class ConvergenceWarning(UserWarning):
    """Warns that a fit stopped before its gradient fell to `tol`, or that its step is unstable."""


def extract(
    X: Any,
    n_sources: int | Literal["all", "auto"] = "auto",
    *,
    contrast: str | Contrast = "negentropy",
    refine: bool = True,
    time_structure: Literal["auto", False] = "auto",
    solver: str = "lbfgs",
    step: float | None = None,
    reference: Any = None,
    band: tuple[float, float] | None = None,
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
    progress: bool | Status = False,
    device: Any = None,
    max_memory: float | None = None,
    out: Any = None,
) -> Extraction:
    """Extract the sources of a recording, the least Gaussian first.

    It maximises the sum of d_i psi(y_i) subject to Cov(y) = I, where psi is the contrast
    (Cruces, Cichocki and Amari 2004, eq. 32). It then refines the sources, by their spectra and
    loudness too if they have any, and judges each one.

    Parameters
    ----------
    X : array, DataFrame, Raw or Epochs
        Samples x channels. An array may be NumPy's, Torch's, Dask's, HDF5's or Zarr's. It is never
        changed. Glitches and samples with a NaN are left out of the fit. A list of the runs of one
        sitting is fitted as one recording.
    n_sources : int, "all" or "auto"
        How many sources, "all" for as many as the rank, or "auto" for those that can be told from
        Gaussian noise. Every dimension is searched, however few are asked for.
    contrast : str or Contrast
        "negentropy", "logcosh", "kurtosis", "skewness", another name in `simbec.contrasts.NAMED`,
        or a `simbec.contrasts` object.
    refine : bool
        Polish each source with its own density, and let the sources be slightly correlated. False
        gives the contrast's maximum among uncorrelated outputs.
    time_structure : "auto" or False
        Let the refinement use each source's spectrum and changing loudness, if the recording shows
        any. It needs no rate. False takes the samples as independent, as the paper does.
    solver : str
        "lbfgs", "natural-gradient" (eq. 59), or "jade", which separates all the sources by its own
        contrast and keeps the strongest.
    step : float, optional
        The natural gradient's fixed step. By default it adapts (eq. 65).
    reference : str, array or list, optional
        For each wanted source, a signal, a spatial pattern or a channel's name that it resembles.
        Several go in a list or as columns, and those that resemble one source share it.
    band : (float, float), optional
        Take the sources with the largest shares of their power between these frequencies in Hz,
        such as (8, 13) for alpha. It needs a rate. Unlike `lowpass`, it filters nothing.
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
    # Read and check.
    request = checked_request(
        X,
        n_sources,
        contrast,
        Method(refine, solver, step, rank, tol, max_iter, time_structure, band),
        reference=reference,
        rate=rate,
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
    recording = with_band(
        request.recording, highpass, lowpass, request.has_lead, request.method.band
    )
    request, destination = request._replace(recording=recording), Destination(out)

    with destination.opened() as maker, status_line(progress) as status:
        # Prepare: filter, leave out gaps and glitches, find the rank, and whiten.
        placement = request.placement._replace(out=maker)
        with prepare(recording, request.method.rank, request.most_outputs, placement) as prepared:
            separation = _separate(request, prepared, highpass == "auto", status)
            filters = channel_filters(request, prepared, separation.solution.filters)
            patterns = patterns_of(filters, prepared.scatter.covariance)
            sources = prepared.whole.project(prepared.mean, filters)

    # Present.
    _warn(separation)
    sources = destination.result(sources)
    fields = fields_of(request, prepared, separation, filters, patterns, sources)
    result = Extraction(**fields, _extract=extract)
    # The quality may wait to be found from the sources, but not from an array that the user owns.
    is_ours = out is None or destination.is_path
    return result if is_ours else replace(result, _quality=result.quality)


def _separate(
    request: Request, prepared: Prepared, shuns_drift: bool, status: Status | None
) -> Separation:
    """Run the stages that work on the whitened samples.

    The whitened copy lives only in this function, so it is freed before the sources are made.
    """
    method, problem = request.method, pose(request, prepared, status)

    # Search for the wanted sources, and maximise the contrast among uncorrelated outputs.
    if damped := separate_damped(request, prepared, problem):
        solution, settled = damped.solution, True
    else:
        with piloted(request, prepared, problem) as pilot:
            solution = pilot.carried_over(maximise(pilot.problem, *search(pilot.problem)))
            settled = pilot.whitening is not None
        del pilot

    # Start again, once, without any silence that the sources share.
    silence = problem.model.silence(problem.samples, solution.filters)
    if len(silence) and not len(prepared.left_out.silence):
        del problem
        prepared.leave_out(silence)
        return _separate(request, prepared, shuns_drift, status)

    # Bring back any sources that were excluded from the search.
    excluded = solution.filters[:0]
    if len(request.excluded):
        filters = solution.filters @ problem.whitening
        del problem
        problem, filters, excluded = readmit(request, prepared, filters, status)
        solution = replace(solution, filters=filters)
    samples, model, goal = problem.samples, problem.model, problem.goal

    # Refine each source by the likelihood of its own fitted score.
    refined, notes = None, list[str]()
    if method.refine:
        solution, refined, notes = damped or refine_for_goal(problem, solution, excluded, settled)
    if not len(solution.filters):
        return Separation(Solution.empty(len(prepared.whitening.matrix)), Quality.empty())

    # Arrange them in the order and signs that were asked for.
    solution, unmatched, closeness, nearest, shares = goal.arrange(samples, model, solution)

    # Judge them. Unrefined outputs that span the data can be judged later, if anyone asks.
    can_wait = not (refined or method.uses_time or prepared.dithered) and unmatched is None
    if can_wait and goal.n_sources == samples.rank:
        return Separation(solution, None, notes)
    filters, noise = np.vstack([solution.filters, excluded]), noise_model(prepared, method.rank)
    quality = judge(samples, model, filters, refined, noise, goal.climbs)
    quality = quality.take(range(len(solution.filters)))
    if unmatched is not None:
        is_drift = quality.drift & (shuns_drift and nearest is not None)
        quality = replace(quality, unmatched=unmatched | ~quality.significant | is_drift)
    kept = goal.kept(quality.significant, quality.non_gaussian)
    solution, shares = solution.reordered(kept), None if shares is None else shares[kept]
    return Separation(solution, quality.take(kept), notes, closeness, nearest, shares)


def _warn(separation: Separation) -> None:
    if advice := separation.solution.advice:
        warnings.warn(" ".join(advice), ConvergenceWarning, stacklevel=3)
    if separation.quality and len(unmatched := np.flatnonzero(separation.quality.unmatched)):
        message = f"Nothing in X is like what was asked for as source {unmatched.tolist()}."
        warnings.warn(message, NoMatchWarning, stacklevel=3)
    elif separation.nearest is not None and (separation.nearest < 0).any():
        message = f"Nothing in X is like reference {separation.nearest.argmin()}."
        warnings.warn(message, NoMatchWarning, stacklevel=3)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that its `save` wrote. Nothing in the file is ever run.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    Extraction or Pulses
        The saved result. An Extraction has `sources` only if they were saved.

    Raises
    ------
    ValueError
        If the file is not a simbec model, is damaged, or is in a newer format.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> simbec.extract(X).save("model.npz")
    >>> simbec.load("model.npz").filters.shape
    (2, 8)
    """
    return read_pulses(path) if format_of(path) == PULSE_FORMAT else load_sources(path)


def load_sources(path: str | os.PathLike[str]) -> Extraction:
    return Extraction(**read_model(path), _extract=extract)
