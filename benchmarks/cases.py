"""The inputs for full separation: synthetic mixtures, image patches and EEG."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import mne
import numpy as np
from skimage import color, data

from benchmarks import size
from benchmarks.arrays import Float64
from simbec import datasets

RECORDINGS = Path(__file__).resolve().parents[2] / "shared" / "data"
FAMILIES = ("laplace", "uniform", "exponential", "student", "bimodal", "sine", "spikes", "binary")
PHOTOGRAPHS = ("camera", "grass", "gravel", "astronaut", "chelsea", "coffee", "rocket")


def synthetic(n_channels: int, n_samples: int, seed: int) -> Float64:
    families = [FAMILIES[i % len(FAMILIES)] for i in range(n_channels)]
    return datasets.mixture(families, n_samples=n_samples, random_state=seed).data


def patches(side: int, n_samples: int, seed: int) -> Float64:
    """Squares cut at random from the photographs that ship with scikit-image."""
    generator = np.random.default_rng(seed)
    cuts = []
    for name in PHOTOGRAPHS:
        image = getattr(data, name)()
        grey = color.rgb2gray(image) if image.ndim == 3 else image / 255
        windows = np.lib.stride_tricks.sliding_window_view(grey, (side, side))
        count = -(-n_samples // len(PHOTOGRAPHS))
        rows, columns = generator.integers(windows.shape[:2], size=(count, 2)).T
        cuts.append(windows[rows, columns].reshape(count, -1))
    return generator.permutation(np.vstack(cuts))[:n_samples]


def high_passed(path: Path) -> mne.io.BaseRaw:
    return mne.io.read_raw(path, preload=True, verbose="error").filter(1, None, verbose="error")


def cropped(data: Float64) -> Float64:
    """A real recording, samples x channels, at the size of this run."""
    return data[: size.samples(len(data)), : size.channels(data.shape[1])]


def eeg(path: Path) -> Float64:
    return cropped(high_passed(path).get_data().T)


def separation_cases(seed: int) -> dict[str, Callable[[], Float64]]:
    """The EEG is there only if the recordings are."""
    loaders: dict[str, Callable[[], Float64]] = {}
    for shape in size.shapes((32, 100_000), (64, 100_000), (128, 200_000)):
        loaders[f"synthetic {shape[0]}"] = partial(synthetic, *shape, seed)
    for side in size.either((6, 8, 11), (3,)):
        loaders[f"patches {side}x{side}"] = partial(patches, side, size.samples(50_000), seed)
    for name in "eeglab/eeglab_data.set", "eegmmidb/S001R03.edf", "eegmmidb/S003R02.edf":
        if (path := RECORDINGS / name).exists():
            loaders[f"EEG {path.stem}"] = partial(eeg, path)
    return loaders
