"""The record of which files in a folder simbec wrote, so that it never touches any other."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

NAME = ".simbec-files.json"


class Ledger:
    """A file counts as simbec's own only while it holds the bytes that simbec wrote.

    Each run has a ledger of its own, by its prefix, so that runs can share a folder at one time.
    """

    def __init__(self, folder: Path, prefix: str) -> None:
        self.path = folder / NAME.replace("simbec", f"{prefix}simbec")
        self.entries: dict[str, list[str]] = {}
        """For each name, its role and its digest."""
        try:
            entries = json.loads(self.path.read_text("utf-8"))
            self.entries = {name: [role, digest] for name, (role, digest) in entries.items()}
        except (OSError, ValueError, AttributeError, TypeError):
            # With no record that can be read, nothing here is known to be simbec's.
            pass

    def owns(self, path: Path) -> bool:
        recorded = path.name in self.entries and path.is_file() and not path.is_symlink()
        return recorded and self.entries[path.name][1] == _digest(path)

    def having(self, roles: Iterable[str]) -> list[Path]:
        """The files in the folder that are recorded in these roles."""
        names = {name for name, (role, _) in self.entries.items() if role in set(roles)}
        return [path for path in self.path.parent.iterdir() if path.name in names]

    def draft(self, folder: Path, roles: dict[str, str]) -> None:
        """Write the ledger among these new files, so that it appears when they do."""
        new = {name: [role, _digest(folder / name)] for name, role in roles.items()}
        present = {path.name for path in self.path.parent.iterdir()}
        kept = {name: entry for name, entry in self.entries.items() if name in present}
        (folder / self.path.name).write_text(json.dumps(kept | new), "utf-8")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
