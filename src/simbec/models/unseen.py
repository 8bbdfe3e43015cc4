"""Colours that one half of a recording shows, and that the other half confirms.

The half that tests a filter had no part in finding it, so the test needs no allowance for a search.
That allowance is unsafe where a band has fewer independent values than there are dimensions.
"""

import numpy as np
import scipy

from simbec.backends import algebra
from simbec.basics.arrays import Float64
from simbec.models import tuning as t
from simbec.models.bands import Bands


def confirmed_shares(bands: Bands, basis: Float64, counts: Float64, filters: Float64) -> Float64:
    """How much of each filter lies in what is confirmed, within an orthonormal `basis`.

    `counts` are the bands' numbers of independent values.
    """
    halves, confirmed = basis @ bands.ends @ basis.T, []
    for seen, unseen in halves, halves[::-1]:
        found = _candidates(seen, bands.shares)
        expected, met = (_departures(found, each, counts) for each in (seen, unseen))
        # The root of a variance from n values errs by 1 / sqrt(2n), and a half has n / 2.
        z = counts @ (expected * met) / np.sqrt(counts @ expected**2 + 1e-30)
        confirmed.append(found[2 * len(found) * scipy.special.ndtr(-z) < t.SIGNIFICANCE_LEVEL])
    found = np.vstack(confirmed)
    sizes, axes = algebra.eigh(found.T @ found)
    return ((filters @ basis.T @ axes[:, sizes > t.SPANNED]) ** 2).sum(axis=1)


def _candidates(covariances: Float64, shares: Float64) -> Float64:
    """Unit rows: the axes of the contrasts between bands in which directions differ most."""
    variances, axes = algebra.eigh(np.tensordot(shares, covariances, 1))
    whitening = axes.T / np.sqrt(variances.clip(t.LOWEST_FLOOR))[:, None]
    white, size = whitening @ covariances @ whitening.T, len(whitening)
    white -= np.einsum("bii->b", white)[:, None, None] * np.eye(size) / size
    weighted = np.sqrt(shares)[:, None] * white.reshape(len(shares), -1)
    contrasts = np.linalg.eigh(weighted @ weighted.T)[1].T[-t.CONTRASTS :] @ weighted
    vectors = [algebra.rough_eigh(each.reshape(size, size))[1].T for each in contrasts]
    rows = np.vstack(vectors) @ whitening
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _departures(filters: Float64, covariances: Float64, counts: Float64) -> Float64:
    """Bands x filters: how far each amplitude spectrum is from the usual one, apart from scale."""
    logs = np.log(np.vecdot(filters @ covariances, filters).clip(t.LOWEST_FLOOR)) / 2
    logs -= logs.mean(axis=1, keepdims=True)
    return logs - counts @ logs / counts.sum()
