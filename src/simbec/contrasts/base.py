"""What a contrast must tell the solvers and the search, and a check of its derivative."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from simbec.backends import Averages, Samples, open_standardised
from simbec.basics.arrays import Float64

CHECK_SAMPLES = 4000
CHECK_STEP = 3e-3
CHECK_TOLERANCE = 0.01


@dataclass(slots=True)
class Evaluation:
    """Each output's index and its derivatives. Below, a_i is the activation of output i."""

    index: Float64
    gradient: Float64
    """The derivative of index i with respect to filter i, which is E[a_i(y_i) z]."""
    slope: Float64
    """E[a_i'(y_i)]."""
    paired_slope: Float64 | None
    """E[a_i'(y_i) y_j^2], if it was asked for."""

    @classmethod
    def of(cls, index: Float64, averages: Averages) -> "Evaluation":
        return cls(index, averages.correlation, averages.slope, averages.paired_slope)

    def kappa(self, filters: Float64) -> Float64:
        """The stability factors E[a_i y_i] - E[a_i'] (eq. 64)."""
        return np.einsum("ij,ij->i", self.gradient, filters) - self.slope

    def scaled(self, factors: Float64) -> "Evaluation":
        """The evaluation of factors[i] * index[i]."""
        column = factors[:, None]
        paired_slope = None if self.paired_slope is None else column * self.paired_slope
        return Evaluation(
            factors * self.index, column * self.gradient, factors * self.slope, paired_slope
        )


class Contrast(ABC):
    """An index of one output that is zero for a Gaussian and is largest at a source.

    The search works on subsamples, whose outputs have unit variance only roughly. An index should
    therefore change little with an output's variance.
    """

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def n_outputs(self) -> int | None:
        """The number of outputs, if each has an index of its own, as with known densities."""
        return None

    @property
    def climbed(self) -> "Contrast":
        """What a solver should climb to reach this contrast's maximum."""
        return self

    @property
    def sees_skew(self) -> bool:
        """Whether odd moments raise the index, so that the search must look for them."""
        return True

    @property
    def sees_outliers(self) -> bool:
        """Whether a few large samples can decide the index, so that no subsample may lack them."""
        return False

    @property
    def scale(self) -> float:
        """A constant factor in the index. Tolerances are relative to it."""
        return 1.0

    @abstractmethod
    def indices(self, samples: Samples, filters: Float64) -> Float64:
        """The index of each filter's output."""

    @abstractmethod
    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation: ...


def check_gradient(contrast: Contrast, n_outputs: int = 2) -> None:
    """Raise a ValueError unless the gradient agrees with finite differences of the index.

    The outputs are skewed and spiky, and their variance is not 1, so that every term counts.
    """
    generator = np.random.default_rng(0)
    shape = (n_outputs, n_outputs + 1)
    filters = 1.1 * np.eye(*shape) + generator.normal(0, 0.3 / shape[1] ** 0.5, shape)
    with open_standardised(generator.gamma(2, size=(CHECK_SAMPLES, shape[1]))) as samples:
        gradient = contrast.evaluate(samples, filters).gradient
        for direction in filters, generator.normal(0, shape[1] ** -0.5, shape):
            ahead, behind = (
                contrast.indices(samples, filters + step * direction)
                for step in (CHECK_STEP, -CHECK_STEP)
            )
            measured = (ahead - behind) / (2 * CHECK_STEP)
            claimed = np.einsum("ij,ij->i", gradient, direction)
            allowed = CHECK_TOLERANCE * np.linalg.norm(gradient, axis=1) + 1e-4 * contrast.scale
            if not (excess := abs(claimed - measured) - allowed).max() <= 0:
                worst = excess.argmax()
                raise ValueError(
                    f"The derivative of the contrast {contrast.name} is wrong: it gives a slope of"
                    f" {claimed[worst]:.4g} where the index changes at {measured[worst]:.4g}."
                )
