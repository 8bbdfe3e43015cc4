"""A source's pattern as a map of the head."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from simbec.basics.arrays import Float64
from simbec.inputs.positions import FEWEST_SENSORS, find_positions, sphere_centre
from simbec.report.panels import Picture, signed_pixels

PIXELS = 72
# The outermost sensor lies this far out, in a picture that runs from -1 to 1.
OUTERMOST = 0.93
MOST_SENSORS = 1024


class Scalp:
    """Interpolates between sensors, by a thin-plate spline that is worked out once."""

    def __init__(self, positions: Float64) -> None:
        """`positions` is channels x 2 or 3, with x to the right and y to the nose, or NaN."""
        self.known = np.isfinite(positions).all(axis=1)
        points, self.sensor_of = np.unique(positions[self.known], axis=0, return_inverse=True)
        self.dots = _flattened(points)
        y, x = np.mgrid[1 : -1 : PIXELS * 1j, -1 : 1 : PIXELS * 1j]
        self.inside = np.hypot(x, y) <= 1
        # The slight smoothing lets two sensors lie above each other.
        spline = scipy.interpolate.RBFInterpolator(self.dots, np.eye(len(points)), smoothing=1e-9)
        self.weights = spline(np.column_stack([x[self.inside], y[self.inside]]))

    def picture(self, pattern: Float64) -> Picture:
        values, counts = pattern[self.known], np.bincount(self.sensor_of.ravel())
        # Planar gradiometers come in pairs at one place, and only their joint size is a map.
        paired = 2 * len(counts) <= len(values)
        values = np.bincount(self.sensor_of.ravel(), values**2 if paired else values) / counts
        values = np.sqrt(values) if paired else values
        image = np.full(self.inside.shape, np.nan)
        image[self.inside] = self.weights @ values / (abs(values).max() or 1)
        return Picture("Pattern", signed_pixels(image), self.dots)


def find_scalp(positions: Any, info: Any, names: Sequence[str] | None) -> Scalp | None:
    """Build a map from the user's positions, or else MNE's, or else names of the 10-20 system."""
    positions = find_positions(info, names) if positions is None else positions
    if positions is None:
        return None
    known = np.unique(positions[np.isfinite(positions).all(axis=1)], axis=0)
    if not FEWEST_SENSORS <= len(known) <= MOST_SENSORS:
        return None
    # Sensors along one line make no map.
    return (
        Scalp(positions) if np.linalg.matrix_rank(np.diff(_flattened(known), axis=0)) == 2 else None
    )


def _flattened(points: Float64) -> Float64:
    """Project sensors onto a disc, with the angle from the top of the head as the radius."""
    if points.shape[1] == 3 and np.linalg.matrix_rank(points - points.mean(axis=0)) == 3:
        x, y, z = (points - sphere_centre(points)).T
        angle, bearing = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        flat = angle[:, None] * np.column_stack([np.cos(bearing), np.sin(bearing)])
    else:
        flat = points[:, :2] - (points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2
    return OUTERMOST * flat / np.hypot(*flat.T).max()
