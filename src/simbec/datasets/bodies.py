"""Simulated hearts and muscles, with the times of their pulses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64
from simbec.inputs.options import checked_generator, positive_integer, positive_number

# The P, Q, R, S and T waves of an adult: each one's time and width in seconds, and its height.
WAVES = np.array(
    [
        [-0.17, 0.025, 0.12],
        [-0.025, 0.009, 0.25],
        [0, 0.011, 1],
        [0.028, 0.01, 0.4],
        [0.26, 0.05, 0.3],
    ]
)
FETAL_PACE = 0.45
# In millimetres and seconds: the electrodes' spacing, and the speed and length of a fibre's wave.
SPACING, SPEED, WAVE_LENGTH = 8, 4000, 6
# Muscle conducts this many times better along its fibres than across them.
ANISOTROPY = 5
POTENTIAL_SECONDS, FINER = 0.04, 4


class PulseMixture(NamedTuple):
    """A recording that `abdomen` or `emg_grid` made, with the trains that were planted in it.

    Attributes
    ----------
    data : ndarray
        Samples x channels.
    rate : float
        Samples a second.
    times : tuple of ndarray
        For each train, the sample numbers of its pulses.
    """

    data: Float64
    rate: float
    times: tuple[Array, ...]


def abdomen(
    seconds: float = 30,
    n_channels: int = 4,
    *,
    per_minute: Sequence[float] = (78, 140),
    fetal_size: float = 0.15,
    noise: float = 0.02,
    rate: float = 500,
    random_state: int | np.random.Generator | None = None,
) -> PulseMixture:
    """Simulate the leads on a pregnant abdomen.

    Each heart is a dipole that turns with the mother's breathing. The leads also get drift, 50 Hz
    hum and bursts of muscle noise.

    Parameters
    ----------
    seconds : float
        The length of the recording.
    n_channels : int
        The number of leads.
    per_minute : sequence of float
        The mean rate of each heart, the mother's first. Three give twins, and one no fetus.
    fetal_size : float
        The height of a fetal beat over that of the mother's.
    noise : float
        The standard deviation of the steady noise over the height of the mother's beat.
    rate : float
        Samples a second.
    random_state : int or Generator, optional
        The seed, which is fixed by default.

    Returns
    -------
    PulseMixture
        The leads, and the R peaks of each heart.

    Examples
    --------
    >>> import simbec
    >>> data, rate, times = simbec.datasets.abdomen(per_minute=(70, 135, 155))
    >>> data.shape, len(times)
    ((15000, 4), 3)
    """
    generator, rate = checked_generator(random_state), positive_number("rate", rate)
    clock = np.arange(round(positive_number("seconds", seconds) * rate)) / rate
    shape = len(clock), positive_integer("n_channels", n_channels)
    breath = np.sin(2 * np.pi * generator.uniform(0.2, 0.3) * clock)[:, None]
    smooth = scipy.signal.lfilter(
        [0.45], [1, -0.8], generator.normal(size=(shape[0], 2 * shape[1])), 0
    )
    steady, muscle = np.hsplit(smooth + 0.6 * generator.normal(size=smooth.shape), 2)
    bursts = 3 * (np.sin(2 * np.pi * clock / 11) > 0.9)[:, None]
    data = noise * (steady + bursts * muscle)
    data += (breath + 0.1 * np.sin(100 * np.pi * clock)[:, None]) * generator.normal(size=shape[1])
    times = []
    for number, pace in enumerate(per_minute):
        sway = 0.05 * np.sin(clock / generator.uniform(1.5, 4) + generator.uniform(0, 7))
        turns = generator.random() + np.cumsum((1 + sway + 0.02 * breath[:, 0]) * pace / 60 / rate)
        beats = np.interp(np.arange(1, turns[-1]), turns, clock)
        beats += generator.normal(0, 0.004, len(beats))
        dipole = _dipole(clock, beats, FETAL_PACE if number else 1, generator)
        gains, turning = generator.normal(size=(2, 3, shape[1]))
        leads = dipole @ gains + 0.1 * breath * (dipole @ turning)
        data += leads * (fetal_size if number else 1) / np.sqrt((leads**2).mean(axis=1).max())
        times.append(np.rint(beats * rate).astype(int).clip(0, len(clock) - 1))
    return PulseMixture(data, rate, tuple(times))


def _dipole(clock: Float64, beats: Float64, pace: float, generator: np.random.Generator) -> Float64:
    """Samples x 3. Each wave is a Gaussian bump in time with a direction of its own."""
    directions = generator.normal(size=(len(WAVES), 3))
    directions *= WAVES[:, 2:] / np.linalg.norm(directions, axis=1, keepdims=True)
    dipole = np.zeros((len(clock), 3))
    for beat in beats:
        near = slice(*clock.searchsorted([beat - 0.3 * pace, beat + 0.5 * pace]))
        offsets = ((clock[near, None] - beat) / pace - WAVES[:, 0]) / WAVES[:, 1]
        dipole[near] += np.exp(-(offsets**2) / 2) @ directions
    return dipole


def emg_grid(
    seconds: float = 10,
    n_units: int = 20,
    *,
    grid: tuple[int, int] = (8, 4),
    snr_db: float = 20,
    rate: float = 2048,
    random_state: int | np.random.Generator | None = None,
) -> PulseMixture:
    """Simulate a grid of electrodes on the skin over a muscle in a steady contraction.

    Each motor unit is a bundle of fibres with a place, a depth and a size of its own. A firing
    sends a wave of current from the middle of each fibre to its ends. Most units are small or deep.

    Parameters
    ----------
    seconds : float
        The length of the recording.
    n_units : int
        How many motor units fire.
    grid : (int, int)
        The number of electrodes along the fibres and across them, 8 mm apart.
    snr_db : float
        The power of all the units over that of the white noise.
    rate : float
        Samples a second.
    random_state : int or Generator, optional
        The seed, which is fixed by default.

    Returns
    -------
    PulseMixture
        The channels, and the moments at which each unit's waves set out.

    Examples
    --------
    >>> import simbec
    >>> simbec.datasets.emg_grid(2, 5).data.shape
    (4096, 32)
    """
    generator, rate = checked_generator(random_state), positive_number("rate", rate)
    n_samples = round(positive_number("seconds", seconds) * rate)
    counts = [positive_integer("grid", each) for each in grid]
    along, across = SPACING * (np.indices(counts).reshape(2, -1).T - np.subtract(counts, 1) / 2).T
    length = round(POTENTIAL_SECONDS * rate)
    data, times = np.zeros((n_samples + length, len(along))), []
    for order in generator.random(positive_integer("n_units", n_units)):
        # Firings fall between the samples, as real ones do.
        clock = np.arange(FINER * (length + 1)) / (FINER * rate)
        potential = 20**order * _potential(clock, along, across, generator)
        intervals = generator.gamma(40, 1 / 40, round(30 * seconds) + 2) / (17 - 9 * order)
        firings = np.rint((intervals.cumsum() - intervals[0] * generator.random()) * FINER * rate)
        samples, early = np.divmod(-firings.astype(int), FINER)
        inside = -samples < n_samples
        for sample, part in zip(-samples[inside], early[inside], strict=True):
            data[sample : sample + length] += potential[part::FINER][:length]
        times.append(-samples[inside] - (2 * early[inside] > FINER))
    data = data[:n_samples] / data.std()
    return PulseMixture(
        data + generator.normal(0, 10 ** (-snr_db / 20), data.shape), rate, tuple(times)
    )


def _potential(
    clock: Float64, along: Float64, across: Float64, generator: np.random.Generator
) -> Float64:
    """Time x electrodes: the potential of one firing, from a line source along each fibre."""
    centre = generator.uniform(
        [-0.7 * np.ptp(across) - 5, 3, -15], [0.7 * np.ptp(across) + 5, 16, 15]
    )
    speed, total = SPEED * generator.uniform(0.8, 1.2), np.zeros((len(clock), len(along)))
    for side, depth, plate in centre + generator.normal(0, [2, 1, 2.5], (8, 3)):
        places = np.arange(-generator.integers(55, 75), generator.integers(55, 75))
        behind = ((speed * clock[:, None] - abs(places)) * 3 / WAVE_LENGTH).clip(0)
        # The membrane's current is the second derivative of its voltage along the fibre.
        flow = np.diff(behind**3 * np.exp(-behind), axis=1)
        current = np.diff(flow, axis=1, prepend=0, append=0)
        sideways = ANISOTROPY * ((across - side) ** 2 + max(depth, 2) ** 2)
        total += current @ ((plate + places[:, None] - along) ** 2 + sideways) ** -0.5
    return total
