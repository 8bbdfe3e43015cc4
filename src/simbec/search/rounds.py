"""Rounds of fixed-point steps from a model's starts: for a few sources, or for all at once."""

import numpy as np

from simbec.backends import WhitenedSamples
from simbec.basics.arrays import Float64
from simbec.contrasts import Contrast
from simbec.models import SourceModel
from simbec.preparing.subsamples import GROWTH, Ladder
from simbec.search.tuning import (
    EXPLORING_STEPS,
    FIRST_STARTS,
    IDLE_ROUNDS,
    MOST_SEPARATING_ROUNDS,
    SEPARATING_GAIN,
    SEPARATING_STEPS,
)
from simbec.solvers.fixed_point import explore, off_saddles
from simbec.solvers.stiefel import select_distinct


def explore_round(
    ladder: Ladder, model: SourceModel, known: Float64, count: int, level: int, thorough: bool
) -> tuple[Float64, int]:
    """Where `count` starts of each kind lead, outside `known`, and the level that they needed."""
    pool = []
    for guide, start in model.starts(ladder, known, count, thorough):
        level = ladder.faithful_level(start, level, model.contrast)
        pool.append(explore(ladder[level], guide, start, known, EXPLORING_STEPS))
    return np.vstack(pool), level


def first_look(ladder: Ladder, model: SourceModel) -> tuple[Float64, int]:
    """Where a start for all the sources leads on the smallest fair subsample, and its level."""
    nothing = np.empty((0, ladder.samples.rank))
    guide, filters = model.full_start(ladder, nothing, 0)
    level = ladder.faithful_level(filters, 0, model.contrast)
    return _settled(ladder, level, guide, filters, nothing), level


def separate_roughly(
    ladder: Ladder, model: SourceModel, look: tuple[Float64, int] | None = None
) -> tuple[Float64, int]:
    """Orthonormal filters near all the sources, and the level on which to go on.

    When most of the sources are wanted, it is quickest to take a look at them all.
    """
    rank, contrast = ladder.samples.rank, model.contrast
    nothing, (filters, first) = np.empty((0, rank)), look or first_look(ladder, model)
    if second := model.second_full_start(ladder, first, filters):
        rivals = explore(ladder[first], *second, nothing, SEPARATING_STEPS)
        filters = _best_of(ladder[first], contrast, filters, rivals)

    # Sampling noise holds a filter as firmly as a weak or light-tailed source does. If more samples
    # show that it has, all outputs that the fewer could not tell from noise start afresh there.
    for level in range(first + 1, ladder.top + 1):
        evidence = model.evidence(ladder[level], filters)
        if np.count_nonzero(evidence < 1) < 2:
            return filters, first
        known = filters[evidence > GROWTH]
        guide, start = model.full_start(ladder, known, level)
        filters = np.vstack([known, _settled(ladder, level, guide, start, known)])

    # What the guide is blind to is sought as a search for a few sources would seek it.
    samples = ladder.samples
    if model.has_thorough_starts(samples):
        known = filters[model.could_be_significant(samples, filters)]
        if (count := min(FIRST_STARTS, rank - len(known))) > 1:
            rivals = explore_round(ladder, model, known, count, max(first, ladder.top - 1), True)[0]
            if len(rivals := rivals[model.could_be_significant(samples, rivals)]):
                filters = _best_of(samples, contrast, filters, rivals)
    return filters, first


def _best_of(
    samples: WhitenedSamples, contrast: Contrast, filters: Float64, rivals: Float64
) -> Float64:
    both = np.vstack([filters, rivals])
    return select_distinct(both, contrast.indices(samples, both), samples.rank)


def _settled(
    ladder: Ladder, level: int, guide: Contrast, filters: Float64, known: Float64
) -> Float64:
    """With fewer than about P^2 samples, the start shows only the most kurtotic sources.

    The others capture a wandering filter one by one, and each capture makes the next easier. That
    takes many rounds, so it is left to the next level if there is one.
    """
    samples, best, idle = ladder[level], 0.0, 0
    for _ in range(MOST_SEPARATING_ROUNDS):
        before, filters = filters, explore(samples, guide, filters, known, SEPARATING_STEPS)
        if level < ladder.top or samples.n_samples > len(filters) ** 2:
            break
        total = guide.indices(samples, filters).sum()
        best, idle = (total, 0) if total > (1 + SEPARATING_GAIN) * best else (best, idle + 1)
        # If most filters stayed where they were, few can be wandering.
        if idle == IDLE_ROUNDS or np.quantile(abs((before * filters).sum(axis=1)), 0.1) > 0.9:
            break
    turned = off_saddles(samples, guide, filters)
    return filters if turned is None else explore(samples, guide, turned, known, SEPARATING_STEPS)
