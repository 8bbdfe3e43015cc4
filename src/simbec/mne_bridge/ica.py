"""Filters to and from `mne.preprocessing.ICA`."""

from typing import Any

import numpy as np
import scipy

from simbec.arrays import Float64
from simbec.backends import Scatter
from simbec.backends.algebra import EIGENVALUE_RESOLUTION
from simbec.extras import require


def to_ica(
    filters: Float64,
    patterns: Float64,
    scatter: Scatter,
    rank: int | None,
    info: Any,
    n_samples: int,
    n_iter: int,
) -> Any:
    """The sources, then even mixtures of what they leave, up to the rank.

    MNE inverts a square unmixing matrix to get its patterns. They equal ours only if the further
    rows are blind to our patterns. `rank` is None for all the dimensions that the data vary in.
    """
    require("mne", "to_mne")
    from simbec.mne_bridge.guarded import GuardedICA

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


def ica_filters(ica: Any) -> Float64:
    """Components x channels, in the channels' own units."""
    if ica.current_fit == "unfitted":
        raise ValueError("The ICA object has not been fitted.")
    filters = ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_]
    # It is a column of scales, or with a noise covariance a whole matrix.
    scales = ica.pre_whitener_
    return filters / scales.T if scales.shape[1] == 1 else filters @ scales
