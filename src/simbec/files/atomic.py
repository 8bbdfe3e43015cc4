"""Writing files so that they appear whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path


def refuse_existing(paths: Iterable[Path], remedy: str) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} already exists. {remedy}")


@contextlib.contextmanager
def drafting(folder: Path, check: Callable[[list[Path]], object]) -> Iterator[Path]:
    """A place to write files. If all goes well and `check` lets their paths, they move to `folder`.

    Libraries name a format's further files themselves, so a temporary name for each would not do.
    """
    draft = None
    try:
        with tempfile.TemporaryDirectory(".part", ".simbec-", folder) as name:
            draft = Path(name)
            yield draft
            written = sorted(draft.iterdir())
            check([folder / path.name for path in written])
            for path in written:
                if (folder / path.name).is_dir():
                    raise IsADirectoryError(f"{folder / path.name} is a folder.")
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            for path in written:
                path.replace(folder / path.name)
    except OSError as error:
        # The user has never heard of the draft, and a full disk names no file at all.
        if error.errno and (draft is None or str(error.filename or draft).startswith(str(draft))):
            raise OSError(error.errno, error.strerror, str(folder)) from error
        raise


@contextlib.contextmanager
def drafting_one(
    path: str | os.PathLike[str],
    overwrite: bool,
    remedy: str = "Pass overwrite=True to replace it.",
) -> Iterator[Path]:
    """The same for a single file."""

    def check(paths: list[Path]) -> None:
        refuse_existing([] if overwrite else paths, remedy)

    path = Path(path)
    check([path])
    with drafting(path.parent, check) as draft:
        yield draft / path.name
