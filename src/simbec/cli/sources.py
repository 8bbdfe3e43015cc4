"""Getting a recording's sources, by a fit or from a saved model."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np

import simbec
from simbec.backends import Placement, open_recording
from simbec.cli.groups import Fitting, Placing
from simbec.cli.loading import Loaded, check_orientation
from simbec.files.npy import Maker
from simbec.inputs import options
from simbec.inputs.recording import Band, Recording
from simbec.progress import Report
from simbec.search.references import checked_reference


class Found(NamedTuple):
    model: simbec.Extraction
    """What cleans, in the recording's units."""
    shown: simbec.Extraction
    """Its sources and its figures in this recording."""
    recording: Recording
    """With the filter that those are behind."""

    @classmethod
    def in_fit(cls, result: simbec.Extraction, recording: Recording) -> "Found":
        return cls(result, result, result._recording(recording))


def checked_count(fitting: Fitting) -> options.Count:
    """It checks the other options too, so that a typo costs no reading."""
    options.checked_contrast(fitting.contrast)
    options.check_solver(fitting.solver, step=fitting.step)
    word = fitting.n_sources
    return options.checked_count(int(word) if word.isdecimal() else word)


def checked_placement(placing: Placing) -> Placement:
    """A missing GPU is refused here, before any file is read."""
    placement = Placement(placing.device, options.checked_memory(placing.max_memory))
    if placing.device:
        with open_recording(np.zeros((1, 1)), placement):
            pass
    return placement


def fit(
    loaded: Loaded, fitting: Fitting, placement: Placement, report: Report, out: Maker | None
) -> Found:
    check_orientation(loaded, fitting.rank)
    settings: dict[str, Any] = dataclasses.asdict(fitting) | placement._asdict() | {"out": out}
    settings["n_sources"], settings["random_state"] = checked_count(fitting), settings.pop("seed")
    settings["reference"] = fitting.reference or None
    report("Whitening")
    # The printed result carries the same advice as the warnings.
    with warnings.catch_warnings(action="ignore", category=simbec.ConvergenceWarning):
        warnings.simplefilter("ignore", simbec.NoMatchWarning)
        result = simbec.extract(loaded.recording, progress=report, **settings, **loaded.band)
    return Found.in_fit(result, loaded.recording._replace(band=None))


def transfer(
    loaded: Loaded,
    model: simbec.Extraction,
    placement: Placement,
    report: Report,
    out: Maker | None,
    force: bool,
    words: list[str] | None = None,
) -> Found:
    """A saved model's sources in this recording. `words` name the channels to match them with."""
    report("Applying the model")
    unset = loaded._replace(recording=loaded.recording._replace(band=None))
    recording = unset.with_band(Band(model.highpass, model.lowpass, model.rate))
    model = dataclasses.replace(model._suited(recording, force), channel_names=recording.names)
    leads = [checked_reference(word, recording) for word in words or ()]
    shown = model._applied(recording, placement, out, leads)
    if words:
        shown = dataclasses.replace(shown, _asked=shown._asked | {"reference": words})
    return Found(model, shown, recording)
