"""What a contrast must tell the solvers and the search, and a check of its derivative."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from simbec.backends import Averages, Samples, algebra, open_standardised
from simbec.basics.arrays import Float64

CHECK_SAMPLES = 4000
CHECK_STEP = 3e-3
CHECK_TOLERANCE = 0.01
# A climb holds about this many matrices of the filters' size, most of them in the solver's memory.
CLIMBING_COPIES = 50


@dataclass(slots=True)
class Evaluation:
    """The indices of P outputs and their derivatives, as `Contrast.evaluate` gives them.

    Below, z is a whitened sample of R dimensions, y_i is output i, and a_i is its activation.

    Attributes
    ----------
    index : ndarray
        Each output's value of the contrast.
    gradient : ndarray
        P x R: row i is the derivative of index i with respect to filter i, E[a_i(y_i) z].
    slope : ndarray
        E[a_i'(y_i)] for each output.
    paired_slope : ndarray or None
        P x P: E[a_i'(y_i) y_j^2], if it was asked for.
    """

    index: Float64
    gradient: Float64
    slope: Float64
    paired_slope: Float64 | None

    @classmethod
    def of(cls, index: Float64, averages: Averages) -> "Evaluation":
        """Join the indices to the averages of one pass over the samples."""
        return cls(index, averages.correlation, averages.slope, averages.paired_slope)

    def kappa(self, filters: Float64) -> Float64:
        """The stability factors E[a_i y_i] - E[a_i'] (eq. 64), for the evaluated filters."""
        return np.einsum("ij,ij->i", self.gradient, filters) - self.slope

    def scaled(self, factors: Float64) -> "Evaluation":
        """The evaluation of a contrast whose index i is `factors[i]` times this one's."""
        column = factors[:, None]
        paired_slope = None if self.paired_slope is None else column * self.paired_slope
        return Evaluation(
            factors * self.index, column * self.gradient, factors * self.slope, paired_slope
        )


class Contrast(ABC):
    """The base of all contrasts: an index of one output, which is largest at a source.

    To write your own, use `Custom` or subclass `CumulantContrast`. A direct subclass gives
    `indices` and `evaluate`.

    Unless the densities are known, an index should be zero for a Gaussian. It should also change
    little with an output's variance, since the search works on subsamples, whose outputs have unit
    variance only roughly.

    Examples
    --------
    >>> from simbec.contrasts import NAMED, Contrast
    >>> isinstance(NAMED["logcosh"], Contrast), NAMED["logcosh"].sees_skew
    (True, False)
    """

    @property
    def name(self) -> str:
        """The name that results and messages show. By default it is that of the class."""
        return type(self).__name__

    @property
    def n_outputs(self) -> int | None:
        """The number of outputs if each has its own index, as with known densities, or None."""
        return None

    @property
    def climbed(self) -> "Contrast":
        """The contrast that a solver should climb to reach this one's maximum, usually itself."""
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
        """A constant factor in the index, which tolerances are relative to."""
        return 1.0

    @abstractmethod
    def indices(self, samples: Samples, filters: Float64) -> Float64:
        """Give the index of each filter's output.

        Parameters
        ----------
        samples : Samples
            The whitened samples, of R dimensions, as a back end holds them.
        filters : ndarray
            P x R, in the whitened space.

        Returns
        -------
        ndarray
            One index an output.

        Examples
        --------
        >>> import numpy as np, simbec
        >>> from simbec.backends import open_standardised
        >>> y = simbec.datasets.mixture(["binary"]).sources
        >>> contrast = simbec.contrasts.NAMED["kurtosis"]
        >>> with open_standardised(y) as samples:
        ...     contrast.indices(samples, np.eye(1)).round(1)
        array([2.])
        """

    @abstractmethod
    def evaluate(self, samples: Samples, filters: Float64, paired: bool = False) -> Evaluation:
        """Give the index of each filter's output, with its derivatives.

        Parameters
        ----------
        samples : Samples
            The whitened samples, of R dimensions, as a back end holds them.
        filters : ndarray
            P x R, in the whitened space.
        paired : bool
            Also compute `paired_slope`, which costs one more matrix product.

        Returns
        -------
        Evaluation
            The indices, their gradients and the mean slopes of the activations.

        Examples
        --------
        >>> import numpy as np, simbec
        >>> from simbec.backends import open_standardised
        >>> y = simbec.datasets.mixture(["binary"]).sources
        >>> contrast = simbec.contrasts.NAMED["kurtosis"]
        >>> with open_standardised(y) as samples:
        ...     contrast.evaluate(samples, np.eye(1)).gradient.round(1)
        array([[8.]])
        """


def is_built_in(contrast: Contrast) -> bool:
    return type(contrast).__module__.startswith("simbec.")


def placed_for(contrast: Contrast, filters: Float64) -> Float64:
    """The filters, where a climb is quickest. A user's own contrast is given only NumPy arrays."""
    return algebra.placed(filters, CLIMBING_COPIES) if is_built_in(contrast) else filters


def check_gradient(contrast: Contrast, n_outputs: int = 2) -> None:
    """Check a contrast's gradient against finite differences of its index.

    The test outputs are skewed and spiky, and their variance is not 1, so that every term counts.
    `extract` runs this on any subclass of yours.

    Parameters
    ----------
    contrast : Contrast
        The contrast to check.
    n_outputs : int
        How many outputs to test it on. For known densities, pass their number.

    Raises
    ------
    ValueError
        If the two slopes differ by more than about 1% of the gradient's length.

    Examples
    --------
    >>> from simbec.contrasts import LogCosh, check_gradient
    >>> check_gradient(LogCosh())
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
