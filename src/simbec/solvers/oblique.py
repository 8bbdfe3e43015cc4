"""The likelihood of filters that have unit length but need not be orthogonal."""

import numpy as np

from simbec.backends import Samples, Sized, algebra
from simbec.basics.arrays import Array, Float64
from simbec.contrasts import Contrast
from simbec.solvers.stiefel import SMALLEST_CURVATURE, Objective, Point, largest_turn

# A step may blur an output by this many times the width of its density's sharpest features.
MOST_BLUR = 1.0
# A pair's curvature is at least this share of what independence gives.
DAMPING = 0.15
# In radians. An error this small is 100 dB down.
SMALLEST_TURN = 1e-5

# The default tolerance, as a share of a filter's sampling error.
SAMPLING_SHARE = 0.1


class Oblique(Objective):
    """The sum of the negentropies, plus log det Corr(y) / 2.

    That is the log-likelihood of independent outputs and a Gaussian remainder. The second term
    falls without bound as two outputs merge, faster than the first can rise.

    A step is [E, B]. It adds E[i, j] of output j to output i, and B[i] from the remainder.
    """

    def __init__(self, samples: Samples, contrast: Contrast, damping: float = DAMPING) -> None:
        super().__init__(samples, contrast, None)
        self.damping = damping
        self.confined = False
        """Whether the outputs may only be unmixed from each other, and not from the remainder."""
        self.idle: Array | None = None
        """The outputs that are noise. They are unmixed from the others, but climb no further."""

    def at(self, filters: Float64, paired: bool = False) -> Point:
        evaluation = self.contrast.evaluate(self.samples, filters, paired)
        n_outputs, rank = filters.shape
        correlation = filters @ filters.T

        among = evaluation.gradient @ filters.T
        gradient = among - (among.diagonal()[:, None] + 1) * correlation
        np.fill_diagonal(gradient, 0)
        column = evaluation.kappa(filters)[:, None]
        kappa = algebra.spread_over(among, column)
        if evaluation.paired_slope is not None:
            self.dependence = evaluation.paired_slope - evaluation.slope[:, None]
        # Strong dependence makes a pair look flat, and its leap would cut the whole step short.
        floor = self.damping * np.minimum(kappa, kappa.T).clip(0)
        curvature = pair_curvature(1 + kappa - self.dependence, floor)
        if n_outputs < rank and not self.confined:
            gradient = np.hstack([gradient, outside(evaluation.gradient, filters)])
            outward = np.maximum(column, SMALLEST_CURVATURE)
            curvature = np.hstack([curvature, outward.repeat(rank, axis=1)])
        if self.idle is not None:
            noise = np.append(self.idle, np.ones(gradient.shape[1] - n_outputs, bool))
            gradient[np.ix_(self.idle, noise)] = 0
        value = float(evaluation.index.sum() + algebra.log_volume(correlation))
        return Point(filters, evaluation.index, evaluation, gradient, curvature, value)

    def moved(self, point: Point, step: Float64) -> Float64:
        """Move the filters by the exponential of [[E, B], [-B', 0]], to second order.

        A straight step would leave weak outputs that turn far together correlated, which costs more
        than the turn gains.
        """
        filters, (n_outputs, rank) = point.filters, point.filters.shape
        among = step[:, :n_outputs]
        change = among @ filters
        if n_outputs < rank and not self.confined:
            outward = outside(step[:, n_outputs:], filters)
            change += outward
            filters = filters - outward @ outward.T @ filters / 2
        moved = filters + change + among @ change / 2
        return moved / np.sqrt(np.vecdot(moved, moved))[:, None]

    def trust_ratio(self, point: Point, step: Float64, turn: float) -> float:
        """The size of a step, against the most that is safe.

        A fitted density holds only near its own samples, which a step soon leaves if it is sharp.
        """
        blur = largest_turn(step * np.sqrt(point.curvature)) / MOST_BLUR
        return max(blur, super().trust_ratio(point, step, turn))

    def newton_step(self, point: Point, gradient: Float64) -> Float64:
        return newton_step(point.curvature, gradient)

    def gradient_size(self, point: Point) -> float:
        """The largest entry of the gradient, in units of its spread in one sample.

        That spread is the root of the entry's curvature. The remainder has no basis of its own, so
        the mean square of its entries is used. At a maximum so sharp that this would ask for more
        than float32 resolves, the size is the angle still to turn, on a scale that makes the
        default tolerance `SMALLEST_TURN`.
        """
        (n_outputs, rank), curvature = point.filters.shape, point.curvature
        finest = SMALLEST_TURN / default_tolerance(self.samples)
        sizes = point.gradient / np.maximum(np.sqrt(curvature), finest * curvature)
        sizes[:, n_outputs:] /= max(1, rank - n_outputs) ** 0.5
        # Two nearly Gaussian outputs turn together far more freely than either moves alone.
        among, pairs = point.gradient[:, :n_outputs], curvature[:, :n_outputs]
        stiffness = pairs + pairs.T - 2
        turns = (among - among.T) ** 2 / (2 * stiffness)
        return max(largest_turn(sizes), float((turns * (stiffness < 2)).max()) ** 0.5)


def outside(rows: Float64, filters: Float64) -> Float64:
    """The part of each row that is orthogonal to all the filters."""
    return rows - rows @ filters.T @ algebra.duals(filters)


def smallest_curvature(information: Float64) -> Float64:
    """The smaller eigenvalue of each block [[h_ij, 1], [1, h_ji]], with h_ij = E[psi_i' y_j^2]."""
    mean, half_gap = (information + information.T) / 2, (information - information.T) / 2
    return mean - np.sqrt(half_gap**2 + 1)


def pair_curvature(information: Float64, floor: Float64 | float = 0) -> Float64:
    """Raise h until each block is safely positive, and above `floor`."""
    return information + np.maximum(SMALLEST_CURVATURE + floor - smallest_curvature(information), 0)


def newton_step(curvature: Float64, gradient: Float64) -> Float64:
    """Solve each pair's 2 x 2 block. `gradient` may have leading axes."""
    n_outputs = len(curvature)
    step = gradient / curvature
    pairs, among = curvature[:, :n_outputs], gradient[..., :n_outputs]
    step[..., :n_outputs] = (pairs.T * among - among.mT) / (pairs * pairs.T - 1)
    return step


def default_tolerance(samples: Sized) -> float:
    return SAMPLING_SHARE / samples.n_samples**0.5
