"""When the refinement has done all that the samples can support."""

from simbec.backends import Samples
from simbec.progress import Report
from simbec.solvers.solution import Stopping

# The default tolerance, as a share of a filter's sampling error.
SAMPLING_SHARE = 0.1
# Fitting the sampling noise gains 1 / 2T for each parameter. A long climb that gains only this
# share of that in a spell is creeping along a ridge, as it does between strongly dependent sources.
CREEP = 0.05


def refinement_stopping(
    samples: Samples, n_outputs: int, tol: float | None, max_iter: int, report: Report | None = None
) -> Stopping:
    """The user's `tol`, or else what the samples can resolve."""
    if tol:
        return Stopping(tol, max_iter, report)
    least_gain = CREEP * n_outputs * samples.rank / (2 * samples.n_samples)
    return Stopping(default_tolerance(samples), max_iter, report, least_gain=least_gain)


def default_tolerance(samples: Samples) -> float:
    return SAMPLING_SHARE / samples.n_samples**0.5
