"""Simulated EEG, with the artefacts and the rhythm that were added to it."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Float64
from simbec.inputs.options import checked_generator, positive_number

# Each electrode's degrees from the top of the head, and from the nose towards the right ear.
ELECTRODES = {
    **{"Fp1": (90, -18), "Fp2": (90, 18), "AF3": (74, -23), "AF4": (74, 23)},
    **{"F7": (90, -54), "F3": (60, -39), "Fz": (45, 0), "F4": (60, 39), "F8": (90, 54)},
    **{"FC5": (72, -69), "FC1": (32, -45), "FC2": (32, 45), "FC6": (72, 69)},
    **{"T7": (90, -90), "C3": (45, -90), "Cz": (0, 0), "C4": (45, 90), "T8": (90, 90)},
    **{"CP5": (72, -111), "CP1": (32, -135), "CP2": (32, 135), "CP6": (72, 111)},
    **{"P7": (90, -126), "P3": (60, -141), "Pz": (45, 180), "P4": (60, 141), "P8": (90, 126)},
    **{"PO3": (74, -157), "PO4": (74, 157), "O1": (90, -162), "Oz": (90, 180), "O2": (90, 162)},
}
# Each source's place as above, its patch's width in radians, and its largest RMS in microvolts.
PATCHES = {
    "eye": ((105, 0), 0.5, 45),
    "rhythm": ((75, 172), 0.5, 16),
    "muscle": ((95, 85), 0.25, 14),
    "heart": ((125, -115), 0.7, 9),
    "line": ((50, -60), 0.6, 8),
}
# The waves of a heartbeat: the time and the width of each in seconds, and its height.
WAVES = (-0.025, 0.01, -0.2), (0, 0.011, 1), (0.03, 0.01, -0.35), (0.26, 0.05, 0.2)
BACKGROUND_MICROVOLTS, SENSOR_MICROVOLTS = 9, 0.5


class ScalpMixture(NamedTuple):
    """A recording that `eeg` made.

    Attributes
    ----------
    data : ndarray
        Samples x 32 channels, in microvolts.
    rate : float
        Samples a second.
    names : tuple of str
        The channels' names in the 10-20 system.
    parts : dict
        What "eye", "rhythm", "muscle", "heart" and "line" each add to the data.
    """

    data: Float64
    rate: float
    names: tuple[str, ...]
    parts: dict[str, Float64]


def eeg(
    seconds: float = 60, *, rate: float = 250, random_state: int | np.random.Generator | None = None
) -> ScalpMixture:
    """Simulate EEG with blinks, an alpha rhythm, bursts of muscle, a heartbeat and 50 Hz hum.

    The background is noise with the spectrum of a resting brain, from many patches of the scalp.

    Parameters
    ----------
    seconds : float
        The length of the recording.
    rate : float
        Samples a second.
    random_state : int or Generator, optional
        The seed, which is fixed by default.

    Returns
    -------
    ScalpMixture
        The channels, their names, and each planted source's part of them.

    Examples
    --------
    >>> import simbec
    >>> simbec.datasets.eeg(10).data.shape
    (2500, 32)
    """
    generator, rate = checked_generator(random_state), positive_number("rate", rate)
    clock = np.arange(round(positive_number("seconds", seconds) * rate)) / rate
    hertz, places = np.fft.rfftfreq(len(clock), 1 / rate), directions(list(ELECTRODES.values()))

    def noise(gains: Float64, *count: int) -> Any:
        white = generator.normal(size=(*count, len(clock)))
        return np.fft.irfft(np.fft.rfft(white) * gains, len(clock))

    def bumps(apart: float, width: float) -> Float64:
        marks, count = np.zeros(len(clock)), max(1, round(seconds / apart))
        moments = (np.arange(count) + generator.uniform(0.15, 0.85, count)) * len(clock) / count
        marks[moments.astype(int)] = generator.uniform(0.6, 1, count)
        return scipy.ndimage.gaussian_filter1d(marks, width * rate)

    def patch(centre: Float64, width: float) -> Float64:
        pattern = np.exp((places @ centre - 1) / width**2)
        return pattern / pattern.max()

    # The seconds from the nearest beat, of a heart whose rate sways with the breath.
    phase = ((clock + 0.04 * np.sin(1.6 * clock) + 0.3) % 0.88) - 0.3
    courses = {
        "eye": bumps(4, 0.07),
        "rhythm": noise(np.exp(-(((hertz - 10) / 0.8) ** 2))) * bumps(5, 0.9),
        "muscle": noise((hertz / 30) ** 2 / (1 + (hertz / 50) ** 2.5)) * bumps(8, 0.35),
        "heart": sum(
            height * np.exp(-(((phase - at) / width) ** 2) / 2) for at, width, height in WAVES
        ),
        "line": np.sin(100 * np.pi * clock),
    }
    parts = {
        name: np.outer(
            size * courses[name] / courses[name].std(), patch(directions([place])[0], width)
        )
        for name, (place, width, size) in PATCHES.items()
    }
    patterns = [patch(each, 0.45) for each in places + generator.normal(0, 0.1, places.shape)]
    background = noise((hertz > 0.5) / (2 + hertz) ** 0.8, len(places)).T @ np.array(patterns)
    data = BACKGROUND_MICROVOLTS * background / np.std(background) + np.sum(
        [*parts.values()], axis=0
    )
    return ScalpMixture(
        data + generator.normal(0, SENSOR_MICROVOLTS, data.shape), rate, tuple(ELECTRODES), parts
    )


def directions(degrees: list[tuple[int, int]]) -> Float64:
    """Unit vectors with x to the right and y to the nose, for places as in `ELECTRODES`."""
    down, around = np.radians(degrees).T
    return np.c_[np.sin(down) * np.sin(around), np.sin(down) * np.cos(around), np.cos(down)]
