"""Making a result of another tool's filters, so that they can be reported and applied."""

from typing import Any

import numpy as np

from simbec.assembly import assemble
from simbec.assessment import checked_assessment, measure
from simbec.backends import Placement
from simbec.contrasts import Negentropy
from simbec.inputs.recording import Recording
from simbec.preparing.preparation import prepare
from simbec.result import Extraction
from simbec.separating.fitting import Method
from simbec.separating.request import checked_request
from simbec.separating.separation import Separation
from simbec.solvers.solution import History, Solution


def adopt(recording: Recording, filters: Any, rank: int | None, placement: Placement) -> Extraction:
    """The filters keep their order and signs, and get unit variance."""
    rank, filters = checked_assessment(recording, filters, rank)
    if not len(filters):
        raise ValueError("There are no filters to assess.")
    request = checked_request(recording, len(filters), Negentropy.name, Method(rank=rank))
    with prepare(request.recording, rank, len(filters), placement) as prepared:
        filters, index, quality = measure(prepared, prepared.samples(), filters, rank, Negentropy())
        sources = prepared.whole.project(prepared.mean, filters)
    history = History(index[None], np.zeros(1), np.empty(0))
    solution = Solution(filters, index, history, 0, 0.0, True, ())
    separation = Separation(solution, None, quality, ["These filters were given, not fitted."])
    return assemble(request, prepared, separation, filters, sources)
