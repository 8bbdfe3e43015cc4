"""Finding the source that has each of some known densities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simbec.arrays import Array, Float64
from simbec.assignment import best_pairs
from simbec.backends import Samples
from simbec.contrasts import Negentropy
from simbec.contrasts.histograms import density_axis, gaussian_shares
from simbec.contrasts.likelihood import KnownDensities, kernel
from simbec.search.strongest import find_strongest, rough_stopping
from simbec.solvers.lbfgs import maximise

GROWTH = 3
# Noise makes a source more Gaussian than its model, so the search goes well below the model.
MODEL_SHARE = 0.3
WEAK_NEGENTROPY = 0.05
# Sampling noise alone gives a negentropy of up to about this many times R / T.
NOISE_NEGENTROPY = 1.5
# Differences in divergence below this are rounding.
TIE = 1e-6


class Assignment(NamedTuple):
    """For each density, in order."""

    outputs: Array
    signs: Float64
    doubtful: Array
    """Whether the output is hardly nearer to the density than a Gaussian is."""


def find_matching(
    samples: Samples,
    contrast: KnownDensities,
    generator: np.random.Generator,
    report: Callable[[str], object] | None,
) -> Float64:
    """Extract every source that is non-Gaussian enough to be a wanted one, and choose among them.

    Climbing a likelihood from afar would not do: a mixture can resemble a density, and eq. 54 can
    score another source above the wanted one.
    """
    weakest = min(marginal.negentropy for marginal in contrast.marginals)
    floor = NOISE_NEGENTROPY * samples.rank / samples.n_samples
    enough = max(min(MODEL_SHARE * weakest, WEAK_NEGENTROPY), floor)
    count = len(contrast.marginals) + 1
    while True:
        count = min(GROWTH * count, samples.rank)
        start = find_strongest(samples, Negentropy(), count, generator, report)
        found = maximise(samples, Negentropy(), start, rough_stopping(samples, report))
        if count == samples.rank or found.index.min() < enough:
            outputs, signs, _ = assign(samples, contrast, found.filters)
            return signs[:, None] * found.filters[outputs]


def assign(samples: Samples, contrast: KnownDensities, filters: Float64) -> Assignment:
    """Give each density an output and a sign, for the largest marginal likelihood (eq. 45)."""
    axis = density_axis(samples)
    shares = np.vstack([samples.histograms(filters, axis), gaussian_shares(axis)])
    densities = shares @ kernel(axis)
    log_models = np.log(contrast.smoothed_models(axis))
    entropies = -(densities * np.log(densities)).sum(axis=1)
    plain, mirrored = (-log_models @ each.T - entropies for each in (densities, densities[:, ::-1]))
    divergences = np.minimum(plain, mirrored)

    # Among equal densities, this gives the closest match to the first.
    priority = 1 - TIE * np.linspace(0, 1, len(log_models))[:, None]
    chosen = best_pairs(-priority * divergences[:, :-1])
    signs = np.where(mirrored[chosen] < plain[chosen] - TIE, -1.0, 1.0)
    sizes = np.array([min(marginal.size, samples.n_samples) for marginal in contrast.marginals])
    doubtful = divergences[chosen] > 0.6 * divergences[:, -1] + 10 / sizes
    return Assignment(chosen[1], signs, doubtful)
