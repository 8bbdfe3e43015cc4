from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import simbec
from simbec.backends import open_recording
from simbec.cli import app

RECORDINGS = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def recordings():
    if not RECORDINGS.is_dir():
        pytest.skip("The public recordings are not beside the checkout.")
    return RECORDINGS


@pytest.fixture
def generator():
    return np.random.default_rng(1)


@pytest.fixture
def mixture():
    """Three sources of clearly different strength, in eight channels."""
    return simbec.datasets.mixture(["binary", "exponential", "uniform"], 8, 5000, random_state=2)


@pytest.fixture
def true_db():
    """Each output's true SINR, from its correlation with the known source that it is nearest."""

    def measure(sources, outputs):
        sources, outputs = (stats.zscore(np.asarray(each, float)) for each in (sources, outputs))
        nearest = abs(outputs.T @ sources).max(axis=1) / len(sources)
        return -10 * np.log10(np.maximum(nearest**-2 - 1, 1e-10))

    return measure


@pytest.fixture
def eeg(generator):
    """Makes a background and a blink, in microvolts at 128 Hz. The blink is most in channel 0."""

    def make(n_channels=8, seconds=100):
        times = np.arange(128 * seconds) / 128
        peaks = generator.uniform(1, seconds - 1, seconds // 4)
        blink = np.exp(-(np.subtract.outer(times, peaks) ** 2) / 0.008).sum(axis=1)
        mixing = np.eye(n_channels) + generator.normal(0, 0.15, (n_channels, n_channels))
        background = generator.normal(0, 5, (len(times), n_channels)) @ mixing
        return background, np.outer(blink, 200 * 0.65 ** np.arange(n_channels))

    return make


@pytest.fixture
def as_samples():
    """Puts an array behind the back end unchanged, as if it were already white."""
    with ExitStack() as stack:

        def wrap(z):
            recording = stack.enter_context(open_recording(z))
            return recording.whiten(np.zeros(z.shape[1]), np.eye(z.shape[1]), False)

        yield wrap


@pytest.fixture
def whitened():
    """Makes columns exactly white, with the least change."""

    def whiten(columns):
        centred = columns - columns.mean(axis=0)
        left, _, right = np.linalg.svd(centred, full_matrices=False)
        return left @ right * np.sqrt(len(columns))

    return whiten


@pytest.fixture
def independent():
    """Samples in every combination of each source's values, so that independence is exact."""

    def combine(*values):
        columns = [stats.zscore(np.asarray(each, float)) for each in values]
        return np.stack(np.meshgrid(*columns), axis=-1).reshape(-1, len(columns))

    return combine


@pytest.fixture
def command():
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
