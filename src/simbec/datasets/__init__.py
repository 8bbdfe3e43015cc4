"""Seeded recordings that come with their true sources or pulses."""

from simbec.datasets.bodies import PulseMixture, abdomen, emg_grid
from simbec.datasets.mixtures import BACKGROUNDS, FAMILIES, Mixture, mixture
from simbec.datasets.scalp import ScalpMixture, eeg

__all__ = [
    "BACKGROUNDS",
    "FAMILIES",
    "Mixture",
    "PulseMixture",
    "ScalpMixture",
    "abdomen",
    "eeg",
    "emg_grid",
    "mixture",
]
