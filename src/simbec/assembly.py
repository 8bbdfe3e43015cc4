"""Putting what a fit found together as its result."""

from functools import partial

import numpy as np

from simbec.arrays import Float64, Matrix
from simbec.assessment import assess_outputs
from simbec.contrasts import NAMED
from simbec.preparing.coordinates import patterns_of
from simbec.preparing.preparation import Prepared
from simbec.quality.noise import noise_model
from simbec.result import Extraction
from simbec.separating.request import Request
from simbec.separating.separation import Separation

NOTHING_FOUND = "No source is significantly non-Gaussian. Give n_sources to extract some anyway."


def assemble(
    request: Request, prepared: Prepared, separation: Separation, filters: Float64, sources: Matrix
) -> Extraction:
    """`filters` are the separation's, in the channels' units."""
    given, (mean, covariance), solution = request.given, prepared.scatter, separation.solution
    noise = noise_model(prepared, request.method.rank)._replace(whitening=filters)
    later = partial(assess_outputs, sources, given.mask, noise, request.placement)
    notes = *prepared.notes, *separation.notes, *solution.advice
    return Extraction(
        filters=filters,
        patterns=patterns_of(filters, covariance),
        mean=mean,
        deviation=np.sqrt(covariance.diagonal().clip(0)),
        index=solution.index,
        closeness=separation.closeness,
        contrast=request.contrast.name,
        rank=len(prepared.whitening.matrix),
        n_samples=prepared.recording.n_samples,
        converged=solution.converged,
        n_iter=solution.n_iter,
        gradient=solution.gradient,
        history=solution.history,
        excluded=request.excluded,
        mask=given.mask,
        left_out=prepared.left_out,
        channel_names=given.names,
        _notes=notes if len(filters) else (*notes, NOTHING_FOUND),
        _settings=request.method._asdict(),
        _contrast=None if request.contrast.name in NAMED else request.contrast,
        _quality=separation.quality or later,
        _sources=sources,
        _info=given.info,
        _covariance=None if given.info is None else covariance,
    )
