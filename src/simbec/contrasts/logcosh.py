"""The log cosh contrast, which FastICA and Picard also use."""

from dataclasses import dataclass

import numpy as np

from simbec.backends import Samples, Tanh
from simbec.basics.arrays import Float64
from simbec.contrasts.base import Contrast, Evaluation

GAUSSIAN_LOG_COSH = 0.374567207491438
# Close to E[y tanh y] of a Gaussian, so that the variance of a subsample drops out.
LINEAR_PART = 0.6


@dataclass(frozen=True)
class LogCosh(Contrast):
    """The contrast of FastICA and Picard. It is the quickest, but is blind to skew.

    The index is |E[log cosh y] - E[log cosh n]|, with n a standard Gaussian.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["exponential", "uniform"], 4).data
    >>> simbec.extract(X, "all", contrast=simbec.contrasts.LogCosh(), refine=False).n_sources
    4
    """

    name = "logcosh"

    @property
    def sees_skew(self) -> bool:
        return False

    def indices(self, samples: Samples, filters: Float64) -> Float64:
        return self.evaluate(samples, filters).index

    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        averages = samples.averages(filters, Tanh(LINEAR_PART), paired)
        excess = averages.value + (LINEAR_PART / 2 - GAUSSIAN_LOG_COSH)
        return Evaluation.of(excess, averages).scaled(np.copysign(1.0, excess))
