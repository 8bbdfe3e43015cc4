"""Putting a result together: from a fit, or from a model and another recording."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simbec.backends import Placement, algebra
from simbec.basics import __version__
from simbec.basics.arrays import Array, Float64, Matrix
from simbec.contrasts import NAMED, stored_name
from simbec.files.writing import Destination
from simbec.inputs import mne_objects
from simbec.inputs.channels import typical_sizes
from simbec.inputs.mne_objects import are_absent, blind_to
from simbec.inputs.recording import Band, Recording
from simbec.inputs.request import Request
from simbec.labels.clues import clues_of
from simbec.models import choose_model
from simbec.preparing.filtering import LOWEST_RATE
from simbec.preparing.preparation import Prepared, prepare
from simbec.preparing.whitening import patterns_of
from simbec.quality.judging import assess_outputs, measure, sounding_samples
from simbec.quality.noise import noise_model
from simbec.quality.verdicts import Quality
from simbec.results.fit import Fit, Labelling
from simbec.search.references import match_references
from simbec.solvers.climbing import Solution

NOTHING_FOUND = "No source can be told from Gaussian noise. Give n_sources to extract some anyway."
NOTHING_IN_BAND = "No source stands out in the band. Give n_sources to extract some anyway."


AnyFit = TypeVar("AnyFit", bound=Fit)


class Separation(NamedTuple):
    """The outcome of the stages that work on the whitened samples."""

    solution: Solution
    quality: Quality | None
    """None if it can be found later from the sources alone."""
    notes: Sequence[str] = ()
    closeness: Float64 | None = None
    nearest: Array | None = None
    band_share: Float64 | None = None


def channel_filters(request: Request, prepared: Prepared, rows: Float64) -> Float64:
    """Turn filters of the whitened space into filters of the channels.

    Any MNE projectors that the data went through become part of the filters.
    """
    filters, info = algebra.product(rows, prepared.whitening.matrix), request.recording.info
    if info is None:
        return filters
    covariance, gone = prepared.scatter.covariance, mne_objects.projected_out(info)
    folded = blind_to(filters, gone[are_absent(gone, covariance)])
    change = np.einsum("ij,ij->i", (folded - filters) @ covariance, folded - filters)
    return folded if (change < 1e-6).all() else filters


def fields_of(
    request: Request,
    prepared: Prepared,
    separation: Separation,
    filters: Float64,
    patterns: Float64,
    sources: Matrix,
) -> dict[str, Any]:
    """The fields of a `Fit`. `filters` are the separation's filters in the channels' units."""
    recording, covariance = request.recording, prepared.scatter.covariance
    solution, length = separation.solution, recording.data.shape[0]
    noise = noise_model(prepared, request.method.rank)._replace(whitening=filters)
    outputs = Recording(sources, mask=recording.mask, breaks=recording.breaks)
    notes = *prepared.notes, *separation.notes, *solution.advice
    deviation = np.sqrt(covariance.diagonal().clip(0))
    band, name = recording.band or Band(), stored_name(request.contrast)
    return dict(  # noqa: C408
        filters=filters,
        patterns=patterns,
        mean=prepared.mean,
        deviation=deviation,
        channel_names=recording.names,
        units=recording.units,
        # A cut-off in cycles a sample has no rate to go with it.
        rate=band.rate if any(band[:2]) else recording.rate,
        highpass=band.highpass,
        lowpass=band.lowpass,
        mask=recording.mask,
        breaks=recording.breaks.copy(),
        index=solution.index,
        closeness=separation.closeness,
        nearest=separation.nearest,
        band_share=separation.band_share,
        contrast=name,
        rank=len(prepared.whitening.matrix),
        n_samples=prepared.usable.n_samples,
        converged=solution.converged,
        n_iter=solution.n_iter,
        gradient=solution.gradient,
        history=solution.history,
        excluded=request.excluded,
        left_out=prepared.left_out,
        version=__version__,
        _length=length,
        _sizes=typical_sizes(recording.peek, length),
        _covariance=None if recording.info is None else covariance,
        _notes=notes
        if len(filters)
        else (*notes, NOTHING_IN_BAND if request.method.band else NOTHING_FOUND),
        _method=request.method._asdict(),
        _asked=request.asked,
        _contrast=None if name in NAMED else request.contrast,
        _quality=separation.quality
        or partial(assess_outputs, outputs, choose_model(None, False), noise, request.placement),
        _sources=sources,
        _info=recording.info,
        _labelling=Labelling(
            sources, patterns, deviation, clues_of(recording, prepared.left_out.glitches)
        )
        if (recording.rate or 0) >= LOWEST_RATE
        else None,
        _placement=request.placement,
    )


def applied(
    fit: AnyFit,
    recording: Recording,
    placement: Placement | None = None,
    out: Any = None,
    leads: Sequence[Array] = (),
) -> AnyFit:
    """Apply a fit to another recording, and measure its figures there if that can be done.

    A recording that is too short or flat to be judged gets only its sources.
    """
    try:
        return _measured(fit, recording, placement, out, leads)
    except ValueError as error:
        if leads:
            raise
        note = f"The quality in this recording could not be judged. {error}"
        bare = _elsewhere(fit, recording, note, recording.notes)
        return dataclasses.replace(bare, _sources=fit._sources_in(recording, out))


def _measured(
    fit: AnyFit,
    recording: Recording,
    placement: Placement | None = None,
    out: Any = None,
    leads: Sequence[Array] = (),
) -> AnyFit:
    """Apply a fit to another recording, and measure all its figures again there.

    The result is for display only. Its `nearest` is for the reference signals `leads`.
    """
    destination, rank = Destination(out), fit._method["rank"]
    contrast = fit._contrast or NAMED.get(fit.contrast) or NAMED["negentropy"]
    model = choose_model(contrast, bool(fit._method["time_structure"]))
    with destination.opened() as maker:
        placement = (placement or Placement())._replace(out=maker)
        with prepare(recording, rank, fit.n_sources, placement) as prepared:
            samples = sounding_samples(prepared, model, fit.filters)
            filters, index, quality = measure(prepared, samples, model, fit.filters, rank)
            real = quality.significant & ~quality.drift
            assigned = match_references(leads, prepared, samples, filters, real) if leads else None
            del samples
            mean = prepared.mean if recording.band and recording.band.highpass else fit.mean
            sources = prepared.whole.project(mean, fit.filters)
    if assigned:
        unmatched = np.isin(range(fit.n_sources), assigned.outputs[~assigned.matches])
        unmatched[assigned.outputs[assigned.matches]] = False
        quality = dataclasses.replace(quality, unmatched=unmatched)
    elif isinstance(fit._quality, Quality):
        quality = dataclasses.replace(quality, unmatched=fit._quality.unmatched)
    covariance = prepared.scatter.covariance
    return dataclasses.replace(
        _elsewhere(fit, recording, "Every figure is of this recording.", prepared.notes),
        patterns=patterns_of(filters, covariance),
        mean=mean,
        deviation=np.sqrt(covariance.diagonal().clip(0)),
        index=index,
        contrast=stored_name(contrast),
        nearest=assigned and assigned.numbers,
        rank=len(prepared.whitening.matrix),
        n_samples=prepared.usable.n_samples,
        left_out=prepared.left_out,
        _quality=quality,
        _sources=destination.result(sources),
    )


def _elsewhere(fit: AnyFit, recording: Recording, note: str, notes: Sequence[str]) -> AnyFit:
    """A copy of the fit without the figures that hold only for the fitted recording."""
    return dataclasses.replace(
        fit,
        channel_names=recording.names,
        index=np.full(fit.n_sources, np.nan),
        closeness=None,
        band_share=None,
        n_samples=recording.data.shape[0],
        _notes=(*notes, note),
        _quality=None,
    )
