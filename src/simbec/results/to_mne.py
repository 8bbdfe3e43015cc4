"""A result as `mne.preprocessing.ICA`. Importing this module loads MNE."""

import functools
import warnings
from typing import Any

import numpy as np
import scipy
from mne.preprocessing import ICA

from simbec.backends import Scatter
from simbec.backends.algebra import EIGENVALUE_RESOLUTION
from simbec.basics.arrays import Float64


def _sources_only(find: Any) -> Any:
    @functools.wraps(find)
    def found(self: "GuardedICA", *arguments: Any, **settings: Any) -> Any:
        numbers, scores = find(self, *arguments, **settings)
        for label in self.labels_.keys() - {"residual"}:
            self.labels_[label] = self._without_residual(self.labels_[label])
        return self._without_residual(numbers), scores

    return found


class GuardedICA(ICA):  # type: ignore[misc]
    """MNE's ICA, except that it never picks or removes a residual component.

    Such a component mixes all that was not extracted, so removing one costs brain signal.
    """

    find_bads_ecg = _sources_only(ICA.find_bads_ecg)
    find_bads_eog = _sources_only(ICA.find_bads_eog)
    find_bads_muscle = _sources_only(ICA.find_bads_muscle)
    find_bads_ref = _sources_only(ICA.find_bads_ref)

    def _check_exclude(self, exclude: Any) -> list[int]:
        """Drop the residual components. MNE calls this with all that it is about to remove."""
        asked = super()._check_exclude(exclude)
        if len(sources := self._without_residual(asked)) < len(asked):
            kept = sorted(int(number) for number in set(asked) - set(sources))
            message = f"Components {kept} are not separated sources, so they are kept."
            warnings.warn(f"{message} To remove more, extract more.", stacklevel=2)
        return sources

    def _without_residual(self, numbers: Any) -> list[int]:
        residual = set(self.labels_.get("residual", ()))
        return [number for number in numbers if number not in residual]


def to_ica(
    filters: Float64,
    patterns: Float64,
    scatter: Scatter,
    rank: int | None,
    info: Any,
    n_samples: int,
    n_iter: int,
) -> Any:
    """Build an ICA object: the sources, then even mixtures of what they leave, up to the rank.

    MNE inverts a square unmixing matrix to get its patterns. They equal ours only if the further
    rows are orthogonal to our patterns. `rank` is None for all the dimensions that the data vary
    in.
    """
    scale = _type_deviations(info, scatter.covariance)
    covariance = scatter.covariance / np.outer(scale, scale)
    variances, axes = (np.flip(part, axis=-1) for part in np.linalg.eigh(covariance))
    deviation = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    correlation = covariance / np.outer(deviation, deviation)
    rank = rank or int(np.linalg.matrix_rank(correlation, rtol=EIGENVALUE_RESOLUTION))
    if rank < 2:
        raise ValueError("MNE's ICA needs data of rank 2 or more.")

    basis, variances = axes[:, :rank], variances[:rank]
    blind = np.linalg.qr(basis.T @ (patterns / scale[:, None]), "complete").Q[:, len(filters) :].T
    powers, turns = np.linalg.eigh(blind * variances @ blind.T)
    residual = (turns / np.sqrt(powers.clip(EIGENVALUE_RESOLUTION * variances[0]))).T[::-1] @ blind
    # The largest principal component would look like every artefact, and hold much of the brain's
    # signal. Once saved and read again, the object is MNE's own, and only this protects it.
    residual = scipy.fft.dct(residual, 4, axis=0, norm="ortho") if len(residual) else residual

    ica = GuardedICA(n_components=rank, verbose="error")
    ica.method, ica.fit_params = "simbec", {}
    ica.info, ica.ch_names, ica.current_fit = info.copy(), list(info.ch_names), "raw"
    # The data have been projected already, and MNE would do so again on fewer channels.
    ica.info["projs"].clear()
    ica.pre_whitener_, ica.pca_mean_ = scale[:, None], scatter.mean / scale
    ica.pca_components_ = axes.T.copy()
    ica.pca_explained_variance_ = np.einsum("ij,ij->j", axes, covariance @ axes).clip(0)
    ica.n_components_ = rank
    ica.unmixing_matrix_ = np.vstack([filters * scale @ basis, residual])
    ica.mixing_matrix_ = np.linalg.inv(ica.unmixing_matrix_)
    ica.n_samples_, ica.n_iter_, ica.reject_ = n_samples, n_iter, None
    ica.labels_ = {"residual": list(range(len(filters), rank))} if len(residual) else {}
    ica._ica_names = [f"ICA{number:03d}" for number in range(rank)]
    return ica


def _type_deviations(info: Any, covariance: Float64) -> Float64:
    """One scale for each sensor type, since a scale for each channel would bend MNE's maps."""
    _, kind = np.unique(info.get_channel_types(), return_inverse=True)
    deviations = np.sqrt(np.bincount(kind, covariance.diagonal()) / np.bincount(kind))
    return np.where(deviations > 0, deviations, 1)[kind]
