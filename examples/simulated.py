"""Stand-ins for real recordings, so that each example runs with no download."""

import numpy as np
from scipy import signal

generator = np.random.default_rng(0)


def pulses(seconds, rate, period, width, jitter=0.03):
    """Bumps of this width, about a period apart, and their times from each sample."""
    beats = np.cumsum(period * (1 + jitter * generator.uniform(-1, 1, int(2 * seconds / period))))
    offsets = np.arange(seconds * rate)[:, None] / rate - beats
    nearest = np.take_along_axis(offsets, abs(offsets).argmin(axis=1)[:, None], 1)[:, 0] / width
    return np.exp(-(nearest**2) / 2), nearest


def eeg():
    """Two minutes of 19 channels with blinks, and an EOG lead."""
    import mne

    names = [
        *("Fp1", "Fp2", "F7", "F3", "Fz", "F4", "F8", "T7", "C3", "Cz", "C4", "T8"),
        *("P7", "P3", "Pz", "P4", "P8", "O1", "O2"),
    ]
    blinks, _ = pulses(120, 128, period=4, width=0.08, jitter=0.7)
    brain = signal.lfilter([1], [1, -0.9], generator.normal(size=(20, len(blinks))))
    data = generator.normal(size=(20, 20)) @ brain + np.outer(200 * 0.7 ** np.arange(20), blinks)
    info = mne.create_info(["EOG", *names], 128, ["eog"] + ["eeg"] * 19)
    return mne.io.RawArray(1e-6 * data, info, verbose="error").set_montage("colin27_1020")


def voices():
    """Three buzzes at 16 kHz that come and go as syllables do."""
    time = np.arange(80_000)[:, None] / 16_000
    loudness = signal.resample(generator.exponential(size=(40, 3)) ** 2, len(time)).clip(0)
    return loudness * signal.sawtooth(2 * np.pi * np.array([110, 163, 219]) * time)


def embeddings():
    """Vectors in which each of four topics has a direction, and each item's topic."""
    topics = generator.choice(
        ["music", "sport", "food", "law", "none"], 20_000, p=[0.02] * 4 + [0.92]
    )
    members = topics[:, None] == ["music", "sport", "food", "law"]
    hidden = np.c_[8 * members, np.zeros((len(topics), 60))] + generator.normal(
        size=(len(topics), 64)
    )
    return (hidden @ generator.normal(size=(64, 64))).astype(np.float32), topics
