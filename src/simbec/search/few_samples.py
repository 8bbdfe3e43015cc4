"""The search for when single samples can pass for sources.

Some samples may be noisier than the rest in every dimension. With few samples a dimension, a filter
can point at one of them, by way of weak dimensions in which the others hardly vary. Its output is
then less Gaussian than many a source, and a fitted density only sharpens the spike. A ridge stops
that, but it would also hide the sources that live in weak dimensions. So a trial on samples that
the fit did not see decides whether to use it, and which directions it must spare.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from simbec.backends import WhitenedSamples, algebra
from simbec.basics.arrays import Array, Float64
from simbec.basics.console import Status
from simbec.contrasts import NAMED, Negentropy
from simbec.inputs.request import Request
from simbec.preparing.preparation import Prepared
from simbec.preparing.subsamples import SAMPLES_PER_DIMENSION
from simbec.refinement.polishing import Refined, Refinement
from simbec.search import tuning as t
from simbec.search.goals import Strongest
from simbec.search.maximising import Problem
from simbec.solvers.climbing import Stopping
from simbec.solvers.damped import Damped, settle
from simbec.solvers.stiefel import nearest_orthonormal, without

NOTE = (
    "With {:.0f} samples a dimension, single noisy samples could pass for sources, so a ridge took"
    " the place of the refinement. Give rank={} for a fit without it."
)


class Ridge(NamedTuple):
    noise: Float64
    """The whitened covariance of the noise that it amounts to."""
    start: Float64
    """Orthonormal filters for the next climb under it."""


def separate_damped(request: Request, prepared: Prepared, problem: Problem) -> Refinement | None:
    """The wanted outputs under a ridge, with their score, or None if a ridge is not called for."""
    samples, model, count = problem.samples, problem.model, problem.goal.n_sources
    is_short = t.FEWEST_DAMPED <= samples.rank > samples.n_samples / SAMPLES_PER_DIMENSION
    # Structure in time says more of a source than its density does, and a ridge would forgo it.
    if not (is_short and _is_open(request, problem)) or prepared.in_time or model.sees_most():
        return None
    rows = np.arange(0, samples.n_samples, 1 + samples.n_samples // t.PROBED_ROWS)
    if _loud_share(samples.peek(rows)) < t.LOUD_SHARE:
        return None
    ridge = _tried(samples, _ridge(problem.whitening, prepared.scatter.covariance), problem.status)
    if ridge is None:
        return None

    damped = Damped(_covariance(samples), ridge.noise)
    least_gain = t.DAMPED_GAIN * damped.indices(samples, ridge.start).sum()
    stopping = Stopping(0, problem.method.max_iter, problem.status, least_gain=least_gain)
    solution = settle(samples, damped, ridge.start, stopping)
    filters, shares = damped.undone(solution.filters)
    # With the ridge's noise in it, an output's negentropy falls about as the square of its share.
    chosen = np.argsort(-model.contrast.indices(samples, filters) * shares**2)[:count]
    solution = replace(solution, filters=filters).reordered(chosen)
    score = model.damped_score(samples, solution.filters, shares[chosen], damped.dimensions)
    note = NOTE.format(samples.n_samples / samples.rank, samples.rank)
    return Refinement(solution, Refined(solution.filters, score), [note])


def _is_open(request: Request, problem: Problem) -> bool:
    """Whether many of the strongest sources are wanted, and the user has left the method open."""
    method, count, rank = problem.method, problem.goal.n_sources, problem.samples.rank
    return (
        isinstance(problem.goal, Strongest)
        and (count is None or t.LONG_LIST * rank <= count < rank)
        and isinstance(request.contrast, Negentropy)
        and method.refine
        and method.solver == "lbfgs"
        and all(each is None for each in (method.rank, method.tol, problem.init, problem.weights))
        and not len(request.excluded)
    )


def _ridge(whitening: Float64, covariance: Float64) -> Ridge:
    """Noise that is the same share of every channel's variance, and the principal axes.

    A source that has a weak dimension to itself lies along one of those, so the trial finds it.
    """
    standardised = whitening * np.sqrt(covariance.diagonal().clip(0))
    gains, axes = algebra.eigh(algebra.product(standardised, standardised.T))
    gains = gains.clip(algebra.EIGENVALUE_RESOLUTION * gains[-1])

    def ratios(log_strength: float) -> Float64:
        return (math.exp(log_strength) * gains).clip(max=t.MOST_DAMPING)

    def excess(log_strength: float) -> float:
        return float((1 / (1 + ratios(log_strength))).mean()) - t.KEPT_SHARE

    ends = -math.log(t.MOST_DAMPING * gains[-1]), math.log(t.MOST_DAMPING / gains[0])
    noise = algebra.product(axes * ratios(scipy.optimize.brentq(excess, *ends)), axes.T)
    return Ridge(noise, axes.T)


def _tried(samples: WhitenedSamples, ridge: Ridge, status: Status | None) -> Ridge | None:
    """Fit most of the samples without the ridge and with it, and judge both fits on the rest.

    It gives None if the first explains the loud samples, or does nearly as well in the weak
    dimensions as in the strong ones, or if the second loses by more than chance.
    """
    is_unseen = np.arange(samples.n_samples) // t.TRIAL_RUN % t.TRIAL_PARTS == 0
    seen, unseen = (samples.take(np.flatnonzero(each)) for each in (~is_unseen, is_unseen))
    covariance, stopping = _covariance(seen), Stopping(0, t.TRIAL_STEPS, status)

    def fit(noise: Float64) -> tuple[Float64, Float64]:
        damped = Damped(covariance, noise)
        found = settle(seen, damped, ridge.start, stopping).filters
        return found, damped.undone(found)[0]

    _, plain = fit(0 * ridge.noise)
    if _loud_share(unseen.outputs(plain).clip(-t.EVENT, t.EVENT)) < t.NOISY_SHARE:
        return None
    index, added = _indices(unseen, plain), np.vecdot(plain @ ridge.noise, plain)
    if not _first_lead(index[np.argsort(added)]):
        return None
    holds = index > t.SURVIVING_SHARE * _indices(seen, plain)
    spared = plain[holds & (added > t.HIDING_NOISE)]
    spared = nearest_orthonormal(spared) if len(spared) else spared
    noise = without(without(ridge.noise, spared).T, spared)
    start, filters = fit(noise)
    is_harmless = _indices(unseen, filters).sum() > t.TRIAL_SHARE * index.sum()
    return Ridge(noise, start) if is_harmless else None


def _first_lead(index: Float64) -> bool:
    """Whether the first quarter of these indices are far above the last half, and beyond chance."""
    first, last = index[: len(index) // 4], index[len(index) // 2 :]
    chance = t.CLEAR_LEAD * index.std() * (1 / len(first) + 1 / len(last)) ** 0.5
    return bool(first.mean() > max(t.STRONG_LEAD * last.mean(), last.mean() + chance))


def _loud_share(rows: Array) -> float:
    return float(((rows**2).mean(axis=1) > t.LOUD_POWER).mean())


def _indices(samples: WhitenedSamples, filters: Float64) -> Float64:
    """At unit variance on these very samples, so that only the outputs' shapes count."""
    deviations = np.sqrt(samples.moments(filters, 2)[:, 2:] + 1e-30)
    return NAMED["logcosh"].indices(samples, filters / deviations)


def _covariance(samples: WhitenedSamples) -> Float64:
    return samples.radial_moments(np.empty((0, samples.rank)), np.ones(1), 0)[1]
