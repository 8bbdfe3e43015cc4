"""Finding a format's further files, whatever the case of their names."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path


def find(*candidates: Path) -> Path | None:
    """The first that exists. Old systems and memory cards put names in capitals."""
    for path in candidates:
        if path.is_file():
            return path
        for other in sorted(path.parent.iterdir()) if path.parent.is_dir() else ():
            if other.name.lower() == path.name.lower() and other.is_file():
                return other
    return None


def needed(*candidates: Path) -> Path:
    if path := find(*candidates):
        return path
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(candidates[0]))


@contextlib.contextmanager
def staged(files: Mapping[str, Path]) -> Iterator[Path]:
    """A temporary folder with the files under the names that a library insists on."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, path in files.items():
            link = Path(folder, Path(name).name)
            try:
                link.symlink_to(path.absolute())
            except OSError:
                # Windows lets few users make links.
                shutil.copyfile(path, link)
        yield Path(folder)


@contextlib.contextmanager
def under_names(files: Mapping[str, Path]) -> Iterator[Path]:
    """The first of the files, in a folder where each has the name given. It may be their own."""
    name, first = next(iter(files.items()))
    if all((first.parent / each).is_file() for each in files):
        yield first.with_name(name)
        return
    with staged(files) as folder:
        yield folder / name
