"""`extract`: the steps from a recording to its strongest sources."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from simbec import fitting, inputs, options
from simbec.arrays import Float64
from simbec.backends import open_recording
from simbec.contrasts import NAMED, Contrast
from simbec.coordinates import deflated, patterns_of, whitened_filters
from simbec.preparation import prepare
from simbec.progress import Report, reporting
from simbec.result import Extraction
from simbec.search.orientation import orient
from simbec.solvers.solution import Stopping
from simbec.whitening import Whitening


class ConvergenceWarning(UserWarning):
    """A fit stopped before its gradient fell to `tol`, or its step is unstable."""


def extract(
    X: Any,
    n_sources: int | Literal["all"],
    *,
    contrast: str | Contrast = "negentropy",
    refine: bool = False,
    solver: str = "lbfgs",
    step: float | None = None,
    rank: int | None = None,
    mask: Any = None,
    weights: Any = None,
    init: Any = None,
    exclude: Any = None,
    tol: float = 1e-4,
    max_iter: int = 1000,
    random_state: int | np.random.Generator | None = None,
    channel_names: Sequence[str] | None = None,
    progress: bool | Report = False,
) -> Extraction:
    """Extract the `n_sources` least Gaussian sources of a recording, strongest first.

    It maximises the sum of d_i psi(y_i) subject to Cov(y) = I, where psi is the contrast
    (Cruces, Cichocki and Amari 2004, eq. 32).

    Args:
        X: Samples x channels, as an array, a memory map or a DataFrame. It is never changed.
            Samples with a NaN are left out of the fit.
        n_sources: How many sources, or "all" for as many as the rank. Every dimension of the data
            is searched, however few are asked for.
        contrast: "negentropy", "logcosh", "kurtosis", "skewness", another name in
            `simbec.contrasts.NAMED`, or a `simbec.contrasts` object.
        refine: Must be False: the sources are the contrast's maximum among uncorrelated outputs.
        solver: "lbfgs", "natural-gradient" (eq. 59), or "jade", which separates all the sources by
            its own contrast and keeps the strongest.
        step: The natural gradient's fixed step. By default it adapts (eq. 65).
        rank: Keep only this many principal components of the standardised channels.
        mask: True for each sample to fit on. The sources still cover all samples.
        weights: The d_i, positive and not increasing. By default they are equal.
        init: Filters (sources x channels), an earlier result or "random", to climb from with no
            search.
        exclude: Filters or an earlier result. The new sources are uncorrelated with theirs.
        tol: Stop when no entry of the gradient exceeds this.
        max_iter: The most iterations on all the samples.
        random_state: Seeds the subsamples and the random starts. The default is a fixed seed.
        channel_names: One name a channel. By default, a DataFrame's columns.
        progress: True for a status line, or a function that takes each status message.
    """
    data = inputs.as_matrix(X)
    n_channels = data.shape[1]
    names = inputs.column_names(X) if channel_names is None else channel_names
    names = inputs.checked_names(names, n_channels)
    count = options.checked_count(n_sources)
    contrast = options.checked_contrast(contrast)
    if refine:
        raise ValueError("refine=True is not available in this version; pass refine=False.")
    options.check_solver(solver, step=step, init=init, weights=weights)
    step = None if step is None else options.positive_number("step", step)
    rank = None if rank is None else options.positive_integer("rank", rank)
    options.check_shape(data.shape, rank)
    mask = None if mask is None else options.checked_mask(mask, len(data))
    excluded = options.checked_exclusion(exclude, n_channels, names)
    tol = options.positive_number("tol", tol)
    max_iter = options.positive_integer("max_iter", max_iter)
    generator = options.checked_generator(random_state)

    with open_recording(data) as whole, reporting(progress) as report:
        recording, (mean, covariance), whitening, notes = prepare(whole, data, mask, rank, names)
        count = _count(count, whitening, excluded)
        options.check_outputs(contrast, count)
        options.check_dimensions(solver, len(whitening.matrix) - len(excluded))
        weights = None if weights is None else options.checked_weights(weights, count)
        goal = fitting.Goal(contrast, count, weights)
        if len(excluded):
            whitening = deflated(whitening, covariance, excluded)
        if not (init is None or (isinstance(init, str) and init == "random")):
            init = options.checked_filters("init", init, count, n_channels, names)
            init = whitened_filters("init", init, covariance, whitening)

        samples = recording.whiten(mean, whitening.matrix, whitening.needs_double)
        stopping = Stopping(tol, max_iter, report)
        if solver == "jade":
            solution = fitting.separate_by_jade(samples, goal, stopping)
        else:
            start = fitting.choose_start(samples, goal, init, generator, report)
            solution = fitting.maximise(samples, goal, start, stopping, solver, step)
        solution, doubts = orient(samples, contrast, solution, count)
        # The whitened copy must go before the sources are made, or both count towards the peak.
        del samples

        filters = solution.filters @ whitening.matrix
        patterns = patterns_of(filters, covariance)
        sources = whole.project(mean, filters)

    if solution.advice:
        warnings.warn(" ".join(solution.advice), ConvergenceWarning, stacklevel=2)
    return Extraction(
        filters=filters,
        patterns=patterns,
        mean=mean,
        deviation=np.sqrt(covariance.diagonal().clip(0)),
        index=solution.index,
        contrast=contrast.name,
        rank=len(whitening.matrix) + len(excluded),
        n_samples=recording.n_samples,
        converged=solution.converged,
        history=solution.history,
        excluded=excluded,
        mask=mask,
        channel_names=names,
        notes=(*notes, *doubts, *solution.advice),
        _settings={"solver": solver, "step": step, "rank": rank, "tol": tol, "max_iter": max_iter},
        _contrast=None if contrast.name in NAMED else contrast,
        _sources=sources,
    )


def _count(count: int | None, whitening: Whitening, excluded: Float64) -> int:
    """How many sources to extract, once the rank is known."""
    rank, n_channels = whitening.matrix.shape
    left = rank - len(excluded)
    if (count or 1) <= left:
        return count or left
    cause = " ".join(whitening.notes) or f"X has {n_channels} channels."
    if not len(excluded):
        raise ValueError(f"n_sources={count} is more than the rank, which is {rank}. {cause}")
    raise ValueError(
        f"Only {max(left, 0)} sources are left, since the rank is {rank} and {len(excluded)} are"
        f" excluded. {cause}"
    )
