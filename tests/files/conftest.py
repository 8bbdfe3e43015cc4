import mne
import numpy as np
import pytest


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield tmp_path


@pytest.fixture
def truth(mixture):
    """The data without their strongest source."""
    return mixture.data - np.outer(mixture.sources[:, 0], mixture.patterns[:, 0])


@pytest.fixture
def both(command):
    def run(*words):
        for job in ["extract", "-o", "found"], ["clean", "--remove", 0, "-o", "out"]:
            outcome = command(*job, *words, "--no-report")
            assert outcome.exit_code == 0, outcome.stderr
        return outcome

    return run
