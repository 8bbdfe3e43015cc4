"""A folder of results, whose files appear all together and replace nothing but simbec's own."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from simbec.files.writing import drafting, refuse_existing

LEDGER_NAME = ".simbec-files.json"


class Ledger:
    """The record of the files that simbec wrote in a folder, which alone it may overwrite.

    A file counts only while it holds the bytes that simbec wrote. Each prefix has a ledger of its
    own, so that several runs can write to one folder at the same time.
    """

    def __init__(self, folder: Path, prefix: str) -> None:
        self.path = folder / LEDGER_NAME.replace("simbec", f"{prefix}simbec")
        self.entries: dict[str, list[str]] = {}
        """For each file's name, its role (such as "sources") and the hash of its bytes."""
        try:
            entries = json.loads(self.path.read_text("utf-8"))
            self.entries = {name: [role, code] for name, (role, code) in entries.items()}
        except (OSError, ValueError, AttributeError, TypeError):
            # With no record that can be read, nothing here is known to be simbec's.
            pass

    def owns(self, path: Path) -> bool:
        recorded = path.name in self.entries and path.is_file() and not path.is_symlink()
        return recorded and self.entries[path.name][1] == digest(path)

    def having(self, roles: Iterable[str]) -> list[Path]:
        """The files in the folder that are recorded in these roles."""
        names = {name for name, (role, _) in self.entries.items() if role in set(roles)}
        return [path for path in self.path.parent.iterdir() if path.name in names]

    def draft(self, folder: Path, roles: dict[str, str]) -> None:
        """Write the ledger among these new files, so that it appears when they do."""
        new = {name: [role, digest(folder / name)] for name, role in roles.items()}
        present = {path.name for path in self.path.parent.iterdir()}
        kept = {name: entry for name, entry in self.entries.items() if name in present}
        (folder / self.path.name).write_text(json.dumps(kept | new), "utf-8")


def results_in(folder: Path) -> set[str]:
    """The names of the files that any run has recorded writing there."""
    ending = LEDGER_NAME.removeprefix(".")
    prefixes = (path.name[1:].removesuffix(ending) for path in folder.glob(f".*{ending}"))
    return {name for prefix in prefixes for name in Ledger(folder, prefix).entries}


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ResultFolder:
    """Guards one job's files. `names` are those known before the work, and `inputs` are spared."""

    def __init__(
        self,
        folder: Path,
        names: Iterable[str | None],
        inputs: Sequence[Path],
        overwrite: bool,
        prefix: str = "",
    ) -> None:
        self.folder, self.inputs, self.overwrite, self.prefix = folder, inputs, overwrite, prefix
        self.written = [folder / name for name in names if name]

    def __enter__(self) -> Self:
        """Make the folder, and refuse names that are taken before any work is spent."""
        if self.folder.is_file():
            raise ValueError(f"{self.folder} is a file, and --output must be a folder.")
        self.ledger = Ledger(self.folder, self.prefix)
        self._check(self.written)
        self._ending = contextlib.ExitStack()
        for folder in reversed(
            [each for each in (self.folder, *self.folder.parents) if not each.exists()]
        ):
            folder.mkdir(exist_ok=True)
            self._ending.callback(_remove_if_empty, folder)
        return self

    def __exit__(self, *failure: object) -> None:
        self._ending.close()

    @contextlib.contextmanager
    def drafted(self, renewed: Iterable[str]) -> Iterator[tuple[Path, Callable[[str], None]]]:
        """Give a folder to write in, and a function that gives a role to its new files.

        Libraries add files of their own, so the names are not known in advance. An earlier run's
        files in the `renewed` roles would pass for this run's, so they are deleted.
        """
        roles: dict[str, str] = {}

        def record(role: str) -> None:
            roles.update({path.name: role for path in draft.iterdir() if path.name not in roles})

        with drafting(self.folder, self._check) as draft:
            yield draft, record
            self.ledger.draft(draft, roles)
        for path in self.ledger.having(renewed) if self.overwrite else ():
            if path not in self.written and not self._is_input(path) and self.ledger.owns(path):
                path.unlink()

    def _is_input(self, path: Path) -> bool:
        return any(path.samefile(each) for each in self.inputs if each.exists())

    def _check(self, paths: list[Path]) -> None:
        paths = [path for path in paths if path != self.ledger.path]
        for path in filter(Path.exists, paths):
            if self._is_input(path):
                raise ValueError(f"{path} is the input. Choose another --output.")
        for path in filter(os.path.lexists, paths):
            if not self.ledger.owns(path):
                raise FileExistsError(
                    f"{path} already exists, and simbec has no record of writing what it holds, so"
                    " even --overwrite leaves it. Delete it, or choose another --output."
                )
        if not self.overwrite:
            refuse_existing(paths, "Choose another --output, or pass --overwrite.")
        self.written = paths


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
