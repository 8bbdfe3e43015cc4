"""The density of the channels that an extraction implies (Cruces et al. 2004, Table I)."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from simbec.backends import open_recording
from simbec.basics.arrays import Float64, to_numpy
from simbec.contrasts.likelihood import Marginal, checked_marginals
from simbec.preparing.preparation import filtered
from simbec.preparing.whitening import patterns_of
from simbec.results.result import Extraction
from simbec.solvers.stiefel import complement

BLOCK_ROWS = 16_384


class PursuitDensity:
    """The density of the channels that an extraction implies (eq. 10 and 17).

    It has the sources' own densities p_i, and is Gaussian in all other directions:

        p(x) = N(x; mean, C) * product of p_i(y_i) / N(y; 0, Cov(y))

    Here C is the covariance of the channels, and y holds the sources. Below full rank, the density
    is that of the position within the space that X spans.

    Parameters
    ----------
    X : array, DataFrame, Raw or Epochs
        The recording that was fitted, samples x channels.
    result : Extraction
        The fit.
    densities : list, optional
        A SciPy distribution or a sample for each source, which gives the entropy-likelihood
        estimate (eq. 51). By default each p_i is estimated from its source, which gives the
        marginal negentropy estimate (eq. 18).

    Raises
    ------
    ValueError
        If there is not one density for each source.
    TypeError
        If `result` is not an Extraction, or `densities` is not a list or a tuple.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> density = simbec.PursuitDensity(X, simbec.extract(X))
    """

    def __init__(self, X: Any, result: Extraction, densities: Iterable[Any] | None = None) -> None:
        if not isinstance(result, Extraction):
            raise TypeError(f"result must come from simbec.extract; got {type(result).__name__}.")
        self._result = result
        with result._prepared(X) as prepared:
            self._mean, covariance = prepared.scatter
            sources = to_numpy(prepared.usable.project(self._mean, result.filters))
        self._marginals = (
            [*map(Marginal, sources.T)] if densities is None else checked_marginals(densities)
        )
        if len(self._marginals) != result.n_sources:
            raise ValueError(
                f"There are {len(self._marginals)} densities for {result.n_sources} sources."
            )

        # x - mean = mixing @ (y, rest), where rest is white and uncorrelated with y.
        whitening = prepared.whitening.matrix
        filters = result.filters / sources.std(axis=0, dtype=np.float64)[:, None]
        rest = complement(filters @ covariance @ whitening.T) @ whitening
        self._unmixing = np.vstack([filters, rest])
        mixing = patterns_of(self._unmixing, covariance)
        # Sorted rows keep QR exact when the channels' units differ by many orders.
        mixing = mixing[np.argsort(-covariance.diagonal())]
        log_volume = np.log(abs(np.linalg.qr(mixing).R.diagonal())).sum()
        self._constant = -log_volume - len(rest) * math.log(2 * math.pi) / 2

    def log_density(self, X: Any) -> Float64:
        """Give the log of the density at each sample.

        Parameters
        ----------
        X : array, DataFrame, Raw or Epochs
            Samples x channels, in the units of the fit's recording.

        Returns
        -------
        ndarray
            log p(x) in nats, with one value a sample. It is NaN for a sample with a gap.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> simbec.PursuitDensity(X, simbec.extract(X)).log_density(X[:100]).shape
        (100,)
        """
        data = filtered(self._result._recording(X), self._mean)
        totals = np.full(data.shape[0], self._constant)
        for start in range(0, len(totals), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            with open_recording(to_numpy(data[rows])) as recording:
                outputs = recording.project(self._mean, self._unmixing).astype(np.float64)
            totals[rows] -= (outputs[:, len(self._marginals) :] ** 2).sum(axis=1) / 2
            for marginal, source in zip(self._marginals, outputs.T, strict=False):
                totals[rows] += marginal.log_density(source)
        return totals
