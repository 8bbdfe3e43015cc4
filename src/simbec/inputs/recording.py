"""The user's recording, whatever holds it, with all that comes with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from simbec.arrays import Array, Float64, Matrix
from simbec.inputs import matrices, mne_objects, options
from simbec.left_out import channel_notes


class Recording(NamedTuple):
    data: Matrix
    names: tuple[str, ...] | None = None
    mask: Array | None = None
    notes: Sequence[str] = ()
    info: Any = None
    """MNE's description of these channels, if they came with one."""
    origin: Any = None
    """The MNE object, which may have other channels besides."""
    rounding: Float64 | None = None
    """Each channel's rounding error, if arithmetic has hidden the grid that it was stored on."""


def checked_input(
    X: Any,
    mask: Any,
    rank: int | None,
    *,
    names: Sequence[str] | None = None,
    fitted: tuple[str, ...] | None = None,
) -> Recording:
    """`names` are the user's word for the channels. `fitted` picks those of an earlier fit."""
    if isinstance(X, Recording):
        return X
    data = matrices.fitted_channels(X, fitted, len(fitted)) if fitted else matrices.as_matrix(X)
    own_names = fitted or matrices.column_names(X)
    labels = matrices.checked_names(own_names if names is None else names, data.shape[1])
    options.check_shape(tuple(data.shape), rank)
    mask = None if mask is None else options.checked_mask(mask, data.shape[0])
    if not mne_objects.is_mne(X):
        return Recording(data, labels, mask)

    if labels != own_names:
        raise ValueError("An MNE object names its own channels. Use its rename_channels.")
    notes = [] if fitted else channel_notes(X.ch_names, mne_objects.reasons_to_leave_out(X))
    if (good := mne_objects.good_samples(X)) is not None:
        notes.append(f"Annotations mark {(~good).sum():,} samples as bad, so they are masked.")
        mask = good if mask is None else mask & good
    return Recording(data, labels, mask, notes, mne_objects.fitted_info(X, labels), X)
