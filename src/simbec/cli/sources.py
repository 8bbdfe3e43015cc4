"""Getting a recording's sources, by a fit or from a saved model."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import simbec
from simbec.arrays import Array
from simbec.backends import Placement, open_recording
from simbec.cli.groups import Fitting, Placing
from simbec.cli.loading import Loaded, check_orientation
from simbec.inputs import options
from simbec.preparing.coordinates import unit_rows
from simbec.preparing.preparation import prepare
from simbec.progress import Report
from simbec.search import nearest, references

# Sources that are this many times larger or smaller than in the fit mean other units.
UNIT_SLIP = 200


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
    loaded: Loaded, fitting: Fitting, placement: Placement, report: Report, out: Path | None
) -> simbec.Extraction:
    check_orientation(loaded, fitting.rank)
    settings: dict[str, Any] = dataclasses.asdict(fitting) | placement._asdict() | {"out": out}
    settings["n_sources"], settings["random_state"] = checked_count(fitting), settings.pop("seed")
    settings["reference"] = [*map(loaded.channel, fitting.reference or ())] or None
    report("Whitening")
    # The printed result carries the same advice as the warnings.
    with warnings.catch_warnings(action="ignore", category=simbec.ConvergenceWarning):
        warnings.simplefilter("ignore", simbec.NoMatchWarning)
        return simbec.extract(loaded.given, progress=report, **settings)


def transfer(
    loaded: Loaded, model: simbec.Extraction, placement: Placement, report: Report, out: Path | None
) -> simbec.Extraction:
    """The model, with the sources and the quality that it gives in this recording."""
    report("Applying the model")
    given, notes, quality = loaded.given, ["The quality is that in this recording."], None
    sources = model.transform(given.data, out=out)
    _check_units(loaded, sources)
    try:
        options.check_shape(given.data.shape, model._settings["rank"])
        quality = simbec.assess(
            given,
            model.filters,
            model._settings["rank"],
            device=placement.device,
            max_memory=placement.max_memory,
        )
    except ValueError as error:
        notes = [f"The quality in this recording could not be judged. {error}"]
    return dataclasses.replace(
        model,
        channel_names=given.names,
        n_samples=len(sources),
        _notes=(*given.notes, *notes),
        _quality=quality,
        _sources=sources,
    )


def nearest_sources(
    loaded: Loaded, model: simbec.Extraction, placement: Placement, words: list[str]
) -> tuple[Array, Array]:
    """For each reference channel: the model's nearest source, and whether that is like it."""
    if not words:
        return np.empty(0, int), np.empty(0, bool)
    if len(words) > model.n_sources:
        raise ValueError(f"There are {len(words)} references for {model.n_sources} sources.")
    given, leads = loaded.given, [*map(loaded.channel, words)]
    with open_recording(given.data, placement) as whole:
        prepared = prepare(whole, given, model._settings["rank"], model.n_sources)
        whitening = prepared.whitening
        bound = references.bind(leads, prepared, prepared.samples(), whitening.matrix)
    filters = unit_rows("the model", model.filters, prepared.scatter.covariance, whitening)
    numbers, _, matches = nearest.assign(bound, filters)
    return numbers, matches


def _check_units(loaded: Loaded, sources: Array) -> None:
    """The model's means would be wildly wrong for data in other units."""
    some = np.ma.masked_invalid(sources[:: 1 + len(sources) // 10_000])
    sizes = some.std(axis=0).compressed() if len(some) >= 100 else np.empty(0)
    if len(sizes) and not 1 / UNIT_SLIP < (size := np.median(sizes)) < UNIT_SLIP:
        raise ValueError(
            f"The sources in {loaded.file.path} are {size:.1g} times their size in the fit, so its"
            " units must differ from the model's. Fit on this recording instead."
        )
