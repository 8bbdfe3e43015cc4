"""Taking out a gain that all the channels share.

A gain changes no filter. But it makes noise look heavy-tailed and a flat source look Gaussian, and
it gives the quiet samples too little say.
"""

import numpy as np

from simbec.backends import RowSamples, WhitenedSamples
from simbec.basics.arrays import Float64
from simbec.basics.segments import even_edges, spread_rows

# Loudness is read in this many stretches, from about this many values of each.
STRETCHES, SHORTEST_STRETCH, STRETCH_VALUES = 128, 16, 256
# It is a gain if it carries on to the next stretch by this many standard errors.
CLEAR_GAIN = 3.0
# A smaller standard deviation of its logarithm does no harm.
LEAST_SPREAD = 0.4
# Levelled samples are still white to within this many times what chance gives, if all share it.
MOST_DEPARTURE = 3.0


def shared_loudness(samples: RowSamples) -> Float64 | None:
    """The logarithm of the power in each stretch, about its mean, or None if it is steady."""
    return _if_lasting(np.log(_powers(samples).sum(axis=1) + 1e-6))


def levelled(samples: WhitenedSamples) -> WhitenedSamples | None:
    """The samples with their gain taken out, or None unless they clearly have one."""
    powers, rank = _powers(samples) + 1e-6, samples.rank
    logs = _if_lasting(np.log(powers.sum(axis=1)))
    if rank == 1 or logs is None or logs.std() < LEAST_SPREAD:
        return None
    # Sources that each have their own loudness move the balance between the dimensions.
    balance = _if_lasting(np.log(powers[:, : rank // 2].sum(axis=1) / powers.sum(axis=1)))
    count = min(STRETCHES, samples.n_samples * rank // STRETCH_VALUES)
    if balance is not None or count < 2:
        return None
    if not (level := samples.levelled(even_edges(samples.n_samples, count))):
        return None
    _, covariance = level.radial_moments(np.empty((0, rank)), np.ones(1), 0)
    chance = rank * (rank + 8) * np.exp(logs).var() / np.exp(logs).mean() ** 2 + rank**2
    departure = ((covariance - np.eye(rank)) ** 2).sum() * samples.n_samples
    return level if departure < MOST_DEPARTURE * chance else None


def _powers(samples: RowSamples) -> Float64:
    """Stretches x R."""
    count = max(1, min(STRETCHES, samples.n_samples // SHORTEST_STRETCH))
    each = int(np.clip(STRETCH_VALUES // samples.rank, 2, SHORTEST_STRETCH))
    z = samples.peek(spread_rows(even_edges(samples.n_samples, count), each).ravel())
    return (z**2).reshape(count, each, -1).mean(axis=1)


def _if_lasting(logs: Float64) -> Float64 | None:
    logs = logs - logs.mean()
    return logs if logs[1:] @ logs[:-1] > CLEAR_GAIN * (logs @ logs) / len(logs) ** 0.5 else None
