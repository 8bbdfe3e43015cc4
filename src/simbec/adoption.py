"""Making a result of another tool's filters, so that they can be reported and applied."""

from typing import Any

import numpy as np

from simbec.assembly import assemble
from simbec.assessment import assess_filters, checked_assessment
from simbec.backends import Placement, open_recording
from simbec.contrasts import Negentropy
from simbec.preparing.coordinates import unit_rows
from simbec.preparing.preparation import prepare
from simbec.result import Extraction
from simbec.separating.fitting import Method
from simbec.separating.request import checked_request
from simbec.separating.separation import Separation
from simbec.solvers.solution import History, Solution


def adopt(X: Any, filters: Any, rank: int | None, placement: Placement) -> Extraction:
    """Takes what `assess` does. The filters keep their order and signs, and get unit variance."""
    given, rank, filters = checked_assessment(X, filters, rank, None)
    if not len(filters):
        raise ValueError("There are no filters to assess.")
    with open_recording(given.data, placement) as whole:
        prepared = prepare(whole, given, rank, len(filters))
        samples, (mean, covariance) = prepared.samples(), prepared.scatter
        quality = assess_filters(prepared, samples, filters, rank)
        rows = unit_rows("filters", filters, covariance, prepared.whitening)
        index = Negentropy().indices(samples, rows)
        del samples
        filters = filters / np.sqrt(np.einsum("ij,ij->i", filters @ covariance, filters))[:, None]
        sources = whole.project(mean, filters)
    solution = Solution(
        rows, index, History(index[None], np.zeros(1), np.empty(0)), 0, 0.0, True, ()
    )
    separation = Separation(solution, None, quality, ["These filters were given, not fitted."])
    request = checked_request(given, len(filters), Negentropy.name, Method(rank=rank))
    return assemble(request, prepared, separation, filters, sources)
