"""`extract`: the steps from a recording to its strongest sources."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from simbec import inputs, options
from simbec.arrays import Array, Float64
from simbec.backends import open_recording
from simbec.contrasts import Contrast
from simbec.progress import Report, reporting
from simbec.result import Extraction
from simbec.search.orientation import orient
from simbec.search.strongest import find_strongest
from simbec.solvers.lbfgs import maximise
from simbec.solvers.solution import Status, Stopping
from simbec.solvers.stiefel import nearest_orthonormal
from simbec.usable import usable_samples
from simbec.whitening import find_whitening


class ConvergenceWarning(UserWarning):
    """A fit stopped before its gradient fell to `tol`."""


def extract(
    X: Any,
    n_sources: int | Literal["all"],
    *,
    contrast: str | Contrast = "negentropy",
    refine: bool = False,
    rank: int | None = None,
    mask: Any = None,
    weights: Any = None,
    init: Any = None,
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
        contrast: "negentropy", "logcosh", "kurtosis", "skewness", or a `simbec.contrasts` object.
        refine: Must be False: the sources are the contrast's maximum among uncorrelated outputs.
        rank: Keep only this many principal components of the standardised channels.
        mask: True for each sample to fit on. The sources still cover all samples.
        weights: The d_i, positive and not increasing. By default they are equal.
        init: Filters (sources x channels) or an earlier result to climb from, with no search.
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
    labels = inputs.channel_labels(names, n_channels)
    count = options.checked_count(n_sources)
    contrast = options.checked_contrast(contrast)
    if refine:
        raise ValueError("refine=True is not available in this version; pass refine=False.")
    rank = None if rank is None else options.positive_integer("rank", rank)
    options.check_shape(data.shape, rank)
    mask = None if mask is None else options.checked_mask(mask, len(data))
    tol, max_iter = options.checked_tolerance(tol), options.positive_integer("max_iter", max_iter)
    generator = options.checked_generator(random_state)

    with open_recording(data) as whole, reporting(progress) as report:
        recording, scatter, notes = usable_samples(
            whole, data, mask, labels, fewest=1 + min(rank or n_channels, n_channels)
        )
        whitening = find_whitening(scatter, recording.precision, rank, labels)
        rank = len(whitening.matrix)
        count = count or rank
        if count > rank:
            cause = " ".join(whitening.notes) or f"X has {n_channels} channels."
            raise ValueError(f"n_sources={count} is more than the rank, which is {rank}. {cause}")
        weights = None if weights is None else options.checked_weights(weights, count)
        if init is not None:
            init = options.checked_start(init, count, n_channels)
            init = _whitened_start(init @ scatter.covariance @ whitening.matrix.T)

        samples = recording.whiten(scatter.mean, whitening.matrix, whitening.needs_double)
        stopping = Stopping(tol, max_iter, report)
        if init is None:
            solution = find_strongest(samples, contrast, count, weights, stopping, generator)
        else:
            solution = maximise(samples, contrast, init, stopping, weights)
        solution = orient(samples, solution)
        # The whitened copy must go before the sources are made, or both count towards the peak.
        del samples

        filters = solution.filters @ whitening.matrix
        patterns = _patterns(filters, scatter.covariance)
        sources = whole.project(scatter.mean, filters)

    for advice in solution.advice(tol):
        notes.append(advice)
        warnings.warn(advice, ConvergenceWarning, stacklevel=2)
    return Extraction(
        filters=filters,
        patterns=patterns,
        mean=scatter.mean,
        deviation=np.sqrt(scatter.covariance.diagonal().clip(0)),
        index=solution.index,
        contrast=contrast.name,
        rank=rank,
        n_samples=recording.n_samples,
        converged=solution.status is Status.CONVERGED,
        n_iter=solution.n_iter,
        gradient=solution.gradient,
        channel_names=names,
        notes=(*whitening.notes, *notes),
        _sources=sources,
    )


def _whitened_start(rows: Float64) -> Float64:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not lengths.all() or np.linalg.matrix_rank(rows / lengths) < len(rows):
        raise ValueError("The filters in init give outputs that are zero or repeat each other.")
    return nearest_orthonormal(rows / lengths)


def _patterns(filters: Float64, covariance: Float64) -> Array:
    """C W' (W C W')^-1, the regression of the channels on the sources.

    The pseudo-inverse of W equals it only when there are as many sources as channels.
    """
    cross = filters @ covariance
    return np.linalg.solve(filters @ cross.T, cross).T
