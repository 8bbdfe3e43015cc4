import weakref
from pathlib import Path

import edfio
import numpy as np
import pytest
import scipy
import soundfile
import tifffile

from simbec.files.writing import Destination, drafting, drafting_one
from tests.files.helpers import (
    opened,
)

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.mark.parametrize("name", ["in.wav", "in.flac", "in.edf", "in.npy", "in.tif", "in.mat"])
def test_a_refused_write_names_the_file_and_the_cause(mixture, name):
    resource = pytest.importorskip("resource")
    writers = {
        "edf": lambda: edfio.Edf([edfio.EdfSignal(each, 250) for each in mixture.data.T]).write(
            name
        ),
        "npy": lambda: np.save(name, mixture.data),
        "tif": lambda: tifffile.imwrite(name, mixture.data.T.reshape(8, 50, 100)),
        "mat": lambda: scipy.io.savemat(name, {"x": mixture.data}),
    }
    writers.get(name[3:], lambda: soundfile.write(name, mixture.data / 40, 8000))()
    file, limits = opened(name), resource.getrlimit(resource.RLIMIT_FSIZE)
    Path("out").mkdir()
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with (
            pytest.raises(OSError, match="too large") as caught,
            drafting(Path("out"), list) as draft,
        ):
            file.write_cleaned(draft / name, list(range(8)), lambda values, _=0: values)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path(caught.value.filename) == Path("out", name)
    assert not list(Path("out").iterdir())


def test_any_other_failure_names_the_users_path():
    with (
        pytest.raises(OSError, match="Cannot write to") as caught,
        drafting(Path.cwd(), list) as draft,
    ):
        raise RuntimeError(f"no room in {draft / 'a.h5'}")
    assert str(caught.value) == f"Cannot write to {Path.cwd()}: no room in {Path.cwd() / 'a.h5'}."


def test_a_callers_own_error_is_left_alone():
    with pytest.raises(KeyError), drafting_one("a.npz", False):
        raise KeyError


def test_a_draft_has_a_folders_usual_permissions():
    Path("usual").mkdir()
    with drafting(Path(), list) as draft:
        assert draft.stat().st_mode == Path("usual").stat().st_mode


def test_a_map_is_let_go_though_its_rows_were_not_all_written():
    with Destination("a.npy").opened() as make:
        rows = make((4, 2), float)
        rows[0:2] = np.ones((2, 2))
        mapped = weakref.ref(rows.array)
    assert mapped() is None
    assert np.load("a.npy").sum() == 4
