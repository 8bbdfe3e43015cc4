"""Making a result of another tool's filters, so that they can be reported and applied."""

from typing import Any

import numpy as np

from simbec.assessment import assess_filters, checked_assessment
from simbec.backends import open_recording
from simbec.contrasts import Negentropy
from simbec.coordinates import patterns_of, unit_rows
from simbec.fitting import Method
from simbec.preparation import prepare
from simbec.result import Extraction
from simbec.solvers.solution import History


def adopt(X: Any, filters: Any, rank: int | None = None, *, mask: Any = None) -> Extraction:
    """Takes what `assess` does. The filters keep their order and signs, and get unit variance."""
    given, rank, filters = checked_assessment(X, filters, rank, mask)
    if not len(filters):
        raise ValueError("There are no filters to assess.")
    with open_recording(given.data) as whole:
        prepared = prepare(whole, given, rank, len(filters))
        samples, (mean, covariance) = prepared.samples(), prepared.scatter
        quality = assess_filters(prepared, samples, filters, rank)
        rows = unit_rows("filters", filters, covariance, prepared.whitening)
        index = Negentropy().indices(samples, rows)
        del samples
        filters = filters / np.sqrt(np.einsum("ij,ij->i", filters @ covariance, filters))[:, None]
        sources = whole.project(mean, filters)
    return Extraction(
        filters=filters,
        patterns=patterns_of(filters, covariance),
        mean=mean,
        deviation=np.sqrt(covariance.diagonal().clip(0)),
        index=index,
        closeness=None,
        contrast=Negentropy.name,
        rank=len(prepared.whitening.matrix),
        n_samples=prepared.recording.n_samples,
        converged=True,
        n_iter=0,
        gradient=0.0,
        history=History(index[None], np.zeros(1), np.empty(0)),
        excluded=filters[:0],
        mask=given.mask,
        left_out=prepared.left_out,
        channel_names=given.names,
        _notes=("These filters were given, not fitted.", *prepared.notes),
        _settings=Method(True, "lbfgs", None, rank, None, 1000)._asdict(),
        _contrast=None,
        _quality=quality,
        _sources=sources,
    )
