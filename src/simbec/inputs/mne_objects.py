"""Raw, Epochs and Evoked objects as samples x channels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from simbec.arrays import Array
from simbec.extras import comes_from, require

# MNE's marks for a join and for a pause, EEGLAB's, and BrainVision's.
BREAK = re.compile(r"edge|bad[ _]acq_skip|(\w+/|bad[ _])?boundary\b|new segment", re.IGNORECASE)


def marks_a_break(annotation: str) -> bool:
    """Whether the samples before an annotation with this text do not run on into those after it."""
    return bool(BREAK.match(annotation))


def is_mne(value: Any) -> bool:
    return comes_from("mne", value) and hasattr(value, "get_data")


def reasons_to_leave_out(recording: Any) -> list[str | None]:
    """For each channel. As in MNE's own ICA, the fit takes the good channels of brain signals."""
    kinds = recording.get_channel_types()
    try:
        wanted = set(recording.get_channel_types(only_data_chs=True)) - {"ref_meg"}
    except ValueError:
        # There are none, as in a recording of ECG leads.
        wanted = set(kinds) - {"stim"}
    return [
        "marked bad" if name in recording.info["bads"] else None if kind in wanted else kind
        for name, kind in zip(recording.ch_names, kinds, strict=True)
    ]


def signal_names(recording: Any) -> tuple[str, ...]:
    pairs = zip(recording.ch_names, reasons_to_leave_out(recording), strict=True)
    if not (names := tuple(name for name, reason in pairs if reason is None)):
        raise ValueError("X has no good channel of signals.")
    return names


def fitted_places(recording: Any, names: Sequence[str] | None) -> list[int]:
    """Where the channels of a fit are. A fit with no names takes the signals in order."""
    names = names or signal_names(recording)
    if missing := [name for name in names if name not in recording.ch_names]:
        raise ValueError(f"X lacks these channels of the fit: {missing}.")
    if bad := [name for name in names if name in recording.info["bads"]]:
        raise ValueError(
            f"These channels of the fit are marked bad in X, and would spoil the others: {bad}."
            " Interpolate them, or fit without them."
        )
    return [recording.ch_names.index(name) for name in names]


def samples(recording: Any, places: Sequence[int]) -> Array:
    """Epochs follow each other."""
    with require("mne", "An MNE recording").use_log_level("error"):
        values = recording.get_data(list(places))
    return (np.hstack(values) if values.ndim == 3 else values).T


def good_samples(recording: Any) -> Array | None:
    """True outside the spans that annotations mark as bad, or None if there are no such spans."""
    if not hasattr(recording, "first_samp"):
        return None
    if not any(text.lower().startswith("bad") for text in recording.annotations.description):
        return None
    mne = require("mne", "An MNE recording")
    # A blank channel with the same times lets MNE place the spans, with no NaN of the data's own.
    info = mne.pick_info(recording.info, [0], verbose="error")
    blank = np.zeros((1, recording.n_times))
    raw = mne.io.RawArray(blank, info, recording.first_samp, verbose="error")
    raw.set_annotations(annotations_from_start(recording), verbose="error")
    return ~np.isnan(raw.get_data([0], reject_by_annotation="NaN", verbose="error")[0])


def annotations_from_start(raw: Any) -> Any:
    """Timed from the first sample and tied to no channel, so that another Raw can take them."""
    spans = raw.annotations
    onsets = spans.onset - raw.first_time
    return require("mne", "An MNE recording").Annotations(onsets, spans.duration, spans.description)


def with_samples(recording: Any, places: Sequence[int], values: Array) -> Any:
    """A copy in which these channels hold `values`."""
    with require("mne", "An MNE recording").use_log_level("error"):
        copy = recording.copy()
        if hasattr(copy, "load_data"):
            copy.load_data()
        if hasattr(copy, "first_samp"):
            copy[list(places), :] = values.T
            return copy
        whole = copy.data if hasattr(copy, "nave") else copy.get_data(copy=False)
    by_channel = values.T.reshape(len(places), *whole.shape[:-2], -1)
    whole[..., places, :] = np.moveaxis(by_channel, 0, -2)
    return copy


def fitted_info(recording: Any, names: Sequence[str] | None) -> Any:
    return picked_info(recording, fitted_places(recording, names))


def picked_info(recording: Any, places: Sequence[int]) -> Any:
    return require("mne", "An MNE recording").pick_info(recording.info, places, verbose="error")
