"""Raw, Epochs and Evoked objects as samples x channels, with what their headers say."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from simbec.backends import for_each_channel
from simbec.backends.algebra import EIGENVALUE_RESOLUTION
from simbec.basics.arrays import Array, Float64
from simbec.basics.extras import comes_from, require
from simbec.basics.segments import NO_BREAKS
from simbec.inputs import roles
from simbec.inputs.channels import check_not_bad, find_channels

# MNE's marks for a join and for a pause, EEGLAB's, and BrainVision's. An export to BrainVision puts
# "Comment/" before them.
BREAK = re.compile(r"(\w+/)?(edge|bad[ _]acq_skip|(bad[ _])?boundary\b|new segment)", re.IGNORECASE)
# By their codes in the FIF standard.
UNITS = {107: "V", 112: "T", 201: "T/m"}
NO_SIGNAL = "X has no good channel of signals."

# A pattern with less than this share of the variance that it could have is gone from the data.
ABSENT = 1e-8


def marks_a_break(annotation: str) -> bool:
    """Whether the samples before an annotation with this text do not run on into those after it."""
    return bool(BREAK.match(annotation))


def is_mne(value: Any) -> bool:
    return comes_from("mne", value) and hasattr(value, "get_data")


def reasons_to_leave_out(recording: Any) -> list[str | None]:
    """For each channel, why the fit leaves it out, or None.

    As in MNE's own ICA, the fit takes the good channels of brain signals.
    """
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


def signals(recording: Any) -> tuple[list[str | None], Array]:
    """Why each channel is left out of a fit, or None, and the samples of those that are not."""
    reasons = reasons_to_leave_out(recording)
    if not (picks := [pick for pick, reason in enumerate(reasons) if reason is None]):
        raise ValueError(NO_SIGNAL)
    values = samples(recording, picks)
    files = [str(name).lower() for name in getattr(recording, "filenames", ()) if name]
    if all(name.endswith((".fif", ".fif.gz")) for name in files):
        return reasons, values
    # Other formats seldom give types, and MNE then calls every channel EEG.
    found = roles.reasons_to_leave_out([recording.ch_names[pick] for pick in picks], values.T)
    for pick, reason in zip(picks, found, strict=True):
        reasons[pick] = reason
    return reasons, values[:, [not reason for reason in found]] if any(found) else values


def signal_names(recording: Any) -> tuple[str, ...]:
    pairs = zip(recording.ch_names, reasons_to_leave_out(recording), strict=True)
    if not (names := tuple(name for name, reason in pairs if reason is None)):
        raise ValueError(NO_SIGNAL)
    return names


def fitted_picks(recording: Any, names: Sequence[str] | None) -> list[int]:
    """Where the channels of a fit are. A fit with no names takes the signals in order."""
    names = names or signal_names(recording)
    check_not_bad(names, recording.info["bads"])
    return find_channels(names, recording.ch_names)


def samples(recording: Any, picks: Sequence[int]) -> Array:
    """The picked channels as samples x channels, with any epochs joined end to end."""
    if _is_loaded_raw(recording) and list(picks) == [*range(picks[0], picks[-1] + 1)]:
        # `get_data` always copies, which takes longer than a cleaning.
        view = recording._data[picks[0] : picks[-1] + 1].T
        view.flags.writeable = False
        return view
    with require("mne", "An MNE recording").use_log_level("error"):
        values = recording.get_data(list(picks))
    return (np.hstack(values) if values.ndim == 3 else values).T


def _is_loaded_raw(recording: Any) -> bool:
    """Whether `_data` holds the channels x samples that `get_data` would give."""
    return hasattr(recording, "first_samp") and recording.preload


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


def find_breaks(recording: Any) -> Array:
    """The samples that follow a join or a pause, or that start an epoch."""
    if has_epochs(recording):
        return len(recording.times) * np.arange(1, len(recording))
    if not hasattr(recording, "first_samp"):
        return NO_BREAKS
    spans = recording.annotations
    marked = np.array([*map(marks_a_break, spans.description)], bool)
    # The duration of EEGLAB's boundary is that of what was cut out, which is no longer there.
    lasting = np.array(["acq_skip" in text.lower() for text in spans.description], bool)
    onsets = spans.onset - recording.first_time
    times = np.r_[onsets[marked], (onsets + spans.duration)[marked & lasting]]
    # EEGLAB puts a boundary half way between two samples.
    return np.floor(times * recording.info["sfreq"] + 0.6).astype(int)


def channel_kinds(recording: Any) -> list[tuple[str, str]]:
    pairs = zip(recording.ch_names, recording.get_channel_types(), strict=True)
    return [(name, "bad" if name in recording.info["bads"] else kind) for name, kind in pairs]


def commonest_events(recording: Any) -> Array:
    """The samples of each epoch's time zero, or of the commonest annotation or trigger."""
    rate = recording.info["sfreq"]
    if has_epochs(recording):
        zero = int(np.clip(round(-recording.tmin * rate), 0, len(recording.times) - 1))
        return zero + len(recording.times) * np.arange(len(recording))
    if not hasattr(recording, "first_samp"):
        return NO_BREAKS
    spans = recording.annotations
    onsets = commonest((spans.onset - recording.first_time) * rate, spans.description)
    if len(onsets) or "stim" not in (kinds := recording.get_channel_types()):
        return onsets
    codes = samples(recording, [kinds.index("stim")])[:, 0]
    rises = 1 + np.flatnonzero(np.diff(codes) > 0)
    return commonest(rises, codes[rises].astype(str))


