"""What the tests of the formats share. Files are in the working directory."""

import os
from pathlib import Path

import numpy as np

from simbec.files.base import Hints
from simbec.files.opening import open_file

NAMES = ["Fp1", "Fp2", "C3", "C4", "O1", "O2", "Fz", "Cz"]


def assert_cleaned(values, truth):
    assert np.std(values - truth) < 0.04 * np.std(truth)


def assert_is_the_source(values, mixture):
    assert abs(np.corrcoef(values.ravel(), mixture.sources[:, 0])[0, 1]) > 0.98


def untouched(command, name, output):
    run = command("clean", name, "-n", 1, "--remove", "none", "-o", output, "--no-report")
    assert run.exit_code == 0, run.stderr


def opened(names):
    file = open_file([*map(Path, names if isinstance(names, list) else [names])], Hints())
    file.choose(signals(file))
    return file


def signals(file):
    return [place for place, reason in enumerate(file.reasons) if reason is None]


def samples(names):
    file = opened(names)
    return np.array(file.read(signals(file)))


def rewritten(names, change=np.copy, name=None):
    """The path of a cleaned copy, and the notes."""
    file, folder = opened(names), Path("out")
    folder.mkdir(exist_ok=True)
    path = folder / (name or file.output_name("cleaned"))
    path.unlink(missing_ok=True)
    file.write_cleaned(path, signals(file), lambda values, _=0: change(values))
    return path, " ".join(file.notes)


def sources_of(names):
    """The path of a file that has the first two channels as its sources."""
    file, folder = opened(names), Path("found")
    folder.mkdir()
    values = samples(names)[:, :2]
    file.write_sources(path := folder / file.sources_name(), values / np.nanstd(values))
    return path


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def cut(name, share=0.5):
    os.truncate(name, int(share * Path(name).stat().st_size))
    return name
