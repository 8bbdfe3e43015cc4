"""The usual way to clean EEG: MNE's ICA by Picard, with ICLabel to name the components."""

import warnings
from typing import Any, NamedTuple

import mne
import numpy as np
from mne_icalabel import label_components

from benchmarks import peers, size

CLASSES = "eye blink", "heart beat", "muscle artifact", "line noise"


class Labelled(NamedTuple):
    ica: Any
    labels: list[str]
    chances: np.ndarray


def prepared(raw: Any) -> Any:
    """ICLabel was trained on average-referenced data from 1 to 100 Hz."""
    highest = 100 if raw.info["sfreq"] > 200 else None
    return raw.copy().filter(1, highest, verbose="error").set_eeg_reference(verbose="error")


def named(steady: Any, ica: Any) -> Labelled:
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
        found = label_components(steady, ica, "iclabel")
    return Labelled(ica, found["labels"], found["y_pred_proba"])


def picard(steady: Any, seed: int) -> Labelled:
    settings = {"ortho": False, "extended": True}
    ica = mne.preprocessing.ICA(
        method="picard", fit_params=settings, max_iter=size.either("auto", 5), rng=seed
    )
    with warnings.catch_warnings(action="ignore"), peers.SCIPY_BLAS.limit(limits=1):
        ica.fit(steady, verbose="error")
    return named(steady, ica)


def cleaned(raw: Any, found: Labelled, least: float = 0) -> Any:
    """Without the artefacts to which ICLabel gives at least this probability."""
    unwanted = np.flatnonzero(np.isin(found.labels, CLASSES) & (found.chances >= least))
    referenced = raw.copy().set_eeg_reference(verbose="error")
    return found.ica.apply(referenced, exclude=unwanted.tolist(), verbose="error")