def commonest(samples: Any, texts: Any) -> Array:
    """Those of these samples that have the commonest text, of those that mark no fault."""
    counts = Counter(
        each for each in texts if not (each.lower().startswith("bad") or marks_a_break(each))
    )
    usual = max(counts, key=counts.__getitem__, default=None)
    chosen = [text == usual for text in texts]
    return np.sort(np.rint(np.compress(chosen, samples)).astype(int))


def has_epochs(recording: Any) -> bool:
    return hasattr(recording, "drop_log")


def channel_units(info: Any) -> tuple[str, ...]:
    return tuple(UNITS.get(int(channel["unit"]), "") for channel in info["chs"])


def maxfiltered_rank(info: Any) -> tuple[Array, int] | None:
    """The MEG channels and their rank, if MaxFilter has rebuilt them from fewer dimensions.

    Rounding and movement compensation fill the other dimensions, so the samples do not show it.
    """
    if not info.get("proc_history"):
        return None
    if not len(picks := np.flatnonzero(np.isin(info.get_channel_types(), ["mag", "grad"]))):
        return None
    mne = require("mne", "An MNE recording")
    meg = mne.pick_info(info, picks, verbose="error")
    blank = mne.make_ad_hoc_cov(meg, verbose="error")
    ranks = mne.compute_rank(blank, "info", info=meg, proj=False, verbose="error")
    return picks, int(sum(ranks.values()))


def projected_out(info: Any) -> Float64:
    """As rows, the patterns that projectors or an average reference are said to have removed."""
    rows = []
    for projector in (each["data"] for each in info["projs"] if each["active"]):
        for vector in projector["data"]:
            weights = dict(zip(projector["col_names"], vector, strict=True))
            rows.append([weights.get(name, 0) for name in info.ch_names])
    if info["custom_ref_applied"]:
        rows.append([kind == "eeg" for kind in info.get_channel_types()])
    return np.array([*filter(any, rows)], float).reshape(-1, len(info.ch_names))


def annotations_from_start(raw: Any) -> Any:
    """A copy of the annotations for another Raw: timed from the first sample, with no channels."""
    spans = raw.annotations
    onsets = spans.onset - raw.first_time
    return require("mne", "An MNE recording").Annotations(onsets, spans.duration, spans.description)


def with_samples(recording: Any, picks: Sequence[int], values: Array) -> Any:
    """A copy in which these channels hold `values`."""
    if _is_loaded_raw(recording):
        old = recording._data
        if list(picks) == [*range(len(old))]:
            new = np.ascontiguousarray(values.T, old.dtype)
        else:
            new, rows = np.empty(old.shape, old.dtype), dict(zip(picks, values.T, strict=True))
            for_each_channel(lambda n: np.copyto(new[n], rows.get(n, old[n])), *old.shape)
        # This is `Raw.copy`, told that it has copied the samples already.
        return deepcopy(recording, {id(old): new})
    with require("mne", "An MNE recording").use_log_level("error"):
        copy = recording.copy()
        if hasattr(copy, "load_data"):
            copy.load_data()
        if hasattr(copy, "first_samp"):
            copy[list(picks), :] = values.T
            return copy
        whole = copy.data if hasattr(copy, "nave") else copy.get_data(copy=False)
    by_channel = values.T.reshape(len(picks), *whole.shape[:-2], -1)
    whole[..., picks, :] = np.moveaxis(by_channel, 0, -2)
    return copy


def fitted_info(recording: Any, names: Sequence[str] | None) -> Any:
    return picked_info(recording, fitted_picks(recording, names))


def picked_info(recording: Any, picks: Sequence[int]) -> Any:
    return require("mne", "An MNE recording").pick_info(recording.info, picks, verbose="error")


def ica_filters(ica: Any) -> Float64:
    """The filters of MNE's ICA object, components x channels, in the channels' own units."""
    if ica.current_fit == "unfitted":
        raise ValueError("The ICA object has not been fitted.")
    filters = ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_]
    # It is a column of scales, or with a noise covariance a whole matrix.
    scales = ica.pre_whitener_
    return filters / scales.T if scales.shape[1] == 1 else filters @ scales


def are_absent(patterns: Float64, covariance: Float64) -> np.ndarray:
    """Whether the data have no variance along each pattern.

    A header may list a projector that no longer holds, since dropping a channel breaks it.
    """
    variances = np.einsum("ij,ij->i", patterns @ covariance, patterns)
    return variances <= ABSENT * (patterns**2 @ covariance.diagonal())


def blind_to(filters: Float64, patterns: Float64) -> Float64:
    """Filters that give the same outputs whether or not these patterns are projected out first."""
    return filters - filters @ np.linalg.pinv(patterns, 1e-6) @ patterns


def after_projection(filters: Float64, covariance: Float64, patterns: Float64) -> Float64:
    """The filters that best give the same outputs from data without these patterns."""
    projector = blind_to(np.eye(len(covariance)), patterns)
    projected = projector @ covariance @ projector
    deviation = np.sqrt(np.where(projected.diagonal() > 0, projected.diagonal(), np.inf))
    scales = np.outer(deviation, deviation)
    precision = np.linalg.pinv(projected / scales, 1e3 * EIGENVALUE_RESOLUTION, hermitian=True)
    return filters @ covariance @ projector @ (precision / scales) @ projector
