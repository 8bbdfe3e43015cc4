"""Writing files so that they appear whole or not at all."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO


def refuse_existing(paths: Iterable[Path], remedy: str) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} already exists. {remedy}")


def write_atomically(writers: Mapping[Path, Callable[[BinaryIO], object]]) -> None:
    """Write every file under a temporary name, and rename them only when all are complete."""
    # Not tempfile, whose files would keep permissions that shut out everyone else.
    drafts = {path: path.with_name(f".simbec-{secrets.token_hex(8)}.part") for path in writers}
    try:
        for path, write in writers.items():
            with drafts[path].open("xb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
