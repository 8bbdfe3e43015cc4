"""Putting what a fit found together as its result."""

from functools import partial

import numpy as np

from simbec.arrays import Float64, Matrix
from simbec.assessment import assess_outputs
from simbec.contrasts import NAMED, stored_name
from simbec.inputs import mne_objects, projectors
from simbec.inputs.recording import Band, Recording
from simbec.inputs.units import typical_sizes
from simbec.preparing.coordinates import patterns_of
from simbec.preparing.preparation import Prepared
from simbec.quality.noise import noise_model
from simbec.result import Extraction
from simbec.separating.request import Request
from simbec.separating.separation import Separation
from simbec.version import __version__

NOTHING_FOUND = "No source is significantly non-Gaussian. Give n_sources to extract some anyway."


def channel_filters(request: Request, prepared: Prepared, rows: Float64) -> Float64:
    """From the whitened space. Any projectors that the data went through become part of them."""
    filters, info = rows @ prepared.whitening.matrix, request.recording.info
    if info is None:
        return filters
    covariance, gone = prepared.scatter.covariance, mne_objects.projected_out(info)
    folded = projectors.blind_to(filters, gone[projectors.are_absent(gone, covariance)])
    change = np.einsum("ij,ij->i", (folded - filters) @ covariance, folded - filters)
    return folded if (change < 1e-6).all() else filters


def assemble(
    request: Request, prepared: Prepared, separation: Separation, filters: Float64, sources: Matrix
) -> Extraction:
    """`filters` are the separation's, in the channels' units."""
    recording, covariance = request.recording, prepared.scatter.covariance
    solution, length = separation.solution, recording.data.shape[0]
    noise = noise_model(prepared, request.method.rank)._replace(whitening=filters)
    outputs = Recording(sources, mask=recording.mask, breaks=recording.breaks)
    notes = *prepared.notes, *separation.notes, *solution.advice
    band, name = recording.band or Band(), stored_name(request.contrast)
    return Extraction(
        filters=filters,
        patterns=patterns_of(filters, covariance),
        mean=prepared.mean,
        deviation=np.sqrt(covariance.diagonal().clip(0)),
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
        _notes=notes if len(filters) else (*notes, NOTHING_FOUND),
        _method=request.method._asdict(),
        _asked=request.asked,
        _contrast=None if name in NAMED else request.contrast,
        _quality=separation.quality or partial(assess_outputs, outputs, noise, request.placement),
        _sources=sources,
        _info=recording.info,
        _placement=request.placement,
    )
