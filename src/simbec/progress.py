"""A status line for long fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str], object]


@contextmanager
def reporting(progress: bool | Report) -> Iterator[Report | None]:
    """The function to tell about each step, if there is one."""
    if callable(progress):
        yield progress
    elif progress:
        from rich.console import Console

        with Console(stderr=True).status("Whitening") as status:
            yield status.update
    else:
        yield None
