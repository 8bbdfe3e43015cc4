"""`extract`: the steps from a recording to its strongest sources."""

import dataclasses
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from simbec import fitting, inputs, options, references
from simbec.arrangement import arrange
from simbec.arrays import Array, Float64
from simbec.assessment import assess_checked, assess_maximum
from simbec.backends import Samples, open_recording
from simbec.contrasts import NAMED, Contrast
from simbec.coordinates import deflated, patterns_of, unit_rows, whitened_filters
from simbec.preparation import prepare
from simbec.progress import Report, reporting
from simbec.quality.estimation import estimate
from simbec.quality.figures import Quality
from simbec.quality.noise import NoiseModel
from simbec.refinement import refining
from simbec.refinement.polishing import Refined, default_tolerance
from simbec.result import Extraction
from simbec.solvers.solution import Stopping
from simbec.whitening import Whitening

NOTHING_FOUND = "No source is significantly non-Gaussian. Give n_sources to extract some anyway."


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
) -> Extraction:
    """Extract the `n_sources` least Gaussian sources of a recording, strongest first.

    It maximises the sum of d_i psi(y_i) subject to Cov(y) = I, where psi is the contrast
    (Cruces, Cichocki and Amari 2004, eq. 32). It then refines the sources and judges each one.

    Args:
        X: Samples x channels, as an array, a memory map or a DataFrame. It is never changed.
            Samples with a NaN are left out of the fit.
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
            the refinement a tenth of the sampling error.
        max_iter: The most iterations on all the samples, for the solver and for the refinement.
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
    options.check_solver(solver, step=step, init=init, weights=weights)
    method = fitting.Method(
        options.checked_switch("refine", refine),
        solver,
        None if step is None else options.positive_number("step", step),
        None if rank is None else options.positive_integer("rank", rank),
        None if tol is None else options.positive_number("tol", tol),
        options.positive_integer("max_iter", max_iter),
    )
    options.check_shape(data.shape, method.rank)
    mask = None if mask is None else options.checked_mask(mask, len(data))
    excluded = options.checked_exclusion(exclude, n_channels, names)
    vectors = [] if reference is None else references.checked_references(reference, data, names)
    generator = options.checked_generator(random_state)
    if count == "auto":
        count = options.implied_count(contrast, vectors, init, weights)

    with open_recording(data) as whole, reporting(progress) as report:
        prepared = prepare(whole, data, mask, method.rank, names)
        recording, (mean, covariance), whitening, notes = prepared
        wanted = _count(count, whitening, excluded)
        options.check_references(vectors, wanted, contrast, init)
        options.check_outputs(contrast, wanted or 1)
        options.check_dimensions(solver, len(whitening.matrix) - len(excluded))
        weights = None if weights is None else options.checked_weights(weights, wanted or 1)
        searched = deflated(whitening, covariance, excluded) if len(excluded) else whitening
        if not (init is None or (isinstance(init, str) and init == "random")):
            init = options.checked_filters("init", init, wanted, n_channels, names)
            init = whitened_filters("init", init, covariance, searched)

        def enter(space: Whitening) -> tuple[Samples, fitting.Goal]:
            samples = recording.whiten(mean, space.matrix, space.needs_double)
            bound = references.bind(vectors, data, prepared, samples, space.matrix)
            return samples, fitting.Goal(contrast, wanted, weights, bound)

        samples, goal = enter(searched)
        solution = fitting.solve(samples, goal, method, init, generator, report)
        others = np.empty((0, len(whitening.matrix)))
        if len(excluded):
            # The excluded sources leak into these like any other, so they come back in.
            del samples
            samples, goal = enter(whitening)
            others = whitened_filters("exclude", excluded, covariance, whitening)
            rows = unit_rows("exclude", solution.filters @ searched.matrix, covariance, whitening)
            solution = dataclasses.replace(solution, filters=rows)

        refined = None
        if method.refine and len(solution.filters):
            stopping = Stopping(method.tol or default_tolerance(samples), method.max_iter, report)
            solution, refined, held = refining.refine(samples, contrast, solution, others, stopping)
            notes += held
        solution, unmatched, closeness = arrange(samples, goal, solution)

        filters = solution.filters @ whitening.matrix
        judged = np.vstack([solution.filters, others])
        noise = NoiseModel(covariance, samples.n_samples, method.rank, whitening.matrix)
        # Unrefined sources that span the data can be judged later, from themselves alone.
        deferred = not (refined or unmatched.any()) and len(filters) == samples.rank
        quality = None if deferred else _judge(samples, judged, refined, noise, unmatched)
        # The whitened copy must go before the sources are made, or both count towards the peak.
        del samples
        sources = whole.project(mean, filters)

    if solution.advice:
        warnings.warn(" ".join(solution.advice), ConvergenceWarning, stacklevel=2)
    if unmatched.any():
        message = f"No source is like what was asked for as number {np.flatnonzero(unmatched)}."
        warnings.warn(message, NoMatchWarning, stacklevel=2)
    return Extraction(
        filters=filters,
        patterns=patterns_of(filters, covariance),
        mean=mean,
        deviation=np.sqrt(covariance.diagonal().clip(0)),
        index=solution.index,
        closeness=closeness,
        contrast=contrast.name,
        rank=len(whitening.matrix),
        n_samples=recording.n_samples,
        converged=solution.converged,
        n_iter=solution.n_iter,
        gradient=solution.gradient,
        history=solution.history,
        excluded=excluded,
        mask=mask,
        channel_names=names,
        _notes=(*notes, *solution.advice, *([] if len(filters) else [NOTHING_FOUND])),
        _settings=method._asdict(),
        _contrast=None if contrast.name in NAMED else contrast,
        _quality=quality
        or partial(
            assess_checked,
            sources,
            np.eye(len(filters)),
            None,
            mask,
            None,
            noise._replace(whitening=filters),
        ),
        _sources=sources,
    )


def _count(count: options.Count, whitening: Whitening, excluded: Float64) -> int | None:
    """How many sources to extract, once the rank is known. None leaves it to significance."""
    rank, n_channels = whitening.matrix.shape
    left = rank - len(excluded)
    if left >= (1 if isinstance(count, str) else count):
        return {"all": left, "auto": None}[count] if isinstance(count, str) else count
    cause = " ".join(whitening.notes) or f"X has {n_channels} channels."
    if not len(excluded):
        raise ValueError(f"n_sources={count} is more than the rank, which is {rank}. {cause}")
    raise ValueError(
        f"Only {max(left, 0)} sources are left, since the rank is {rank} and {len(excluded)} are"
        f" excluded. {cause}"
    )


def _judge(
    samples: Samples, filters: Float64, refined: Refined | None, noise: NoiseModel, unmatched: Array
) -> Quality:
    """The quality of the new sources, which come first among `filters`."""
    if not len(unmatched):
        return Quality.empty()
    if refined:
        quality = estimate(samples, filters, refined, noise.whitened())
    else:
        quality = assess_maximum(samples, filters, noise)
    return dataclasses.replace(quality.take(range(len(unmatched))), unmatched=unmatched)
