"""`extract_pulses`: from a recording to the times of its heartbeats or its motor units' firings."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from simbec.basics.console import Status, status_line
from simbec.inputs.options import checked_generator
from simbec.inputs.recording import as_recording
from simbec.pulses.presets import checked_kind
from simbec.results.pulses import Pulses, pulses_in


def extract_pulses(
    X: Any,
    rate: float | None = None,
    kind: Literal["fetal-ecg", "motor-units", "heart"] = "fetal-ecg",
    *,
    breaks: Any = None,
    mask: Any = None,
    random_state: int | np.random.Generator | None = None,
    channel_names: Sequence[str] | None = None,
    progress: bool | Status = False,
) -> Pulses:
    """Find the trains of pulses in a recording: a mother's and a fetus's beats, or motor units.

    Channel i is taken to be x_i(t) = sum over trains k and their pulses j of a_ik(t - t_kj), plus
    noise. Among delayed copies of the channels, that is the instantaneous mixture of Cruces,
    Cichocki and Amari (2004), and the filters start by raising their outputs' skewness (eq. 26).
    Each train that is found is subtracted before the next search. It is a research tool, and is not
    for diagnosis.

    Parameters
    ----------
    X : array, DataFrame or Raw
        Samples x channels, unfiltered and in any unit. It may have gaps, and is never changed.
    rate : float, optional
        Samples a second. An MNE object gives its own.
    kind : "fetal-ecg", "motor-units" or "heart"
        The last finds one heart, such as that in EEG.
    breaks : sequence of int, optional
        The numbers of the samples that follow a join or a pause.
    mask : array of bool, optional
        False for each sample to treat as missing.
    random_state : int or Generator, optional
        Seeds the starts. The default is a fixed seed.
    channel_names : sequence of str, optional
        One name a channel. By default they are a DataFrame's columns.
    progress : bool or callable
        True for a status line, or a function that takes each status message.

    Returns
    -------
    Pulses
        Each train's label, times, rates, waveforms and blind accuracy. It may hold none.

    Raises
    ------
    ValueError or TypeError
        If X or a parameter cannot be used, or the recording is too short or too slowly sampled.
    MemoryError
        Before any work, if the job cannot fit in memory.

    Examples
    --------
    >>> import simbec
    >>> X, rate, _ = simbec.datasets.abdomen()
    >>> simbec.extract_pulses(X, rate, kind="fetal-ecg").labels
    ('mother', 'fetus')
    """
    checked, generator = checked_kind(kind), checked_generator(random_state)
    recording = as_recording(X, names=channel_names, mask=mask, rate=rate, breaks=breaks)
    with status_line(progress) as status:
        return pulses_in(recording, checked, generator, status)
